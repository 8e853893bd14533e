//! Gives the products back to DShop's own service.

use std::time::Duration;

use serde::Serialize;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{
    obstacles::check_nothing_in_the_way,
    old_queues,
    sorting::{Handling, Sorter},
};
use crate::{
    broker::{Binding, Destination, Link, Message, Publication, Reader, Source},
    client::{Fate, LOOKING_WINDOW, Servers, drain},
    clock,
    contract::{self, Context, Event, MARKER},
    domain::{
        Action, Books, Code, Command, Kind, Map, Order, OrderAction, OrderId, Outcome, ReadSet,
        Refusal,
    },
    error::{Error, Result},
    service::{bindings, dead_letter, preview, reply},
    store::Ownership,
};

/// How long the waiting queues may pass nothing on before they are taken to be stuck.
const WAITING_PATIENCE: Duration = Duration::from_secs(30);

/// How often our queue is looked through for commands, before it must have none.
const LOOKS: usize = 5;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HandedBack {
    /// Messages in our queues when it began.
    pub waiting: u64,
    pub forwarded: u64,
    pub dropped: u64,
    pub rejected: u64,
    pub dead_lettered: u64,
    /// The reserves that wait for the old service. In a dry run, the most that there could be.
    pub old_backlog: u64,
}

pub async fn hand_back(servers: &Servers, dry_run: bool) -> Result<HandedBack> {
    let Servers { store, broker, .. } = servers;
    let (link, names) = (broker.connect("hand-back").await?, &broker.names);
    let mut report = HandedBack::default();
    match store.ownership().await? {
        Ownership::Foreign => {
            return Err(Error::Refused(
                "the database was never adopted, so there is nothing to hand back".into(),
            ));
        }
        Ownership::HandedBack => {}
        Ownership::Adopting { .. } => give_up(servers, &link, false, dry_run, &mut report).await?,
        Ownership::HandingBack { served } => {
            give_up(servers, &link, served, dry_run, &mut report).await?
        }
        Ownership::Ours => give_up(servers, &link, true, dry_run, &mut report).await?,
    }
    if dry_run {
        report.old_backlog = report.waiting;
    } else {
        stop_following_orders(servers, &link).await?;
    }
    let reserves = link.depth(&contract::old_queue(&names.products, Kind::ReserveProducts)).await?;
    report.old_backlog += u64::from(reserves.unwrap_or_default().messages);
    link.close().await;
    Ok(report)
}

/// `served` says whether Stockroom has run since the old service last did.
async fn give_up(
    servers: &Servers,
    link: &Link,
    served: bool,
    dry_run: bool,
    report: &mut HandedBack,
) -> Result<()> {
    let (store, names) = (&servers.store, &link.names);
    old_queues::check_both_stopped(link).await?;
    if dry_run {
        store.check_upgraded().await?;
    } else {
        servers.migrate().await?;
    }
    if served {
        check_nothing_in_the_way(store).await?;
    }
    for queue in [&names.queue, &names.waiting, &names.grace] {
        report.waiting += u64::from(link.depth(queue).await?.unwrap_or_default().messages);
    }
    if !dry_run {
        store.give_up_ownership(served).await?;
        switch_queues(servers, link).await?;
        let marker = recall_waiting(servers, link).await?;
        empty_queue(servers, Sorter::new(served), &marker, report).await?;
        store.set_ownership(Ownership::HandedBack).await?;
    }
    Ok(())
}

/// `None` also where it has a SKU, which the old service cannot read.
fn action_of(message: &Message) -> Option<Action> {
    let kind = contract::kind_of(&message.routing_key)?;
    let asked =
        contract::decode_delivery(kind, message.message_id.as_deref(), &message.body, clock::now())
            .ok()?;
    asked.skus.is_empty().then_some(asked.action)
}

fn is_a_command(message: &Message) -> bool {
    let is_an_event = action_of(message).is_some_and(|action| action.kind().is_orders_event());
    !is_an_event && message.routing_key != MARKER
}

/// Comes last, because a run that starts again judges the releases by Orders' events.
async fn stop_following_orders(Servers { broker, .. }: &Servers, link: &Link) -> Result<()> {
    link.unbind(&link.names.queue, &bindings(|kind| kind.is_orders_event())).await?;
    let fate = |message| if is_a_command(&message) { Fate::Keep } else { Fate::Drop };
    let reader = Reader::open(broker, &link.names.queue, LOOKING_WINDOW).await?;
    drain(broker, reader, async |messages| Ok(messages.into_iter().map(fate).collect()))
        .await
        .map(drop)
}

