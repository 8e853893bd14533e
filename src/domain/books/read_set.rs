//! What must be loaded before a batch can be planned.

use std::ops::Range;

use jiff::Timestamp;

use super::Books;
use crate::domain::{
    Action, AdjustmentId, Alias, Command, Details, Fact, Id, InboxKey, JournalRange, Map, Order,
    OrderAction, OrderId, OrdersEvent, ProductAction, ProductId, Set, Settings, State,
    resolve::resolve_action, stock::is_count_too_old,
};

/// How many backorders one command fills at most. Live orders wait for no more than these.
const TICKETS_AT_A_TIME: i64 = 500;

#[derive(Debug, Default, PartialEq)]
pub struct ReadSet {
    pub inbox: Set<InboxKey>,
    pub orders: Set<OrderId>,
    /// Products whose stock alone is wanted.
    pub stocks: Set<ProductId>,
    /// Products whose stock, details and record are wanted.
    pub products: Set<ProductId>,
    pub names: Set<String>,
    pub skus: Set<Alias>,
    pub barcodes: Set<Alias>,
    pub adjustments: Set<AdjustmentId>,
    pub transfers: Set<Id>,
    pub journal_ranges: Set<JournalRange>,
    /// The orders that have these tickets for these products.
    pub backorders: Map<ProductId, Range<i64>>,
    pub approval: bool,
    pub adoption: bool,
    pub locations: bool,
    /// What the next read will most likely want, for a store that can read it at once: the stock
    /// of these products, and of these orders' lines.
    pub likely_stocks: Set<ProductId>,
    pub likely_moving: Set<OrderId>,
}

impl ReadSet {
    /// What the commands themselves name.
    pub fn first(commands: &[&Command]) -> Self {
        let mut wanted = Self { locations: true, ..Self::default() };
        for command in commands {
            wanted.inbox.extend(command.inbox_key);
            wanted.skus.extend(command.skus.iter().map(|(stand_in, _)| Alias(stand_in.0)));
            wanted.adoption |= command.counted_at().is_some();
            match &command.action {
                Action::Order(order, action) => wanted.add_order(order, action, command),
                Action::Product(product, action) => {
                    wanted.add_names(action);
                    if command.skus.is_empty() {
                        wanted.add_product(*product, action);
                    }
                }
                Action::Transfer(transfer) => {
                    wanted.transfers.insert(transfer.id.clone());
                    wanted.products.extend(by_id(command));
                }
                Action::Define(_) => {}
            }
        }
        wanted
    }

    fn add_order(&mut self, order: &OrderId, action: &OrderAction, command: &Command) {
        self.orders.insert(order.clone());
        let by_id = by_id(command);
        match action {
            OrderAction::Reserve { .. } | OrderAction::Ship { .. } => {
                self.likely_stocks.extend(by_id)
            }
            OrderAction::Return { .. } => self.products.extend(by_id),
            OrderAction::Amend { .. } => {
                self.likely_stocks.extend(by_id);
                self.likely_moving.insert(order.clone());
            }
            OrderAction::Confirm => {}
            OrderAction::Event(OrdersEvent::Approved) => self.approval = true,
            OrderAction::Release { .. }
            | OrderAction::Expire
            | OrderAction::Fulfil { .. }
            | OrderAction::Event(_)
            | OrderAction::Reinstate { .. } => {
                self.likely_moving.insert(order.clone());
                self.approval = true;
            }
        }
    }

    fn add_names(&mut self, action: &ProductAction) {
        if let ProductAction::Create { details, .. } = action {
            self.names.insert(Details::normalise(&details.name));
        }
        if let ProductAction::Create { settings, .. } | ProductAction::Configure(settings) = action
        {
            let Settings { sku, barcodes, .. } = settings.applied_to(&Settings::default());
            self.skus.extend(sku.map(|sku| sku.alias()));
            self.barcodes.extend(barcodes.iter().map(|barcode| barcode.alias()));
        }
        if let ProductAction::Adjust(adjustment) = action {
            self.adjustments.insert(adjustment.id.clone());
        }
    }

    fn add_product(&mut self, product: ProductId, action: &ProductAction) {
        match action {
            ProductAction::Create { .. }
            | ProductAction::Update { .. }
            | ProductAction::Configure(_)
            | ProductAction::Delete
            | ProductAction::Adjust(_) => self.products.insert(product),
            ProductAction::FillBackorders => self.stocks.insert(product),
        };
    }

