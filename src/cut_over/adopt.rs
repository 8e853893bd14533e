//! Takes the products over from DShop's own service.
//!
//! Every step can be repeated, and their order leaves no moment at which a message has no queue:
//! Orders' events are collected from before its orders are read, and commands go on reaching the
//! old queues until ours is bound.

use std::{collections::BTreeMap, time::Duration};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::Serialize;

use super::{
    adoption,
    old_queues::{self, OldQueue},
};
use crate::{
    broker::{Link, Message},
    client::{Servers, progress},
    clock, contract,
    domain::{Kind, Order, State},
    error::{Error, Result},
    service::bindings,
    store::{OrdersService, Ownership, Store},
};

/// For the saga to send the commands of the last orders that were read.
const SAGA_LAG: Duration = Duration::from_secs(2);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub already_adopted: bool,
    /// The ledger entries that were written, by the order's status in Orders.
    pub orders: BTreeMap<String, u64>,
    pub commands_moved: u64,
}

/// Without `orders`, the operator vouches that no order is open.
pub async fn adopt(
    servers: &Servers,
    orders: Option<&OrdersService>,
    dry_run: bool,
) -> Result<Adoption> {
    let Servers { store, broker, .. } = servers;
    store.hello().await?;
    let link = broker.connect("adopt").await?;
    let ownership = store.ownership().await?;
    if ownership == Ownership::Ours && old_queues::queues(&link).await?.is_empty() {
        return Ok(Adoption { already_adopted: true, ..Adoption::default() });
    }
    let old = old_queues::check_both_stopped(&link).await?;
    if dry_run {
        store.check_upgraded().await?;
    } else if !store.is_unmigrated().await? {
        servers.migrate().await?;
    }
    if orders.is_none() && store.oldest_order(&State::HOLDING).await?.is_some() {
        return Err(Error::Refused(
            "the ledger has orders that held stock, and only Orders knows what became of them. \
             Use --orders-url"
                .into(),
        ));
    }
    let (mut began, mut ledger_done) = (clock::now(), false);
    // If the old service has run again since, what was adopted then is out of date.
    if let Ownership::Adopting { began: first_began, ledger_done: done } = ownership
        && !store.products_changed_since(first_began).await?
    {
        (began, ledger_done) = (first_began, done);
    }

    let mut report = Adoption::default();
    if !dry_run {
        store.set_ownership(Ownership::Adopting { began, ledger_done }).await?;
        servers.migrate().await?;
        link.declare(|_| {}).await?;
        link.bind(&link.names.queue, &bindings(|kind| kind.is_orders_event())).await?;
    }
    if let Some(orders) = orders.filter(|_| !ledger_done) {
        report.orders = adopt_orders(store, orders, began, dry_run).await?;
    }
    if dry_run {
        report.commands_moved = old.iter().map(|queue| u64::from(queue.depth.messages)).sum();
        return Ok(report);
    }

    store.set_ownership(Ownership::Adopting { began, ledger_done: true }).await?;
    if orders.is_some() && !old.is_empty() {
        tokio::time::sleep(SAGA_LAG).await;
    }
    report.commands_moved = take_over_queues(servers, &link, &old, began).await?;
    let bar = progress("Opening the books", store.estimate_products().await?);
    store.open_books(|products| bar.inc(products)).await?;
    store.set_ownership(Ownership::Ours).await?;
    link.close().await;
    Ok(report)
}

async fn adopt_orders(
    store: &Store,
    orders: &OrdersService,
    began: Timestamp,
    dry_run: bool,
) -> Result<BTreeMap<String, u64>> {
    let bar = progress("Adopting orders", orders.count().await?);
    let mut adopted = BTreeMap::new();
    let mut chunks = orders.all().await?;
    while let Some(chunk) = chunks.try_next().await? {
        let records = chunk.into_iter().collect::<Result<Vec<_>, _>>().map_err(|order| {
            Error::Refused(format!(
                "order {order} in the Orders service has no GUID or no known status"
            ))
        })?;
        let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
        let before = store.orders_by_id(&ids).await?;
        let mut changed = Vec::new();
        for record in &records {
            let mut order =
                before.get(&record.id).cloned().unwrap_or_else(|| Order::new(record.id.clone()));
            if adoption::adopt(&mut order, record, began, clock::now().max(began)) {
                *adopted.entry(record.status.to_string()).or_default() += 1;
                changed.push(order);
            }
        }
        if !dry_run {
            store.save_orders(&changed, &before).await?;
        }
        bar.inc(records.len() as u64);
    }
    Ok(adopted)
}

async fn take_over_queues(
    servers: &Servers,
    link: &Link,
    old: &[OldQueue],
    began: Timestamp,
) -> Result<u64> {
    let mut moved = 0;
    // The backlog goes first, so that newer commands do not overtake it.
    for queue in old {
        moved += move_commands(servers, queue, began).await?;
    }
    link.bind(&link.names.queue, &bindings(|_| true)).await?;
    for queue in old {
        link.unbind(&queue.name, &bindings(|kind| kind == queue.kind)).await?;
    }
    for queue in old {
        moved += move_commands(servers, queue, began).await?;
        servers.broker.delete_empty(&queue.name).await?;
    }
    Ok(moved)
}

/// A command that is still waiting says something of its order, which goes into the ledger first.
async fn move_commands(
    Servers { store, broker, .. }: &Servers,
    queue: &OldQueue,
    began: Timestamp,
) -> Result<u64> {
    let order_of = |message: &Message| {
        contract::decode(queue.kind, &message.body, began).ok()?.action.order().cloned()
    };
    let note = async |messages: &[Message]| {
        let waiting: Vec<_> =
            messages.iter().filter_map(|sent| Some((order_of(sent)?, sent.redelivered))).collect();
        let ids: Vec<_> = waiting.iter().map(|(order, _)| order.clone()).collect();
        let before = store.orders_by_id(&ids).await?;
        let mut after = before.clone();
        for (id, handed_out) in waiting {
            match (after.get_mut(&id), queue.kind) {
                (Some(order), Kind::ReserveProducts) => {
                    adoption::reserve_was_waiting(order, handed_out, began)
                }
                (Some(order), _) => adoption::release_was_waiting(order, began),
                (None, _) => {}
            }
        }
        Ok(store.save_orders(&after.into_values().collect::<Vec<_>>(), &before).await?)
    };
    old_queues::take_commands(broker, queue.kind, &queue.name, note).await
}
