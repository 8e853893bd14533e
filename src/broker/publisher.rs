//! Publishes with confirms.

use std::time::Duration;

use futures_util::future::try_join_all;
use lapin::{
    Channel, Confirmation, ConnectionStatus, PublisherConfirm,
    options::{BasicPublishOptions, ConfirmSelectOptions},
};

use super::{
    BrokerError, Link, Message, Names, Result,
    overdue::{LOOK_EVERY, unless_overdue},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The topic exchange. `expected` says that some queue ought to take the message.
    Products {
        expected: bool,
    },
    /// The service's queue, and no one else's.
    Service,
    /// The service's queue, a second from now.
    Waiting,
    /// The service's queue, after this long, and no sooner than those that were sent before.
    Grace(Duration),
    DeadLetters,
    Mark,
    /// Someone else's queue, by its name.
    Queue(String),
}

#[derive(Debug)]
pub struct Publication {
    pub to: Destination,
    pub message: Message,
}

#[derive(Debug, Default)]
pub struct Confirm {
    /// For each publication, whether every queue that it was routed to has stored it.
    pub stored: Vec<bool>,
    /// The messages to `Products` that no queue took.
    pub unrouted: Vec<Message>,
}

#[derive(Clone)]
pub struct Publisher {
    channel: Channel,
    connection: ConnectionStatus,
    names: std::sync::Arc<Names>,
}

impl Link {
    pub async fn publisher(&self) -> Result<Publisher> {
        Ok(Publisher {
            channel: self.confirming().await?,
            connection: self.status(),
            names: self.names.clone(),
        })
    }

    pub(super) async fn confirming(&self) -> Result<Channel> {
        let channel = self.channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(channel)
    }
}

impl Publisher {
    /// Waits for as long as an alarm lasts.
    pub async fn publish(&self, publications: &[Publication]) -> Result<Confirm> {
        let mut pending = Vec::with_capacity(publications.len());
        // `try_join_all` keeps the order. A chunk at a time bounds the frames held in memory.
        for chunk in publications.chunks(256) {
            pending.extend(
                try_join_all(chunk.iter().map(|publication| self.send(publication))).await?,
            );
        }
        unless_overdue(self.confirms(pending), LOOK_EVERY, || self.connection.blocked()).await
    }

    async fn confirms(&self, pending: Vec<PublisherConfirm>) -> Result<Confirm> {
        let mut confirm = Confirm::default();
        for pending in pending {
            let confirmation: Confirmation = pending.await?;
            confirm.stored.push(confirmation.is_ack());
            // A return arrives with whichever confirm is next, so only its own content tells.
            match confirmation.take_message().map(|returned| returned.delivery) {
                Some(returned) if returned.exchange.as_str() == self.names.products => {
                    confirm.unrouted.push(Message::read(
                        &returned.routing_key,
                        &returned.properties,
                        returned.data,
                        &self.names.queue,
                    ));
                }
                Some(returned) => {
                    return Err(BrokerError::NotFound(format!(
                        "no queue behind exchange '{}'",
                        returned.exchange
                    )));
                }
                None => {}
            }
        }
        Ok(confirm)
    }

    /// Publishes one message, and then twice as many for as long as all are acked. A nacked message
    /// still reaches the other subscribers, so this bounds their duplicates while one queue is full.
    /// Returns whether each was acked.
    pub async fn publish_with_slow_start(&self, publications: &[Publication]) -> Result<Vec<bool>> {
        let mut acks = Vec::with_capacity(publications.len());
        while acks.len() < publications.len() && !acks.contains(&false) {
            let window = acks.len()..publications.len().min(2 * acks.len() + 1);
            acks.extend(self.publish(&publications[window]).await?.stored);
        }
        acks.resize(publications.len(), false);
        Ok(acks)
    }

    /// Fails unless every publication is stored in some queue.
    pub async fn store_all(&self, publications: &[Publication]) -> Result<()> {
        match self.publish(publications).await? {
            confirm if !confirm.unrouted.is_empty() => {
                Err(BrokerError::NotFound("no queue bound for this command".into()))
            }
            confirm if confirm.stored.contains(&false) => {
                Err(BrokerError::Unavailable("a full queue refused a message".into()))
            }
            _ => Ok(()),
        }
    }

    /// Returns once the broker takes publishes, which during an alarm it does not.
    pub async fn check_unblocked(&self) -> Result<()> {
        let (exchange, options) =
            (self.names.conflicts.as_str().into(), BasicPublishOptions::default());
        self.channel
            .basic_publish(exchange, "".into(), options, &[], Default::default())
            .await?
            .await?;
        Ok(())
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.channel.close(200, "done".into()).await?)
    }

    pub fn is_alive(&self) -> bool {
        self.channel.status().connected()
    }

    async fn send(
        &self,
        Publication { to, message }: &Publication,
    ) -> lapin::Result<PublisherConfirm> {
        let (names, key) = (&*self.names, message.routing_key.as_str());
        let (exchange, routing_key) = match to {
            Destination::Products { .. } => (names.products.as_str(), key),
            Destination::Service => (names.direct.as_str(), key),
            Destination::Waiting => (names.waiting.as_str(), key),
            Destination::Grace(_) => (names.grace.as_str(), key),
            Destination::DeadLetters => (names.dead_letters.as_str(), key),
            Destination::Mark => (names.mark.as_str(), key),
            Destination::Queue(queue) => ("", queue.as_str()),
        };
        let options = BasicPublishOptions {
            mandatory: *to != Destination::Products { expected: false },
            immediate: false,
        };
        let mut properties = message.properties();
        if let Destination::Grace(wait) = to {
            properties = properties.with_expiration(wait.as_millis().to_string().into());
        }
        self.channel
            .basic_publish(exchange.into(), routing_key.into(), options, &message.body, properties)
            .await
    }
}
