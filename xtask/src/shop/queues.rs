//! A shop's side of the broker: sending, asking, and looking into queues.

use std::sync::{Arc, atomic::Ordering};

use anyhow::{Context, Result};
use lapin::{
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};

use super::{Listener, Shop};
use crate::{
    Message, PATIENCE, Proxy, Received,
    amqp::{Link, Outgoing, QueueKind, text},
    eventually,
};

const SERVICE_QUEUES: [&str; 6] = ["", ".waiting", ".grace", ".dead-letters", ".turn", ".mark"];
const SERVICE_EXCHANGES: [&str; 8] =
    [".direct", ".waiting", ".grace", ".dead-letters", ".conflicts", ".turn", ".replies", ".mark"];
const MESSAGES_PER_CONFIRM: usize = 1000;

/// A header's name as our client sends it, and as the broker gets it: no longer UTF-8.
const SOUND_NAME: [u8; 8] = *b"x-mangle";
const MANGLED_NAME: [u8; 8] = *b"x-\xff\xfe\xff\xfe\xff\xfe";

/// Each command with the event that grants it. The one that refuses it is `<command>_rejected`.
const ANSWERS: [(&str, &str); 14] = [
    ("transfer_stock", "stock_transferred"),
    ("define_location", "location_defined"),
    ("amend_order", "order_amended"),
    ("confirm_order", "order_confirmed"),
    ("ship_products", "products_shipped"),
    ("return_products", "products_returned"),
    ("configure_product", "product_configured"),
    ("reserve_products", "products_reserved"),
    ("release_products", "products_released"),
    ("fulfil_order", "order_fulfilled"),
    ("create_product", "product_created"),
    ("update_product", "product_updated"),
    ("delete_product", "product_deleted"),
    ("adjust_stock", "stock_adjusted"),
];

impl Shop {
    /// The shop's own connection, opened again if it has been lost.
    pub async fn link(&self) -> Result<Arc<Link>> {
        let mut current = self.link.lock().await;
        if let Some(link) = current.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        let link = Link::open(&self.endpoints.rabbitmq).await?;
        link.declare_topic(&self.products_exchange).await?;
        link.declare_topic(&self.orders_exchange).await?;
        Ok(current.insert(Arc::new(link)).clone())
    }

    /// Publishes one message, confirmed. It is lost unless an instance has bound the queue before.
    pub async fn send(&self, message: &Message) -> Result<()> {
        self.send_all(std::slice::from_ref(message)).await
    }

    /// Publishes messages in order, confirmed.
    pub async fn send_all(&self, messages: &[Message]) -> Result<()> {
        let link = self.link().await?;
        for batch in messages.chunks(MESSAGES_PER_CONFIRM) {
            let publishing = link.publish(batch.iter().map(|message| self.address(message)));
            tokio::time::timeout(PATIENCE, publishing).await.context("no confirm came")??;
        }
        Ok(())
    }

    /// Publishes a message that the broker carries but the AMQP client cannot decode.
    pub async fn send_undecodable(&self, message: &Message) -> Result<()> {
        let marked = message.clone().with_header(str::from_utf8(&SOUND_NAME)?, text(""));
        let (link, _proxy) = self.link_replacing(SOUND_NAME, MANGLED_NAME).await?;
        self.sent_undecodable.store(true, Ordering::Relaxed);
        link.publish([self.address(&marked)]).await
    }

    /// Our client refuses to write or read such a name, so it is altered on the wire.
    async fn link_replacing(&self, old: [u8; 8], new: [u8; 8]) -> Result<(Link, Proxy)> {
        let first_node = self.endpoints.rabbitmq.split(',').next().unwrap_or_default();
        let proxy = Proxy::to(first_node).await?;
        proxy.replace((old, new));
        Ok((Link::open(proxy.url()).await?, proxy))
    }

    fn address<'a>(&'a self, message: &'a Message) -> Outgoing<'a> {
        let exchange =
            if message.is_command() { &self.products_exchange } else { &self.orders_exchange };
        Outgoing::to(exchange, message)
    }

    /// Sends a command and returns the next answer that names its message id as the cause.
    pub async fn ask(&self, command: &Message) -> Result<Received> {
        let mut asker = self.asker.lock().await;
        let listener = match &mut *asker {
            Some(listener) => listener,
            None => asker.insert(self.listen().await?),
        };
        listener.drain();
        self.send(command).await?;
        listener.answer_to(command).await
    }

    /// Hears every answer from now on, on a durable queue of its own.
    pub async fn listen(&self) -> Result<Listener> {
        Ok(Listener::start_without_refreshes(&self.endpoints.rabbitmq, self.answer_queue().await?))
    }

