//! From a command's outcome to the messages that follow: answers, a waiting copy or a dead letter.

use std::time::Duration;

use uuid::Uuid;

use super::{Service, inbound::Job, timing::SHORT_PASSES_FOR};
use crate::{
    broker::{Death, Destination, Message, Parked, Publication},
    clock,
    contract::{Context, Event},
    domain::{Answer, Fingerprint, Kind, Outcome, Refusal, Skus, Wait},
};

/// So that a long pass does not end a moment before the grace does.
const GRACE_MARGIN: Duration = Duration::from_millis(100);
const LONGEST_PASS: Duration = Duration::from_secs(60);

/// What must be confirmed before the delivery is acknowledged. This uses up the job's body, and
/// starts its reply, if it asks for one.
pub fn publications_for(
    job: &mut Job,
    outcome: &Outcome,
    service: &Service,
) -> impl Iterator<Item = Publication> + use<> {
    let answers = match outcome {
        Outcome::Answered { answer, replay, skus } => answers(job, answer, skus, *replay),
        Outcome::Invalid(refusal) => {
            answers(job, &Answer::Refused(refusal.clone()), &Skus::default(), false)
        }
        Outcome::Noted { .. } | Outcome::Wait(_) | Outcome::Failed(_) => Vec::new(),
    };
    if let Some(answer) = answers.first()
        && let Some(queue) = job.message.reply_to.clone()
    {
        service.replier.push(queue, &answer.message);
    }
    let body = std::mem::take(&mut job.message.body);
    let copy = || Message { body, ..job.message.clone().into_original() };
    let kept = match outcome {
        Outcome::Wait(wait) => Some(park(job, copy(), *wait, service)),
        Outcome::Invalid(refusal) | Outcome::Failed(refusal) => Some(dead_letter(copy(), refusal)),
        Outcome::Answered { .. } | Outcome::Noted { .. } => None,
    };
    answers.into_iter().chain(kept)
}

fn answers(job: &Job, answer: &Answer, skus: &Skus, replay: bool) -> Vec<Publication> {
    let content = job
        .command()
        .map_or_else(|| Fingerprint::of([&job.message.body]), |command| command.fingerprint);
    let Some((kind, subject)) = job.kind.zip(job.subject.clone()) else { return Vec::new() };
    let events =
        Event::answering(kind, subject, answer, skus).into_iter().chain(Event::following(answer));
    events.map(|event| reply(&job.message, &job.context, kind, content, event, replay)).collect()
}

/// An event, addressed as the answer to `command`, whose content has this fingerprint.
pub fn reply(
    command: &Message,
    context: &Context,
    kind: Kind,
    content: Fingerprint,
    event: Event,
    replay: bool,
) -> Publication {
    let readable = command.context.clone().filter(|_| context.readable);
    let message = Message {
        routing_key: event.routing_key.into(),
        message_id: Some(event.message_id(command.message_id.as_deref(), content).to_string()),
        correlation_id: command.correlation_id.clone(),
        context: Some(readable.unwrap_or_else(|| context.fresh_header(Some(clock::now())))),
        causation_id: command.message_id.clone(),
        replay,
        body: event.body,
        ..Message::default()
    };
    let expected =
        matches!(kind, Kind::ReserveProducts | Kind::ReleaseProducts) && command.reply_to.is_none();
    Publication { to: Destination::Products { expected }, message }
}

/// An event that answers no command. With a `cause`, every copy of it has the same id.
pub fn announcement(event: Event, cause: Option<&str>) -> Publication {
    let message = Message {
        routing_key: event.routing_key.into(),
        message_id: Some(
            event.message_id(cause, Fingerprint::of(cause.map(|_| &event.body))).to_string(),
        ),
        context: Some(Context::default().fresh_header(Some(clock::now()))),
        body: event.body,
        ..Message::default()
    };
    Publication { to: Destination::Products { expected: false }, message }
}

fn park(job: &Job, copy: Message, wait: Wait, service: &Service) -> Publication {
    let (before, now, first_seen) =
        (job.message.parked, service.grace_clock.read(), job.first_seen());
    let grace_from = match wait {
        // The lesser of the two, since restoring the database puts the grace clock back.
        Wait::Grace | Wait::AskingOrders => {
            before.and_then(|parked| parked.grace_from).into_iter().chain(now).min()
        }
        // Orders' word may be waiting for the same document, so the grace starts again.
        Wait::SetAside | Wait::Refused | Wait::BackorderFill | Wait::JournalSum => None,
    };
    if matches!(wait, Wait::SetAside | Wait::Refused) && job.kind == Some(Kind::OrderApproved) {
        service.grace_clock.hold_up();
    }
    let waited = now.zip(grace_from).map_or(Duration::ZERO, |(now, from)| now - from);
    let left = service.config.orders.release_grace.saturating_sub(waited);
    let is_long = wait == Wait::Grace
        && grace_from.is_some()
        && left.min(clock::since(first_seen)) >= SHORT_PASSES_FOR;
    let refusals =
        before.map_or(0, |parked| parked.refusals).saturating_add((wait == Wait::Refused).into());
    let inbox_key = job
        .command()
        .filter(|command| command.message_id.is_none())
        .and_then(|command| command.inbox_key);
    let generated_inbox_key = inbox_key.map(|key| Uuid::from_bytes(key.0));
    Publication {
        to: if is_long {
            Destination::Grace(left.min(LONGEST_PASS) + GRACE_MARGIN)
        } else {
            Destination::Waiting
        },
        message: Message {
            parked: Some(Parked { first_seen, grace_from, refusals, generated_inbox_key }),
            ..copy
        },
    }
}

pub fn dead_letter(message: Message, refusal: &Refusal) -> Publication {
    let death =
        Death { code: refusal.code.to_string(), reason: refusal.reason.clone(), at: clock::now() };
    Publication {
        to: Destination::DeadLetters,
        message: Message { death: Some(Box::new(death)), ..message },
    }
}
