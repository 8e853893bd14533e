//! A message, cut down to what we know to be safe to pass on.
//!
//! Nothing else is ever copied: a foreign `user_id` is refused by the broker, an `expiration`
//! would lose a waiting command, and a header of an unsigned type stops DShop's consumers.

use std::time::Duration;

use jiff::Timestamp;
use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable, ShortString, is_sendable_short_string},
};
use uuid::Uuid;

/// All headers together must fit one frame of 128 KiB, or the connection fails.
const MAX_CONTEXT_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: usize = 1 << 10;

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub routing_key: String,
    pub body: Vec<u8>,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    /// The queue that is to get a copy of its answer.
    pub reply_to: Option<String>,
    pub context: Option<String>,
    /// Who sent it, by the sender's own word.
    pub actor: Option<String>,
    /// The role of the token that sent it, for a command from HTTP or the console.
    pub role: Option<String>,
    /// The broker's user that sent it, where it said so.
    pub user_id: Option<String>,
    pub traceparent: Option<String>,
    pub causation_id: Option<String>,
    pub replay: bool,
    pub priority: Option<u8>,
    /// Whether some consumer has had it before.
    pub redelivered: bool,
    pub parked: Option<Parked>,
    pub death: Option<Box<Death>>,
}

/// What a command carries through the waiting queues.
#[derive(Clone, Copy, Debug)]
pub struct Parked {
    pub first_seen: Timestamp,
    /// What the grace clock read when it began to wait for Orders' word.
    pub grace_from: Option<Duration>,
    /// How often the database has refused its change.
    pub refusals: u32,
    /// The key that a command without a message id was given, since an attempt may have committed.
    pub generated_inbox_key: Option<Uuid>,
}

#[derive(Clone, Debug)]
pub struct Death {
    pub code: String,
    pub reason: String,
    pub at: Timestamp,
}

pub(super) fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

#[derive(Clone, Copy)]
struct Headers<'a>(Option<&'a FieldTable>);

impl<'a> Headers<'a> {
    fn get(self, name: &str) -> Option<&'a AMQPValue> {
        self.0?.inner().get(name)
    }

    fn text_up_to(self, name: &str, max_bytes: usize) -> Option<&'a str> {
        str::from_utf8(self.get(name)?.as_long_string()?.as_bytes())
            .ok()
            .filter(|text| text.len() <= max_bytes)
    }

    fn text(self, name: &str) -> Option<String> {
        self.text_up_to(name, MAX_HEADER_BYTES).map(str::to_owned)
    }

    fn time(self, name: &str) -> Option<Timestamp> {
        self.text(name)?.parse().ok()
    }

    fn parked(self) -> Option<Parked> {
        Some(Parked {
            first_seen: self.time("first_seen_at")?,
            grace_from: self.number("grace_from_ms").map(Duration::from_millis),
            refusals: self.number("refusals").unwrap_or(0),
            generated_inbox_key: self.text("inbox_key").and_then(|key| key.parse().ok()),
        })
    }

    fn number<T: TryFrom<i64>>(self, name: &str) -> Option<T> {
        self.get(name)?.as_long_long_int()?.try_into().ok()
    }

    /// The key that it had before the broker passed it on from one of our queues. A policy's
    /// `dead-letter-routing-key` replaces that.
    fn original_key(self, our_queue: &str) -> Option<String> {
        let last = Headers(self.get("x-death")?.as_array()?.as_slice().first()?.as_field_table());
        let queue = last.text("queue")?;
        let key = last.get("routing-keys")?.as_array()?.as_slice().first()?.as_long_string()?;
        let is_ours = matches!(queue.strip_prefix(our_queue), Some("" | ".waiting" | ".grace"));
        // One that has been passed on twice has the policy's key in that record too.
        let kept = self.text_up_to("original_routing_key", 255).map(str::to_owned);
        is_ours.then(|| kept.unwrap_or_else(|| key.to_string())).filter(|key| key.len() <= 255)
    }

    /// The broker's own record comes first, since our dead letters never have one.
    fn death(self) -> Option<Death> {
        let Some(deaths) = self.get("x-death").and_then(AMQPValue::as_array) else {
            return Some(Death {
                code: self.text("code")?,
                reason: self.text("reason")?,
                at: self.time("dead_lettered_at")?,
            });
        };
        let last = Headers(deaths.as_slice().first()?.as_field_table());
        Some(Death {
            code: last.text("reason")?,
            reason: format!("RabbitMQ dead-lettered it from {}.", last.text("queue")?),
            at: Timestamp::from_second(last.get("time")?.as_timestamp()?.try_into().ok()?).ok()?,
        })
    }
}

