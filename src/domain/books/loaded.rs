//! The part of the stored books that one batch touches, and what the batch has done to it.

use jiff::Timestamp;

use super::{Bug, Key, Obstacle, Table};
use crate::domain::{
    AdjustmentId, AdjustmentRecord, Alias, Details, Id, InboxKey, InboxRecord, JournalEntry,
    JournalRange, JournalSum, Locations, Map, Order, OrderId, OrdersWord, Outcome, ProductId,
    ProductRecord, ProductUpdate, Refusal, Stock, TransferRecord, Wait, decision::Stop,
};

#[derive(Clone, Debug, Default)]
pub struct Books {
    pub inbox: Table<InboxKey, InboxRecord>,
    pub ledger: Table<OrderId, Order>,
    pub stocks: Table<ProductId, Stock>,
    pub details: Table<ProductId, Details>,
    pub records: Table<ProductId, ProductRecord>,
    /// Who bears each name. Old data may have several products of one name.
    pub names: Table<String, Vec<ProductId>>,
    /// Who has each SKU and barcode.
    pub aliases: Table<Alias, ProductId>,
    /// For a product, the ticket below which the ledger has every order that is owed some of it.
    pub backorders_until: Table<ProductId, i64>,
    pub adjustments: Table<AdjustmentId, AdjustmentRecord>,
    pub transfers: Table<Id, TransferRecord>,
    pub locations: Locations,
    pub locations_are_changed: bool,
    /// Sums over the stored journal. One that was looked for and is absent is still being computed.
    pub journal_sums: Table<JournalRange, JournalSum>,
    /// It has its one row once any order at all has been approved.
    pub approval: Table<(), ()>,
    /// When the products were last taken over from the old service.
    pub adopted_at: Table<(), Timestamp>,
    /// The entries that this batch adds.
    pub journal: Map<ProductId, Vec<JournalEntry>>,
    /// The orders whose last backorder this batch has filled.
    pub filled: Vec<OrderId>,
    pub obstacles: Map<Key, Obstacle>,
    pub orders_word: OrdersWord,
}

impl Books {
    /// Whether this shop approves orders.
    pub fn approves(&self) -> Result<bool, Bug> {
        Ok(self.approval.get(&())?.is_some())
    }

    /// What keeps an order's line of this product from moving.
    pub(crate) fn line_obstacle(&self, product: ProductId) -> Option<Obstacle> {
        [Key::Product, Key::Stock].iter().find_map(|key| self.obstacles.get(&key(product))).copied()
    }

    /// Stops a command that moves all these products or none, unless all can be written.
    pub(in crate::domain) fn check_movable(
        &self,
        products: impl IntoIterator<Item = ProductId>,
    ) -> Result<(), Stop> {
        let outcome = |product| Some(self.line_obstacle(product)?.outcome(&Key::Product(product)));
        products.into_iter().find_map(outcome).map_or(Ok(()), |outcome| Err(outcome.into()))
    }

    /// What must be announced of a product that is about to have this stock. `is_replay` says that
    /// the change was made before, and may never have been announced.
    pub(in crate::domain) fn update_of(
        &self,
        product: ProductId,
        after: &Stock,
        is_replay: bool,
    ) -> Result<Option<ProductUpdate>, Bug> {
        let (before, quantity) = (self.stocks.get(&product)?, after.available());
        let is_news = is_replay || before.is_some_and(|before| before.available() != quantity);
        let details = self.details.get(&product)?.filter(|_| is_news).cloned();
        let sku = self.records.get(&product)?.and_then(|record| record.settings.sku.clone());
        Ok(details.map(|details| ProductUpdate { product, sku, details, quantity }))
    }

    pub(in crate::domain) fn existing_stock(&self, product: ProductId) -> Result<&Stock, Stop> {
        Ok(self.stocks.get(&product)?.ok_or_else(|| Refusal::not_found(product))?)
    }

    pub(in crate::domain) fn existing_details(&self, product: ProductId) -> Result<&Details, Stop> {
        Ok(self.details.get(&product)?.ok_or_else(|| Refusal::not_found(product))?)
    }

    /// The sum over `range`, this batch's entries included. The command waits if the stored part is
    /// not loaded: it is still being computed, or only a count in this very batch made it necessary.
    pub(in crate::domain) fn sum_journal(&self, range: JournalRange) -> Result<JournalSum, Stop> {
        let mut sum = *self.journal_sums.peek(&range).ok_or(Outcome::Wait(Wait::JournalSum))?;
        sum += range.sum_entries(self.journal.get(&range.product).into_iter().flatten());
        Ok(sum)
    }
}
