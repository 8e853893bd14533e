//! Logs, counts and traces a batch that has been answered: one line for each command, with its order or product.

use std::time::SystemTime;

use tracing::{field::display, info, warn};

use super::{Service, backlog::Batch, inbound::Job};
use crate::{
    clock,
    domain::{Answer, Family, Kind, Outcome, Wait},
    telemetry::{CommandLabels, CommandSpan},
};

pub fn record(Service { telemetry, broker, .. }: &Service, batch: &Batch) {
    let metrics = &telemetry.metrics;
    let labels: Vec<_> = batch.decided.iter().map(|(job, outcome)| labels(job, outcome)).collect();
    for ((job, outcome), labels) in batch.decided.iter().zip(&labels) {
        metrics.commands.get_or_create(labels).inc();
        metrics.repeats.inc_by(outcome.is_replay().into());
        if matches!(outcome, Outcome::Answered { .. }) {
            metrics.answers.inc();
            metrics.answer_seconds.observe(clock::since(job.first_seen()).as_secs_f64());
        }
        log(job, outcome, labels);
    }
    if let Some(traces) = &telemetry.traces {
        let spans = batch.decided.iter().zip(&labels).map(|((job, outcome), labels)| CommandSpan {
            labels,
            subject: job.subject.as_ref().map(ToString::to_string),
            replay: outcome.is_replay(),
            routing_key: &job.message.routing_key,
            message_id: job.message.message_id.as_deref(),
            correlation_id: job.message.correlation_id.as_deref(),
            failure: outcome
                .refusal()
                .filter(|_| matches!(outcome, Outcome::Invalid(_) | Outcome::Failed(_)))
                .map(|refusal| refusal.reason.as_str()),
            received: SystemTime::now() - clock::since(job.received),
            traceparent: job.message.traceparent.as_deref(),
            jaeger: job.context.span.as_deref(),
        });
        traces.batch(&broker.names.queue, batch.started, batch.committed, spans);
    }
}

fn labels(job: &Job, outcome: &Outcome) -> CommandLabels {
    let code = outcome.refusal().map_or("", |refusal| refusal.code.into());
    let (outcome, code) = match outcome {
        Outcome::Answered { answer: Answer::Refused(_), .. } => ("refused", code),
        Outcome::Answered { .. } | Outcome::Noted { .. } => ("done", code),
        Outcome::Wait(Wait::Grace) => ("waiting", "grace"),
        Outcome::Wait(Wait::AskingOrders) => ("waiting", "asking_orders"),
        Outcome::Wait(Wait::SetAside | Wait::Refused) => ("waiting", "set_aside"),
        Outcome::Wait(Wait::BackorderFill) => ("waiting", "backorder_fill"),
        Outcome::Wait(Wait::JournalSum) => ("waiting", "journal_sum"),
        Outcome::Invalid(_) | Outcome::Failed(_) => ("dead_lettered", code),
    };
    CommandLabels { command: job.kind.map_or("unknown", Kind::name), outcome, code }
}

fn log(job: &Job, outcome: &Outcome, labels: &CommandLabels) {
    let about = |families: &[Family]| {
        job.subject
            .as_ref()
            .filter(|_| job.kind.is_some_and(|kind| families.contains(&kind.family())))
            .map(display)
    };
    let order = about(&[Family::OrderCommand, Family::OrdersEvent]);
    let product = about(&[Family::ProductCommand, Family::Internal]);
    let id = about(&[Family::TransferCommand, Family::LocationCommand]);
    let code = Some(labels.code).filter(|code| !code.is_empty());
    let (message_id, replay) =
        (job.message.message_id.as_deref(), outcome.is_replay().then_some(true));
    let reason = outcome.refusal().map(|refusal| refusal.reason.as_str());
    match outcome {
        // It comes round every second, and has been logged once.
        Outcome::Wait(_) if job.message.parked.is_some() => {}
        Outcome::Invalid(_) | Outcome::Failed(_) => {
            warn!(
                order,
                product, id, code, reason, message_id, "{} {}", labels.command, labels.outcome
            )
        }
        Outcome::Answered { .. } | Outcome::Noted { .. } | Outcome::Wait(_) => info!(
            order,
            product, id, code, reason, replay, message_id, "{} {}", labels.command, labels.outcome
        ),
    }
}
