//! Waiting for a condition, with a deadline.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

/// How long the rig waits for anything. Generous, because tests share a few cores.
pub const PATIENCE: Duration = Duration::from_secs(60);

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Polls until `condition` is true, for at most [`PATIENCE`]. An error counts as "not yet".
pub async fn eventually(what: &str, condition: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    eventually_within(PATIENCE, what, condition).await
}

/// [`eventually`] with a deadline of the caller's choosing.
pub async fn eventually_within(
    limit: Duration,
    what: &str,
    mut condition: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    let deadline = Instant::now() + limit;
    let mut pause = SHORTEST_PAUSE;
    loop {
        let cause = match tokio::time::timeout_at(deadline.into(), condition()).await {
            Ok(Ok(true)) => return Ok(()),
            Ok(Ok(false)) => anyhow!("it was still not so"),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("the last look had not returned"),
        };
        if Instant::now() + pause >= deadline {
            return Err(cause.context(format!("waited {limit:?} until {what}")));
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
