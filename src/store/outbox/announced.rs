//! The collection `Announced`: the status that each product was last announced with, and what is
//! still to be said of it. With one document for a product, it stays bounded however long a
//! subscriber refuses events.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::{Document, RawDocumentBuf, doc, raw::cstr, rawdoc};

use crate::{
    domain::{Key, Map, ProductId, Settings, Status, Stock},
    store::{
        Collection, Result, Store, StoreError, Write,
        batch::writes::Operation,
        catalogue::record::decode_settings,
        fields::{Fields, append_text, date, id_of},
        read::{among_products, in_one_reply},
        stock::document::StoredStock,
    },
};

/// A product as it stands, and as it was announced.
#[derive(Debug, Default)]
pub struct Standing {
    /// `None` once it is deleted.
    pub stock: Option<Stock>,
    pub settings: Settings,
    pub announced: Option<Status>,
    pub announced_before: Option<Status>,
    /// Whether the event for `announced`, or the figures, may not have reached every subscriber.
    pub owes_status: bool,
    pub owes_figures: bool,
    /// Whether the event for `announced` has reached every subscriber but those that are full.
    pub is_status_nacked: bool,
    pub has_unclaimed_refresh: bool,
}

impl Store {
    /// All from one snapshot, whose time is their version. One whose stock cannot be read is left out.
    pub async fn standings(
        &self,
        products: &[ProductId],
    ) -> Result<(i64, Map<ProductId, Standing>)> {
        let mut standings: Map<_, _> =
            products.iter().map(|id| (*id, Standing::default())).collect();
        let (mut session, query) =
            (self.snapshot().await?, doc! { "_id": among_products(products) });
        for (collection, projection) in [
            (Collection::Products, Some(doc! { "quantity": 1, "stockroom": 1 })),
            (Collection::ProductRecords, Some(doc! { "sku": 1, "reorderPoint": 1 })),
            (Collection::Announced, None),
        ] {
            let take = |fields: Fields| {
                let id = ProductId(fields.guid("_id").unwrap_or_default());
                let Some(standing) = standings.get_mut(&id) else { return Ok(()) };
                if collection == Collection::ProductRecords {
                    standing.settings = decode_settings(fields).unwrap_or_default();
                } else if collection == Collection::Announced {
                    (standing.announced, standing.announced_before) =
                        (fields.parsed("status"), fields.parsed("previous"));
                    standing.owes_status = fields.flag("owesStatus") == Some(true);
                    standing.is_status_nacked = fields.flag("statusNacked") == Some(true);
                    standing.owes_figures = fields.flag("owesFigures") == Some(true);
                    standing.has_unclaimed_refresh = fields
                        .nested("refresh")
                        .is_some_and(|refresh| refresh.get("claim").is_none());
                } else if let Some(stored) = StoredStock::decode(fields) {
                    standing.stock = Some(stored.stock);
                } else {
                    standings.remove(&id);
                }
                Ok(())
            };
            self.each(&mut session, collection, query.clone(), in_one_reply(projection), take)
                .await?;
        }
        let time = session
            .snapshot_time()
            .ok_or_else(|| StoreError::Unavailable("a snapshot had no time".into()))?;
        // This stays below 2^53, so that JSON keeps it exactly.
        Ok((i64::from(time.time) * 1_000_000 + i64::from(time.increment.min(999_999)), standings))
    }

    /// Comes before the events, so that a crash cannot leave one said that is not on record.
    pub async fn will_announce(
        &self,
        changes: &[(ProductId, Status, Option<Status>)],
        version: i64,
        due: Timestamp,
    ) -> Result<()> {
        let write = |(product, status, previous): &(ProductId, Status, Option<Status>)| {
            let mut set = rawdoc! { "status": <&str>::from(status), "version": version, "owesStatus": true, "statusNacked": false, "due": date(due) };
            append_text(&mut set, cstr!("previous"), previous.map(Into::into));
            upsert(*product, rawdoc! { "$set": set })
        };
        self.write_durably(&changes.iter().map(write).collect::<Vec<_>>()).await
    }

    /// They are looked at once more at `due`, since another instance may have announced them from an
    /// earlier snapshot meanwhile.
    pub async fn have_announced(
        &self,
        products: &[ProductId],
        version: i64,
        due: Timestamp,
    ) -> Result<()> {
        let ours = doc! { "_id": among_products(products), "version": { "$lte": version } };
        self.change_announced(
            ours,
            doc! { "$unset": { "owesStatus": 1 }, "$set": { "due": date(due) } },
        )
        .await
    }

    pub async fn owe_figures(
        &self,
        products: &[(ProductId, Status)],
        due: Timestamp,
    ) -> Result<()> {
        let write = |(product, status): &(ProductId, Status)| {
            let set = rawdoc! { "owesFigures": true, "due": date(due) };
            upsert(
                *product,
                rawdoc! { "$set": set, "$setOnInsert": { "status": <&str>::from(status) } },
            )
        };
        self.write_durably(&products.iter().map(write).collect::<Vec<_>>()).await
    }

    /// For status events that were published from the snapshot at `version`.
    pub async fn record_status_nack(&self, products: &[ProductId], version: i64) -> Result<()> {
        let filter = doc! { "_id": among_products(products), "version": { "$lte": version } };
        self.change_announced(filter, doc! { "$set": { "statusNacked": true } }).await
    }

    /// Records when an event of these products was first nacked.
    pub async fn record_nack(&self, products: &[ProductId], time: Timestamp) -> Result<()> {
        let update = doc! { "$min": { "nackedAt": date(time) } };
        self.change_announced(doc! { "_id": among_products(products) }, update).await
    }

    /// For those that were due by `time`: nothing more is owed, or with `again`, they are due then.
    pub async fn have_looked_at(
        &self,
        products: &[ProductId],
        time: Timestamp,
        again: Option<Timestamp>,
    ) -> Result<()> {
        let change = match again {
            Some(due) => doc! { "$set": { "due": date(due) } },
            None => {
                doc! { "$unset": { "due": 1, "owesStatus": 1, "owesFigures": 1, "nackedAt": 1 } }
            }
        };
        self.change_announced(
            doc! { "_id": among_products(products), "due": { "$lte": date(time) } },
            change,
        )
        .await
    }

    pub async fn announcements_due(&self, time: Timestamp, limit: usize) -> Result<Vec<ProductId>> {
        let announced = self.collection(Collection::Announced);
        let due =
            announced.find(doc! { "due": { "$lte": date(time) } }).limit(limit as i64).await?;
        Ok(due
            .map_ok(|one| ProductId(Fields(&one).guid("_id").unwrap_or_default()))
            .try_collect()
            .await?)
    }

    async fn change_announced(&self, query: Document, change: Document) -> Result<()> {
        self.collection(Collection::Announced).update_many(query, change).await?;
        Ok(())
    }
}

pub(super) fn upsert(product: ProductId, update: RawDocumentBuf) -> Write {
    let operation = Operation::Upsert { id: id_of(product.0), update };
    Write { key: Key::Shared, collection: Collection::Announced, operation }
}
