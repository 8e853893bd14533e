//! Mends what `verify` found. Stock moves only through commands, and the rest goes on record.

use std::time::{Duration, Instant};

use super::{Finding, Verification, finding::Repair, orders::still_found, products, unstocked};
use crate::{
    client::{BULK_WINDOW, Sender, Servers},
    domain::{Kind, Set},
    error::{Error, Result},
    service::ownership_problem,
    store::OrdersService,
};

/// How long to go on looking once no more findings go. A cancel takes 2 s, and the saga its own time.
const TAKES_EFFECT_IN: Duration = Duration::from_secs(8);

/// Gives the findings that are still there after their repair, and those that the repairs brought
/// about, such as a shortfall or a missing product.
pub async fn repair<'a>(
    servers: &Servers,
    orders: Option<&OrdersService>,
    findings: &'a [Finding],
    patience: Duration,
) -> Result<(Vec<&'a Finding>, Vec<Finding>)> {
    if let Some(problem) = ownership_problem(servers.store.ownership().await?) {
        return Err(Error::Usage(problem.into()));
    }
    carry_out(servers, findings, patience).await?;
    let repaired = findings.iter().filter(|finding| finding.repair.is_some());
    let (mut of_products, mut of_orders): (Vec<_>, Vec<_>) =
        repaired.partition(|finding| matches!(finding.repair, Some(Repair::Books(_))));
    let mut last_progress = Instant::now();
    while !of_orders.is_empty() && last_progress.elapsed() < TAKES_EFFECT_IN.min(patience) {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let left = still_found(&servers.store, orders, &of_orders).await?;
        if left.len() < of_orders.len() {
            last_progress = Instant::now();
        }
        of_orders = left;
    }
    let mut again = Verification::default();
    products::check(&servers.store, &mut again).await?;
    again.findings.extend(unstocked::find(&servers.store).await?.without_product);
    // An order that has taken one product may lack another, which is a new finding.
    let name =
        |finding: &Finding| (finding.kind, finding.subject.clone(), finding.repair.is_some());
    let [before, after] =
        [findings, &again.findings].map(|all| all.iter().map(name).collect::<Set<_>>());
    of_products.retain(|finding| after.contains(&name(finding)));
    again.findings.retain(|finding| !before.contains(&name(finding)));
    Ok(([of_products, of_orders].concat(), again.findings))
}

async fn carry_out(servers: &Servers, findings: &[Finding], patience: Duration) -> Result<()> {
    let mut actions = Vec::new();
    for repair in findings.iter().filter_map(|finding| finding.repair.as_ref()) {
        match repair {
            Repair::Books(audited) => servers.store.repair(audited).await?,
            Repair::Send(some, dated) => {
                actions.extend(some.iter().map(|action| (action.clone().into(), *dated)))
            }
        }
    }
    if !actions.is_empty() {
        let mut sender =
            Sender::connect(servers, &[Kind::ReserveProducts, Kind::ReleaseProducts], patience)
                .await?;
        for chunk in actions.chunks(BULK_WINDOW) {
            sender.ask_privately(chunk).await?;
        }
        sender.close().await;
    }
    Ok(())
}
