//! Sends messages to queues by name, and listens for such messages.

use std::time::Duration;

use futures_util::future::join_all;
use lapin::{Channel, ExchangeKind, PublisherConfirm, options::BasicPublishOptions};
use tokio::time::sleep;

use super::{Deliveries, Link, Message, Result, topology::bind};

const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";
const REBIND_INTERVAL: Duration = Duration::from_secs(5);

pub struct Replies {
    link: Link,
    /// To our own listeners, through an exchange that needs no further permission.
    own: Channel,
    /// The broker closes this one if we may not write to the default exchange.
    foreign: Channel,
}

pub struct Confirms(Vec<lapin::Result<PublisherConfirm>>);

impl Link {
    pub async fn replies(self) -> Result<Replies> {
        let (own, foreign) = (self.confirming().await?, self.confirming().await?);
        declare_exchange(&own, &self.names.replies).await?;
        Ok(Replies { link: self, own, foreign })
    }

    /// Also gives what to put in `reply_to`. The queue goes with the connection.
    pub async fn listen_for_replies(&self) -> Result<(String, Deliveries)> {
        let (subscription, channel) = (self.subscription().await?, self.channel().await?);
        let queue = subscription.private_queue(&self.names.queue).await?;
        let exchange = self.names.replies.clone();
        bind_listener(&channel, queue.as_str(), &exchange).await?;
        let mut deliveries = subscription.start(queue.as_str(), true).await?;
        let (reply_to, cancel) = (queue.to_string(), deliveries.cancel());
        // AMQP reports no deleted binding. A failure ends the deliveries, so that the caller reconnects.
        deliveries.attach_task(async move {
            loop {
                sleep(REBIND_INTERVAL).await;
                if bind_listener(&channel, queue.as_str(), &exchange).await.is_err() {
                    let _ = cancel.await;
                    return;
                }
            }
        });
        Ok((reply_to, deliveries))
    }
}

async fn bind_listener(channel: &Channel, queue: &str, exchange: &str) -> Result<()> {
    declare_exchange(channel, exchange).await?;
    Ok(bind(channel, queue, exchange, queue).await?)
}

async fn declare_exchange(channel: &Channel, exchange: &str) -> Result<()> {
    let (name, kind) = (exchange.into(), ExchangeKind::Direct);
    Ok(channel.exchange_declare(name, kind, Default::default(), Default::default()).await?)
}

impl Replies {
    pub fn is_alive(&self) -> bool {
        self.own.status().connected()
    }

    /// Each message after its queue's name.
    pub async fn send(&mut self, replies: Vec<(String, Message)>) -> Result<Confirms> {
        if !self.foreign.status().connected() {
            self.foreign = self.link.confirming().await?;
        }
        let (names, own, foreign) = (&self.link.names, &self.own, &self.foreign);
        let send = async |(queue, message): (String, Message)| {
            let (channel, exchange) =
                if names.is_listener(&queue) { (own, &*names.replies) } else { (foreign, "") };
            // The broker can take a direct reply for unrouted, although it delivers it.
            let options = BasicPublishOptions {
                mandatory: !queue.starts_with(DIRECT_REPLY_TO),
                immediate: false,
            };
            let properties = message.properties_as_reply();
            channel
                .basic_publish(exchange.into(), queue.into(), options, &message.body, properties)
                .await
        };
        Ok(Confirms(join_all(replies.into_iter().map(send)).await))
    }
}

impl Confirms {
    pub async fn count_lost(self) -> u64 {
        let mut lost = 0;
        for pending in self.0 {
            let confirmation = match pending {
                Ok(pending) => pending.await.ok(),
                Err(_) => None,
            };
            lost += u64::from(
                !confirmation.is_some_and(|one| one.is_ack() && one.take_message().is_none()),
            );
        }
        lost
    }
}
