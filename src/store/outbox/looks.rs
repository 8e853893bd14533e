//! When the notes about stock may next be looked at. The instances share that one time, so that
//! several of them read a busy product no more often than one would. Nothing but speed rests on it.

use std::time::Duration;

use mongodb::bson::doc;

use crate::{
    clock::{self, from_now},
    store::{
        Result, Store,
        error::{DUPLICATE_KEY, code_of},
        fields::date,
    },
};

const NEXT_LOOK: &str = "nextStockLook";

/// How long the others leave a look to the instance that has claimed it.
const CLAIMED_FOR: Duration = Duration::from_secs(2);

impl Store {
    /// Says whether it was time, and no other instance was first.
    pub async fn claim_stock_look(&self) -> Result<bool> {
        // A time beyond any claim is left from a clock that has been put back.
        let (now, claimed) = (date(clock::now()), date(from_now(CLAIMED_FOR)));
        let is_due = doc! { "_id": NEXT_LOOK, "at": { "$not": { "$gt": now, "$lte": date(from_now(2 * CLAIMED_FOR)) } } };
        match self
            .shared()
            .update_one(is_due, doc! { "$set": { "at": claimed } })
            .upsert(true)
            .await
        {
            Ok(_) => Ok(true),
            Err(error) if code_of(&error) == Some(DUPLICATE_KEY) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn end_stock_look(&self, next_in: Duration) -> Result<()> {
        let next = doc! { "$set": { "at": date(from_now(next_in)) } };
        self.shared().update_one(doc! { "_id": NEXT_LOOK }, next).await?;
        Ok(())
    }
}
