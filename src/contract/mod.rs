//! DShop's wire format: routing keys, JSON bodies and the message context.

mod body;
mod commands;
mod context;
mod decode;
mod events;
mod json;
mod members;
mod routes;
mod stock_events;

#[cfg(test)]
mod tests;

pub use body::{Name, exact_number};
pub use commands::encode_command;
pub use context::Context;
pub use decode::{
    Asked, MAX_BODY_BYTES, MAX_REASON_CHARS, Undecodable, decode, decode_delivery,
    decode_historical, decode_question, new_message_id,
};
pub use events::{Event, Reply};
pub use routes::{
    MARKER, OLD_QUEUE_PREFIX, answer_keys, kind_of, old_queue, old_queues, routing_key,
};
pub use stock_events::{Figures, LocationFigures, PRODUCTS_TO_AN_EVENT};
