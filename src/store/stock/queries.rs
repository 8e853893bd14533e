//! Reads the journal. Nothing is recorded before it has happened, so the index on when entries were
//! recorded also finds all that has happened since a time.

use futures_util::{Stream, TryStreamExt};
use jiff::Timestamp;
use mongodb::{ClientSession, bson::doc, options::FindOptions};

use super::journal::decode_entries;
use crate::{
    domain::{JournalEntry, LocationCode, Map, ProductId},
    store::{
        Collection, Result, Store,
        fields::{Fields, date, guid},
        read::{ByLocation, Units, among_products},
    },
};

impl Store {
    /// Newest first, a document at a time: when it was recorded, and those of its entries that no
    /// order made.
    pub async fn journal(
        &self,
        product: ProductId,
    ) -> Result<impl Stream<Item = Result<(Timestamp, Vec<JournalEntry>)>> + Unpin + use<>> {
        let of_no_order = doc! { "input": "$entries", "cond": { "$not": ["$$this.order"] } };
        let options = FindOptions::builder()
            .projection(doc! { "at": 1, "location": 1, "entries": { "$filter": of_no_order } })
            .sort(doc! { "at": -1 })
            .batch_size(500)
            .build();
        let documents =
            self.stream(Collection::Journal, doc! { "product": guid(product.0) }, options).await?;
        Ok(documents.map_ok(|document| {
            let fields = Fields(&document);
            (fields.time("at").unwrap_or_default(), decode_entries(fields).unwrap_or_default())
        }))
    }

    /// For each product and location, the last number that was accepted as its count at this time.
    pub async fn standing_counts(
        &self,
        products: &[ProductId],
        time: Timestamp,
    ) -> Result<Map<(ProductId, LocationCode), i64>> {
        let count = doc! { "kind": "counted", "happened": date(time), "refused": null };
        let counts = doc! {
            "product": among_products(products), "at": { "$gte": date(time) }, "entries": { "$elemMatch": count }
        };
        let pipeline = vec![
            doc! { "$match": counts },
            doc! { "$sort": { "at": 1 } },
            doc! { "$group": { "_id": ["$product", "$location"], "last": { "$last": "$$ROOT" } } },
            doc! { "$replaceWith": "$last" },
            doc! { "$set": { "units": { "$first": "$entries.stated" } } },
        ];
        let counts = self
            .sum_units(&mut self.client.start_session().await?, Collection::Journal, pipeline)
            .await?;
        let each = |(product, at): (ProductId, ByLocation)| {
            at.0.into_iter().map(move |(code, units)| ((product, code), units))
        };
        Ok(counts.into_iter().flat_map(each).collect())
    }

    /// What the journal says that each product has on hand.
    pub(super) async fn journal_totals(&self, session: &mut ClientSession) -> Result<Units> {
        self.sum_units(session, Collection::Journal, Vec::new()).await
    }
}
