//! Notices that the database has been put back to a backup, whose ledger lacks orders that were
//! granted. Its mark is then behind the one that this instance remembers, or the broker's copy.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use jiff::Timestamp;
use tokio::time::sleep;

use crate::{
    broker::{self, Broker, Link},
    store::{self, Store},
};

/// A backup that is younger than this may pass unnoticed.
const MARK_EVERY: Duration = Duration::from_secs(5);

pub const RESTORED: &str = "the database is a backup that may lack orders, so no command is taken. \
                            Run `stockroom catch-up` and then `stockroom resume`, as docs/backup.md describes";

/// The latest mark that the database is known to have had, in milliseconds.
#[derive(Default)]
pub struct RestoreGuard(AtomicI64);

impl RestoreGuard {
    pub fn reached(&self) -> Timestamp {
        Timestamp::from_millisecond(self.0.load(Relaxed)).unwrap_or_default()
    }

    /// Says whether its queue answered.
    pub async fn ask_broker(&self, broker: &Broker) -> broker::Result<bool> {
        Ok(broker.read_mark().await?.map(|mark| self.learn(mark)).is_some())
    }

    /// Puts the database's mark forward, and says whether commands may be decided on it.
    pub async fn advance(&self, store: &Store) -> store::Result<bool> {
        let reached = self.reached();
        let mark = store.promptly(|store| async move { store.advance_mark(reached).await }).await?;
        self.learn(mark.at);
        Ok(!mark.shows_a_restore(reached))
    }

    /// Keeps both marks moving, and returns once it finds a restore. Outages are reported elsewhere.
    pub async fn keep_marking(&self, store: &Store, link: &Link) {
        loop {
            sleep(MARK_EVERY).await;
            match self.advance(store).await {
                Ok(true) => drop(link.write_mark(self.reached()).await),
                Ok(false) => return,
                Err(_) => {}
            }
        }
    }

    fn learn(&self, mark: Timestamp) {
        self.0.fetch_max(mark.as_millisecond(), Relaxed);
    }
}
