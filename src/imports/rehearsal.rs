//! Has the service's own rules decide a file's commands before any is sent, so that a file is not
//! half applied for a reason that could have been seen.

use crate::{
    client::{BULK_WINDOW, Servers},
    domain::{Action, Command, Outcome},
    error::Result,
    service,
};

/// Hands each row its outcome. A command sees the effects of only the last few before it.
pub async fn rehearse<T>(
    servers: &Servers,
    rows: &mut [T],
    action: impl Fn(&T) -> Action,
    mut take: impl FnMut(&mut T, Outcome),
) -> Result<()> {
    for chunk in rows.chunks_mut(BULK_WINDOW) {
        let commands: Vec<_> = chunk.iter().map(|row| Command::new(action(row), None)).collect();
        let outcomes = service::preview(&servers.store, &commands, servers.config.rules()).await?;
        chunk.iter_mut().zip(outcomes).for_each(|(row, outcome)| take(row, outcome));
    }
    Ok(())
}
