//! The queues of DShop's own Products service.

use crate::{
    broker::{Broker, Depth, Destination, Link, Message, Reader},
    client::{Fate, drain},
    contract::{old_queues, routing_key},
    domain::Kind,
    error::{Error, Result},
};

/// Few, because those in hand when a job is interrupted come back marked as redelivered.
const TAKING_WINDOW: u16 = 500;

pub struct OldQueue {
    pub kind: Kind,
    pub name: String,
    pub depth: Depth,
}

/// Those that exist.
pub async fn queues(link: &Link) -> Result<Vec<OldQueue>> {
    let mut found = Vec::new();
    for (kind, name) in old_queues(&link.names.products) {
        found.extend(link.depth(&name).await?.map(|depth| OldQueue { kind, name, depth }));
    }
    Ok(found)
}

/// Gives the old queues that exist.
pub async fn check_both_stopped(link: &Link) -> Result<Vec<OldQueue>> {
    let old = queues(link).await?;
    if let Some(busy) = old.iter().find(|queue| queue.depth.consumers > 0) {
        return Err(Error::Refused(format!(
            "the old service is still consuming {}. Stop every instance of it first",
            busy.name
        )));
    }
    if link.certain_depth(&link.names.queue).await?.consumers > 0 {
        return Err(Error::Refused(format!(
            "Stockroom is still consuming {}. Stop every instance of it first",
            link.names.queue
        )));
    }
    Ok(old)
}

/// Moves an old queue's commands to ours, each chunk after `note` has seen it. Gives their number.
pub async fn take_commands(
    broker: &Broker,
    kind: Kind,
    queue: &str,
    note: impl AsyncFn(&[Message]) -> Result<()>,
) -> Result<u64> {
    let judge = async |messages: Vec<Message>| {
        note(&messages).await?;
        // One that `hand-back` put here has the queue's name for its key.
        let routed = |message| Message { routing_key: routing_key(kind), ..message };
        Ok(messages
            .into_iter()
            .map(|sent| Fate::send(Destination::Service, routed(sent)))
            .collect())
    };
    Ok(drain(broker, Reader::open(broker, queue, TAKING_WINDOW).await?, judge).await?.sent)
}
