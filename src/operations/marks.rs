//! Compares the database's mark with the broker's copy, which shows a restore.

use crate::{client::Servers, error::Result};

/// Changes nothing. A broker that cannot be asked leaves the database to speak for itself.
pub async fn is_restored(servers: &Servers) -> Result<bool> {
    // The broker first, since its copy follows the database's.
    let reached = servers.broker.read_mark().await.ok().flatten().unwrap_or_default();
    Ok(servers.store.mark().await?.shows_a_restore(reached))
}
