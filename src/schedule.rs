//! Pauses between attempts. The only module that uses `backoff`, which is no longer maintained.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};

/// Doubles, with jitter, and never gives up.
#[derive(Debug)]
pub struct Schedule(ExponentialBackoff);

impl Schedule {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(first)
                .with_multiplier(2.0)
                .with_randomization_factor(0.25)
                .with_max_interval(longest)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    /// For a server that is away. The pauses stay short, so that work resumes soon after it is back.
    pub fn for_outage() -> Self {
        Self::new(Duration::from_millis(50), Duration::from_secs(1))
    }

    pub fn next_pause(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}
