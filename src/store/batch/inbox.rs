//! A record of the `Inbox` collection.

use jiff::Timestamp;
use mongodb::bson::{RawDocumentBuf, raw::cstr, rawdoc};

use crate::{
    domain::{InboxKey, InboxRecord, ProductId},
    store::{
        fence::WRITER_FORMAT,
        fields::{Fields, append_content, append_refusal, bytes, date, guid},
    },
};

/// Each record carries its own expiry, so a change of retention needs no change of index. The
/// writer's format and the epoch get it past the collection's validator.
pub fn encode(
    key: InboxKey,
    record: &InboxRecord,
    expires_at: Timestamp,
    epoch: i64,
) -> RawDocumentBuf {
    let mut document = rawdoc! {
        "_id": bytes(&key.0),
        "writer": WRITER_FORMAT,
        "expiresAt": date(expires_at),
    };
    append_content(&mut document, &record.content);
    if let Some(product) = record.product {
        document.append(cstr!("product"), guid(product.0));
    }
    if epoch > 0 {
        document.append(cstr!("epoch"), epoch);
    }
    append_refusal(&mut document, record.refusal.as_ref());
    document
}

/// Records of earlier formats mean the same, and are left to expire.
pub fn decode(fields: Fields) -> Option<InboxRecord> {
    let product = fields.optional("product", Fields::guid)?.map(ProductId);
    Some(InboxRecord { content: fields.content()?, product, refusal: fields.refusal()? })
}
