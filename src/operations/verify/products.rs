//! Compares each product with the ledger and the journal. All come from one snapshot, so that is exact.

use super::finding::{Finding, Repair, Verification, finding};
use crate::{
    client::progress,
    domain::ProductId,
    error::Result,
    store::{Audited, Store},
};

pub async fn check(store: &Store, report: &mut Verification) -> Result<()> {
    let bar = progress("Checking products", store.estimate_products().await?);
    let judge = |audited: Result<Audited, _>| {
        report.products_checked +=
            u64::from(audited.as_ref().map_or(true, |one| one.stock.is_some()));
        bar.inc(1);
        report.findings.extend(match audited {
            Ok(audited) => product_findings(audited),
            Err(id @ ProductId(_)) => {
                let detail = "Its stored quantity is not a whole number.";
                vec![finding("unreadable_product", id, detail, None)]
            }
        });
    };
    Ok(store.audit(judge).await?)
}

fn product_findings(audited: Audited) -> Vec<Finding> {
    let (id, mut findings) = (audited.product, Vec::new());
    let mut mendable = |kind, detail: String| {
        findings.push(finding(kind, id, detail, Some(Repair::Books(Box::new(audited.clone())))))
    };
    if audited.erased.is_some() {
        let detail = "Another program has erased its `stockroom` field, with its held count, any \
                      shortfall, its locations and its backorders.";
        mendable("stockroom_field_erased", detail.into());
        return findings;
    }
    for location in [None].into_iter().chain(audited.other_locations().into_iter().map(Some)) {
        let at = location.map(|code| format!(" at {code}")).unwrap_or_default();
        let [on_hand, total] = audited.on_hand(location);
        if total != on_hand {
            let but = match &audited.stock {
                Some(_) => format!("{on_hand} are on hand"),
                None => "the product is gone".into(),
            };
            mendable("journal_wrong", format!("The journal adds up to {total}{at}, and {but}."));
        }
        if let Some([held, by_ledger]) = audited.held(location).filter(|[own, other]| own != other)
        {
            mendable(
                "held_count_wrong",
                format!("The product says {held} held{at}, and the ledger {by_ledger}."),
            );
        }
    }
    let Some(stock) = &audited.stock else { return findings };
    if stock.owed != audited.owed_by_ledger {
        let detail = format!(
            "The product says {} backordered, and the ledger {}.",
            stock.owed, audited.owed_by_ledger
        );
        mendable("held_count_wrong", detail);
    }
    if let Some(tickets) = &audited.tickets
        && (tickets.start < stock.oldest_ticket || stock.next_ticket < tickets.end)
    {
        mendable("backorders_wrong", "Some of its backorders are missing from its queue.".into());
    }
    if stock.backorder_limit != audited.backorder_limit {
        let detail = format!(
            "The product says that its backorder limit is {}, and its record {}.",
            stock.backorder_limit, audited.backorder_limit
        );
        mendable("backorders_wrong", detail);
    }
    if stock.unexplained != 0 {
        let detail = format!("Another program changed the quantity by {:+}.", stock.unexplained);
        mendable("quantity_changed_outside", detail);
    }
    if stock.oversold() > 0 {
        let detail = format!(
            "{} more promised than on hand. Restock it, or cancel orders.",
            stock.oversold()
        );
        findings.push(finding("shortfall", id, detail, None));
    } else if let Some(at) = stock.locations().find(|at| stock.free_at(at.code) < 0) {
        let short = -stock.free_at(at.code);
        let detail =
            format!("{short} more promised than on hand at {}. Transfer some there.", at.code);
        findings.push(finding("shortfall", id, detail, None));
    }
    findings
}
