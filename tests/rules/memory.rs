//! Stands in for the store. Like the real one it loads only what the read set asks for and keeps
//! only what is marked as changed, so a mistake in either shows here.

use std::hash::Hash;

use jiff::Timestamp;

use super::*;

#[derive(Default)]
pub struct Memory {
    pub stocks: Map<ProductId, Stock>,
    pub ledger: Map<OrderId, Order>,
    pub inbox: Map<InboxKey, InboxRecord>,
    pub details: Map<ProductId, Details>,
    pub records: Map<ProductId, ProductRecord>,
    pub adjustments: Map<AdjustmentId, AdjustmentRecord>,
    pub transfers: Map<Id, TransferRecord>,
    pub locations: Locations,
    /// The orders for which `backorder_filled` is due, in order.
    pub filled: Vec<OrderId>,
    journal: Map<ProductId, Vec<JournalEntry>>,
    approval: Map<(), ()>,
    adopted_at: Map<(), Timestamp>,
}

impl Memory {
    pub fn add(&mut self, product: ProductId, quantity: i64) {
        let (name, description, vendor, price) = Default::default();
        self.stocks.insert(product, Stock::of(quantity));
        self.details.insert(product, Details { name, description, vendor, price });
    }

    pub fn adopt(&mut self, orders: &[Order], at: Timestamp) {
        self.adopted_at.insert((), at);
        self.ledger.extend(orders.iter().map(|order| (order.id.clone(), order.clone())));
        let is_sold = |order: &Order| [State::Approved, State::Fulfilled].contains(&order.target());
        self.approval.extend(orders.iter().any(is_sold).then_some(((), ())));
        for (product, stock) in &mut self.stocks {
            let lines = orders.iter().flat_map(|order| &order.lines);
            let own = lines.filter(|line| line.product == *product);
            (stock.held, stock.in_journal) = (own.map(|line| i64::from(line.held)).sum(), true);
            let opening = JournalEntry::new(EntryKind::Opening, stock.on_hand(), at);
            self.journal.insert(*product, vec![opening]);
        }
    }

    pub fn journal(&self, product: ProductId) -> &[JournalEntry] {
        self.journal.get(&product).map_or(&[], Vec::as_slice)
    }

    pub fn plan(
        &mut self,
        mut books: Books,
        commands: &[&Command],
        rules: Rules,
        now: Timestamp,
    ) -> Result<Vec<Outcome>, Bug> {
        self.load(&ReadSet::first(commands), &mut books);
        while let Some(wanted) = ReadSet::next(commands, &books, now) {
            self.load(&wanted, &mut books);
        }
        let outcomes = plan(&mut books, commands, rules, now)?;
        keep(&books.inbox, &mut self.inbox);
        keep(&books.ledger, &mut self.ledger);
        keep(&books.stocks, &mut self.stocks);
        keep(&books.details, &mut self.details);
        keep(&books.records, &mut self.records);
        keep(&books.adjustments, &mut self.adjustments);
        keep(&books.approval, &mut self.approval);
        keep(&books.transfers, &mut self.transfers);
        if books.locations_are_changed {
            self.locations = books.locations;
        }
        self.filled.extend(books.filled);
        for (product, entries) in books.journal {
            self.journal.entry(product).or_default().extend(entries);
        }
        Ok(outcomes)
    }

    fn load(&self, wanted: &ReadSet, books: &mut Books) {
        wanted.expect_in(books);
        load(&wanted.inbox, &self.inbox, &mut books.inbox);
        load(&wanted.orders, &self.ledger, &mut books.ledger);
        load(wanted.stocks.union(&wanted.products), &self.stocks, &mut books.stocks);
        load(&wanted.products, &self.details, &mut books.details);
        load(&wanted.products, &self.records, &mut books.records);
        load(&wanted.adjustments, &self.adjustments, &mut books.adjustments);
        load(&wanted.transfers, &self.transfers, &mut books.transfers);
        if wanted.locations {
            books.locations = self.locations.clone();
        }
        load(wanted.approval.then_some(&()), &self.approval, &mut books.approval);
        load(wanted.adoption.then_some(&()), &self.adopted_at, &mut books.adopted_at);
        for name in &wanted.names {
            let bearers = self.details.iter().filter(|(_, details)| details.name == *name);
            books.names.load(name.clone(), bearers.map(|(id, _)| *id).collect());
        }
        for (product, record) in &self.records {
            let is_wanted =
                |alias: &Alias| wanted.skus.contains(alias) || wanted.barcodes.contains(alias);
            record
                .settings
                .aliases()
                .filter(is_wanted)
                .for_each(|alias| books.aliases.load(alias, *product));
        }
        let is_due = |one: &Backorder| {
            wanted.backorders.get(&one.product).is_some_and(|tickets| tickets.contains(&one.ticket))
        };
        let owed = self.ledger.values().filter(|order| order.backorders.iter().any(is_due));
        load(owed.map(|order| &order.id), &self.ledger, &mut books.ledger);
        for range in &wanted.journal_ranges {
            books.journal_sums.load(*range, range.sum_entries(self.journal(range.product)));
        }
    }
}

fn load<'a, K: Clone + Eq + Hash + 'a, V: Clone>(
    keys: impl IntoIterator<Item = &'a K>,
    stored: &Map<K, V>,
    into: &mut Table<K, V>,
) {
    for (key, value) in keys.into_iter().filter_map(|key| stored.get_key_value(key)) {
        into.load(key.clone(), value.clone());
    }
}

fn keep<K: Clone + Eq + Hash, V: Clone>(table: &Table<K, V>, stored: &mut Map<K, V>) {
    for (key, row) in table.changes() {
        match row {
            Row::New(value) => assert!(stored.insert(key.clone(), value.clone()).is_none()),
            Row::Changed(value) => assert!(stored.insert(key.clone(), value.clone()).is_some()),
            Row::Removed => assert!(stored.remove(key).is_some()),
        }
    }
}
