//! The timeout of a migration. An index build may take hours, so it bounds the time without progress.

use std::{cell::Cell, time::Duration};

use futures_util::TryStreamExt;
use mongodb::bson::doc;
use tokio::time::{Instant, sleep};

use crate::store::{Result, Store, StoreError, error::convert_denial};

const STALL_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Watchdog {
    last_progress_at: Cell<Instant>,
}

impl Watchdog {
    pub fn new() -> Self {
        Self { last_progress_at: Cell::new(Instant::now()) }
    }

    pub fn record_progress(&self) {
        self.last_progress_at.set(Instant::now());
    }

    /// Returns once, for `STALL_TIMEOUT`, no step has finished and the server was not executing one.
    pub async fn wait_for_stall(&self, store: &Store) -> StoreError {
        while self.last_progress_at.get().elapsed() < STALL_TIMEOUT {
            sleep(POLL_INTERVAL).await;
            // Where `$currentOp` is denied, a server that takes writes is assumed to be working.
            if let Ok(true) | Err(StoreError::Denied(_)) = store.promptly(is_executing).await {
                self.record_progress();
            }
        }
        StoreError::Unavailable(format!(
            "the migration made no progress for {} s, and resumes when it is run again. Look for an \
             open transaction of another program, or a replica set without a majority",
            STALL_TIMEOUT.as_secs()
        ))
    }
}

/// Whether a majority takes writes, and a long operation of this service is running and not blocked.
async fn is_executing(store: Store) -> Result<bool> {
    store.heartbeat().await?;
    let is_monitor = ["hello", "isMaster", "ismaster"]
        .map(|name| doc! { format!("command.{name}"): { "$exists": true } });
    let filter = doc! {
        "appName": &*store.app_name, "active": true, "secs_running": { "$gte": 1 },
        "waitingForLock": { "$ne": true }, "$nor": is_monitor.to_vec(),
    };
    let pipeline = [doc! { "$currentOp": {} }, doc! { "$match": filter }, doc! { "$limit": 1 }];
    let admin = store.client.database("admin");
    let mut operations = admin.aggregate(pipeline).await.map_err(convert_denial)?;
    Ok(operations.try_next().await?.is_some())
}
