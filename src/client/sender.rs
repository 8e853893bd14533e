//! Sends commands, and waits for their answers on a queue of its own.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout;

use super::{Servers, tell};
use crate::{
    broker::{Binding, Deliveries, Destination, Link, Message, Publication, Publisher, Source},
    clock,
    contract::{Asked, Reply, answer_keys, new_message_id},
    domain::{Action, Kind, Map, Order, OrderAction, OrderId, State},
    error::{Error, Result},
    service::{command_message, old_service_queue},
};

/// How many commands of a file are under way at once. Live orders queue behind no more than these.
pub const BULK_WINDOW: usize = 1_000;

const EXPLAIN_AFTER: Duration = Duration::from_secs(2);

const NO_ANSWER: &str = "no answer came in time. What was sent will still be carried out, unless \
                         `stockroom dead-letters list` has it";

pub struct Sender<'a> {
    servers: &'a Servers,
    link: Link,
    publisher: Publisher,
    answers: Deliveries,
    patience: Duration,
}

pub struct Answered {
    pub reply: Reply,
    pub replay: bool,
    pub routing_key: String,
    pub body: Vec<u8>,
}

/// Over a connection of its own.
pub async fn ask_one(
    servers: &Servers,
    asked: Asked,
    patience: Duration,
    privately: bool,
) -> Result<Answered> {
    let mut sender = Sender::connect(servers, &[asked.action.kind()], patience).await?;
    let answers = if privately {
        sender.ask_privately(&[(asked, None)]).await
    } else {
        sender.ask(&[asked]).await
    };
    sender.close().await;
    answers?.pop().ok_or_else(|| Error::Unreachable("no answer came".into()))
}

impl<'a> Sender<'a> {
    /// `patience` is how long it waits with no answer at all.
    pub async fn connect(servers: &'a Servers, kinds: &[Kind], patience: Duration) -> Result<Self> {
        let link = servers.broker.connect("command line").await?;
        if !link.has_queue(&link.names.queue).await? {
            return Err(Error::Unreachable(format!(
                "there is no queue {} yet. Start `stockroom serve` first",
                link.names.queue
            )));
        }
        if old_service_queue(&link, |_| true).await?.is_some() {
            return Err(Error::Usage(
                "DShop's own service would get this command. Run `stockroom adopt` first".into(),
            ));
        }
        let keys = kinds.iter().filter_map(|kind| answer_keys(*kind)).flatten();
        let bindings: Vec<_> =
            keys.map(|key| Binding { source: Source::Products, routing_key: key.into() }).collect();
        Ok(Self {
            servers,
            answers: link.listen(&bindings).await?,
            publisher: link.publisher().await?,
            link,
            patience,
        })
    }

    /// Gives one answer for each action, in their order.
    pub async fn ask(&mut self, actions: &[Asked]) -> Result<Vec<Answered>> {
        let is_dated = |asked: &Asked| {
            matches!(
                asked.action.kind(),
                Kind::AdjustStock
                    | Kind::FulfilOrder
                    | Kind::ShipProducts
                    | Kind::ReturnProducts
                    | Kind::TransferStock
                    | Kind::UpdateProduct
            )
        };
        // Where MongoDB cannot give the time, they are dated when they are decided.
        let knows_time =
            !actions.iter().any(is_dated) || self.servers.store.set_clock().await.is_ok();
        let requests: Vec<_> =
            actions.iter().map(|action| (action.clone(), knows_time.then(clock::now))).collect();
        self.ask_through(Destination::Products { expected: true }, &requests).await
    }

    /// Nobody else sees these commands, each with its date. Everybody sees their answers.
    pub async fn ask_privately(
        &mut self,
        requests: &[(Asked, Option<Timestamp>)],
    ) -> Result<Vec<Answered>> {
        self.ask_through(Destination::Service, requests).await
    }

    /// Orders' events are not answered, and are left out of the result.
    async fn ask_through(
        &mut self,
        to: Destination,
        requests: &[(Asked, Option<Timestamp>)],
    ) -> Result<Vec<Answered>> {
        let mut awaited = Map::default();
        let mut publications = Vec::new();
        for (index, (asked, dated)) in requests.iter().enumerate() {
            let message_id = new_message_id(&asked.action);
            if answer_keys(asked.action.kind()).is_some() {
                awaited.insert(message_id.clone(), index);
            }
            publications.push(Publication {
                to: to.clone(),
                message: Message {
                    actor: self.servers.actor.clone(),
                    role: self.servers.role.map(|role| role.to_string()),
                    ..command_message(asked, message_id, *dated)
                },
            });
        }
        let unconfirmed = |_| {
            Error::Unreachable(
                "RabbitMQ did not confirm the command. Run `stockroom doctor`".into(),
            )
        };
        timeout(self.patience, self.publisher.store_all(&publications))
            .await
            .map_err(unconfirmed)??;

        let mut answers = Vec::new();
        while let Some(first) = awaited.values().next().map(|index| &requests[*index].0.action) {
            let soon = EXPLAIN_AFTER.min(self.patience);
            let answer = match timeout(soon, self.next_answer(&mut awaited)).await {
                Ok(answer) => answer,
                Err(_) => {
                    tell(format!("Waiting: {}.", self.explain(first).await));
                    let rest = timeout(self.patience - soon, self.next_answer(&mut awaited));
                    rest.await.map_err(|_| Error::Unreachable(NO_ANSWER.into()))?
                }
            };
            answers.push(answer?);
        }
        answers.sort_by_key(|(index, _)| *index);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    async fn next_answer(&mut self, awaited: &mut Map<String, usize>) -> Result<(usize, Answered)> {
        while let Some(delivery) = self.answers.next().await? {
            let message = delivery.message;
            if let Some(index) = message.causation_id.and_then(|id| awaited.remove(&id)) {
                let reply = Reply::read(&message.routing_key, &message.body)
                    .ok_or_else(|| Error::Unreachable("an answer could not be read".into()))?;
                return Ok((
                    index,
                    Answered {
                        reply,
                        replay: message.replay,
                        routing_key: message.routing_key,
                        body: message.body,
                    },
                ));
            }
        }
        Err(Error::Unreachable("RabbitMQ closed the queue on which the answer was awaited".into()))
    }

    async fn explain(&self, action: &Action) -> String {
        let depth = timeout(EXPLAIN_AFTER, self.link.depth(&self.link.names.queue)).await;
        let Ok(Ok(Some(depth))) = depth else {
            return "RabbitMQ is not answering".into();
        };
        if depth.consumers == 0 {
            return "no instance of `stockroom serve` is consuming the queue".into();
        }
        let id = OrderId(action.subject());
        let order =
            self.servers.store.promptly(|store| async move { store.order(&id).await }).await;
        match (order.map(|order| order.as_ref().map(Order::state)), action) {
            (Err(outage), _) => outage.to_string(),
            (Ok(Some(state)), _) if State::PENDING.contains(&state) => {
                "one of the order's products is locked or refused, and is being retried".into()
            }
            (
                Ok(Some(State::Held)),
                Action::Order(_, OrderAction::Release { force: false, .. }),
            ) => format!(
                "the order may be about to be approved, so the release waits up to {} for Orders' \
                 word (--force does not wait)",
                humantime::format_duration(self.servers.config.orders.release_grace)
            ),
            _ if depth.messages > 0 => format!("{} commands are in the queue", depth.messages),
            _ => "the service is busy, or is retrying a document. Its log says which".into(),
        }
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
