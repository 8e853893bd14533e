//! Publishes `product_updated` for products whose stock has moved, which corrects the copy of each
//! quantity that DShop's carts check.
//!
//! DShop also lowers that copy at each approval. An event between a reserve and its approval would
//! leave it too low, so the event waits until the product is idle.

use std::time::Duration;

use jiff::Timestamp;

use super::{Service, outbound::announcement};
use crate::{
    broker::BrokerError,
    clock,
    contract::Event,
    domain::{Map, Product, ProductId, ProductUpdate, Status},
    error::Result,
    store::{Refresh, Standing, Store},
};

const IDLE_TIME: Duration = Duration::from_secs(10);
/// For a product that never becomes idle.
const MAX_INTERVAL: Duration = Duration::from_secs(60);
const BATCH_SIZE: usize = 1_000;

#[derive(Debug, PartialEq)]
struct RefreshPlan {
    is_due: bool,
    /// `None` once the product is idle.
    next: Option<Refresh>,
}

/// Schedules a refresh for those of these changed products that have moved, and have none pending.
pub async fn schedule_refreshes(
    service: &Service,
    changed: impl Iterator<Item = (&ProductId, &Standing)>,
) -> Result<()> {
    if !service.has_dshop_consumers() {
        return Ok(());
    }
    let products: Vec<_> = changed
        .filter(|(_, standing)| !standing.has_unclaimed_refresh)
        .filter_map(|(product, Standing { stock, settings, announced, .. })| {
            let stock = stock.as_ref().filter(|stock| stock.moved_at.is_some())?;
            let status = Status::of(Some(stock), settings.reorder_point);
            Some((*product, announced.is_none().then_some(status)))
        })
        .collect();
    if products.is_empty() {
        return Ok(());
    }
    let refresh = Refresh { since: clock::now(), due_at: clock::from_now(IDLE_TIME) };
    let insert = |store: Store| async move { store.insert_refreshes(&products, refresh).await };
    Ok(service.store.promptly(insert).await?)
}

pub async fn publish_due_refreshes(service: &Service) -> Result<()> {
    let store = &service.store;
    let unrecorded = store.take_unrecorded_changes();
    if !service.has_dshop_consumers() {
        return Ok(());
    }
    for products in unrecorded.chunks(BATCH_SIZE).map(<[_]>::to_vec) {
        let (_, standings) =
            store.promptly(|store| async move { store.standings(&products).await }).await?;
        schedule_refreshes(service, standings.iter()).await?;
    }
    while publish_batch(service).await? == BATCH_SIZE {}
    Ok(())
}

/// Returns how many refreshes it claimed. One whose event is not confirmed is claimed again later.
async fn publish_batch(service: &Service) -> Result<usize> {
    let store = &service.store;
    let (claim, claimed) =
        store.promptly(|store| async move { store.claim_refreshes(BATCH_SIZE).await }).await?;
    if claimed.is_empty() {
        return Ok(0);
    }
    let products = load_products(store, claimed.keys().copied().collect()).await?;
    let (mut next_refreshes, mut updates, now) = (Map::default(), Vec::new(), clock::now());
    for (id, refresh) in &claimed {
        let product = products.get(id);
        let moved_at = product.and_then(|product| product.stock.as_ref()?.moved_at);
        let plan = plan_refresh(refresh.since, moved_at, now);
        next_refreshes.insert(*id, plan.next);
        updates.extend(product.filter(|_| plan.is_due).and_then(build_update));
    }

    let mut confirms = Vec::new();
    if !updates.is_empty() {
        let link = service.broker.connect("product refresh").await?;
        let events = updates.iter().map(Event::product_updated);
        let publications: Vec<_> = events.map(|event| announcement(event, None)).collect();
        confirms = link.publisher().await?.publish_with_slow_start(&publications).await?;
        link.close().await;
        // The reply to a concurrent `update_product` may have been published before this event.
        let current = load_products(store, updates.iter().map(|one| one.product).collect()).await?;
        for (update, is_confirmed) in updates.iter().zip(&confirms) {
            let latest = current.get(&update.product).and_then(build_update);
            if !is_confirmed || latest.is_some_and(|latest| latest.details != update.details) {
                next_refreshes.remove(&update.product);
            }
        }
    }
    store
        .promptly(|store| async move { store.finish_refreshes(claim, &next_refreshes).await })
        .await?;
    if confirms.contains(&false) {
        return Err(BrokerError::Nacked("product_updated").into());
    }
    Ok(claimed.len())
}

async fn load_products(store: &Store, ids: Vec<ProductId>) -> Result<Map<ProductId, Product>> {
    Ok(store.promptly(|store| async move { store.product_map(&ids).await }).await?)
}

fn build_update(product: &Product) -> Option<ProductUpdate> {
    Some(ProductUpdate {
        product: product.id,
        sku: product.settings.sku.clone(),
        details: product.details.clone(),
        quantity: product.stock.as_ref()?.available(),
    })
}

/// `since` is when the product first moved after its last refresh, and `moved_at` when it last did.
fn plan_refresh(since: Timestamp, moved_at: Option<Timestamp>, now: Timestamp) -> RefreshPlan {
    let add = |time: Timestamp, duration: Duration| time.checked_add(duration).unwrap_or(time);
    let (idle_at, deadline) = (moved_at.map(|time| add(time, IDLE_TIME)), add(since, MAX_INTERVAL));
    match idle_at.filter(|idle_at| *idle_at > now) {
        None => RefreshPlan { is_due: true, next: None },
        Some(idle_at) if deadline <= now => {
            RefreshPlan { is_due: true, next: Some(Refresh { since: now, due_at: idle_at }) }
        }
        Some(idle_at) => {
            let next = Refresh { since, due_at: idle_at.min(deadline) };
            RefreshPlan { is_due: false, next: Some(next) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn product_that_moves_for_150_s_is_refreshed_each_minute_and_once_idle() {
        let to_time = |second: i64| Timestamp::from_second(second).unwrap();
        let mut pending = Some(Refresh { since: to_time(0), due_at: to_time(10) });
        let mut published_at = Vec::new();
        while let Some(Refresh { since, due_at }) = pending {
            let plan = plan_refresh(since, Some(due_at.min(to_time(150))), due_at);
            published_at.extend(plan.is_due.then_some(due_at.as_second()));
            pending = plan.next;
        }
        assert_eq!(published_at, [60, 120, 160]);
    }
}
