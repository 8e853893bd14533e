//! `adopt` and `hand-back`

use futures_util::TryStreamExt;
use serde::Serialize;

use super::{
    output::{Length, Output, row, say, table},
    reservation,
};
use crate::{
    client::Servers,
    cut_over::{Adoption, HandedBack, adopt, hand_back},
    error::{Error, Result},
    store::{OrderFilter, OrdersService},
    views::ReservationSummary,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take the products over from DShop's own service, which must be stopped
    ///
    /// It takes the quantities as right, makes the ledger agree with Orders, moves the waiting
    /// commands to our queue and deletes the old queues. It can be interrupted and run again.
    #[command(
        after_help = "Example:\n  stockroom adopt --orders-url mongodb://orders-db:27017 --dry-run"
    )]
    Adopt {
        #[command(flatten)]
        orders: OrdersDatabase,
        /// No order holds stock, so the Orders service need not be read
        #[arg(long, conflicts_with = "orders_url")]
        no_open_orders: bool,
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Give the products back to DShop's own service. Both services must be stopped
    #[command(after_help = "Example:\n  stockroom hand-back --dry-run")]
    HandBack {
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub struct OrdersDatabase {
    /// The MongoDB of DShop's Orders service, which is only read [default: orders.url]
    #[arg(long, value_name = "URL")]
    orders_url: Option<String>,
    /// The name of its database [default: orders.database]
    #[arg(long, value_name = "NAME")]
    orders_database: Option<String>,
}

impl OrdersDatabase {
    /// Without a URL of its own, it is looked for on the server of `mongo.url`.
    pub fn has_own_url(&self, servers: &Servers) -> bool {
        self.orders_url.is_some() || !servers.config.orders.url.is_empty()
    }

    pub async fn connect(&self, servers: &Servers) -> Result<Option<OrdersService>> {
        servers.orders(self.orders_url.as_deref(), self.orders_database.as_deref()).await
    }
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        match self {
            Self::Adopt { orders, no_open_orders, dry_run } => {
                let orders = if no_open_orders { None } else { orders.connect(servers).await? };
                if orders.is_none() && !no_open_orders {
                    return Err(Error::Usage(
                        "Orders' database was not found. Name it with --orders-url, or use \
                         --no-open-orders if no order holds stock"
                            .into(),
                    ));
                }
                let adoption = adopt(servers, orders.as_ref(), dry_run).await?;
                print_adoption(servers, output, adoption, dry_run).await
            }
            Self::HandBack { dry_run } => output
                .show(&hand_back(servers, dry_run).await?, |report| {
                    print_hand_back(report, dry_run)
                }),
        }
    }
}

fn print_hand_back(report: &HandedBack, dry_run: bool) -> Result<()> {
    const OVERSELLS: &str = "The old service works through a backlog all at once, and confirms more \
                             orders than there is stock for.";
    if dry_run {
        if report.old_backlog > 0 {
            say(format!(
                "{OVERSELLS} It would get up to {} reserves. Let Stockroom clear its queue first.",
                report.old_backlog
            ))?;
        }
        return say(format!(
            "Ready to hand back. Messages to sort for the old service: {}. Nothing was changed.",
            report.waiting
        ));
    }
    let rows = [
        row!["commands moved to the old queues", report.forwarded],
        row!["dropped, as they would have no effect", report.dropped],
        row!["rejections published, as they may never have been", report.rejected],
        row!["dead-lettered, as the old service cannot do them", report.dead_lettered],
    ];
    table(&[], rows)?;
    say(format!("{OVERSELLS} Reserves waiting for it now: {}.", report.old_backlog))?;
    say("Handed back. Start the old service.")
}

async fn print_adoption(
    servers: &Servers,
    output: Output,
    adoption: Adoption,
    dry_run: bool,
) -> Result<()> {
    #[derive(Serialize)]
    struct Report {
        #[serde(flatten)]
        adoption: Adoption,
        undecided: Vec<ReservationSummary>,
    }
    let undecided = OrderFilter { undecided_only: true, ..OrderFilter::default() };
    let has_list = !dry_run && !adoption.already_adopted;
    if output.json {
        let undecided = if has_list {
            servers
                .store
                .orders(&undecided)
                .await?
                .map_ok(|order| (&order).into())
                .try_collect()
                .await?
        } else {
            Vec::new()
        };
        return output.show(&Report { adoption, undecided }, |_| Ok(()));
    }
    if adoption.already_adopted {
        return say("The products are Stockroom's already. There is nothing to do.");
    }
    table(
        &["status in Orders", "orders"],
        adoption.orders.iter().map(|(status, count)| row![status, count]),
    )?;
    say(format!(
        "Waiting commands {}: {}",
        if dry_run { "to move" } else { "moved" },
        adoption.commands_moved
    ))?;
    if dry_run {
        return say(
            "Created orders will be undecided, unless their reserve is among those commands. \
             Nothing was changed.",
        );
    }
    say(
        "Undecided orders, for which nothing will be returned (count their products when you can):",
    )?;
    reservation::list(servers, output, &undecided, Length::ALL).await?;
    say("Adopted. Start `stockroom serve`.")
}
