//! The queues and exchanges, and how they are declared.
//!
//! Each of our queues has a fanout exchange in front of it, so that a message sent to it reaches
//! no one else and still keeps its routing key.

use lapin::{
    Channel, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions, QueuePurgeOptions},
    types::{AMQPValue, FieldTable},
};

use super::{Binding, Link, Result, Source, error::if_found, message::text};

const DELIVERY_LIMIT: i32 = 50;
/// How long a node that is gone keeps its consumers' deliveries. RabbitMQ 4.3 would wait a minute,
/// which is longer than a grace. Earlier ones ignore the argument.
const DISCONNECTED_MILLISECONDS: i32 = 5_000;
const WAITING_MILLISECONDS: i32 = 1_000;
/// Each message brings its own time. This bounds it.
const GRACE_MILLISECONDS: i32 = 60_000;

fn of_type(
    kind: &str,
    arguments: impl IntoIterator<Item = (&'static str, AMQPValue)>,
) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in [("x-queue-type", text(kind))].into_iter().chain(arguments) {
        table.insert(name.into(), value);
    }
    table
}

/// Without the last two, the broker may lose a message on its way from one queue to the next.
fn passing_on(exchange: &str, when: (&'static str, i32)) -> FieldTable {
    of_type(
        "quorum",
        [
            (when.0, AMQPValue::LongInt(when.1)),
            ("x-dead-letter-exchange", text(exchange)),
            ("x-dead-letter-strategy", text("at-least-once")),
            ("x-overflow", text("reject-publish")),
        ],
    )
}

impl Link {
    /// Declares what is missing, and leaves alone what exists. The service's queue takes no
    /// commands until it is bound. `created` hears of each queue that was missing.
    pub async fn declare(&self, created: impl Fn(&str)) -> Result<()> {
        let names = &*self.names;
        for exchange in [Source::Products, Source::Orders]
            .into_iter()
            .filter_map(|source| names.exchange(source))
        {
            self.ensure_exchange(exchange, ExchangeKind::Topic).await?;
        }
        self.ensure_exchange(&names.conflicts, ExchangeKind::Fanout).await?;
        // Looking at a dead letter counts as a delivery, and the default limit would drop it.
        let keeping = of_type("quorum", [("x-delivery-limit", AMQPValue::LongInt(i32::MAX))]);
        let mut consumed = passing_on(&names.dead_letters, ("x-delivery-limit", DELIVERY_LIMIT));
        consumed.insert(
            "x-consumer-disconnected-timeout".into(),
            AMQPValue::LongInt(DISCONNECTED_MILLISECONDS),
        );
        for (queue, exchange, arguments) in [
            (&names.dead_letters, &names.dead_letters, keeping),
            (&names.queue, &names.direct, consumed),
            (
                &names.waiting,
                &names.waiting,
                passing_on(&names.direct, ("x-message-ttl", WAITING_MILLISECONDS)),
            ),
            (
                &names.grace,
                &names.grace,
                passing_on(&names.direct, ("x-message-ttl", GRACE_MILLISECONDS)),
            ),
        ] {
            self.ensure_exchange(exchange, ExchangeKind::Fanout).await?;
            if self.ensure_queue(queue, arguments).await? {
                created(queue);
            }
            self.on_channel(async |channel| bind(channel, queue, exchange, "").await).await?;
        }
        Ok(())
    }

    /// With no arguments, as DShop declares its queues, so that its own declaration matches.
    pub async fn declare_plain(&self, queue: &str) -> Result<()> {
        self.ensure_queue(queue, FieldTable::default()).await.map(drop)
    }

    /// Whatever the broker's default type: a quorum queue would drop the token after 20 turns.
    pub(super) async fn declare_turns(&self, created: impl Fn(&str)) -> Result<()> {
        if self.ensure_queue(&self.names.turn, of_type("classic", [])).await? {
            created(&self.names.turn);
        }
        for exchange in [&self.names.conflicts, &self.names.turn] {
            self.ensure_exchange(exchange, ExchangeKind::Fanout).await?;
        }
        Ok(())
    }

    /// Each mark pushes out the last. Reading one counts as a delivery.
    pub(super) async fn declare_mark(&self) -> Result<()> {
        let name = &self.names.mark;
        let limits = [("x-max-length", 1), ("x-delivery-limit", i32::MAX)];
        let limits = limits.map(|(limit, value)| (limit, AMQPValue::LongInt(value)));
        self.ensure_exchange(name, ExchangeKind::Fanout).await?;
        self.ensure_queue(name, of_type("quorum", limits)).await?;
        self.on_channel(async |channel| bind(channel, name, name, "").await).await
    }

    pub async fn bind(&self, queue: &str, bindings: &[Binding]) -> Result<()> {
        self.on_channel(async |channel| {
            for binding in bindings {
                if let Some(exchange) = self.names.exchange(binding.source) {
                    bind(channel, queue, exchange, &binding.routing_key).await?;
                }
            }
            Ok(())
        })
        .await
    }

    pub async fn unbind(&self, queue: &str, bindings: &[Binding]) -> Result<()> {
        self.on_channel(async |channel| {
            for binding in bindings {
                if let Some(exchange) = self.names.exchange(binding.source) {
                    channel
                        .queue_unbind(
                            queue.into(),
                            exchange.into(),
                            binding.routing_key.as_str().into(),
                            FieldTable::default(),
                        )
                        .await?;
                }
            }
            Ok(())
        })
        .await
    }

    pub async fn purge(&self, queue: &str) -> Result<u32> {
        self.on_channel(async |channel| {
            channel.queue_purge(queue.into(), QueuePurgeOptions::default()).await
        })
        .await
    }

    /// Says whether it was missing.
    async fn ensure_queue(&self, queue: &str, arguments: FieldTable) -> Result<bool> {
        let missing = !self.has_queue(queue).await?;
        if missing {
            self.on_channel(async |channel| {
                channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments).await
            })
            .await?;
        }
        Ok(missing)
    }

    pub async fn has_queue(&self, queue: &str) -> Result<bool> {
        let (passive, none) = (QueueDeclareOptions::default().passive(), FieldTable::default());
        let asking = self
            .on_channel(async |channel| channel.queue_declare(queue.into(), passive, none).await);
        Ok(if_found(asking.await)?.is_some())
    }

    /// Asking first spares us the permission to configure an exchange that is someone else's.
    async fn ensure_exchange(&self, exchange: &str, kind: ExchangeKind) -> Result<()> {
        if !self.has_exchange(exchange).await? {
            self.declare_exchange(exchange, kind, false).await?;
        }
        Ok(())
    }

    async fn has_exchange(&self, exchange: &str) -> Result<bool> {
        Ok(if_found(self.declare_exchange(exchange, ExchangeKind::Topic, true).await)?.is_some())
    }

    async fn declare_exchange(
        &self,
        exchange: &str,
        kind: ExchangeKind,
        passive: bool,
    ) -> Result<()> {
        let options =
            ExchangeDeclareOptions { passive, durable: true, ..ExchangeDeclareOptions::default() };
        self.on_channel(async |channel| {
            channel.exchange_declare(exchange.into(), kind, options, FieldTable::default()).await
        })
        .await
    }
}

pub(super) async fn bind(
    channel: &Channel,
    queue: &str,
    exchange: &str,
    routing_key: &str,
) -> lapin::Result<()> {
    channel
        .queue_bind(
            queue.into(),
            exchange.into(),
            routing_key.into(),
            QueueBindOptions::default(),
            FieldTable::default(),
        )
        .await
}
