//! Clears up after dead instances, whose transactions keep their locks for a minute or more.

use std::time::Duration;

use futures_util::TryStreamExt;
use mongodb::bson::{Document, RawDocumentBuf, Uuid, doc};

use crate::store::{Result, Store, StoreError, error::convert_denial, fields::Fields};

/// A live instance pauses for milliseconds between the steps of a transaction. One that is ended
/// by mistake only has to try again.
pub const DEAD_AFTER: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct OtherTransactions {
    pub ended: usize,
    /// For how long the oldest of the others has been open.
    pub oldest_alive: Option<Duration>,
}

impl Store {
    /// Ends this service's idle transactions on this database, and no other program's.
    pub async fn end_dead_transactions(&self) -> Result<OtherTransactions> {
        self.promptly(|store| async move {
            let open = store.open_transactions().await?;
            let (mut dead, mut oldest_alive) = (Vec::new(), None);
            for operation in open.iter().map(|operation| Fields(operation)) {
                match session_if_dead(operation) {
                    Some(session) => dead.push(session),
                    None => {
                        oldest_alive = oldest_alive.max(Some(time(operation, "timeOpenMicros")))
                    }
                }
            }
            let ended = dead.len();
            store.end_sessions(dead).await?;
            Ok(OtherTransactions { ended, oldest_alive })
        })
        .await
    }

    /// Takes both steps of `end_dead_transactions`, on a session that does not exist.
    pub async fn check_may_end_transactions(&self) -> Result<()> {
        self.promptly(|store| async move {
            store.open_transactions().await?;
            store.end_sessions(vec![doc! { "id": Uuid::new() }]).await
        })
        .await
    }

    async fn end_sessions(&self, sessions: Vec<Document>) -> Result<()> {
        // An empty list would mean every session of this user.
        if !sessions.is_empty() {
            let admin = self.client.database("admin");
            admin.run_command(doc! { "killSessions": sessions }).await.map_err(convert_denial)?;
        }
        Ok(())
    }

    async fn open_transactions(&self) -> Result<Vec<RawDocumentBuf>> {
        // Through mongos, looking at the shards takes a privilege that the router does not.
        match self.list_transactions(false).await {
            Err(StoreError::Denied(_)) => self.list_transactions(true).await,
            listed => listed,
        }
    }

    async fn list_transactions(&self, router_only: bool) -> Result<Vec<RawDocumentBuf>> {
        let pipeline = [
            doc! { "$currentOp": { "idleSessions": true, "localOps": router_only } },
            doc! { "$match": { "appName": &*self.app_name, "transaction": { "$exists": true } } },
            doc! { "$project": { "lsid": 1, "active": 1, "transaction": 1 } },
        ];
        let admin = self.client.database("admin");
        Ok(admin
            .aggregate(pipeline)
            .with_type()
            .await
            .map_err(convert_denial)?
            .try_collect()
            .await?)
    }
}

fn session_if_dead(operation: Fields) -> Option<Document> {
    let idle = matches!(operation.0.get_bool("active"), Ok(false));
    let id = operation.nested("lsid")?.0.get_binary("id").ok()?;
    (idle && time(operation, "timeInactiveMicros") >= DEAD_AFTER)
        .then(|| doc! { "id": id.to_binary() })
}

fn time(operation: Fields, name: &str) -> Duration {
    let micros = operation.nested("transaction").and_then(|times| times.whole(name));
    Duration::from_micros(micros.unwrap_or(0).unsigned_abs())
}
