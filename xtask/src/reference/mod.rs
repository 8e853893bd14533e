//! Other ways to write the consumer, to measure Stockroom and the chaos checker against.
//!
//! Each takes the service's commands and settings, so the rig runs it like any instance.

mod naive;
mod textbook;

use std::{
    env,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use axum::{Router, http::StatusCode, routing::get};
use clap::{Args, ValueEnum};
use futures_util::{StreamExt, TryStreamExt};
use lapin::{message::Delivery, options::BasicAckOptions};
use mongodb::{
    Client, Database,
    bson::{DateTime, Document, doc},
    options::ClientOptions,
};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use uuid::Uuid;

use crate::{
    Message, Program, Received,
    amqp::{Link, Outgoing, QueueKind, text},
    guid,
    message::{lines_of, subject_of},
};

const RELAY_BATCHES: usize = 4;
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Reference {
    /// One majority transaction for each reserve: correct, and the usual advice
    Textbook,
    /// Answers without a database: the most that the broker allows
    Relay,
    /// No transaction and no memory of what it has done: wrong on purpose
    Naive,
}

impl Reference {
    /// This consumer as run by the `xtask` binary, handling so many messages at a time.
    pub fn program(self, xtask: impl AsRef<Path>, concurrency: u16) -> Program {
        let name = format!("{self:?}").to_lowercase();
        Program::from(xtask).with_arguments(&["reference", &name, &concurrency.to_string()])
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    Migrate,
    Serve,
}

#[derive(Args)]
pub struct Options {
    reference: Reference,
    concurrency: u16,
    action: Action,
}

pub async fn run(options: Options) -> Result<()> {
    let mut client = ClientOptions::parse(setting("MONGO__URL")?).await?;
    client.max_pool_size = Some(options.concurrency.into());
    let database = Client::with_options(client)?.database(&setting("MONGO__DATABASE")?);
    match options.action {
        Action::Migrate => {
            for collection in ["Products", "Reservations", "Inbox"] {
                database.create_collection(collection).await?;
            }
            Ok(())
        }
        Action::Serve => serve(Consumer { options, database, ready: Arc::default() }).await,
    }
}

fn setting(key: &str) -> Result<String> {
    let name = format!("STOCKROOM__{key}");
    env::var(&name).context(name)
}

async fn serve(consumer: Consumer) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = tokio::net::TcpListener::bind(setting("ADMIN__LISTEN")?).await?;
    eprintln!("listening listener=admin address={}", listener.local_addr()?);
    let ready = consumer.ready.clone();
    let readiness = async move || match ready.load(Ordering::Relaxed) {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/ready", get(readiness))).into_future(),
    );

    let consume = async {
        loop {
            if let Err(error) = consumer.consume().await {
                eprintln!("starting again: {error:#}");
            }
            consumer.ready.store(false, Ordering::Relaxed);
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    };
    tokio::select! {
        () = consume => {}
        _ = terminate.recv() => {}
    }
    // A transaction that is left open would keep its locks for a minute.
    consumer.database.client().clone().shutdown().await;
    Ok(())
}

struct Consumer {
    options: Options,
    database: Database,
    ready: Arc<AtomicBool>,
}

impl Consumer {
    async fn consume(&self) -> Result<()> {
        let (url, queue) = (setting("RABBITMQ__URL")?, setting("RABBITMQ__QUEUE")?);
        let (exchange, dead_letters) =
            (setting("RABBITMQ__EXCHANGE")?, format!("{queue}.dead-letters"));
        let (incoming, outgoing) = (Link::open(&url).await?, Link::open(&url).await?);
        incoming.declare_topic(&exchange).await?;
        incoming.declare_queue(&queue, QueueKind::Quorum).await?;
        incoming.declare_queue(&dead_letters, QueueKind::Quorum).await?;
        for command in ["reserve_products", "release_products", "fulfil_order", "adjust_stock"] {
            incoming.bind(&queue, &exchange, &format!("products.{command}")).await?;
        }
        // Twice the concurrency and more, so that no worker waits for the broker.
        let deliveries = incoming.consume(&queue, 2 * self.options.concurrency + 16).await?;
        self.ready.store(true, Ordering::Relaxed);

        // Returns the last delivery's tag, once every response is confirmed.
        let respond = async |deliveries: Vec<lapin::Result<Delivery>>| {
            let (mut responses, mut last_tag) = (Vec::new(), 0);
            for delivery in deliveries {
                let delivery = delivery?;
                last_tag = delivery.delivery_tag;
                let command = Received::from(delivery);
                responses.push(match Request::read(&command) {
                    Some(request) => (&*exchange, answer(&command, self.decide(&request).await?)),
                    None => ("", dead_letter(command, &dead_letters)),
                });
            }
            outgoing
                .publish(
                    responses.iter().map(|(exchange, message)| Outgoing::to(exchange, message)),
                )
                .await?;
            anyhow::Ok(last_tag)
        };
        let acknowledge = async |tag, multiple| {
            anyhow::Ok(incoming.channel.basic_ack(tag, BasicAckOptions { multiple }).await?)
        };
        let concurrency = usize::from(self.options.concurrency);
        if self.options.reference == Reference::Relay {
            // As a ceiling it has to spare the broker too, so it works in batches, kept in order.
            let batches = deliveries.ready_chunks(concurrency.div_ceil(RELAY_BATCHES));
            let confirmed = batches.map(respond).buffered(RELAY_BATCHES);
            confirmed.try_for_each(|tag| acknowledge(tag, true)).await?;
        } else {
            let confirmed = deliveries.chunks(1).map(respond).buffer_unordered(concurrency);
            confirmed.try_for_each_concurrent(None, |tag| acknowledge(tag, false)).await?;
        }
        bail!("the broker ended the subscription")
    }

    async fn decide(&self, request: &Request) -> Result<Verdict> {
        match self.options.reference {
            Reference::Textbook => textbook::reserve(&self.database, request).await,
            Reference::Relay => Ok(request.reserved(true)),
            Reference::Naive => naive::handle(&self.database, request).await,
        }
    }
}

/// An event's name and body.
type Verdict = (&'static str, Value);

struct Request {
    name: String,
    message_id: String,
    /// The order, or for an adjustment the product.
    subject: Uuid,
    lines: Vec<(Uuid, i64)>,
    body: Value,
}

impl Request {
    fn read(command: &Received) -> Option<Self> {
        let body = command.json();
        Some(Self {
            name: command.name().into(),
            message_id: command.id().into(),
            subject: subject_of(&body)?,
            lines: lines_of(&body),
            body,
        })
    }

    fn granted(&self, event: &'static str) -> Verdict {
        (event, self.body.clone())
    }

    fn reserved(&self, in_stock: bool) -> Verdict {
        if in_stock {
            return self.granted("products_reserved");
        }
        let (code, reason) = ("insufficient_stock", "A product is out of stock.");
        (
            "reserve_products_rejected",
            json!({ "orderId": self.subject, "code": code, "reason": reason }),
        )
    }

    /// A ledger entry in Stockroom's shape, so that the same check of the books applies.
    fn entry(&self, state: &str, line_state: &str) -> Document {
        let line = |&(product, units): &(Uuid, i64)| {
            doc! { "product": guid::to_bson(product), "units": units, "state": line_state }
        };
        doc! {
            "_id": guid::to_bson(self.subject),
            "state": state,
            "changedAt": DateTime::now(),
            "lines": self.lines.iter().map(line).collect::<Vec<_>>(),
        }
    }
}

/// A filter that matches a product only while it has the units, and the update that holds them.
fn guarded_hold(product: Uuid, units: i64) -> (Document, Document) {
    (
        doc! { "_id": guid::to_bson(product), "quantity": { "$gte": units } },
        doc! { "$inc": { "quantity": -units, "stockroom.held": units } },
    )
}

fn answer(command: &Received, (event, body): Verdict) -> Message {
    Message::raw(&format!("products.{event}"), body.to_string())
        .with_context(command.text_header("message_context").unwrap_or("{}"))
        .with_header("causation_id", text(command.id()))
}

fn dead_letter(Received { body, properties, .. }: Received, queue: &str) -> Message {
    Message { routing_key: queue.into(), body, properties }
}
