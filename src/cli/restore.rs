//! `catch-up` and `resume`

use std::path::PathBuf;

use super::{
    cut_over::OrdersDatabase,
    output::{Output, local, or_blank, remark, row, say, table},
};
use crate::{
    client::Servers,
    error::{Error, Result},
    operations::restore::{CaughtUp, Resumed, catch_up, resume},
    store::OrdersService,
};

const ORDERS_COPY_SKIPPED: &str = "Orders' database on the server of mongo.url was not read, since it may be \
    the backup's copy. Name the one that Orders is using with --orders-url, and with orders.url for the instances";

#[derive(clap::Subcommand)]
pub enum Command {
    /// After a restore: enter what the backup lacks. New commands wait until `resume`
    ///
    /// It enters the commands in FILE, and then whatever DShop's Orders has sold or cancelled, where
    /// that database's URL is given. Nothing is entered twice, so it can be interrupted and run again.
    #[command(after_help = "Examples:\n  stockroom catch-up\n  stockroom catch-up lost.txt")]
    CatchUp {
        /// One command to a line, oldest first: its name, a space, and its JSON body
        file: Option<PathBuf>,
        #[command(flatten)]
        orders: OrdersDatabase,
    },
    /// After `catch-up`: announce every product's stock, and let the instances take commands again
    #[command(after_help = "Example:\n  stockroom resume")]
    Resume {
        #[command(flatten)]
        orders: OrdersDatabase,
    },
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        match self {
            Self::CatchUp { file, orders } => {
                let read = |file: &PathBuf| {
                    std::fs::read_to_string(file).map_err(|error| {
                        Error::Usage(format!("cannot read {}: {error}", file.display()))
                    })
                };
                let commands = file.as_ref().map(read).transpose()?.unwrap_or_default();
                let (orders, is_copy_skipped) = connect_live_orders(&orders, servers).await?;
                let report = catch_up(servers, orders.as_ref(), &commands).await?;
                output.show(&report, print_caught_up)?;
                match report.left_out.len() {
                    0 if is_copy_skipped => Err(Error::Refused(ORDERS_COPY_SKIPPED.into())),
                    0 if file.is_none() && orders.is_none() => Err(Error::Refused(
                        "Orders' database was not found, so nothing says what was lost. Name it with \
                         --orders-url, or give a file of commands as docs/backup.md describes"
                            .into(),
                    )),
                    0 => Ok(()),
                    left if is_copy_skipped => Err(Error::Refused(format!("left out: {left}. Also, {ORDERS_COPY_SKIPPED}"))),
                    left => Err(Error::Refused(format!("left out: {left}"))),
                }
            }
            Self::Resume { orders } => {
                let (orders, is_copy_skipped) = connect_live_orders(&orders, servers).await?;
                if is_copy_skipped {
                    remark(format!("Warning: {ORDERS_COPY_SKIPPED}."));
                }
                output.show(&resume(servers, orders.as_ref()).await?, print_resumed)
            }
        }
    }
}

/// Also returns whether a database was found on the restored server, and skipped.
async fn connect_live_orders(
    database: &OrdersDatabase,
    servers: &Servers,
) -> Result<(Option<OrdersService>, bool)> {
    let orders = database.connect(servers).await?;
    Ok(if database.has_own_url(servers) { (orders, false) } else { (None, orders.is_some()) })
}

fn print_caught_up(report: &CaughtUp) -> Result<()> {
    let left_out = report.left_out.iter();
    let rows =
        left_out.map(|one| row![or_blank(one.line), or_blank(one.subject.as_ref()), one.reason]);
    table(&["line", "about", "left out because"], rows)?;
    if let Some(time) = report.backup_ends_at {
        say(format!("The backup ends at about {}.", local(time)))?;
    }
    say(format!(
        "Commands entered: {}. Already in the books: {}. Orders compared with the Orders service: {}.",
        report.carried_out, report.already_known, report.orders_compared
    ))?;
    say("New commands wait in the queue until you run `stockroom resume`.")
}

fn print_resumed(report: &Resumed) -> Result<()> {
    if report.carried_out > 0 {
        say(format!("Commands entered since the catch-up: {}.", report.carried_out))?;
    }
    if let Some(time) = report.clock_behind_until {
        say(format!(
            "MongoDB's clock is behind the old server's, so subscribers will drop stock events. Set \
             it right or wait until {}, and run this again.",
            local(time)
        ))?;
    }
    if !report.suspended_tokens.is_empty() {
        say(format!(
            "These tokens are suspended, since the backup lacks later revocations: {}. Run \
             `stockroom token enable` or `stockroom token revoke` for each.",
            report.suspended_tokens.join(", ")
        ))?;
    }
    let were = if report.was_waiting { "take commands again" } else { "were not waiting" };
    say(format!("The instances {were}, and will announce every product's stock."))
}
