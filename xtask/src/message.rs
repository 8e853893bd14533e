//! Messages in DShop's shape: those that the rig sends, and those that it receives.

use std::time::Instant;

use jiff::Timestamp;
use lapin::{BasicProperties, message::Delivery, types::AMQPValue};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::amqp::text;

const PERSISTENT: u8 = 2;

/// A command or one of Orders' events. Sending a clone repeats it under the same message id.
#[derive(Clone, Debug)]
pub struct Message {
    pub routing_key: String,
    pub body: Vec<u8>,
    pub properties: BasicProperties,
}

impl Message {
    pub fn reserve(order: Uuid, lines: &[(Uuid, i64)]) -> Self {
        Self::command("reserve_products", order_body(order, lines))
    }

    pub fn release(order: Uuid, lines: &[(Uuid, i64)]) -> Self {
        Self::command("release_products", order_body(order, lines))
    }

    pub fn fulfil(order: Uuid) -> Self {
        Self::command("fulfil_order", json!({ "$id": "1", "orderId": order }))
    }

    pub fn approved(order: Uuid) -> Self {
        Self::verdict("order_approved", order)
    }

    pub fn canceled(order: Uuid) -> Self {
        Self::verdict("order_canceled", order)
    }

    pub fn revoked(order: Uuid) -> Self {
        Self::verdict("order_revoked", order)
    }

    pub fn completed(order: Uuid) -> Self {
        Self::verdict("order_completed", order)
    }

    /// Any command, such as `adjust_stock`.
    pub fn command(name: &str, body: Value) -> Self {
        Self::raw(&format!("products.{name}"), body.to_string())
    }

    /// Any bytes. A routing key that begins with `orders.` goes to Orders' exchange.
    pub fn raw(routing_key: &str, body: impl Into<Vec<u8>>) -> Self {
        let properties = BasicProperties::default()
            .with_content_type("application/json".into())
            .with_content_encoding("UTF-8".into())
            .with_delivery_mode(PERSISTENT);
        Self { routing_key: routing_key.into(), body: body.into(), properties }
            .anew()
            .created_at(Timestamp::now())
    }

    fn verdict(name: &str, order: Uuid) -> Self {
        let body = json!({ "$id": "1", "id": order, "customerId": random_id() });
        Self::raw(&format!("orders.{name}"), body.to_string())
    }

    /// The same content under a new message id, as when DShop sends a command again.
    pub fn anew(self) -> Self {
        self.with_id(&random_id().to_string())
    }

    pub fn with_id(self, id: &str) -> Self {
        self.with_properties(|properties| properties.with_message_id(id.into()))
    }

    /// Sets one member of a JSON body, such as `force`.
    pub fn with_member(mut self, name: &str, value: impl Into<Value>) -> Self {
        let mut body: Value = serde_json::from_slice(&self.body).expect("the body is JSON");
        body[name] = value.into();
        self.body = body.to_string().into();
        self
    }

    /// Replaces the `message_context` header.
    pub fn with_context(self, context: &str) -> Self {
        self.with_header("message_context", text(context))
    }

    /// Gives it a fresh context with this `createdAt`.
    pub fn created_at(self, time: Timestamp) -> Self {
        let id = random_id();
        self.with_context(&format!(
            r#"{{"$id":"3","id":"{id}","name":"","origin":"","createdAt":"{time:.7}"}}"#
        ))
    }

    pub fn with_header(self, name: &str, value: AMQPValue) -> Self {
        let mut headers = self.properties.headers().clone().unwrap_or_default();
        headers.insert(name.into(), value);
        self.with_properties(|properties| properties.with_headers(headers))
    }

    /// Changes any AMQP property. `|_| Default::default()` removes them all.
    pub fn with_properties(
        mut self,
        change: impl FnOnce(BasicProperties) -> BasicProperties,
    ) -> Self {
        self.properties = change(self.properties);
        self
    }

    /// Whether it is a command, which is answered, and not one of Orders' events.
    pub fn is_command(&self) -> bool {
        !self.routing_key.starts_with("orders.")
    }

    /// The message id, or nothing.
    pub fn id(&self) -> &str {
        message_id(&self.properties)
    }
}

/// Cheaper than `Uuid::new_v4`, which asks the kernel each time.
pub(crate) fn random_id() -> Uuid {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid()
}

fn order_body(order: Uuid, lines: &[(Uuid, i64)]) -> Value {
    let mut products = Map::from_iter([("$id".to_owned(), json!("2"))]);
    products.extend(lines.iter().map(|(product, units)| (product.to_string(), json!(units))));
    json!({ "$id": "1", "orderId": order, "products": products })
}

pub(crate) fn subject_of(body: &Value) -> Option<Uuid> {
    body["orderId"].as_str().or(body["id"].as_str())?.parse().ok()
}

pub(crate) fn lines_of(body: &Value) -> Vec<(Uuid, i64)> {
    let members = body["products"].as_object().into_iter().flatten();
    let mut lines: Vec<_> = members
        .filter_map(|(product, units)| Some((product.parse().ok()?, units.as_i64()?)))
        .collect();
    lines.sort_unstable();
    lines
}

fn message_id(properties: &BasicProperties) -> &str {
    properties.message_id().as_ref().map_or("", |id| id.as_str())
}

/// An answer or a dead letter.
#[derive(Clone, Debug)]
pub struct Received {
    pub routing_key: String,
    pub body: Vec<u8>,
    pub properties: BasicProperties,
    pub arrived: Instant,
}

impl Received {
    /// The routing key without its namespace, such as `products_reserved`.
    pub fn name(&self) -> &str {
        self.routing_key.rsplit('.').next().unwrap_or_default()
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A refusal's code, or else the event's name: one word to compare an answer by.
    pub fn outcome(&self) -> String {
        let body = self.json();
        body["code"]
            .as_str()
            .filter(|_| self.name().ends_with("_rejected"))
            .unwrap_or(self.name())
            .to_owned()
    }

    /// The order or product that it is about.
    pub fn subject(&self) -> Option<Uuid> {
        subject_of(&self.json())
    }

    /// The `products` member, sorted by product.
    pub fn lines(&self) -> Vec<(Uuid, i64)> {
        lines_of(&self.json())
    }

    /// The message id, or nothing.
    pub fn id(&self) -> &str {
        message_id(&self.properties)
    }

    pub fn header(&self, name: &str) -> Option<&AMQPValue> {
        self.properties.headers().as_ref()?.inner().get(name)
    }

    /// A header, if it is a long string of UTF-8.
    pub fn text_header(&self, name: &str) -> Option<&str> {
        match self.header(name)? {
            AMQPValue::LongString(value) => str::from_utf8(value.as_bytes()).ok(),
            _ => None,
        }
    }

    /// The id of the message that it answers.
    pub fn cause(&self) -> Option<&str> {
        self.text_header("causation_id")
    }

    pub fn is_replay(&self) -> bool {
        self.header("replay") == Some(&AMQPValue::Boolean(true))
    }
}

impl From<Delivery> for Received {
    fn from(delivery: Delivery) -> Self {
        Self {
            routing_key: delivery.routing_key.to_string(),
            body: delivery.data,
            properties: delivery.properties,
            arrived: Instant::now(),
        }
    }
}