/// Afterwards new commands reach the old queues alone, and all earlier ones are in ours.
async fn switch_queues(Servers { broker, .. }: &Servers, link: &Link) -> Result<()> {
    link.declare(|_| {}).await?;
    let old = contract::old_queues(&link.names.products);
    for (kind, queue) in &old {
        link.declare_plain(queue).await?;
        link.bind(queue, &bindings(|bound| bound == *kind)).await?;
    }
    link.unbind(&link.names.queue, &bindings(|kind| !kind.is_orders_event())).await?;
    // While both were bound each got a copy, and only the sorting can drop one.
    for (kind, queue) in &old {
        old_queues::take_commands(broker, *kind, queue, async |_| Ok(())).await?;
    }
    Ok(())
}

/// Gets every waiting command back into our queue. A queue's depth leaves out the messages that it
/// is passing on, so a marker is sent behind them through each. Gives the markers' id.
async fn recall_waiting(Servers { broker, .. }: &Servers, link: &Link) -> Result<String> {
    let recall = |message| Fate::send(Destination::Service, message);
    let reader = Reader::open(broker, &link.names.grace, LOOKING_WINDOW).await?;
    drain(broker, reader, async |messages| Ok(messages.into_iter().map(recall).collect())).await?;

    let id = Uuid::new_v4().to_string();
    let marker =
        Message { routing_key: MARKER.into(), message_id: Some(id.clone()), ..Message::default() };
    let markers = [Destination::Waiting, Destination::Grace(Duration::from_millis(1))]
        .map(|to| Publication { to, message: marker.clone() });
    let listening = broker.connect("hand-back").await?;
    let mut arrivals = listening
        .listen(&[Binding { source: Source::Service, routing_key: String::new() }])
        .await?;
    link.publisher().await?.store_all(&markers).await?;
    let mut arrived = 0;
    while arrived < markers.len() {
        let arrival = timeout(WAITING_PATIENCE, arrivals.next()).await.unwrap_or(Ok(None))?;
        let arrival = arrival.ok_or_else(|| unfinished("pass on the waiting commands"))?;
        arrived += usize::from(arrival.message.message_id == marker.message_id);
    }
    listening.close().await;
    Ok(id)
}

/// Ends only once a look through the whole queue has found both markers and no command.
async fn empty_queue(
    servers: &Servers,
    mut sorter: Sorter,
    marker: &str,
    report: &mut HandedBack,
) -> Result<()> {
    let broker = &servers.broker;
    let open = || Reader::open(broker, &broker.names.queue, LOOKING_WINDOW);
    let orders = servers.orders(None, None).await.ok().flatten();
    let mut has_sorted = false;
    for _ in 0..LOOKS {
        let (reader, mut commands, mut markers) = (open().await?, 0, 0);
        let counted = u64::from(reader.unread());
        let note = async |messages: Vec<Message>| {
            for message in &messages {
                action_of(message).iter().for_each(|action| sorter.note(action));
                commands += u64::from(is_a_command(message));
                markers += u64::from(message.message_id.as_deref() == Some(marker));
            }
            Ok(messages.iter().map(|_| Fate::Keep).collect())
        };
        if drain(broker, reader, note).await?.seen < counted || markers < 2 {
            sleep(Duration::from_secs(1)).await;
            continue;
        }
        if has_sorted && commands == 0 {
            return Ok(());
        }
        if let Some(orders) = &orders {
            for ids in sorter.ending().chunks(2_000) {
                let records = orders.by_id(ids).await?;
                records.into_iter().for_each(|record| sorter.orders_says(record.id, record.status));
            }
        }
        let sort = async |messages| sort(servers, messages, &mut sorter, report).await;
        drain(broker, open().await?, sort).await?;
        has_sorted = true;
    }
    Err(unfinished("give up every command of our queue"))
}

fn unfinished(what: &str) -> Error {
    Error::Unreachable(format!("RabbitMQ did not {what}. Run `stockroom hand-back` again"))
}

