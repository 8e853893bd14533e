//! The one document that lists the locations, and the records of transfers between them.

use mongodb::bson::{RawArrayBuf, RawDocumentBuf, doc, rawdoc};

use crate::{
    domain::{Id, Location, Locations, TransferRecord},
    store::{
        Collection, Result, Store, StoreError,
        fields::{FORMAT, Fields, any_id, append_content, append_refusal},
    },
};

/// The id of its document.
pub const LOCATIONS: &str = "locations";

pub fn encode(locations: &Locations) -> RawDocumentBuf {
    let one = |Location { code, priority, sellable }| rawdoc! { "code": code.as_str(), "priority": priority, "sellable": sellable };
    rawdoc! { "_id": LOCATIONS, "all": locations.iter().map(one).collect::<RawArrayBuf>() }
}

pub fn decode(fields: Fields) -> Result<Locations> {
    let all = fields.list("all", |one| {
        let priority = one.whole("priority")?.try_into().ok()?;
        Some(Location { code: one.parsed("code")?, priority, sellable: one.flag("sellable")? })
    });
    let all = all.ok_or_else(|| StoreError::Malformed("the list of locations".into()))?;
    Ok(all.into_iter().fold(Locations::default(), Locations::with))
}

pub fn encode_transfer(id: &Id, record: &TransferRecord) -> RawDocumentBuf {
    let mut document = rawdoc! { "_id": any_id(id), "format": FORMAT };
    append_content(&mut document, &record.content);
    append_refusal(&mut document, record.refusal.as_ref());
    document
}

pub fn decode_transfer(fields: Fields) -> Option<TransferRecord> {
    fields
        .is_current()
        .then_some(TransferRecord { content: fields.content()?, refusal: fields.refusal()? })
}

impl Store {
    pub async fn locations(&self) -> Result<Locations> {
        let stored =
            self.collection(Collection::Shared).find_one(doc! { "_id": LOCATIONS }).await?;
        stored.map_or(Ok(Locations::default()), |stored| decode(Fields(&stored)))
    }
}
