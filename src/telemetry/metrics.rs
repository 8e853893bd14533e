//! Prometheus metrics. Every label has a small, fixed set of values.

use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct CommandLabels {
    pub command: &'static str,
    pub outcome: &'static str,
    pub code: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct JobLabels {
    /// Not `job`, which Prometheus sets on every series.
    pub task: &'static str,
}

pub struct Metrics {
    registry: Registry,
    pub ready: Gauge,
    pub commands: Family<CommandLabels, Counter>,
    pub answers: Counter,
    pub repeats: Counter,
    pub answer_seconds: Histogram,
    pub batch_commands: Histogram,
    pub transaction_seconds: Histogram,
    pub conflicts: Counter,
    pub turns: Counter,
    pub dead_transactions: Counter,
    pub products_set_aside: Gauge,
    pub unrouted_answers: Counter,
    pub lost_replies: Counter,
    pub dropped_log_lines: Counter,
    pub backlog: Gauge,
    pub in_hand: Gauge,
    pub waiting: Gauge,
    pub dead_letters: Gauge,
    pub oldest_hold_seconds: Gauge,
    pub job_failures: Family<JobLabels, Counter>,
    pub outbox_lag_seconds: Gauge,
    pub expiry_lag_seconds: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let seconds = || Histogram::new(exponential_buckets(0.001, 2.0, 17));
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 14));
        let mut registry = Registry::with_prefix("stockroom");
        let r = &mut registry;
        Self {
            ready: add(r, "ready", "1 while this instance is ready", Gauge::default()),
            commands: add(
                r,
                "commands",
                "Deliveries dealt with, by outcome and code",
                Family::default(),
            ),
            answers: add(r, "answers", "Answers published", Counter::default()),
            repeats: add(r, "repeats", "Messages that had been decided before", Counter::default()),
            answer_seconds: add(
                r,
                "answer_seconds",
                "From first seeing a command to its confirmed answer",
                seconds(),
            ),
            batch_commands: add(r, "batch_commands", "Commands in a committed transaction", sizes),
            transaction_seconds: add(
                r,
                "transaction_seconds",
                "Duration of a committed transaction",
                seconds(),
            ),
            conflicts: add(
                r,
                "conflicts",
                "Transactions that met another's lock",
                Counter::default(),
            ),
            turns: add(r, "turns", "Transactions tried while holding the turn", Counter::default()),
            dead_transactions: add(
                r,
                "dead_transactions",
                "Transactions of dead instances that were ended",
                Counter::default(),
            ),
            products_set_aside: add(
                r,
                "products_set_aside",
                "Products that are being retried or given up",
                Gauge::default(),
            ),
            lost_replies: add(
                r,
                "lost_replies",
                "Answers that did not reach the queue in reply_to",
                Counter::default(),
            ),
            unrouted_answers: add(
                r,
                "unrouted_answers",
                "Answers to a reserve or release that no queue took",
                Counter::default(),
            ),
            dropped_log_lines: add(
                r,
                "dropped_log_lines",
                "Log lines that standard error did not take in time",
                Counter::default(),
            ),
            backlog: add(
                r,
                "backlog_messages",
                "Commands in the queue that no instance has yet",
                Gauge::default(),
            ),
            in_hand: add(
                r,
                "in_hand_messages",
                "Commands that this instance has taken and not yet answered",
                Gauge::default(),
            ),
            waiting: add(r, "waiting_messages", "Commands in the waiting queue", Gauge::default()),
            dead_letters: add(
                r,
                "dead_letter_messages",
                "Messages in the dead-letter queue",
                Gauge::default(),
            ),
            oldest_hold_seconds: add(
                r,
                "oldest_hold_seconds",
                "Age of the oldest unapproved hold",
                Gauge::default(),
            ),
            job_failures: add(
                r,
                "job_failures",
                "Failed runs of background jobs",
                Family::default(),
            ),
            outbox_lag_seconds: add(
                r,
                "outbox_lag_seconds",
                "Age of the oldest event that has yet to be confirmed",
                Gauge::default(),
            ),
            expiry_lag_seconds: add(
                r,
                "expiry_lag_seconds",
                "Time by which the most overdue hold has outlasted its expiry and grace period",
                Gauge::default(),
            ),
            registry,
        }
    }
}

/// Counts as one in a gauge until it is dropped.
pub struct Counted(Gauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn take_in_hand(&self) -> Counted {
        self.in_hand.inc();
        Counted(self.in_hand.clone())
    }

    pub fn to_open_metrics(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
