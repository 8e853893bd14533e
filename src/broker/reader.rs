//! Goes once through the messages that a queue holds. Those that are not acknowledged go back to
//! it when the reader is closed.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use lapin::options::BasicGetOptions;
use tokio::time::{sleep, timeout};

use super::{Broker, BrokerError, Deliveries, Delivery, Link, Receipt, Result, Subscription};

/// After this long, what was counted and has not come is taken to be with another reader.
const PATIENCE: Duration = Duration::from_secs(3);
const CHUNK: usize = 500;

pub struct Reader {
    broker: Broker,
    queue: String,
    /// The last is in use. Those before it were broken by a message, which they still hold.
    links: Vec<Link>,
    subscription: Subscription,
    pace: Pace,
    unread: u32,
    /// How many of those that were counted have not been acknowledged.
    kept: u32,
    has_acked: bool,
}

enum Pace {
    /// `room` is how many more the consumer can be sent before it acknowledges some.
    Window {
        size: u16,
        deliveries: Option<Box<Deliveries>>,
        room: usize,
    },
    Singly,
}

pub enum Taken {
    Messages(Vec<Delivery>),
    /// A message that the AMQP client cannot decode.
    Undecodable,
}

impl Reader {
    /// Takes up to `window` messages at a time. Fails with `Poisoned` at one that is undecodable.
    pub async fn open(broker: &Broker, queue: &str, window: u16) -> Result<Self> {
        Self::new(broker.clone(), queue, Pace::Window { size: window, deliveries: None, room: 0 })
            .await
    }

    /// Slow, but gets past undecodable messages.
    pub async fn open_singly(broker: &Broker, queue: &str) -> Result<Self> {
        Self::new(broker.with_slow_heartbeats(), queue, Pace::Singly).await
    }

    async fn new(broker: Broker, queue: &str, pace: Pace) -> Result<Self> {
        let link = broker.connect("reader").await?;
        // Making certain can mark a message as redelivered, which `adopt` reads a meaning into.
        let unread = if [&link.names.queue, &link.names.grace, &link.names.dead_letters]
            .iter()
            .any(|ours| *ours == queue)
        {
            link.certain_depth(queue).await?.messages
        } else {
            link.depth(queue).await?.map_or(0, |depth| depth.messages)
        };
        Ok(Self {
            broker,
            queue: queue.into(),
            subscription: link.subscription().await?,
            links: vec![link],
            pace,
            unread,
            kept: unread,
            has_acked: false,
        })
    }

    pub fn unread(&self) -> u32 {
        self.unread
    }

    pub async fn next(&mut self) -> Result<Option<Taken>> {
        if self.unread == 0 {
            return Ok(None);
        }
        let Pace::Window { size, deliveries, room } = &mut self.pace else {
            return self.next_singly().await;
        };
        let open = match deliveries {
            Some(open) if *room > 0 => open,
            _ => {
                *room = usize::from(*size);
                deliveries.insert(Box::new(
                    self.subscription.consume(&self.queue, *size, super::Rank::Front).await?,
                ))
            }
        };
        let Some(first) = timeout(PATIENCE, open.next()).await.unwrap_or(Ok(None))? else {
            return Ok(None);
        };
        let mut taken = vec![first];
        while taken.len() < CHUNK.min(self.unread as usize)
            && let Some(delivery) = open.next().now_or_never().transpose()?.flatten()
        {
            taken.push(delivery);
        }
        self.unread -= taken.len() as u32;
        *room = room.saturating_sub(taken.len());
        Ok(Some(Taken::Messages(taken)))
    }

    async fn next_singly(&mut self) -> Result<Option<Taken>> {
        self.unread -= 1;
        match self
            .subscription
            .channel
            .basic_get(self.queue.as_str().into(), BasicGetOptions::default())
            .await
            .map_err(BrokerError::from)
        {
            Ok(got) => {
                Ok(got.map(|got| Taken::Messages(vec![self.subscription.receive(got.delivery)])))
            }
            Err(BrokerError::Poisoned(_)) => {
                let link = self.broker.connect("reader").await?;
                self.subscription = link.subscription().await?;
                self.links.push(link);
                Ok(Some(Taken::Undecodable))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn ack(&mut self, receipts: Vec<Receipt>) -> Result<()> {
        self.has_acked |= !receipts.is_empty();
        self.kept = self.kept.saturating_sub(receipts.len() as u32);
        if let Pace::Window { room, .. } = &mut self.pace {
            *room += receipts.len();
        }
        futures_util::future::try_join_all(
            receipts.into_iter().map(|receipt| self.subscription.ack(receipt)),
        )
        .await
        .map(drop)
    }

    /// The broker takes messages back in its own time, so this waits until the next reader would
    /// find them. Another consumer may take them first, which is why it does not wait for long.
    pub async fn close(mut self, observer: &Link) -> Result<()> {
        if self.has_acked {
            // The replies come behind deliveries, and the socket is read only as those are taken.
            let take_the_rest = async {
                if let Pace::Window { deliveries: Some(deliveries), .. } = &mut self.pace {
                    while let Ok(Some(_)) = deliveries.next().await {}
                }
                std::future::pending().await
            };
            tokio::select! {
                flushed = self.subscription.flush_acks(&self.queue) => flushed?,
                () = take_the_rest => {}
            }
        }
        if let Some(link) = self.links.pop() {
            link.close().await;
        }
        self.links.clear();
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline
            && observer.depth(&self.queue).await?.is_some_and(|depth| depth.messages < self.kept)
        {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}
