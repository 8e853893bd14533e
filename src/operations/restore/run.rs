//! The steps of a restore, and where the lost commands come from.

use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::Serialize;

use super::{
    file::read_file,
    replay::{BATCH, CaughtUp, LeftOut, Lost, replay},
};
use crate::{
    client::{Servers, progress},
    clock,
    domain::{Action, OrderId, OrdersStatus},
    error::{Error, Result},
    operations::verify::{Finding, UndatedCompletions, unstocked},
    service::ownership_problem,
    store::OrdersService,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resumed {
    pub was_waiting: bool,
    /// What Orders had sold or cancelled since the catch-up.
    pub carried_out: u64,
    /// Set where MongoDB's clock is behind the old server's. Until then stock events have versions
    /// that subscribers drop.
    pub clock_behind_until: Option<Timestamp>,
    /// The backup's tokens that have been neither enabled nor revoked.
    pub suspended_tokens: Vec<String>,
}

/// Stops the instances from taking commands, and enters those of `file` and then what Orders says.
pub async fn catch_up(
    servers: &Servers,
    orders: Option<&OrdersService>,
    file: &str,
) -> Result<CaughtUp> {
    let reached = prepare(servers).await?;
    let backup_ends_at = servers.store.mark_restored(reached).await?.restored_to;
    let backup_ends_at = backup_ends_at.filter(|at| *at > Timestamp::UNIX_EPOCH);
    let mut report = CaughtUp { backup_ends_at, ..CaughtUp::default() };
    from_file(servers, file, &mut report).await?;
    from_books(servers, orders, &mut report).await?;
    report.left_out.sort_by_key(|one| one.line);
    Ok(report)
}

pub async fn resume(servers: &Servers, orders: Option<&OrdersService>) -> Result<Resumed> {
    let (store, reached) = (&servers.store, prepare(servers).await?);
    let was_waiting = store.advance_mark(reached).await?.restored_to.is_some();
    let mut last_look = CaughtUp::default();
    if was_waiting {
        from_books(servers, orders, &mut last_look).await?;
    }
    // Subscribers have figures from after the backup, also of products that nothing has moved since.
    store.note_all_products().await?;
    store.mark_caught_up().await?;
    let clock_behind_until =
        Some(reached).filter(|reached| *reached > clock::from_now(Duration::from_secs(1)));
    let suspended_tokens = store.list_suspended_tokens().await?;
    Ok(Resumed {
        was_waiting,
        carried_out: last_look.carried_out,
        clock_behind_until,
        suspended_tokens,
    })
}

/// Gives the broker's mark.
async fn prepare(servers: &Servers) -> Result<Timestamp> {
    servers.check_has_books("restore it first").await?;
    if let Some(problem) = ownership_problem(servers.store.ownership().await?) {
        return Err(Error::Usage(problem.into()));
    }
    servers.migrate().await?;
    servers.store.create_missing_indexes().await?;
    Ok(servers.broker.read_mark().await?.unwrap_or_default())
}

async fn from_file(servers: &Servers, file: &str, report: &mut CaughtUp) -> Result<()> {
    let (mut commands, invalid_lines) =
        read_file(&servers.store, file, report.backup_ends_at).await?;
    report.left_out.extend(invalid_lines);
    report.already_known += commands.extract_if(.., |command| command.is_superseded).count() as u64;
    let bar = progress("Entering commands", commands.len() as u64);
    for batch in commands.chunks(BATCH) {
        replay(servers, batch, report).await?;
        bar.inc(batch.len() as u64);
    }
    Ok(())
}

/// What Orders has ruled, and then the units of sold orders whose products are back.
async fn from_books(
    servers: &Servers,
    orders: Option<&OrdersService>,
    report: &mut CaughtUp,
) -> Result<()> {
    let store = &servers.store;
    let lost = |action: Action, dated| Lost::new(action.into(), dated);
    if let Some(orders) = orders {
        let bar = progress("Comparing with Orders", orders.count().await?);
        let mut undated = UndatedCompletions::default();
        let mut chunks = orders.all().await?;
        while let Some(chunk) = chunks.try_next().await? {
            let records: Vec<_> = chunk.into_iter().flatten().collect();
            let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
            let (ledger, mut missed) = (store.orders_by_id(&ids).await?, Vec::new());
            // The reserve of a Created order may be in the queue, and takes its turn there.
            for record in records.iter().filter(|record| record.status != OrdersStatus::Created) {
                let actions =
                    record.compare(ledger.get(&record.id)).into_iter().flat_map(|found| found.1);
                let missed_count = missed.len();
                missed.extend(actions.map(|action| lost(action, record.changed_at)));
                if missed.len() > missed_count {
                    undated.add_record(record);
                }
            }
            replay(servers, &missed, report).await?;
            report.orders_compared += records.len() as u64;
            bar.inc(records.len() as u64);
        }
        for Finding { subject, detail, .. } in undated.find_counts_in_doubt(store).await? {
            report.left_out.push(LeftOut { line: None, subject: Some(subject), reason: detail });
        }
    }
    let unstocked = unstocked::find(store).await?;
    let mut approvals = Vec::new();
    for Finding { subject, detail, repair, .. } in unstocked.without_product {
        match repair {
            Some(_) => approvals.push(lost(unstocked::approval(OrderId(subject.0)), None)),
            None => {
                report.left_out.push(LeftOut { line: None, subject: Some(subject), reason: detail })
            }
        }
    }
    replay(servers, &approvals, report).await
}
