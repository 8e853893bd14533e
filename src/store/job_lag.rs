//! How far the outbox and the expiry of holds are behind, for the metrics and `doctor`.

use std::time::Duration;

use jiff::Timestamp;
use mongodb::bson::{Document, doc};

use super::{
    Collection, Result, Store,
    fields::{Fields, date},
};
use crate::{
    clock,
    domain::{Rules, State},
};

impl Store {
    /// The age of the oldest outbox note, or of the oldest stock event that the broker has nacked.
    pub async fn get_outbox_lag(&self) -> Result<Duration> {
        let outbox = self.collection(Collection::Outbox);
        let oldest_note = outbox.find_one(doc! {}).sort(doc! { "_id": 1 });
        let note = oldest_note.projection(doc! { "at": 1, "until": 1 }).await?;
        // A note of format 2 has no `at`.
        let noted_at =
            note.and_then(|note| Fields(&note).time("at").or(Fields(&note).time("until")));
        let is_nacked =
            doc! { "due": { "$gte": date(Timestamp::MIN) }, "nackedAt": { "$exists": true } };
        let nacked_at =
            self.find_earliest_time(Collection::Announced, is_nacked, "nackedAt").await?;
        Ok(noted_at.into_iter().chain(nacked_at).map(clock::since).max().unwrap_or_default())
    }

    /// For how long the most overdue hold has outlasted its expiry and the grace period after it.
    pub async fn get_expiry_lag(&self, rules: Rules) -> Result<Duration> {
        let held = <&str>::from(State::Held);
        let is_expired = doc! { "state": held, "expiresAt": { "$lte": date(clock::now()) } };
        let expired_at =
            self.find_earliest_time(Collection::Ledger, is_expired, "expiresAt").await?;
        let mut lag = expired_at.map(clock::since);
        if let Some(hold_for) = rules.hold_for {
            let is_expired = doc! {
                "state": held, "since": { "$lte": date(clock::ago(hold_for)) }, "expiresAt": { "$exists": false },
            };
            let held_since =
                self.find_earliest_time(Collection::Ledger, is_expired, "since").await?;
            lag = lag.max(held_since.map(|time| clock::since(time).saturating_sub(hold_for)));
        }
        Ok(lag.unwrap_or_default().saturating_sub(rules.release_grace))
    }

    async fn find_earliest_time(
        &self,
        collection: Collection,
        filter: Document,
        field: &str,
    ) -> Result<Option<Timestamp>> {
        let collection = self.collection(collection);
        let earliest = collection.find_one(filter).sort(doc! { field: 1 });
        let document = earliest.projection(doc! { field: 1 }).await?;
        Ok(document.and_then(|document| Fields(&document).time(field)))
    }
}
