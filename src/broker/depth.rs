//! How much a queue holds.
//!
//! A quorum queue whose leader is away, or takes over 250 ms, is reported as empty and unused, with
//! no error. So that answer is not taken at its word.

use std::time::{Duration, Instant};

use lapin::{
    options::{BasicGetOptions, QueueDeclareOptions, QueueDeleteOptions},
    types::FieldTable,
};
use tokio::time::sleep;

use super::{Broker, BrokerError, Link, Result, error::if_found};

const SUSPICIOUSLY_SLOW: Duration = Duration::from_millis(250);
const ATTEMPTS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Depth {
    /// Those that no consumer has yet.
    pub messages: u32,
    pub consumers: u32,
}

impl Link {
    /// `None` where there is no such queue.
    pub async fn depth(&self, queue: &str) -> Result<Option<Depth>> {
        for _ in 1..ATTEMPTS {
            match self.reported_depth(queue).await? {
                Some((depth, took)) if depth == Depth::default() && took >= SUSPICIOUSLY_SLOW => {}
                reported => return Ok(reported.map(|(depth, _)| depth)),
            }
        }
        // A broker that is far away is always this slow.
        Ok(self.reported_depth(queue).await?.map(|(depth, _)| depth))
    }

    /// For one of our own queues, where no message or consumer may be overlooked.
    pub async fn certain_depth(&self, queue: &str) -> Result<Depth> {
        for _ in 0..ATTEMPTS {
            match self.depth(queue).await? {
                Some(depth) if depth == Depth::default() => {}
                believable => return Ok(believable.unwrap_or_default()),
            }
            // If this is answered the leader is there, so it is worth asking again for consumers.
            if self.is_empty(queue).await? {
                return Ok(self.depth(queue).await?.unwrap_or_default());
            }
            sleep(SUSPICIOUSLY_SLOW).await;
        }
        Err(BrokerError::Unavailable(format!("it cannot say how many messages {queue} has")))
    }

    async fn reported_depth(&self, queue: &str) -> Result<Option<(Depth, Duration)>> {
        let passive = QueueDeclareOptions::default().passive();
        let asking = self.on_channel(async |channel| {
            let asked = Instant::now();
            let found = channel.queue_declare(queue.into(), passive, FieldTable::default()).await?;
            let (messages, consumers) = (found.message_count(), found.consumer_count());
            Ok((Depth { messages, consumers }, asked.elapsed()))
        });
        if_found(asking.await)
    }

    /// Only the queue itself can answer this. A message that it gives goes back, as redelivered.
    async fn is_empty(&self, queue: &str) -> Result<bool> {
        self.on_channel(async |channel| {
            Ok(channel.basic_get(queue.into(), BasicGetOptions::default()).await?.is_none())
        })
        .await
    }

    async fn delete(&self, queue: &str, if_empty: bool) -> Result<()> {
        let options = QueueDeleteOptions { if_empty, ..QueueDeleteOptions::default() };
        self.on_channel(async |channel| channel.queue_delete(queue.into(), options).await).await?;
        self.close().await;
        Ok(())
    }
}

impl Broker {
    /// For a queue that is no longer bound. Fails rather than lose a message.
    pub async fn delete_empty(&self, queue: &str) -> Result<()> {
        match self.connect("delete").await?.delete(queue, true).await {
            // A quorum queue knows no such condition.
            Err(BrokerError::Unsupported(_)) => {}
            deleted => return deleted,
        }
        let link = self.connect("delete").await?;
        if !link.is_empty(queue).await? {
            return Err(BrokerError::Unavailable(format!("{queue} is not empty yet")));
        }
        link.delete(queue, false).await
    }
}
