//! Everything that was sent and answered, in the order that the saga saw it.

use std::collections::{HashMap, HashSet};

use lapin::types::AMQPValue;
use serde_json::Value;
use uuid::Uuid;

use crate::Received;

/// Products and their units, sorted by product.
pub type Lines = Vec<(Uuid, i64)>;

/// What a message means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Order(Uuid, Step),
    Adjustment {
        id: Uuid,
        product: Uuid,
        change: Change,
    },
    /// It belongs in the dead-letter queue, and must have no effect.
    Bad,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Reserve,
    Release,
    ForceRelease,
    Fulfil,
    Approved,
    Canceled,
    /// A cancel that Orders published, and that an approval then overwrote in its database.
    LostCancel,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Delta(i64),
    /// A shelf count that found this many units more than the shelf should have had.
    Count(i64),
}

impl Request {
    pub fn needs_answer(self) -> bool {
        !matches!(
            self,
            Self::Bad
                | Self::Order(
                    _,
                    Step::Approved | Step::Canceled | Step::LostCancel | Step::Completed
                )
        )
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// The message id of the command.
    pub cause: Option<Uuid>,
    pub subject: Option<Uuid>,
    /// A refusal's code, or else the event's name.
    pub outcome: String,
    pub lines: Lines,
    /// Whether DShop's consumers could take it.
    pub harmless: bool,
}

impl From<&Received> for Answer {
    fn from(answer: &Received) -> Self {
        Self {
            cause: answer.cause().and_then(|id| id.parse().ok()),
            subject: answer.subject(),
            outcome: answer.outcome(),
            lines: answer.lines(),
            harmless: answer.json().is_object()
                && has_usable_context(answer)
                && !has_unsigned_header(answer),
        }
    }
}

fn has_usable_context(answer: &Received) -> bool {
    match answer.text_header("message_context").map(serde_json::from_str) {
        Some(Ok(Value::Object(context))) => context
            .get("id")
            .is_none_or(|id| id.as_str().is_some_and(|id| Uuid::try_parse(id).is_ok())),
        _ => false,
    }
}

fn has_unsigned_header(answer: &Received) -> bool {
    let mut values =
        answer.properties.headers().iter().flat_map(|headers| headers.inner().values());
    values.any(|value| {
        matches!(
            value,
            AMQPValue::ShortShortUInt(_) | AMQPValue::ShortUInt(_) | AMQPValue::LongUInt(_)
        )
    })
}

#[derive(Clone, Debug)]
pub enum Event {
    /// Noted before the message is published, so nothing can have come of it any earlier.
    Sent {
        message_id: Uuid,
        request: Request,
    },
    Answered(Answer),
}

#[derive(Default)]
pub struct History {
    pub opening_stock: HashMap<Uuid, i64>,
    /// Products whose documents cannot be read or written.
    pub damaged: HashSet<Uuid>,
    pub orders: HashMap<Uuid, Lines>,
    pub events: Vec<Event>,
}