    pub async fn listen_to(&self, routing_keys: &[&str]) -> Result<Listener> {
        Ok(Listener::start(&self.endpoints.rabbitmq, self.subscriber(routing_keys).await?))
    }

    /// Declares a queue that collects every answer, for a [`Listener`] to read later or never.
    pub async fn answer_queue(&self) -> Result<String> {
        let keys = ANSWERS.map(|(command, granted)| {
            [format!("products.{granted}"), format!("products.{command}_rejected")]
        });
        let keys =
            keys.as_flattened().iter().map(String::as_str).chain(["products.backorder_filled"]);
        self.subscriber(&keys.collect::<Vec<_>>()).await
    }

    async fn subscriber(&self, routing_keys: &[&str]) -> Result<String> {
        let queue = self.own_queue(&format!("{}.answers-{:08x}", self.name, rand::random::<u32>()));
        // DShop's subscribers have classic queues, but in a cluster one is lost with its node.
        let clustered = self.endpoints.rabbitmq.contains(',');
        let kind = if clustered { QueueKind::Quorum } else { QueueKind::Classic };
        let link = self.link().await?;
        link.declare_queue(&queue, kind).await?;
        for key in routing_keys {
            link.bind(&queue, &self.products_exchange, key).await?;
        }
        Ok(queue)
    }

    /// Has a queue that the caller declares deleted along with the shop.
    pub fn own_queue(&self, queue: &str) -> String {
        self.own_queues.lock().expect("no holder panics").push(queue.to_owned());
        queue.to_owned()
    }

    /// Declares a queue that refuses every `products_reserved`, and gives its name.
    pub async fn full_subscriber(&self) -> Result<String> {
        self.full_subscriber_of("products.products_reserved").await
    }

    pub async fn full_subscriber_of(&self, routing_key: &str) -> Result<String> {
        let (link, queue) = (self.link().await?, self.own_queue(&self.queue(".full")));
        let mut limit = FieldTable::default();
        limit.insert("x-max-length".into(), AMQPValue::LongInt(0));
        limit.insert("x-overflow".into(), text("reject-publish"));
        link.channel
            .queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), limit)
            .await?;
        link.bind(&queue, &self.products_exchange, routing_key).await?;
        Ok(queue)
    }

    /// The queues of DShop's own Products service, each with its command.
    pub fn old_queues(&self) -> [(&'static str, String); 5] {
        [
            "create_product",
            "update_product",
            "delete_product",
            "reserve_products",
            "release_products",
        ]
        .map(|command| (command, self.old_queue(command)))
    }

    pub fn old_queue(&self, command: &str) -> String {
        self.own_queue(&format!("dshop.services.products/{}.{command}", self.products_exchange))
    }

    /// The service's queue with a suffix such as `.waiting`, or with `""` the main one.
    pub fn queue(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.name)
    }

    /// Messages that are ready in [`Shop::queue`]. Those that a consumer holds do not count.
    pub async fn depth(&self, suffix: &str) -> Result<u32> {
        Ok(self.link().await?.inspect(&self.queue(suffix)).await?.message_count())
    }

    pub async fn consumers(&self) -> Result<u32> {
        Ok(self.link().await?.inspect(&self.name).await?.consumer_count())
    }

    /// Removes and returns the dead letters, after waiting until there are `at_least` so many.
    pub async fn take_dead_letters(&self, at_least: usize) -> Result<Vec<Received>> {
        let queue = self.queue(".dead-letters");
        let mut letters = Vec::new();
        eventually(&format!("there are {at_least} dead letters"), async || {
            let mending;
            let channel = if self.sent_undecodable.load(Ordering::Relaxed) {
                mending = self.link_replacing(MANGLED_NAME, SOUND_NAME).await?;
                mending.0.spare_channel().await?
            } else {
                self.link().await?.spare_channel().await?
            };
            let take = BasicGetOptions { no_ack: true };
            while let Some(letter) = channel.basic_get(queue.as_str().into(), take).await? {
                letters.push(letter.delivery.into());
            }
            Ok(letters.len() >= at_least)
        })
        .await?;
        Ok(letters)
    }

    pub(super) async fn delete_topology(&self) -> Result<()> {
        let link = Link::open(&self.endpoints.rabbitmq).await?;
        let mut queues = self.own_queues.lock().expect("no holder panics").clone();
        queues.extend(SERVICE_QUEUES.map(|suffix| self.queue(suffix)));
        for queue in queues {
            link.channel.queue_delete(queue.into(), Default::default()).await?;
        }
        let topics = [self.products_exchange.clone(), self.orders_exchange.clone()];
        for exchange in SERVICE_EXCHANGES.map(|suffix| self.queue(suffix)).into_iter().chain(topics)
        {
            link.channel.exchange_delete(exchange.into(), Default::default()).await?;
        }
        Ok(())
    }
}
