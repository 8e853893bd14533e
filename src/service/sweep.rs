//! Follows up orders that stay `held`: it expires them, and asks Orders what became of them.
//!
//! Each chore finds what is due, claims it, and sends ordinary commands to our own queue.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tracing::info;
use uuid::Uuid;

use super::{
    Service, command_message,
    jobs::{JobType, run_periodically},
    timing::ASK_AFTER,
};
use crate::{
    broker::{Destination, Message, Publication},
    clock,
    contract::new_message_id,
    domain::{Action, Difference, Map, Order, OrderAction, OrderId, State},
    error::Result,
    store::{CLAIM_SIZE, Chore, Claim, OrderFilter, StoreError},
};

/// Older holds are swept by themselves, so that however many there are they delay no new one.
const RECENT: Duration = Duration::from_secs(600);

/// How long a claim lasts until its command is in the queue, should its instance die before that.
const SEND_WITHIN: Duration = Duration::from_secs(5);

/// How long, beyond a grace, a command of ours may take before it is taken for lost.
const EXPIRE_AGAIN_AFTER: Duration = Duration::from_secs(600);
const TELL_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub async fn sweep_holds(service: &Service) -> ! {
    let second = Duration::from_secs(1);
    tokio::select! {
        never = run_periodically(service, JobType::Expiry, second / 2, Duration::ZERO, async || expire(service).await) => never,
        never = run_periodically(service, JobType::Reconciliation, 2 * second, ASK_AFTER, async || ask_orders(service, ASK_AFTER, Some(RECENT)).await) => never,
        never = run_periodically(service, JobType::Reconciliation, 5 * second, ASK_AFTER, async || ask_orders(service, RECENT, None).await) => never,
    }
}

/// The planner checks the time again, so an approval or an extension that arrives meanwhile wins.
async fn expire(service: &Service) -> Result<()> {
    loop {
        let chore = Chore::Expiry(service.config.orders.hold_for.map(clock::ago));
        let due =
            service.store.promptly(|store| async move { store.orders_due(chore).await }).await?;
        let expiry = |order: OrderId| {
            let action = Action::Order(order.clone(), OrderAction::Expire);
            let message_id = new_message_id(&action);
            (order, command_message(&action.into(), message_id, Some(clock::now())))
        };
        let is_all = due.len() < CLAIM_SIZE;
        send_once(service, chore, due.into_iter().map(expiry).collect()).await?;
        if is_all {
            return Ok(());
        }
    }
}

async fn ask_orders(service: &Service, older: Duration, newer: Option<Duration>) -> Result<()> {
    let Some(orders) = service.orders.readable() else { return Ok(()) };
    let filter = OrderFilter {
        before: Some(clock::ago(older)),
        after: newer.map(clock::ago),
        ..OrderFilter::in_states([State::Held])
    };
    let holds = service.store.promptly(|store| async move { store.orders(&filter).await }).await?;
    let readable =
        |hold: &Result<_, _>| std::future::ready(!matches!(hold, Err(StoreError::Malformed(_))));
    let mut chunks = holds.filter(readable).try_chunks(CLAIM_SIZE).map_err(|error| error.1);
    loop {
        let next =
            service.store.promptly(|_| async move { Ok((chunks.try_next().await?, chunks)) });
        let (Some(chunk), rest) = next.await? else { return Ok(()) };
        chunks = rest;
        let held: Map<OrderId, Order> =
            chunk.into_iter().map(|order| (order.id.clone(), order)).collect();
        let (mut answers, mut events) = (Map::default(), Map::default());
        for record in orders.by_id(&held.keys().cloned().collect::<Vec<_>>()).await? {
            let Some((difference, actions)) = record.compare(held.get(&record.id)) else {
                continue;
            };
            let due =
                if difference == Difference::HeldButCreated { &mut answers } else { &mut events };
            let message = |action: Action| {
                command_message(
                    &action.into(),
                    format!("asked:{}", Uuid::new_v4()),
                    record.changed_at,
                )
            };
            due.extend(
                actions.into_iter().next().map(|action| (record.id.clone(), message(action))),
            );
        }
        send_once(service, Chore::MissedEvent, events).await?;
        send_once(service, Chore::SecondAnswer, answers).await?;
    }
}

/// Sends the messages of those orders that this instance gets to claim.
async fn send_once(service: &Service, chore: Chore, mut due: Map<OrderId, Message>) -> Result<()> {
    if due.is_empty() {
        return Ok(());
    }
    let (lost_after, said) = match chore {
        Chore::Expiry(_) => (Some(EXPIRE_AGAIN_AFTER), "the hold has expired"),
        Chore::MissedEvent => {
            (Some(TELL_AGAIN_AFTER), "Orders has ruled, and no event has said so")
        }
        // A needless repeat makes DShop approve the order twice, so this claim never lapses.
        Chore::SecondAnswer => (None, "Orders still says Created, so it is answered again"),
    };
    let (claim, ids): (_, Vec<_>) = (Claim::new(chore), due.keys().cloned().collect());
    let until = lost_after.map_or(Timestamp::MAX, |_| clock::from_now(SEND_WITHIN));
    let ours = service
        .store
        .promptly(|store| async move { store.claim(claim, &ids, until).await })
        .await?;
    let publication = |order| {
        info!(%order, "{said}");
        Some(Publication { to: Destination::Service, message: due.remove(order)? })
    };
    let publications: Vec<_> = ours.iter().filter_map(publication).collect();
    if publications.is_empty() {
        return Ok(());
    }
    let link = service.broker.connect("sweep").await?;
    link.publisher().await?.store_all(&publications).await?;
    link.close().await;
    let Some(lost_after) = lost_after else { return Ok(()) };
    let until = clock::from_now(lost_after.saturating_add(service.config.orders.release_grace));
    Ok(service
        .store
        .promptly(|store| async move { store.extend_claim(claim, &ours, until).await })
        .await?)
}
