//! Checks, before anything is stored, that stock, ledger and journal moved by the same amounts.

use super::{Books, Bug};
use crate::domain::{EntryKind, LocationCode, Map, ProductId, Set};

/// What the books disagree on, by product and location. `main` stands for the product as a whole.
/// Each part is stock's figure less that of the other book, so no batch may change it.
pub struct Totals {
    gaps: Map<(ProductId, LocationCode), Gaps>,
    existing: Set<ProductId>,
}

#[derive(Clone, Copy, Default)]
struct Gaps {
    /// Against this batch's entries.
    on_hand: i64,
    /// Against the orders that are loaded.
    held: i64,
    owed: i64,
    /// Those orders against this batch's entries.
    shipped: i64,
}

impl Totals {
    pub fn of(books: &Books) -> Self {
        let mut gaps = Map::<_, Gaps>::default();
        let whole = |product| (product, LocationCode::MAIN);
        for (&product, stock) in books.stocks.iter() {
            let (on_hand, held, owed) = (stock.journal_total(), stock.held, stock.owed);
            gaps.insert(whole(product), Gaps { on_hand, held, owed, shipped: 0 });
            for shelf in &stock.shelves {
                let (on_hand, held) = (shelf.on_hand, shelf.held);
                gaps.insert((product, shelf.location), Gaps { on_hand, held, ..Gaps::default() });
            }
        }
        for (_, order) in books.ledger.iter() {
            for line in &order.lines {
                let gap = gaps.entry(whole(line.product)).or_default();
                gap.held -= i64::from(line.held);
                gap.shipped += i64::from(line.shipped);
                for share in &line.away {
                    gaps.entry((line.product, share.location)).or_default().held -=
                        i64::from(share.held);
                }
            }
            for backorder in &order.backorders {
                gaps.entry(whole(backorder.product)).or_default().owed -=
                    i64::from(backorder.units);
            }
        }
        for (&product, entries) in &books.journal {
            for entry in entries {
                let gap = gaps.entry(whole(product)).or_default();
                gap.on_hand -= entry.change();
                gap.shipped += if entry.kind == EntryKind::Shipped { entry.units } else { 0 };
                if !entry.location.is_main() {
                    gaps.entry((product, entry.location)).or_default().on_hand -= entry.change();
                }
            }
        }
        Self { gaps, existing: books.stocks.iter().map(|(product, _)| *product).collect() }
    }

    pub fn check(self, books: &Books) -> Result<(), Bug> {
        let now = Self::of(books);
        let gone = self.gaps.keys().filter(|key| !now.gaps.contains_key(key));
        for key @ (product, _) in now.gaps.keys().chain(gone) {
            let [before, after] =
                [&self, &now].map(|totals| totals.gaps.get(key).copied().unwrap_or_default());
            // While a product is missing, its lines move and its stock does not.
            let has_stock = self.existing.contains(product) && now.existing.contains(product);
            let changed = [
                ("on hand", before.on_hand != after.on_hand),
                ("held", has_stock && before.held != after.held),
                ("owed", has_stock && before.owed != after.owed),
                ("shipped", has_stock && before.shipped != after.shipped),
            ];
            if let Some((what, _)) = changed.into_iter().find(|(_, is_changed)| *is_changed) {
                return Err(Bug(format!(
                    "the books of product {product} disagree on what is {what}"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{JournalEntry, Line, Order, OrderId, Share, Stock};

    #[test]
    fn a_change_that_one_of_the_books_lacks_is_a_bug() {
        let (mug, order) = (ProductId(uuid::Uuid::max()), OrderId::from(uuid::Uuid::max()));
        let line = || Line::new(mug, 2);
        let away = vec![Share { location: "north".parse().unwrap(), held: 2, out: 0 }];
        for (balance, held, line, shipped, wrong) in [
            (3, 2, Line { held: 2, ..line() }, None, None),
            (3, 0, Line { shipped: 2, ..line() }, Some(-2), None),
            (3, 0, Line { shipped: 2, ..line() }, None, Some("on hand")),
            (3, 2, line(), None, Some("held")),
            (3, 2, Line { held: 2, away, ..line() }, None, Some("held")),
            (5, 0, Line { shipped: 2, ..line() }, None, Some("shipped")),
        ] {
            let mut books = Books::default();
            books.stocks.load(mug, Stock { in_journal: true, ..Stock::of(5) });
            let before = Totals::of(&books);
            books.stocks.load(mug, Stock { in_journal: true, held, ..Stock::of(balance) });
            books
                .ledger
                .load(order.clone(), Order { lines: vec![line], ..Order::new(order.clone()) });
            let entry = |units| JournalEntry::new(EntryKind::Shipped, units, Default::default());
            books.journal.insert(mug, shipped.map(entry).into_iter().collect());
            let bug = before.check(&books).err().map(|bug| bug.0);
            assert_eq!(bug.as_deref().and_then(|bug| bug.split("what is ").nth(1)), wrong);
        }
    }
}
