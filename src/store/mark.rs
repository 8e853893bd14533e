//! The mark: a time in the database that only ever goes forward, unless a backup is put back.
//!
//! It lies in the schema's document, which a batch's joined read returns in any case.

use jiff::Timestamp;
use mongodb::{bson::doc, options::ReturnDocument};

use super::{
    Collection, Result, Store,
    fields::{Fields, date},
    migrations::SCHEMA,
};
use crate::clock;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    /// 1970 in a database that no instance has marked.
    pub at: Timestamp,
    /// From a restore until `resume`: the mark that the backup had.
    pub restored_to: Option<Timestamp>,
    /// How many restores have been recorded.
    pub restore_count: i64,
}

impl Mark {
    pub(super) fn decode(schema: Fields) -> Self {
        Self {
            at: schema.time("mark").unwrap_or_default(),
            restored_to: schema.time("restoredTo"),
            restore_count: schema.whole("restoreCount").unwrap_or(0),
        }
    }

    /// `reached` is a mark that this database is known to have had.
    pub fn shows_a_restore(self, reached: Timestamp) -> bool {
        self.restored_to.is_some() || self.at < reached
    }
}

impl Store {
    pub async fn mark(&self) -> Result<Mark> {
        let schema = self.collection(Collection::Shared).find_one(doc! { "_id": SCHEMA }).await?;
        Ok(schema.as_deref().map(Fields).map(Mark::decode).unwrap_or_default())
    }

    /// Puts the mark forward. Where it had gone back from `reached`, the same write records the
    /// restore, so that no instance can hide one from another. A majority has it on return.
    pub async fn advance_mark(&self, reached: Timestamp) -> Result<Mark> {
        self.write_mark(reached, false).await
    }

    /// The same, on the operator's word that there was a restore.
    pub async fn mark_restored(&self, reached: Timestamp) -> Result<Mark> {
        self.write_mark(reached, true).await
    }

    pub async fn mark_caught_up(&self) -> Result<()> {
        let caught_up = doc! { "$unset": { "restoredTo": 1 } };
        self.shared().update_one(doc! { "_id": SCHEMA }, caught_up).await?;
        Ok(())
    }

    async fn write_mark(&self, reached: Timestamp, is_restored: bool) -> Result<Mark> {
        let stored = doc! { "$ifNull": ["$mark", date(Timestamp::UNIX_EPOCH)] };
        let went_back = doc! { "$or": [is_restored, { "$lt": [&stored, date(reached)] }] };
        let is_new_restore = doc! { "$and": [&went_back, { "$not": ["$restoredTo"] }] };
        let next_count = doc! { "$add": [{ "$ifNull": ["$restoreCount", 0] }, 1] };
        let change = doc! { "$set": {
            "restoreCount": { "$cond": [is_new_restore, next_count, "$restoreCount"] },
            "restoredTo": { "$ifNull": ["$restoredTo", { "$cond": [went_back, &stored, "$$REMOVE"] }] },
            // It moves on even while the server's clock is behind it.
            "mark": { "$max": [{ "$add": [&stored, 1] }, date(reached), date(clock::now())] },
        } };
        let shared = self.collection(Collection::Shared);
        let changing = shared.find_one_and_update(doc! { "_id": SCHEMA }, vec![change]);
        let schema = changing.return_document(ReturnDocument::After).await?;
        Ok(schema.as_deref().map(Fields).map(Mark::decode).unwrap_or_default())
    }
}
