//! Compares the ledger with the Orders service, and looks for orders that are stuck half-way.
//!
//! Messages are under way meanwhile, so a difference counts only if it is still there once they
//! have had time to arrive.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use tokio::time::sleep;

use super::{
    finding::{Finding, MAX_ORDERS, Repair, Verification, finding},
    undated_completions::UndatedCompletions,
    unstocked::{self, SOLD_WITHOUT_PRODUCT},
};
use crate::{
    client::{Servers, progress},
    domain::{Difference, Map, Order, OrderId, OrdersRecord, OrdersStatus, ProductId, Set, State},
    error::Result,
    store::{OrderFilter, OrdersService, Store},
};

/// Longer than the saga takes to approve, and than a product takes to be retried or given up.
const ARRIVE_IN: Duration = Duration::from_secs(10);
const LONGEST_BACKLOG: Duration = Duration::from_secs(60);

const CHUNK: usize = 2_000;

const HALF_HELD: &str = "half_held";
const SEND_ITS_RESERVE: &str = " Nothing says what it was sold: send its reserve again.";

pub async fn check(
    servers: &Servers,
    orders: Option<&OrdersService>,
    report: &mut Verification,
) -> Result<()> {
    let store = &servers.store;
    let pending =
        OrderFilter { limit: Some(MAX_ORDERS as u32), ..OrderFilter::in_states(State::PENDING) };
    let mut suspects: Map<OrderId, &str> =
        store.orders(&pending).await?.map_ok(|order| (order.id, HALF_HELD)).try_collect().await?;
    let unstocked = unstocked::find(store).await?;
    report.findings.extend(unstocked.without_product);
    let without_lines = <&str>::from(Difference::SoldWithoutLines);
    suspects.extend(unstocked.without_lines.into_iter().map(|order| (order, without_lines)));
    if let Some(orders) = orders {
        let bar = progress("Comparing with Orders", orders.count().await?);
        let mut chunks = orders.all().await?;
        while let Some(chunk) = chunks.try_next().await? {
            let unreadable = chunk.iter().filter_map(|record| record.as_ref().err());
            let room = MAX_ORDERS.saturating_sub(report.findings.len());
            report.findings.extend(unreadable.take(room).map(|id| {
                finding(
                    "unreadable_order",
                    id.0.clone(),
                    "In Orders it has no GUID or no known status.",
                    None,
                )
            }));
            let records: Vec<_> = chunk.into_iter().flatten().collect();
            let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
            let ledger = store.orders_by_id(&ids).await?;
            let differing = records.iter().filter_map(|record| {
                Some((record.id.clone(), compare(record, ledger.get(&record.id))?.kind))
            });
            suspects.extend(differing.take(MAX_ORDERS.saturating_sub(suspects.len())));
            let is_undecided = |record: &&OrdersRecord| {
                let entry =
                    ledger.get(&record.id).filter(|_| record.status == OrdersStatus::Created);
                entry.is_some_and(|entry| entry.is_undecided() && entry.target() == State::Open)
            };
            report.orders_undecided += records.iter().filter(is_undecided).count() as u64;
            report.orders_compared += records.len() as u64;
            bar.inc(records.len() as u64);
        }
    }
    if !suspects.is_empty() {
        confirm_suspects(servers, orders, &suspects, report).await?;
    }
    Ok(())
}

fn compare(record: &OrdersRecord, entry: Option<&Order>) -> Option<Finding> {
    let (difference, actions) = record.compare(entry)?;
    let ours = entry.map_or("has no entry".into(), |entry| format!("says {}", entry.state()));
    let remedy = match difference {
        Difference::HeldButCreated => {
            " If another answer does not help, Operations has forgotten it: have an admin approve \
             it (approve_order), or its owner cancel it."
        }
        Difference::CreatedButNeverReserved => {
            " Have its owner cancel it, or an admin approve it (approve_order) and then repair."
        }
        Difference::SoldWithoutLines => SEND_ITS_RESERVE,
        Difference::HeldButCancelled
        | Difference::HeldButCompleted
        | Difference::ApprovalMissed
        | Difference::ApprovedButHoldingNothing => "",
    };
    let detail = format!("Orders says {}, and the ledger {ours}.{remedy}", record.status);
    Some(finding(
        difference.into(),
        record.id.0.clone(),
        detail,
        Repair::sending(actions, record.changed_at),
    ))
}

