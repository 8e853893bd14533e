//! From a delivery to the command that it holds.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use uuid::Uuid;

use super::Service;
use crate::{
    broker::{Delivery, Message, Receipt},
    clock,
    contract::{self, Context, Undecodable},
    domain::{Code, Command, Id, InboxKey, Kind, Outcome, Refusal},
    telemetry::Counted,
};

/// One delivery, on its way through the service.
pub struct Job {
    pub message: Message,
    pub context: Context,
    pub received: Timestamp,
    /// `None` for a routing key that is not ours.
    pub kind: Option<Kind>,
    /// The order or product that it is about.
    pub subject: Option<Id>,
    pub work: Work,
    _in_hand: Counted,
}

pub enum Work {
    ToDecide(Arc<Command>),
    /// Its own content decides it, with no look at the books.
    Decided(Outcome),
}

impl Job {
    pub fn new(Delivery { message, receipt }: Delivery, service: &Service) -> (Self, Receipt) {
        let follows_orders = !service.broker.names.orders.is_empty();
        let received = clock::now();
        let context = Context::read(message.context.as_deref(), received);
        let kind = contract::kind_of(&message.routing_key);
        let decoded = kind
            .map(|kind| {
                contract::decode_delivery(
                    kind,
                    message.message_id.as_deref(),
                    &message.body,
                    received,
                )
            })
            .unwrap_or_else(|| {
                let refusal = Refusal::new(
                    Code::InvalidMessage,
                    "The routing key names no message that this service takes.",
                );
                Err(Undecodable { subject: None, refusal })
            });
        let (subject, work) = match decoded {
            // The queue may still be bound from a time when the events were on.
            _ if !follows_orders && kind.is_some_and(|kind| kind.is_orders_event()) => {
                (None, Work::Decided(Outcome::Noted { replay: false }))
            }
            // Left by a `hand-back` that was interrupted.
            _ if message.routing_key == contract::MARKER => {
                (None, Work::Decided(Outcome::Noted { replay: false }))
            }
            Ok(asked) => {
                let subject = asked.subject();
                let mut command = Command::new(asked.action, message.message_id.clone());
                (command.skus, command.sent_at) = (asked.skus, context.created_at);
                let in_context = || context.user_id.map(|user| user.to_string());
                command.actor =
                    message.actor.clone().or_else(in_context).or_else(|| message.user_id.clone());
                command.role = message.role.as_ref().and_then(|role| role.parse().ok());
                if let Some(parked) = message.parked {
                    let grace = service.grace_clock.read().zip(parked.grace_from);
                    command.waited =
                        grace.map_or(Duration::ZERO, |(now, from)| now.saturating_sub(from));
                    command.age = clock::since(parked.first_seen);
                    command.refusals = parked.refusals;
                }
                // An update is not safe to apply twice, and a commit of unknown outcome is retried.
                if command.inbox_key.is_none() && !command.action.kind().is_about_an_order() {
                    let key = message.parked.and_then(|parked| parked.generated_inbox_key);
                    command.inbox_key =
                        Some(InboxKey(key.unwrap_or_else(Uuid::new_v4).into_bytes()));
                }
                (Some(subject), Work::ToDecide(Arc::new(command)))
            }
            Err(Undecodable { subject, refusal }) => {
                let is_invalid =
                    matches!(refusal.code, Code::InvalidMessage | Code::MessageTooLarge);
                (
                    subject,
                    Work::Decided(if is_invalid {
                        Outcome::Invalid(refusal)
                    } else {
                        refusal.into()
                    }),
                )
            }
        };
        let _in_hand = service.telemetry.metrics.take_in_hand();
        (Self { message, context, received, kind, subject, work, _in_hand }, receipt)
    }

    pub fn command(&self) -> Option<&Arc<Command>> {
        match &self.work {
            Work::ToDecide(command) => Some(command),
            Work::Decided(_) => None,
        }
    }

    pub fn first_seen(&self) -> Timestamp {
        self.message.parked.map_or(self.received, |parked| parked.first_seen)
    }
}