impl Message {
    pub(super) fn read(
        routing_key: &ShortString,
        properties: &BasicProperties,
        body: Vec<u8>,
        our_queue: &str,
    ) -> Self {
        let headers = Headers(properties.headers().as_ref());
        let id = |id: &Option<ShortString>| {
            id.as_ref().filter(|id| !id.is_empty()).map(|id| id.as_str().to_owned())
        };
        // A reply is routed by its queue's name.
        let replied = || id(properties.kind()).filter(|_| headers.get("reply").is_some());
        Self {
            reply_to: id(properties.reply_to())
                .or_else(|| headers.text("original_reply_to"))
                .filter(|queue| is_sendable_short_string(queue)),
            routing_key: headers
                .original_key(our_queue)
                .or_else(replied)
                .as_deref()
                .unwrap_or(routing_key.as_str())
                .replace('\0', "?"),
            priority: *properties.priority(),
            body,
            message_id: id(properties.message_id()).or_else(|| headers.text("original_message_id")),
            correlation_id: id(properties.correlation_id())
                .filter(|id| is_sendable_short_string(id)),
            context: headers.text_up_to("message_context", MAX_CONTEXT_BYTES).map(str::to_owned),
            actor: headers.text("actor"),
            role: headers.text("role"),
            user_id: id(properties.user_id()).or_else(|| headers.text("original_user_id")),
            traceparent: headers.text("traceparent"),
            causation_id: headers.text("causation_id"),
            replay: headers.get("replay").and_then(AMQPValue::as_bool).unwrap_or(false),
            redelivered: false,
            parked: headers.parked(),
            death: headers.death().map(Box::new),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.body.len() + self.context.as_ref().map_or(0, String::len)
    }

    pub(super) fn properties(&self) -> BasicProperties {
        let mut properties = BasicProperties::default()
            .with_delivery_mode(2)
            .with_content_type("application/json".into());
        let mut headers = FieldTable::default();
        let mut add = |name: &str, value| {
            headers.insert(name.into(), value);
        };
        match self.message_id.as_deref() {
            Some(id) if is_sendable_short_string(id) => {
                properties = properties.with_message_id(id.into())
            }
            // The client takes in ids that it refuses to send.
            Some(id) => add("original_message_id", text(id)),
            None => {}
        }
        if let Some(priority) = self.priority {
            properties = properties.with_priority(priority);
        }
        if let Some(id) = &self.correlation_id {
            properties = properties.with_correlation_id(id.as_str().into());
        }
        for (name, value) in [
            ("message_context", &self.context),
            ("actor", &self.actor),
            ("role", &self.role),
            ("original_user_id", &self.user_id),
            ("original_reply_to", &self.reply_to),
            ("traceparent", &self.traceparent),
            ("causation_id", &self.causation_id),
        ] {
            if let Some(value) = value {
                add(name, text(value));
            }
        }
        if self.replay {
            add("replay", AMQPValue::Boolean(true));
        }
        if let Some(parked) = self.parked {
            add("first_seen_at", text(&parked.first_seen.to_string()));
            add("refusals", AMQPValue::LongLongInt(parked.refusals.into()));
            if let Some(key) = parked.generated_inbox_key {
                add("inbox_key", text(&key.to_string()));
            }
            if let Some(from) = parked.grace_from {
                add("grace_from_ms", AMQPValue::LongLongInt(from.as_millis() as i64));
            }
        }
        if self.parked.is_some() || self.death.is_some() {
            add("original_routing_key", text(&self.routing_key));
        }
        if let Some(death) = &self.death {
            add("code", text(&death.code));
            add("reason", text(&death.reason));
            add("dead_lettered_at", text(&death.at.to_string()));
        }
        properties.with_headers(headers)
    }

    pub(super) fn properties_as_reply(&self) -> BasicProperties {
        let properties = self.properties();
        let mut headers = properties.headers().clone().unwrap_or_default();
        headers.insert("reply".into(), AMQPValue::Boolean(true));
        properties.with_type(self.routing_key.as_str().into()).with_headers(headers)
    }

    /// The message as it was first sent, without the marks of our own queues.
    pub fn into_original(self) -> Self {
        Self { parked: None, death: None, causation_id: None, replay: false, ..self }
    }
}
