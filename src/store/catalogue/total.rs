//! The number of products, exactly, and at a cost that seldom grows with it.
//!
//! MongoDB's own estimate is instant, but open transactions, a crash or a shard's leftovers put it
//! off. So it serves only to show that nothing has changed since a real count.

use std::time::{Duration, Instant};

use mongodb::{
    Collection,
    bson::{RawDocumentBuf, doc},
    options::Hint,
};

use crate::store::{Result, deadline::DEADLINE};

/// About as long as MongoDB takes to come back from a crash, which may leave the estimate as it was.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
struct Counted {
    products: u64,
    estimate: u64,
    began: Instant,
    /// Since when every count has found both numbers as they are.
    steady_since: Instant,
}

impl Counted {
    fn still_holds(&self, estimate: u64) -> bool {
        // A difference may be a transaction's, whose commit would not show in the estimate.
        let lasting = self.products == self.estimate || self.began > self.steady_since + DEADLINE;
        lasting && self.estimate == estimate && self.began.elapsed() < TRUSTED_FOR
    }
}

#[derive(Default)]
pub struct ProductTotal(tokio::sync::Mutex<Option<Counted>>);

impl ProductTotal {
    pub async fn get(&self, all: &Collection<RawDocumentBuf>) -> Result<u64> {
        let (asked, estimate) = (Instant::now(), all.estimated_document_count().await?);
        // Requests that come together share one count.
        let mut last = self.0.lock().await;
        if let Some(last) = last.filter(|last| last.began >= asked || last.still_holds(estimate)) {
            return Ok(last.products);
        }
        let (began, by_index) = (Instant::now(), Hint::Keys(doc! { "_id": 1 }));
        let products = all.count_documents(doc! {}).hint(by_index).await?;
        let unchanged = last.filter(|last| (last.products, last.estimate) == (products, estimate));
        let steady_since = unchanged.map_or(began, |last| last.steady_since);
        *last = Some(Counted { products, estimate, began, steady_since });
        Ok(products)
    }
}
