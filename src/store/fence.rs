//! Keeps out instances that should no longer write: those of an earlier format, and those that were
//! frozen while the products were handed back.
//!
//! Every transaction that writes also inserts into the inbox, with its writer's format and its epoch.
//! The inbox's validator says which are still accepted, so MongoDB does the checking, at no cost in
//! round trips.

use jiff::Timestamp;
use mongodb::bson::{RawDocumentBuf, doc, oid::ObjectId, rawdoc};

use super::{Collection, Result, Store, fields::date, schema::RETAINED};

/// The database format that this build writes. It equals the number of migrations.
pub const WRITER_FORMAT: i32 = 3;

/// An inbox record that only meets the validator, for a transaction that decides no command.
pub fn build_fence_record(epoch: i64, now: Timestamp) -> RawDocumentBuf {
    rawdoc! { "_id": ObjectId::new(), "writer": WRITER_FORMAT, "epoch": epoch, "expiresAt": date(now) }
}

impl Store {
    /// Once this returns, no transaction of an earlier format or epoch can commit a write.
    pub(super) async fn fence(&self, epoch: i64) -> Result<()> {
        let mut current_writer = doc! { "writer": { "$gte": WRITER_FORMAT } };
        if epoch > 0 {
            current_writer.insert("epoch", doc! { "$gte": epoch });
        }
        let validator = doc! { "$or": [current_writer, { RETAINED: true }] };
        self.install_validator(Collection::Inbox.name(), &validator).await
    }
}
