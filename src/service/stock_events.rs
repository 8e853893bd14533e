//! Tells other services what products have in stock. It publishes what is true when it looks, so
//! changes close together become one event, and any instance can do it again after a crash.

use std::{iter::zip, time::Duration};

use tokio::sync::Mutex;
use uuid::Uuid;

use super::{Service, outbound::announcement, product_refresh::schedule_refreshes};
use crate::{
    broker::{BrokerError, Publication, Publisher},
    clock::{self, from_now},
    contract::{Event, Figures, PRODUCTS_TO_AN_EVENT},
    domain::{Map, ProductId, Set, Status, Stock},
    error::Result,
    store::{Note, Store},
};

const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);
const SEND_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// For the products that have changed, the status that each had before by its numbers. Each instance
/// has its own word on that, since only one instance's notes are known to be in order.
type Changed = Map<ProductId, Vec<(Uuid, Option<Status>)>>;

pub async fn announce_changes(
    service: &Service,
    publisher: &Publisher,
    notes: &[Note],
) -> Result<()> {
    let mut changed = Changed::default();
    for (note, product) in
        notes.iter().flat_map(|note| note.products.iter().map(move |one| (note, one)))
    {
        let before = changed.entry(*product).or_default();
        if before.iter().all(|(owner, _)| *owner != note.owner) {
            before.push((
                note.owner,
                note.before.get(product).copied().unwrap_or(Some(Status::InStock)),
            ));
        }
    }
    let mut products: Vec<_> = changed.keys().copied().collect();
    // In the order of MongoDB's index, so that each read keeps to a few of its pages.
    products.sort_unstable_by_key(|product| product.0.to_bytes_le());
    for products in products.chunks(PRODUCTS_TO_AN_EVENT) {
        announce(service, publisher, products, &changed).await?;
    }
    Ok(())
}

/// Sends again what a subscriber refused, or what an instance that died may not have sent.
pub async fn announce_what_is_due(service: &Service) -> Result<()> {
    let (store, started_at, mut result) = (&service.store, clock::now(), Ok(()));
    loop {
        let now = clock::now();
        let due = store
            .promptly(
                |store| async move { store.announcements_due(now, PRODUCTS_TO_AN_EVENT).await },
            )
            .await?;
        if due.is_empty() {
            return result;
        }
        let link = service.broker.connect("stock events").await?;
        let unconfirmed =
            announce(service, &link.publisher().await?, &due, &Changed::default()).await?;
        link.close().await;
        let (pending, finished): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|product| unconfirmed.contains(product));
        if !pending.is_empty() {
            result = Err(BrokerError::Nacked("a stock event").into());
        }
        let update = |store: Store| async move {
            store.have_looked_at(&finished, now, None).await?;
            store.have_looked_at(&pending, now, Some(from_now(SEND_AGAIN_AFTER))).await
        };
        store.promptly(update).await?;
        // Otherwise a round that outlasts the retry interval would never report its failure.
        if result.is_err() && clock::since(started_at) > SEND_AGAIN_AFTER {
            return result;
        }
    }
}

