//! Finds the counts that may already include a completion which Orders has no date for. Applying
//! that completion deducts its units now, possibly for the second time.

use jiff::Timestamp;

use super::finding::{Finding, finding};
use crate::{
    domain::{Map, OrdersRecord, OrdersStatus, ProductId},
    error::Result,
    store::Store,
};

const CHUNK_SIZE: usize = 2_000;

/// For each product, when the first such order was placed.
#[derive(Default)]
pub struct UndatedCompletions(Map<ProductId, Timestamp>);

impl UndatedCompletions {
    /// `record` is an order whose status the ledger lacks.
    pub fn add_record(&mut self, record: &OrdersRecord) {
        if record.status == OrdersStatus::Completed && record.changed_at.is_none() {
            let placed_at = record.placed_at.unwrap_or(Timestamp::MIN);
            for (product, _) in record.lines.iter() {
                let earliest = self.0.entry(product).or_insert(placed_at);
                *earliest = placed_at.min(*earliest);
            }
        }
    }

    pub async fn find_counts_in_doubt(&self, store: &Store) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for ids in self.0.keys().copied().collect::<Vec<_>>().chunks(CHUNK_SIZE) {
            for product in store.products_by_id(ids).await? {
                if product.stock.and_then(|stock| stock.counted_at())
                    > self.0.get(&product.id).copied()
                {
                    let detail = format!(
                        "Orders does not say whether its completed orders left before the last count \
                         of {:?}. Once they are deducted, count it again.",
                        product.details.name
                    );
                    findings.push(finding("count_in_doubt", product.id, detail, None));
                }
            }
        }
        Ok(findings)
    }
}