async fn sort(
    servers: &Servers,
    messages: Vec<Message>,
    sorter: &mut Sorter,
    report: &mut HandedBack,
) -> Result<Vec<Fate>> {
    let actions: Vec<_> = messages.iter().map(action_of).collect();
    let ids: Vec<_> = actions.iter().flatten().filter_map(Action::order).cloned().collect();
    let ledger = servers.store.orders_by_id(&ids).await?;
    let mut fates = Vec::new();
    let answers = answers_due(servers, &messages, &actions, &ledger, sorter).await?;
    for ((message, action), answer) in messages.into_iter().zip(actions).zip(answers) {
        let handling = match &action {
            Some(action) => sorter.sort(
                action,
                message.message_id.as_deref(),
                action.order().and_then(|order| ledger.get(order)),
            ),
            None if is_a_command(&message) => Handling::BeyondOldService,
            None => Handling::Keep,
        };
        let exchange = &servers.broker.names.products;
        fates.push(report.carry_out(handling, message.into_original(), action, answer, exchange));
    }
    Ok(fates)
}

/// An instance that was killed may have decided a command, and neither answered nor acknowledged
/// it. Gives the answer to each such command, and tells the sorter that it has had its effect. A
/// granted reserve gets none: the saga meets a repeat with a release, which the old service obeys.
async fn answers_due(
    Servers { store, config, .. }: &Servers,
    messages: &[Message],
    actions: &[Option<Action>],
    ledger: &Map<OrderId, Order>,
    sorter: &mut Sorter,
) -> Result<Vec<Option<Publication>>> {
    let mut answers: Vec<_> = messages.iter().map(|_| None).collect();
    let command = |(place, action): (usize, &Option<Action>)| {
        Some((place, Command::new(action.clone()?, messages[place].message_id.clone())))
    };
    let commands: Vec<_> = actions.iter().enumerate().filter_map(command).collect();
    let inbox = commands.iter().filter_map(|(_, command)| command.inbox_key).collect();
    let mut books = Books::default();
    store.begin_reading().await?.load(&ReadSet { inbox, ..ReadSet::default() }, &mut books).await?;
    let (places, commands): (Vec<_>, Vec<_>) = commands
        .into_iter()
        .filter(|(_, command)| {
            if let Action::Order(order, OrderAction::Reserve { .. }) = &command.action {
                return ledger.get(order).is_some_and(|entry| entry.target().is_turned_down());
            }
            command.inbox_key.is_some_and(|key| matches!(books.inbox.get(&key), Ok(Some(_))))
        })
        .unzip();
    let outcomes = preview(store, &commands, config.rules()).await?;
    for ((place, command), outcome) in places.into_iter().zip(commands).zip(outcomes) {
        let Outcome::Answered { answer, replay, skus } = outcome else { continue };
        let (kind, message) = (command.action.kind(), &messages[place]);
        if let Some(id) = message.message_id.as_ref().filter(|_| !kind.is_about_an_order()) {
            sorter.was_carried_out(kind, id);
        }
        let context = Context::read(message.context.as_deref(), clock::now());
        answers[place] = Event::answering(kind, command.action.subject(), &answer, &skus)
            .map(|event| reply(message, &context, kind, command.fingerprint, event, replay))
            .map(|answer| Publication { to: Destination::Products { expected: false }, ..answer });
    }
    Ok(answers)
}

impl HandedBack {
    fn carry_out(
        &mut self,
        handling: Handling,
        message: Message,
        action: Option<Action>,
        answer: Option<Publication>,
        exchange: &str,
    ) -> Fate {
        let forward = |kind, message| {
            Fate::send(Destination::Queue(contract::old_queue(exchange, kind)), message)
        };
        match (handling, action) {
            (Handling::Forward, Some(action)) => {
                self.forwarded += 1;
                forward(action.kind(), message)
            }
            (Handling::Release(lines), Some(action)) => {
                self.forwarded += 1;
                let release = OrderAction::Release { lines, force: false, revision: None };
                let release = Action::Order(OrderId(action.subject()), release).into();
                forward(
                    Kind::ReleaseProducts,
                    Message { body: contract::encode_command(&release), ..message },
                )
            }
            (Handling::NoEffect, _) => {
                self.dropped += 1;
                Fate::Send(answer.into_iter().collect())
            }
            (Handling::Rejected, _) => {
                self.rejected += 1;
                Fate::Send(answer.into_iter().collect())
            }
            (Handling::Keep, _) => Fate::Keep,
            (Handling::BeyondOldService | Handling::Forward | Handling::Release(_), _) => {
                self.dead_lettered += 1;
                let reason = "The old service cannot carry this command out safely.";
                Fate::Send(vec![dead_letter(message, &Refusal::new(Code::HandedBack, reason))])
            }
        }
    }
}