    /// What only the reads so far can show: the products behind SKUs, those whose lines may move,
    /// the sums over the journal, and the backorders to fill. `None` once nothing is missing.
    pub fn next(commands: &[&Command], books: &Books, now: Timestamp) -> Option<Self> {
        let mut wanted = Self::default();
        for command in commands {
            match resolve_action(books, command).as_deref() {
                Some(Action::Order(order, action)) => {
                    wanted.add_lines(books.ledger.peek(order), action)
                }
                Some(Action::Product(product, action)) => {
                    wanted.add_product(*product, action);
                    wanted.add_past(*product, action, command, books, now);
                }
                Some(Action::Transfer(transfer)) => {
                    wanted.products.extend(transfer.lines.iter().map(|(product, _)| product));
                    let is_new = books.transfers.peek(&transfer.id).is_none();
                    for (product, _) in transfer.lines.iter().filter(|_| is_new) {
                        let ranges = books.stocks.peek(&product).and_then(|stock| {
                            transfer.get_backdated_ranges(command, product, stock)
                        });
                        wanted.journal_ranges.extend(ranges.into_iter().flatten());
                    }
                }
                Some(Action::Define(_)) | None => {}
            }
        }
        wanted.stocks.retain(|product| !books.stocks.was_looked_for(product));
        wanted.products.retain(|product| !books.details.was_looked_for(product));
        wanted.journal_ranges.retain(|range| !books.journal_sums.was_looked_for(range));
        wanted.backorders.retain(|product, _| !books.backorders_until.was_looked_for(product));
        (wanted != Self::default()).then_some(wanted)
    }

    fn add_lines(&mut self, order: Option<&Order>, action: &OrderAction) {
        let listed = action.lines().into_iter().flat_map(|lines| lines.iter());
        let listed = listed.map(|(product, _)| product);
        let target = order.map_or(State::Open, Order::target);
        let moves_all = match action {
            OrderAction::Reserve { terms, .. } => {
                if order.is_none_or(|order| order.lines.is_empty()) {
                    self.stocks.extend(listed);
                }
                let is_first = |order: &Order| !order.facts().has(Fact::ReserveAsked);
                target == State::Open || (terms.location.is_some() && order.is_some_and(is_first))
            }
            OrderAction::Amend { .. } => {
                self.stocks.extend(listed);
                true
            }
            OrderAction::Ship { .. } => {
                self.stocks.extend(listed);
                false
            }
            OrderAction::Return { .. } => {
                self.products.extend(listed);
                false
            }
            OrderAction::Confirm => !target.is_granted(),
            OrderAction::Event(OrdersEvent::Approved) => {
                !target.is_granted()
                    || order.is_some_and(|order| order.void_lines().next().is_some())
            }
            OrderAction::Release { .. }
            | OrderAction::Expire
            | OrderAction::Fulfil { .. }
            | OrderAction::Event(_)
            | OrderAction::Reinstate { .. } => target != State::Fulfilled,
        };
        if let Some(order) = order.filter(|order| moves_all || order.has_pending_lines()) {
            self.stocks.extend(order.lines.iter().map(|line| line.product));
        }
    }

    fn add_past(
        &mut self,
        product: ProductId,
        action: &ProductAction,
        command: &Command,
        books: &Books,
        now: Timestamp,
    ) {
        let stock = books.stocks.peek(&product);
        if let (ProductAction::Adjust(adjustment), Some(at)) = (action, command.counted_at()) {
            // The journal since an old date can be long, so it is not read for a count that will be
            // refused.
            let location = adjustment.location.unwrap_or_default();
            let may_be_taken = books.adjustments.peek(&adjustment.id).is_none()
                && books.stocks.was_looked_for(&product)
                && stock.is_none_or(|stock| stock.newer_than(location, at).is_none())
                && !is_count_too_old(at, now);
            self.journal_ranges.extend(may_be_taken.then_some(JournalRange {
                product,
                location,
                from: at,
            }));
        }
        if let (ProductAction::FillBackorders, Some(stock)) = (action, stock)
            && stock.has_backorders_to_fill()
        {
            let until = stock.next_ticket.min(stock.oldest_ticket + TICKETS_AT_A_TIME);
            self.backorders.insert(product, stock.oldest_ticket..until);
        }
    }

    /// Marks it all as looked for, so that what is not then loaded counts as absent.
    pub fn expect_in(&self, books: &mut Books) {
        books.inbox.expect(&self.inbox);
        books.ledger.expect(&self.orders);
        books.stocks.expect(self.stocks.iter().chain(&self.products));
        books.details.expect(&self.products);
        books.records.expect(&self.products);
        books.names.expect(&self.names);
        books.aliases.expect(self.skus.iter().chain(&self.barcodes));
        books.adjustments.expect(&self.adjustments);
        books.transfers.expect(&self.transfers);
        books.journal_sums.expect(&self.journal_ranges);
        books.approval.expect(self.approval.then_some(&()));
        books.adopted_at.expect(self.adoption.then_some(&()));
        for (product, tickets) in &self.backorders {
            books.backorders_until.load(*product, tickets.end);
        }
    }
}

/// The products that its lines name by id.
fn by_id(command: &Command) -> impl Iterator<Item = ProductId> {
    let listed = command.action.lines().into_iter().flat_map(|lines| lines.iter());
    listed.map(|(product, _)| product).filter(|product| command.skus.get(*product).is_none())
}
