//! `verify`

use super::{
    cut_over::OrdersDatabase,
    output::{Output, confirm, or_blank, remark, row, say, table},
    send::Patience,
};
use crate::{
    client::Servers,
    error::{Error, Result},
    operations::verify::{Finding, Verification, repair, verify},
};

/// Check the books. It is safe on a live system, and changes nothing without --repair
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stockroom verify\n  stockroom verify --repair")]
pub struct Verify {
    #[command(flatten)]
    orders: OrdersDatabase,
    /// Show what would mend each finding, ask, and do it
    #[arg(long)]
    repair: bool,
    /// Do not ask
    #[arg(long, requires = "repair")]
    yes: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Verify {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let orders = self.orders.connect(servers).await?;
        let report = verify(servers, orders.as_ref()).await?;
        output.show(&report, print)?;

        let repairable = report.findings.iter().filter(|finding| finding.repair.is_some()).count();
        let mut left = report.findings.len();
        if self.repair
            && repairable > 0
            && (self.yes || confirm(&format!("Make the repairs shown ({repairable})?")))
        {
            let (failed, new) =
                repair(servers, orders.as_ref(), &report.findings, self.patience.timeout).await?;
            for Finding { kind, subject, detail, .. } in &failed {
                remark(format!("Still there after its repair: {kind} {subject}. {detail}"));
            }
            for Finding { kind, subject, detail, .. } in &new {
                remark(format!("Found after the repairs: {kind} {subject}. {detail}"));
            }
            remark(format!("Repairs made: {}.", repairable - failed.len()));
            left = left - repairable + failed.len() + new.len();
        } else if repairable > 0 {
            remark(if self.repair {
                "Nothing was changed. --yes repairs without asking."
            } else {
                "--repair offers to make the repairs shown."
            });
        }
        match (left, report.orders_unjudged) {
            (0, 0) => Ok(()),
            (0, orders) => Err(Error::Unreachable(format!(
                "{orders} orders could not be judged, because the queue is not being cleared"
            ))),
            (left, _) => Err(Error::Refused(format!("findings left: {left}"))),
        }
    }
}

fn print(report: &Verification) -> Result<()> {
    let findings = report.findings.iter().map(|finding| {
        row![finding.kind, finding.subject, finding.detail, or_blank(finding.repair.as_ref())]
    });
    table(&["finding", "product or order", "detail", "repair"], findings)?;
    if report.orders_waiting_for_a_lock > 0 {
        say(format!(
            "Orders waiting for a product that another transaction holds: {}.",
            report.orders_waiting_for_a_lock
        ))?;
    }
    if report.orders_undecided > 0 {
        say(format!(
            "Created orders that are undecided: {}. `stockroom reservation list --undecided` shows them.",
            report.orders_undecided
        ))?;
    }
    let conclusion = if report.findings.is_empty() && report.orders_unjudged == 0 {
        " The books balance."
    } else {
        ""
    };
    say(format!(
        "Products checked: {}. Orders compared with the Orders service: {}.{conclusion}",
        report.products_checked, report.orders_compared
    ))
}
