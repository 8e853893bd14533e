//! What the service tells about itself: logs, readiness, metrics and traces.

mod health;
mod log_fields;
mod logs;
mod metrics;
mod traces;

use std::sync::atomic::Ordering::Relaxed;

pub use health::{Health, Part};
pub use logs::{log_filter, start_logging};
pub use metrics::{CommandLabels, Counted, JobLabels, Metrics};
pub use traces::{CommandSpan, Traces};

pub struct Telemetry {
    pub health: Health,
    pub metrics: Metrics,
    pub traces: Option<Traces>,
    pub dropped_log_lines: tracing_appender::non_blocking::ErrorCounter,
}

impl Telemetry {
    pub fn open_metrics(&self) -> String {
        let Self { health, metrics, dropped_log_lines, .. } = self;
        metrics.ready.set(health.problems().is_empty().into());
        let dropped = dropped_log_lines.dropped_lines() as u64;
        metrics.dropped_log_lines.inner().store(dropped, Relaxed);
        metrics.to_open_metrics()
    }
}