/// Those of the findings about orders that are still true.
pub async fn still_found<'a>(
    store: &Store,
    orders: Option<&OrdersService>,
    findings: &[&'a Finding],
) -> Result<Vec<&'a Finding>> {
    let mut left = Vec::new();
    for chunk in findings.chunks(CHUNK) {
        let ids: Vec<_> = chunk.iter().map(|finding| OrderId(finding.subject.0.clone())).collect();
        let (records, ledger) = look_up(store, orders, &ids).await?;
        let differing =
            records.iter().filter(|record| record.compare(ledger.get(&record.id)).is_some());
        let differing: Set<_> = differing.map(|record| &record.id).collect();
        let void = ledger.values().filter(|order| order.void_lines().next().is_some());
        let void: Vec<_> = void.cloned().collect();
        let yet_to_take = unstocked::yet_to_take(store, &void).await?;
        left.extend(chunk.iter().filter(|finding| {
            let id = OrderId(finding.subject.0.clone());
            ledger.get(&id).is_some_and(|order| order.has_pending_lines())
                || match finding.kind {
                    HALF_HELD => false,
                    SOLD_WITHOUT_PRODUCT => yet_to_take.contains(&id),
                    _ => differing.contains(&id),
                }
        }));
    }
    Ok(left)
}

async fn look_up(
    store: &Store,
    orders: Option<&OrdersService>,
    ids: &[OrderId],
) -> Result<(Vec<OrdersRecord>, Map<OrderId, Order>)> {
    let records = match orders {
        Some(orders) => orders.by_id(ids).await?,
        None => Vec::new(),
    };
    Ok((records, store.orders_by_id(ids).await?))
}

async fn confirm_suspects(
    servers: &Servers,
    orders: Option<&OrdersService>,
    suspects: &Map<OrderId, &str>,
    report: &mut Verification,
) -> Result<()> {
    let store = &servers.store;
    let all_arrived = wait_for_messages(servers).await?;
    let mut locks: Map<ProductId, bool> = Map::default();
    let mut undated = UndatedCompletions::default();
    for ids in suspects.keys().cloned().collect::<Vec<_>>().chunks(CHUNK) {
        let (records, ledger) = look_up(store, orders, ids).await?;
        let mut findings = Vec::new();
        for record in &records {
            let still_differs = compare(record, ledger.get(&record.id))
                .filter(|finding| suspects.get(&record.id) == Some(&finding.kind));
            if still_differs.is_some() {
                undated.add_record(record);
            }
            findings.extend(still_differs);
        }
        let compared: Set<_> = findings.iter().map(|one| OrderId(one.subject.0.clone())).collect();
        for order in ledger.values().filter(|order| order.is_sold_without_lines()) {
            if !compared.contains(&order.id) {
                let detail = format!("The ledger says {}.{SEND_ITS_RESERVE}", order.state());
                findings.push(finding(
                    Difference::SoldWithoutLines.into(),
                    order.id.0.clone(),
                    detail,
                    None,
                ));
            }
        }
        for order in ledger.values().filter(|order| order.has_pending_lines()) {
            if waits_for_a_lock(store, order, &mut locks).await? {
                report.orders_waiting_for_a_lock += 1;
            } else {
                let detail =
                    format!("It is {}, and no message is seeing it through.", order.state());
                findings.push(finding(
                    HALF_HELD,
                    order.id.0.clone(),
                    detail,
                    Repair::sending(order.repeat().into_iter().collect(), None),
                ));
            }
        }
        if all_arrived {
            report.findings.extend(findings);
        } else {
            report.orders_unjudged += findings.len() as u64;
        }
    }
    if all_arrived {
        report.findings.extend(undated.find_counts_in_doubt(store).await?);
    }
    Ok(())
}

async fn waits_for_a_lock(
    store: &Store,
    order: &Order,
    locks: &mut Map<ProductId, bool>,
) -> Result<bool> {
    for line in order.lines.iter().filter(|line| line.is_pending(order.target())) {
        let locked = match locks.get(&line.product) {
            Some(locked) => *locked,
            None => store.is_locked(line.product).await?,
        };
        locks.insert(line.product, locked);
        if locked {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Says whether the queue was seen empty, with time to spare for what was taken from it.
async fn wait_for_messages(Servers { broker, .. }: &Servers) -> Result<bool> {
    let (link, started) = (broker.connect("verify").await?, Instant::now());
    let bar = progress("Letting messages arrive", ARRIVE_IN.as_secs());
    loop {
        let depth = link.depth(&broker.names.queue).await?.unwrap_or_default();
        if depth.messages == 0 {
            break;
        }
        if depth.consumers == 0 || started.elapsed() > LONGEST_BACKLOG {
            return Ok(false);
        }
        sleep(Duration::from_millis(200)).await;
    }
    link.close().await;
    for _ in 0..ARRIVE_IN.as_secs() {
        sleep(Duration::from_secs(1)).await;
        bar.inc(1);
    }
    Ok(true)
}
