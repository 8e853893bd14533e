//! Whose the products are: Stockroom's, or the old service's.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use mongodb::bson::doc;

use super::{
    Collection, Result, Store,
    fields::{Fields, date},
};
use crate::clock;

/// The id of its document.
pub(super) const OWNERSHIP: &str = "ownership";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It has products, and was never adopted.
    Foreign,
    /// `adopt` was started at `began`. Once `ledger_done`, only the queues are left to do.
    Adopting {
        began: Timestamp,
        ledger_done: bool,
    },
    Ours,
    /// `served` says whether Stockroom has run since the old service last did.
    HandingBack {
        served: bool,
    },
    HandedBack,
}

impl Store {
    /// An empty database that has yet to be migrated counts as ours.
    pub async fn ownership(&self) -> Result<Ownership> {
        self.promptly(|store| async move {
            // Products are looked at first: by the time one is ours, the claim has been stored.
            let has_products = store.has_any(Collection::Products).await?;
            let stored =
                store.collection(Collection::Shared).find_one(doc! { "_id": OWNERSHIP }).await?;
            let Some(fields) = stored.as_deref().map(Fields) else {
                return Ok(if has_products { Ownership::Foreign } else { Ownership::Ours });
            };
            Ok(match (fields.text("state"), fields.time("began")) {
                (Some("ours"), _) => {
                    store.epoch.store(fields.whole("epoch").unwrap_or(0), Ordering::Relaxed);
                    store
                        .outbox
                        .is_adopted
                        .store(fields.time("adoptedAt").is_some(), Ordering::Relaxed);
                    Ownership::Ours
                }
                (Some("handing_back"), _) => {
                    Ownership::HandingBack { served: fields.0.get_bool("served").unwrap_or(true) }
                }
                (Some("handed_back"), _) => Ownership::HandedBack,
                (Some("adopting"), Some(began)) => Ownership::Adopting {
                    began,
                    ledger_done: fields.0.get_bool("ledgerDone").unwrap_or(false),
                },
                _ => Ownership::Foreign,
            })
        })
        .await
    }

    /// As of the last call of [`Self::ownership`].
    pub fn is_adopted(&self) -> bool {
        self.outbox.is_adopted.load(Ordering::Relaxed)
    }

    pub async fn set_ownership(&self, ownership: Ownership) -> Result<()> {
        let stored = match ownership {
            Ownership::Foreign => doc! { "state": "foreign" },
            Ownership::Adopting { began, ledger_done } => {
                doc! { "state": "adopting", "began": date(began), "ledgerDone": ledger_done }
            }
            Ownership::Ours => doc! { "state": "ours", "adoptedAt": date(clock::now()) },
            Ownership::HandingBack { served } => doc! { "state": "handing_back", "served": served },
            Ownership::HandedBack => doc! { "state": "handed_back" },
        };
        self.shared()
            .update_one(doc! { "_id": OWNERSHIP }, doc! { "$set": stored })
            .upsert(true)
            .await?;
        Ok(())
    }

    /// Begins a hand-back, and a new epoch in which no instance that is running now can commit.
    pub async fn give_up_ownership(&self, served: bool) -> Result<()> {
        let epoch = self.stored_epoch().await?;
        // This changes nothing, and fails for want of the privilege before anything has changed.
        self.fence(epoch).await?;
        let next =
            doc! { "$set": { "state": "handing_back", "served": served, "epoch": epoch + 1 } };
        self.shared().update_one(doc! { "_id": OWNERSHIP }, next).upsert(true).await?;
        self.fence(epoch + 1).await
    }

    pub(super) async fn stored_epoch(&self) -> Result<i64> {
        let stored =
            self.collection(Collection::Shared).find_one(doc! { "_id": OWNERSHIP }).await?;
        Ok(stored.and_then(|stored| Fields(&stored).whole("epoch")).unwrap_or(0))
    }

    pub(super) async fn claim_if_empty(&self) -> Result<()> {
        if !self.has_any(Collection::Products).await? {
            let claim = doc! { "$setOnInsert": { "state": "ours" } };
            self.shared().update_one(doc! { "_id": OWNERSHIP }, claim).upsert(true).await?;
        }
        Ok(())
    }

    pub async fn products_changed_since(&self, time: Timestamp) -> Result<bool> {
        let changed = doc! { "updatedDate": { "$gt": date(time) } };
        Ok(self.collection(Collection::Products).find_one(changed).await?.is_some())
    }

    pub(super) async fn has_any(&self, collection: Collection) -> Result<bool> {
        Ok(self
            .collection(collection)
            .find_one(doc! {})
            .projection(doc! { "_id": 1 })
            .await?
            .is_some())
    }
}
