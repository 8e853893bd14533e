//! `stock`, and its `adjust`

use uuid::Uuid;

use super::{
    count::Count,
    output::{Output, remark, say},
    receive::Receive,
    reports,
    send::{Patience, ask, id_or_new, print_answer, product_id, use_names},
    shelf::{print_shortfall, reason, short_orders, time_option},
    transfer::Transfer,
};
use crate::{
    client::Servers,
    domain::{Action, Adjustment, AdjustmentId, Change, EntryKind, LocationCode, ProductAction},
    error::{Error, Result},
    imports::counts::count_id,
};

#[derive(clap::Subcommand)]
pub enum Command {
    Adjust(Adjust),
    Count(Count),
    Receive(Receive),
    Transfer(Transfer),
    #[command(flatten)]
    Report(reports::Command),
}

/// Add or remove units, or record one product's shelf count
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stockroom stock adjust mug +24 --kind received --reason 'delivery 4711'\n  \
                        stockroom stock adjust mug -1 --kind damaged --location north\n  \
                        stockroom stock adjust mug --on-hand 12 --counted-at 'yesterday 17:00'"
)]
#[command(
    group(clap::ArgGroup::new("change").required(true).args(["delta", "on_hand"])),
    override_usage = "stockroom stock adjust [OPTIONS] <PRODUCT> <DELTA|--on-hand <UNITS>>"
)]
pub struct Adjust {
    /// Its id, SKU, barcode or name
    product: String,
    /// How many units came in, or with a minus sign, went out
    #[arg(allow_negative_numbers = true)]
    delta: Option<i32>,
    /// How many are on the shelf, those held for orders included
    #[arg(long, value_name = "UNITS")]
    on_hand: Option<u32>,
    /// When they were counted [default: now]
    #[arg(long, value_name = "TIME", conflicts_with = "delta")]
    counted_at: Option<String>,
    /// Where. It is needed once there are several
    #[arg(long)]
    location: Option<LocationCode>,
    /// What became of the units: received, damaged, lost or found
    #[arg(long, conflicts_with = "on_hand", value_parser = kind)]
    kind: Option<EntryKind>,
    /// When they came or went [default: now]
    #[arg(long, value_name = "TIME", conflicts_with = "on_hand")]
    at: Option<String>,
    /// Refuse unless exactly this many are available
    #[arg(long, alias = "expected-quantity", value_name = "UNITS")]
    expect: Option<u32>,
    /// Shown in the product's history
    #[arg(long, value_parser = reason)]
    reason: Option<String>,
    /// An adjustment is applied once for each id, so giving one makes it safe to run again
    #[arg(long, alias = "adjustment-id", value_parser = |text: &str| id_or_new(text).map(AdjustmentId))]
    id: Option<AdjustmentId>,
    #[command(flatten)]
    patience: Patience,
}

fn kind(text: &str) -> Result<EntryKind, &'static str> {
    text.parse()
        .ok()
        .filter(|kind| EntryKind::OF_DELTAS.contains(kind))
        .ok_or("expected received, damaged, lost or found")
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        match self {
            Self::Adjust(adjust) => adjust.run(servers, output).await,
            Self::Count(count) => count.run(servers, output).await,
            Self::Receive(receive) => receive.run(servers, output).await,
            Self::Transfer(transfer) => transfer.run(servers, output).await,
            Self::Report(report) => report.run(servers, output).await,
        }
    }
}

impl Adjust {
    async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        if let (Some(units @ 1..), Some(EntryKind::Damaged | EntryKind::Lost)) =
            (self.delta, self.kind)
        {
            return Err(Error::Usage(format!(
                "{units} would add to the stock. Write -{units}, or for goods that have turned up, --kind found"
            )));
        }
        let counted_at = time_option(servers, "--counted-at", self.counted_at.as_deref()).await?;
        let product = product_id(servers, &self.product).await?;
        let happened_at = time_option(servers, "--at", self.at.as_deref()).await?;
        let (units, kind) = (self.delta.unwrap_or(0), self.kind.unwrap_or(EntryKind::Adjusted));
        let change = self.on_hand.map_or(Change::Delta { units, kind, happened_at }, |on_hand| {
            Change::Count { on_hand, counted_at }
        });
        let as_in_a_file = self
            .on_hand
            .zip(counted_at)
            .filter(|_| self.expect.is_none())
            .map(|(count, at)| count_id(product, self.location.unwrap_or_default(), count, at));
        let id = self.id.or(as_in_a_file).unwrap_or_else(|| Uuid::new_v4().into());
        let adjustment = Box::new(Adjustment {
            id: id.clone(),
            location: self.location,
            change,
            expected_quantity: self.expect.map(i64::from),
            reason: self.reason,
        });

        let answered = ask(
            servers,
            Action::Product(product, ProductAction::Adjust(adjustment)),
            self.patience,
            false,
        )
        .await;
        if matches!(answered, Err(Error::Unreachable(_))) {
            remark(format!("To try again without applying it twice, add --id {id}"));
        }
        let mut answered = answered?;
        use_names(&mut answered, [(product, &*self.product)]);
        let short = short_orders(servers, product, &answered.reply).await?;
        print_answer(output, &answered, |reply| {
            let before = if answered.replay { " (applied before; nothing moved now)" } else { "" };
            let by = self.delta.map(|delta| format!(" {delta:+}")).unwrap_or_default();
            let at =
                self.location.filter(|_| reply.on_hand.is_some()).map(|code| format!(" at {code}"));
            let (on_hand, at) = (reply.on_hand(), at.unwrap_or_default());
            say(format!(
                "{}{by}: {} available, {} held, {on_hand} on hand{at}{before}",
                self.product, reply.quantity, reply.held
            ))?;
            print_shortfall(&self.product, reply.shortfall, &short)
        })
    }
}
