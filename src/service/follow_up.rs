//! Does what a commit has left a note for in the outbox: reads the notes, sends what they call for,
//! and deletes them once that is confirmed.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{
    Service, command_message,
    jobs::{FailureReporter, JobType, run_periodically},
    outbound::announcement,
    product_refresh::publish_due_refreshes,
    stock_events::{announce_changes, announce_what_is_due},
};
use crate::{
    broker::{BrokerError, Destination, Publication, Publisher},
    contract::Event,
    domain::{Action, OrderId, ProductAction, Set},
    error::Result,
    schedule::Schedule,
    store::{Note, Store, Topic},
};

/// Where notes are rare, no connection is kept for them.
const KEEP_CONNECTION_FOR: Duration = Duration::from_secs(30);

/// Between two looks at the notes about stock.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub async fn follow_up(service: &Service) -> ! {
    let (second, at_once) = (Duration::from_secs(1), Duration::ZERO);
    let take_over = async || {
        Ok(service.store.promptly(|store| async move { store.take_over_notes().await }).await?)
    };
    tokio::select! {
        never = run_periodically(service, JobType::Outbox, second, at_once, take_over) => never,
        never = run_periodically(service, JobType::StockEvents, second, at_once, async || announce_what_is_due(service).await) => never,
        never = run_periodically(service, JobType::ProductRefresh, second, at_once, async || publish_due_refreshes(service).await) => never,
        never = follow(service, Topic::Fillable) => never,
        never = follow(service, Topic::Filled) => never,
        never = follow(service, Topic::FilledRetry) => never,
        never = follow(service, Topic::Stock) => never,
    }
}

async fn follow(service: &Service, topic: Topic) -> ! {
    let mut reporter = FailureReporter::new(service, JobType::Outbox);
    loop {
        service.store.note_written(topic).await;
        let mut schedule = match topic {
            // Each attempt sends the other subscribers one duplicate.
            Topic::FilledRetry => Schedule::new(Duration::from_millis(500), Duration::from_secs(5)),
            Topic::Fillable | Topic::Filled | Topic::Stock => Schedule::for_outage(),
        };
        while let Err(error) = work_off(service, topic).await {
            reporter.report_failure(&error);
            schedule.pause().await;
        }
    }
}

/// Returns once no note has come for a while.
async fn work_off(service: &Service, topic: Topic) -> Result<()> {
    let (store, link) = (&service.store, service.broker.connect("follow-up").await?);
    let mut publisher = link.publisher().await?;
    loop {
        if !publisher.is_alive() {
            publisher = link.publisher().await?;
        }
        if topic == Topic::Stock {
            look_at_stock(service, &publisher).await?;
        } else {
            while !work_off_some(service, &publisher, topic).await? {}
        }
        if timeout(KEEP_CONNECTION_FOR, store.note_written(topic)).await.is_err() {
            link.close().await;
            return Ok(());
        }
    }
}

/// Returns once our notes have been dealt with, by whichever instance.
async fn look_at_stock(service: &Service, publisher: &Publisher) -> Result<()> {
    let store = &service.store;
    while !store.promptly(|store| async move { store.claim_stock_look().await }).await? {
        sleep(SHORTEST_PAUSE).await;
        if !store.promptly(|store| async move { store.has_own_notes(Topic::Stock).await }).await? {
            return Ok(());
        }
    }
    let started = Instant::now();
    while !work_off_some(service, publisher, Topic::Stock).await? {}
    // Orders come first: the busier the shop, the more changes share one look at a product.
    let pause = (10 * started.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    store.promptly(|store| async move { store.end_stock_look(pause).await }).await?;
    sleep(pause).await;
    Ok(())
}

/// Says whether those were all.
async fn work_off_some(service: &Service, publisher: &Publisher, topic: Topic) -> Result<bool> {
    let store = &service.store;
    let (notes, are_all) = store.promptly(|store| async move { store.notes(topic).await }).await?;
    if notes.is_empty() {
        return Ok(are_all);
    }
    match topic {
        Topic::Stock => announce_changes(service, publisher, &notes).await?,
        Topic::Fillable => send_fill_commands(publisher, &notes).await?,
        Topic::Filled | Topic::FilledRetry => {
            return Ok(publish_filled(store, publisher, topic, notes).await? && are_all);
        }
    }
    store.promptly(|store| async move { store.delete_notes(&notes).await }).await?;
    Ok(are_all)
}

/// A fill that leaves more to fill writes a note too, so a long queue is served in turns.
async fn send_fill_commands(publisher: &Publisher, notes: &[Note]) -> Result<()> {
    let products: Set<_> = notes.iter().flat_map(|note| &note.products).collect();
    let build_command = |&product| {
        let action = Action::Product(product, ProductAction::FillBackorders);
        let message = command_message(&action.into(), Uuid::new_v4().to_string(), None);
        Publication { to: Destination::Service, message }
    };
    Ok(publisher.store_all(&products.into_iter().map(build_command).collect::<Vec<_>>()).await?)
}

/// Publishes `backorder_filled`, and keeps only the nacked orders for a retry. Returns whether every
/// event was acked, and fails where a retry made no progress.
async fn publish_filled(
    store: &Store,
    publisher: &Publisher,
    topic: Topic,
    notes: Vec<Note>,
) -> Result<bool> {
    let build_event = |note: &Note, order: &OrderId| {
        announcement(Event::backorder_filled(order.clone()), Some(&note.id()))
    };
    let publications: Vec<_> = notes
        .iter()
        .flat_map(|note| note.orders.iter().map(move |order| build_event(note, order)))
        .collect();
    let is_retry = topic == Topic::FilledRetry;
    let acks = if is_retry {
        publisher.publish_with_slow_start(&publications).await?
    } else {
        publisher.publish(&publications).await?.stored
    };
    if is_retry && acks.first() == Some(&false) {
        return Err(BrokerError::Nacked("backorder_filled").into());
    }
    let (mut remaining_acks, mut finished) = (acks.iter(), Vec::new());
    for mut note in notes {
        let order_count = note.orders.len();
        note.orders.retain(|_| remaining_acks.next() != Some(&true));
        if note.orders.is_empty() {
            finished.push(note);
        } else if !is_retry || note.orders.len() < order_count {
            store.promptly(|store| async move { store.keep_note_for_retry(&note).await }).await?;
        }
    }
    store.promptly(|store| async move { store.delete_notes(&finished).await }).await?;
    Ok(!acks.contains(&false))
}
