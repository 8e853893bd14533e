//! The few AMQP operations that the rig and the reference consumers have in common.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::try_join_all;
use lapin::{
    BasicProperties, Channel, Connection, ConnectionProperties, Consumer, ExchangeKind,
    options::{
        BasicConsumeOptions, ConfirmSelectOptions, ExchangeDeclareOptions, QueueDeclareOptions,
    },
    types::{AMQPValue, FieldTable},
};

use crate::Message;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueKind {
    Classic,
    Quorum,
}

/// A connection with one channel, in confirm mode.
pub struct Link {
    pub channel: Channel,
    connection: Connection,
}

impl Link {
    /// Connects to the first of the comma-separated `urls` that answers.
    pub async fn open(urls: &str) -> Result<Self> {
        let mut failure = anyhow!("no URL");
        for url in urls.split(',') {
            match tokio::time::timeout(CONNECT_TIMEOUT, Self::open_node(url)).await {
                Ok(Ok(link)) => return Ok(link),
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(failure.context("connecting to RabbitMQ"))
    }

    async fn open_node(url: &str) -> Result<Self> {
        let connection = Connection::connect(url, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(Self { channel, connection })
    }

    pub fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    /// Another channel, for an operation whose refusal would close the one that it ran on.
    pub async fn spare_channel(&self) -> Result<Channel> {
        Ok(self.connection.create_channel().await?)
    }

    pub async fn declare_topic(&self, exchange: &str) -> Result<()> {
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let arguments = FieldTable::default();
        Ok(self
            .channel
            .exchange_declare(exchange.into(), ExchangeKind::Topic, durable, arguments)
            .await?)
    }

    pub async fn declare_queue(&self, queue: &str, kind: QueueKind) -> Result<()> {
        let mut arguments = FieldTable::default();
        let name = if kind == QueueKind::Quorum { "quorum" } else { "classic" };
        arguments.insert("x-queue-type".into(), text(name));
        self.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments).await?;
        Ok(())
    }

    pub async fn bind(&self, queue: &str, exchange: &str, routing_key: &str) -> Result<()> {
        let (options, arguments) = Default::default();
        Ok(self
            .channel
            .queue_bind(queue.into(), exchange.into(), routing_key.into(), options, arguments)
            .await?)
    }

    /// The state of a queue that exists.
    pub async fn inspect(&self, queue: &str) -> Result<lapin::Queue> {
        let passive = QueueDeclareOptions::default().passive();
        let channel = self.spare_channel().await?;
        let state = channel.queue_declare(queue.into(), passive, FieldTable::default()).await;
        state.with_context(|| format!("looking at the queue {queue}"))
    }

    pub async fn consume(&self, queue: &str, prefetch: u16) -> Result<Consumer> {
        self.channel.basic_qos(prefetch, Default::default()).await?;
        let options = BasicConsumeOptions::default();
        Ok(self
            .channel
            .basic_consume(queue.into(), "".into(), options, FieldTable::default())
            .await?)
    }

    /// Publishes in order, and returns once the broker has confirmed everything.
    pub async fn publish<'a>(
        &self,
        messages: impl IntoIterator<Item = Outgoing<'a>>,
    ) -> Result<()> {
        // A publish waits for the socket. Polled together, many share one write.
        let sends = messages.into_iter().map(|message| {
            self.channel.basic_publish(
                message.exchange.into(),
                message.routing_key.into(),
                Default::default(),
                message.body,
                message.properties,
            )
        });
        for confirm in try_join_all(sends).await? {
            ensure!(confirm.await?.is_ack(), "the broker refused a message");
        }
        Ok(())
    }
}

pub struct Outgoing<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub body: &'a [u8],
    pub properties: BasicProperties,
}

impl<'a> Outgoing<'a> {
    pub fn to(exchange: &'a str, message: &'a Message) -> Self {
        Self {
            exchange,
            routing_key: &message.routing_key,
            body: &message.body,
            properties: message.properties.clone(),
        }
    }
}

/// A header value of the type that DShop uses for text.
pub fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}
