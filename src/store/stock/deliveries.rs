//! Which references have been received from a file. The goods themselves are in the journal.

use jiff::Timestamp;
use mongodb::{
    bson::{RawDocumentBuf, doc},
    options::{ReturnDocument, WriteConcern},
};
use uuid::Uuid;

use crate::store::{
    Result, Store,
    fields::{FORMAT, Fields, date, guid},
};

#[derive(Clone, Debug)]
pub struct DeliveryRecord {
    /// The reference, as it is compared.
    pub key: String,
    /// A hash of its products, locations and units.
    pub content: Uuid,
    pub lines: i64,
    pub units: i64,
    pub at: Timestamp,
}

/// What cannot be read matches no file.
fn decode(key: &str, document: &RawDocumentBuf) -> DeliveryRecord {
    let fields = Fields(document);
    DeliveryRecord {
        key: key.into(),
        content: fields.guid("content").unwrap_or_default(),
        lines: fields.whole("lines").unwrap_or_default(),
        units: fields.whole("units").unwrap_or_default(),
        at: fields.time("at").unwrap_or_default(),
    }
}

impl Store {
    fn deliveries(&self) -> mongodb::Collection<RawDocumentBuf> {
        self.database.collection("Deliveries")
    }

    pub async fn delivery(&self, key: &str) -> Result<Option<DeliveryRecord>> {
        let found = self.deliveries().find_one(doc! { "_id": key }).await?;
        Ok(found.map(|document| decode(key, &document)))
    }

    /// Gives the record that stands, which is an earlier one if there is one.
    pub async fn record_delivery(&self, record: &DeliveryRecord) -> Result<DeliveryRecord> {
        let DeliveryRecord { key, content, lines, units, at } = record;
        let new = doc! {
            "format": FORMAT, "content": guid(*content), "lines": lines, "units": units, "at": date(*at)
        };
        let standing = (self.deliveries())
            .find_one_and_update(doc! { "_id": key }, doc! { "$setOnInsert": new })
            .upsert(true)
            .return_document(ReturnDocument::After)
            .write_concern(WriteConcern::majority())
            .await?;
        Ok(standing.map_or_else(|| record.clone(), |document| decode(key, &document)))
    }
}
