//! `location add` and `list`

use futures_util::stream;

use super::{
    output::{Length, Output, row, say},
    send::{Patience, ask, print_answer},
};
use crate::{
    client::Servers,
    domain::{Action, Definition, LocationCode},
    error::{Error, Result},
    views::LocationView,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a place where stock is kept, or change its priority
    #[command(after_help = "Examples:\n  stockroom location add north --priority 10\n  \
                            stockroom location add in-transit --not-sellable")]
    Add {
        /// Up to 32 letters, digits, - or _
        code: LocationCode,
        /// Orders are served from the lowest first [default: 100]
        #[arg(long, allow_negative_numbers = true)]
        priority: Option<i32>,
        /// Orders never get its stock, as for goods in transit or in quarantine. This cannot change later
        #[arg(long, alias = "unsellable")]
        not_sellable: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// The locations, in the order in which they serve orders
    List,
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        match self {
            Self::Add { code, priority, not_sellable, patience } => {
                let definition =
                    Definition { code, priority, sellable: not_sellable.then_some(false) };
                let answered = ask(servers, Action::Define(definition), patience, false).await?;
                let said = if answered.replay { "was already defined" } else { "is defined" };
                print_answer(output, &answered, |_| say(format!("Location {code} {said}.")))
            }
            Self::List => {
                let locations = servers.store.locations().await?;
                let listed = locations.iter().map(|at| Ok::<_, Error>(at.into()));
                let row = |at: &LocationView| {
                    row![at.code, at.priority, if at.sellable { "yes" } else { "no" }]
                };
                output
                    .list(
                        stream::iter(listed),
                        Length::ALL,
                        &["location", "priority", "sellable"],
                        row,
                    )
                    .await
            }
        }
    }
}
