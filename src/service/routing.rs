//! How commands reach a queue.

use jiff::Timestamp;
use strum::IntoEnumIterator;

use crate::{
    broker::{Binding, Link, Message, Result, Source},
    contract::{self, Asked, Context},
    domain::{Family, Kind},
};

pub fn bindings(wanted: impl Fn(Kind) -> bool) -> Vec<Binding> {
    let binding = |kind: Kind| Binding {
        source: if kind.is_orders_event() { Source::Orders } else { Source::Products },
        routing_key: contract::routing_key(kind),
    };
    Kind::iter()
        .filter(|kind| kind.family() != Family::Internal && wanted(*kind))
        .map(binding)
        .collect()
}

/// A command that we send ourselves, in the same form as anyone else's.
pub fn command_message(asked: &Asked, message_id: String, dated: Option<Timestamp>) -> Message {
    written_command(asked.action.kind(), contract::encode_command(asked), message_id, dated)
}

/// For a body that a caller has written, which goes as it is.
pub fn written_command(
    kind: Kind,
    body: Vec<u8>,
    message_id: String,
    dated: Option<Timestamp>,
) -> Message {
    Message {
        routing_key: contract::routing_key(kind),
        body,
        message_id: Some(message_id),
        context: Some(Context::default().fresh_header(dated)),
        ..Message::default()
    }
}

/// A queue of DShop's own service that would get such commands too, if there is one.
pub async fn old_service_queue(
    link: &Link,
    wanted: impl Fn(Kind) -> bool,
) -> Result<Option<String>> {
    for (kind, queue) in contract::old_queues(&link.names.products) {
        if wanted(kind) && link.has_queue(&queue).await? {
            return Ok(Some(queue));
        }
    }
    Ok(None)
}
