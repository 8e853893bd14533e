//! Runs background jobs at intervals, and reports their failures.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use strum::IntoStaticStr;
use tokio::time::sleep;
use tracing::warn;

use super::Service;
use crate::{
    error::{Error, Result},
    telemetry::JobLabels,
};

/// A job that keeps failing logs one warning in this interval. Every failure is counted.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum JobType {
    Outbox,
    StockEvents,
    ProductRefresh,
    Expiry,
    Reconciliation,
}

impl JobType {
    /// The delay after a run of `run_time`. Reconciliation reads every held order, so it is limited
    /// to a fifth of the time. The other jobs read only what is due, and have deadlines.
    fn get_delay(self, interval: Duration, run_time: Duration) -> Duration {
        if self == Self::Reconciliation { interval.max(4 * run_time) } else { interval }
    }
}

pub struct FailureReporter {
    job: JobType,
    failure_count: Counter,
    last_warning_at: Option<Instant>,
}

impl FailureReporter {
    pub fn new(service: &Service, job: JobType) -> Self {
        let failures = &service.telemetry.metrics.job_failures;
        let failure_count = failures.get_or_create_owned(&JobLabels { task: job.into() });
        Self { job, failure_count, last_warning_at: None }
    }

    pub fn report_failure(&mut self, error: &Error) {
        self.failure_count.inc();
        if self.last_warning_at.is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
            self.last_warning_at = Some(Instant::now());
            warn!(task = <&str>::from(self.job), %error, "a background job failed, and will be retried");
        }
    }
}

/// Calls `run` every `interval`, once the instance has been ready for `min_ready_time`. Until then
/// replies may be late, and Orders' events unread.
pub async fn run_periodically(
    service: &Service,
    job: JobType,
    interval: Duration,
    min_ready_time: Duration,
    run: impl AsyncFn() -> Result<()>,
) -> ! {
    let (mut reporter, mut run_time) = (FailureReporter::new(service, job), Duration::ZERO);
    loop {
        sleep(job.get_delay(interval, run_time)).await;
        let started_at = Instant::now();
        if service.telemetry.health.ready_for().is_some_and(|time| time >= min_ready_time)
            && let Err(error) = run().await
        {
            reporter.report_failure(&error);
            // Time spent waiting for a server is not load.
            run_time = started_at.elapsed().min(Duration::from_secs(1));
        } else {
            run_time = started_at.elapsed();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_run_delays_only_the_next_reconciliation() {
        let (interval, run_time) = (Duration::from_millis(500), Duration::from_secs(3));
        assert_eq!(JobType::Expiry.get_delay(interval, run_time), interval);
        assert_eq!(JobType::Outbox.get_delay(interval, run_time), interval);
        assert_eq!(JobType::Reconciliation.get_delay(interval, run_time), Duration::from_secs(12));
    }
}