/// Returns the products of which an event was not confirmed. Those are on record, to be sent again.
async fn announce(
    service: &Service,
    publisher: &Publisher,
    products: &[ProductId],
    changed: &Changed,
) -> Result<Set<ProductId>> {
    let store = &service.store;
    // Otherwise the look for what is due could repeat a status that is just being sent.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let _alone = ONE_AT_A_TIME.lock().await;
    let ids = products.to_vec();
    let read =
        |store: Store| async move { Ok((store.standings(&ids).await?, store.locations().await?)) };
    let (((version, standings), locations), nothing) =
        (store.promptly(read).await?, Stock::default());
    let (mut figures, mut status_events, mut flips) = (Vec::new(), Vec::new(), Vec::new());
    let (mut first_attempts, mut retried, mut retried_events) =
        (Vec::new(), Vec::new(), Vec::new());
    for (&product, standing) in &standings {
        let (stock, settings) = (standing.stock.as_ref(), &standing.settings);
        let status = Status::of(stock, settings.reorder_point);
        let own = Figures {
            product,
            sku: settings.sku.as_ref(),
            version,
            stock: stock.unwrap_or(&nothing),
            status,
        };
        let before = changed.get(&product).into_iter().flatten().map(|(_, before)| *before);
        let last =
            standing.announced.or(before.min_by_key(|before| *before == Some(status)).flatten());
        if last != Some(status) {
            flips.push((product, status, last));
            first_attempts.push(product);
            status_events.push(own.status_changed(last));
        } else if standing.owes_status && !standing.is_status_nacked {
            // No subscriber may have it yet, so it must not wait behind one that is full.
            first_attempts.push(product);
            status_events.push(own.status_changed(standing.announced_before));
        } else if standing.owes_status {
            retried.push(product);
            retried_events.push(own.status_changed(standing.announced_before));
        }
        figures.extend((changed.contains_key(&product) || standing.owes_figures).then_some(own));
    }

    if !flips.is_empty() {
        let due = from_now(SEND_AGAIN_AFTER);
        store
            .promptly(|store| async move { store.will_announce(&flips, version, due).await })
            .await?;
    }
    let changes =
        (!figures.is_empty()).then(|| Figures::stock_changed(&figures, locations.are_several()));
    let (figure_acks, status_acks) =
        tokio::join!(publish_events(publisher, changes), publish_events(publisher, status_events));
    let nacked: Vec<_> = zip(&first_attempts, status_acks.iter().flatten())
        .filter_map(|(product, is_acked)| (!is_acked).then_some(*product))
        .collect();
    if !nacked.is_empty() {
        store
            .promptly(|store| async move { store.record_status_nack(&nacked, version).await })
            .await?;
    }
    // A broker failure is recorded for a retry too, so that no notes pile up.
    let status_acks = status_acks.unwrap_or_else(|_| vec![false; first_attempts.len()]);
    let retries = build_publications(retried_events);
    let retry_acks = publisher.publish_with_slow_start(&retries).await;
    let retry_acks = retry_acks.unwrap_or_else(|_| vec![false; retries.len()]);

    let (mut confirmed, mut unconfirmed) = (Vec::new(), Set::default());
    for (product, is_acked) in zip(first_attempts, status_acks).chain(zip(retried, retry_acks)) {
        if is_acked {
            confirmed.push(product);
        } else {
            unconfirmed.insert(product);
        }
    }
    if !confirmed.is_empty() {
        let due = from_now(LOOK_AGAIN_AFTER);
        store
            .promptly(|store| async move { store.have_announced(&confirmed, version, due).await })
            .await?;
    }
    if !figure_acks.is_ok_and(|acks| !acks.contains(&false)) {
        unconfirmed.extend(figures.iter().map(|one| one.product));
        let (owed, due): (Vec<_>, _) = (
            figures.iter().map(|one| (one.product, one.status)).collect(),
            from_now(SEND_AGAIN_AFTER),
        );
        store.promptly(|store| async move { store.owe_figures(&owed, due).await }).await?;
    }
    if !unconfirmed.is_empty() {
        let nacked = Vec::from_iter(unconfirmed.iter().copied());
        store
            .promptly(|store| async move { store.record_nack(&nacked, clock::now()).await })
            .await?;
    }
    let moved = standings.iter().filter(|(product, _)| changed.contains_key(product));
    schedule_refreshes(service, moved).await?;
    Ok(unconfirmed)
}

/// Returns whether each was acked.
async fn publish_events(
    publisher: &Publisher,
    events: impl IntoIterator<Item = Event>,
) -> Result<Vec<bool>> {
    Ok(publisher.publish(&build_publications(events)).await?.stored)
}

fn build_publications(events: impl IntoIterator<Item = Event>) -> Vec<Publication> {
    events.into_iter().map(|event| announcement(event, None)).collect()
}
