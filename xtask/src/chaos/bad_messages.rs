//! Messages that no well-behaved sender would publish.

use lapin::types::{AMQPValue, FieldTable};
use rand::{RngExt, rngs::StdRng};

use super::{history::Request, saga::Saga};
use crate::{Message, amqp::text, message::random_id};

const RESERVE: &str = "products.reserve_products";
const MEBIBYTE: usize = 1024 * 1024;

/// Each of these must end as a dead letter, and take no other message with it.
pub fn send_unacceptable(saga: &mut Saga, random: &mut StdRng) {
    let one_line = || Message::reserve(random_id(), &[(random_id(), 1)]);
    let noise: Vec<u8> = (0..random.random_range(1..4096)).map(|_| random.random()).collect();
    let mut cut_short = one_line();
    cut_short.body.truncate(random.random_range(1..cut_short.body.len()));
    let too_many_lines: Vec<_> = (0..6000).map(|_| (random_id(), 1)).collect();
    let mut messages = vec![
        Message::raw(RESERVE, ""),
        Message::raw(RESERVE, noise),
        Message::raw(RESERVE, "[".repeat(100_000)),
        Message::raw("orders.order_approved", r#"{"id":" "}"#),
        cut_short,
        one_line().with_member("orderId", 7),
        one_line().with_member("products", "all of them"),
        one_line().with_member("padding", "x".repeat(2 * MEBIBYTE)),
        Message::reserve(random_id(), &too_many_lines),
    ];
    messages.extend(saga.granted_order.map(|order| Message::reserve(order, &[(random_id(), 1)])));
    for message in messages {
        saga.traffic.send(message, Request::Bad);
    }
}

/// Sound orders in strange envelopes. Each must be answered, in a form that DShop can take.
pub fn send_oddly_wrapped(saga: &mut Saga) {
    let alterations: [fn(Message) -> Message; 8] = [
        |reserve| reserve.with_context("not JSON"),
        |reserve| reserve.with_context(r#"{"id":"not a GUID"}"#),
        |reserve| reserve.with_context(&format!(r#"{{"name":"{}"}}"#, "x".repeat(100_000))),
        |reserve| reserve.with_header("message_context", AMQPValue::LongUInt(7)),
        |reserve| reserve.with_header("attempt", AMQPValue::ShortUInt(1)),
        |reserve| reserve.with_header("x-death", text("not a list")),
        |reserve| {
            reserve.with_properties(|properties| properties.with_headers(FieldTable::default()))
        },
        |reserve| {
            reserve.with_properties(|properties| {
                properties.with_correlation_id("c".repeat(255).into())
            })
        },
    ];
    for alter in alterations {
        saga.place_special(&[], alter);
    }
}
