//! The `refresh` field of `Announced`: when a product's next periodic `product_updated` is due.

use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::{doc, raw::cstr, rawdoc};
use uuid::Uuid;

use super::announced::upsert;
use crate::{
    clock,
    domain::{Key, Map, ProductId, Status},
    store::{
        Collection, Result, Store, Write,
        batch::writes::Operation,
        fields::{Fields, date, guid, id_of},
        read::{among_products, in_one_reply},
    },
};

/// After this, any instance can claim a refresh that was not finished.
const CLAIM_TTL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refresh {
    /// When the product first moved after its last refresh.
    pub since: Timestamp,
    pub due_at: Timestamp,
}

impl Store {
    /// Keeps an earlier schedule, and cancels any claim, whose holder may have read the product too early.
    /// A product has a status here if it may have no document yet.
    pub async fn insert_refreshes(
        &self,
        products: &[(ProductId, Option<Status>)],
        refresh: Refresh,
    ) -> Result<()> {
        let operators = rawdoc! {
            "$min": { "refresh.since": date(refresh.since), "refresh.dueAt": date(refresh.due_at) },
            "$unset": { "refresh.claim": 1 },
        };
        let build_write = |(product, initial_status): &(ProductId, Option<Status>)| {
            let mut operators = operators.clone();
            let Some(status) = initial_status else {
                // Equal changes share one statement, which upserts cannot.
                let operation = Operation::Change { id: id_of(product.0), operators };
                return Write { key: Key::Shared, collection: Collection::Announced, operation };
            };
            operators.append(cstr!("$setOnInsert"), rawdoc! { "status": <&str>::from(status) });
            upsert(*product, operators)
        };
        self.write_durably(&products.iter().map(build_write).collect::<Vec<_>>()).await
    }

    /// Claims up to `limit` refreshes that are due, and returns them with the claim's id.
    pub async fn claim_refreshes(&self, limit: usize) -> Result<(Uuid, Map<ProductId, Refresh>)> {
        let (announced, claim) = (self.collection(Collection::Announced), Uuid::new_v4());
        let mut is_due = doc! { "refresh.dueAt": { "$lte": date(clock::now()) } };
        let due = announced.find(is_due.clone()).projection(doc! { "_id": 1 }).limit(limit as i64);
        let products: Vec<_> = due
            .await?
            .map_ok(|document| ProductId(Fields(&document).guid("_id").unwrap_or_default()))
            .try_collect()
            .await?;
        if products.is_empty() {
            return Ok((claim, Map::default()));
        }
        is_due.insert("_id", among_products(&products));
        let due_at = clock::from_now(CLAIM_TTL);
        let update =
            doc! { "$set": { "refresh.claim": guid(claim), "refresh.dueAt": date(due_at) } };
        announced.update_many(is_due, update).await?;

        let is_claimed = doc! { "_id": among_products(&products), "refresh.claim": guid(claim) };
        let documents = self.stream(Collection::Announced, is_claimed, in_one_reply(None)).await?;
        let decode = |fields: Fields| {
            let since = fields.nested("refresh").and_then(|refresh| refresh.time("since"));
            let refresh = Refresh { since: since.unwrap_or_default(), due_at };
            (ProductId(fields.guid("_id").unwrap_or_default()), refresh)
        };
        Ok((claim, documents.map_ok(|document| decode(Fields(&document))).try_collect().await?))
    }

    /// Stores each product's next refresh. With `None` it has no more, unless `claim` was cancelled.
    pub async fn finish_refreshes(
        &self,
        claim: Uuid,
        next_refreshes: &Map<ProductId, Option<Refresh>>,
    ) -> Result<()> {
        let (mut writes, mut finished) = (Vec::new(), Vec::new());
        for (product, next) in next_refreshes {
            match next {
                Some(Refresh { since, due_at }) => {
                    let refresh = rawdoc! { "since": date(*since), "dueAt": date(*due_at) };
                    writes.push(upsert(*product, rawdoc! { "$set": { "refresh": refresh } }));
                }
                None => finished.push(*product),
            }
        }
        self.write_durably(&writes).await?;
        let is_claimed = doc! { "_id": among_products(&finished), "refresh.claim": guid(claim) };
        let announced = self.collection(Collection::Announced);
        announced.update_many(is_claimed, doc! { "$unset": { "refresh": 1 } }).await?;
        Ok(())
    }
}
