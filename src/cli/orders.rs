//! `reserve`, `amend`, `confirm`, `release`, `ship`, `fulfil` and `return`

use std::time::Duration;

use super::{
    lines::{LineArguments, Typed},
    order_answer::print_order_answer,
    output::{Output, remark},
    send::{Patience, ask, duration, id_or_new},
    shelf::time_option,
};
use crate::{
    client::Servers,
    domain::{Action, Id, Instruction, Lines, LocationCode, OrderAction, OrderId, Parcel, Terms},
    error::{Error, Result},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Reserve stock for an order
    #[command(after_help = "Examples:\n  stockroom reserve new mug=2 'desk lamp=1'\n  \
                            stockroom reserve SO-1001 MUG-RED=2 --expires-in 15m")]
    Reserve {
        /// The order's id, or `new` for a fresh one
        #[arg(value_parser = |text: &str| id_or_new(text).map(OrderId))]
        order: OrderId,
        #[command(flatten)]
        hold: HoldArguments,
    },
    /// Change an order. List all of it as it should now be, shipped units included
    #[command(after_help = "Example:\n  stockroom amend SO-1001 MUG-RED=3 'desk lamp=1'")]
    Amend {
        /// The order's id
        order: OrderId,
        #[command(flatten)]
        hold: HoldArguments,
        /// A revision is decided once, so giving its number makes it safe to run again [default: the next]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
        revision: Option<u32>,
    },
    /// Mark an order as paid, so that it keeps its stock and no longer expires
    #[command(after_help = "Example:\n  stockroom confirm SO-1001")]
    Confirm(OrderArguments),
    /// Give back what an order holds
    #[command(after_help = "Example:\n  stockroom release SO-1001 --force")]
    Release {
        #[command(flatten)]
        order: OrderArguments,
        /// End the order even if it is approved, and do not wait for Orders' word
        #[arg(long)]
        force: bool,
    },
    /// Record that some of an order's goods have left the shelf
    #[command(after_help = "Example:\n  stockroom ship SO-1001 MUG-RED=1 --id parcel-1")]
    Ship {
        #[command(flatten)]
        parcel: ParcelArguments,
        /// Ship them even if they are backordered or not on hand
        #[arg(long)]
        force: bool,
    },
    /// Record that all the rest of an order's goods have left the shelf
    #[command(alias = "fulfill", after_help = "Example:\n  stockroom fulfil SO-1001")]
    Fulfil {
        #[command(flatten)]
        order: OrderArguments,
        /// When the goods left [default: now]
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        /// Ship them even if they are backordered or not on hand
        #[arg(long)]
        force: bool,
    },
    /// Take back goods that an order has shipped
    #[command(
        after_help = "Example:\n  stockroom return SO-1001 MUG-RED=1 --id RMA-7 --no-restock"
    )]
    Return {
        #[command(flatten)]
        parcel: ParcelArguments,
        /// They cannot be sold again, so do not add them to stock
        #[arg(long)]
        no_restock: bool,
    },
}

#[derive(clap::Args)]
pub struct OrderArguments {
    /// The order's id
    order: OrderId,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub struct HoldArguments {
    #[command(flatten)]
    lines: LineArguments,
    /// Release it after this long, such as 15m, unless it has been confirmed
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    expires_in: Option<u32>,
    /// Hold it there, and nowhere else
    #[arg(long)]
    location: Option<LocationCode>,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub struct ParcelArguments {
    #[command(flatten)]
    order: OrderArguments,
    #[command(flatten)]
    lines: LineArguments,
    /// It takes effect once for each id, so giving one makes it safe to run again
    #[arg(long, aliases = ["shipment-id", "return-id"], default_value = "new", value_parser = id_or_new)]
    id: Id,
    /// Where the goods left from, or came back to [default: where the order had them]
    #[arg(long)]
    location: Option<LocationCode>,
    /// When the goods moved [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

fn seconds(text: &str) -> Result<u32, String> {
    let time = duration(text).map_err(|error| error.to_string())?;
    let fits = (Duration::from_secs(1)..=Duration::from_secs(i32::MAX as u64)).contains(&time);
    fits.then_some(time.as_secs() as u32).ok_or("expected from 1 second to 68 years".into())
}

impl HoldArguments {
    async fn read(self, servers: &Servers, typed: &mut Typed) -> Result<(Lines, Terms, Patience)> {
        let Self { lines, expires_in, location, patience } = self;
        Ok((typed.read(servers, lines).await?, Terms { expires_in, location }, patience))
    }
}

impl ParcelArguments {
    async fn read(
        self,
        servers: &Servers,
        typed: &mut Typed,
    ) -> Result<(OrderArguments, Box<Parcel>)> {
        let Self { order, lines, id, location, at } = self;
        let happened_at = time_option(servers, "--at", at.as_deref()).await?;
        Ok((
            order,
            Box::new(Parcel {
                id,
                lines: typed.read(servers, lines).await?,
                location,
                happened_at,
            }),
        ))
    }
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let mut typed = Typed::default();
        let (OrderArguments { order, patience }, action) = self.action(servers, &mut typed).await?;
        let again = match &action {
            OrderAction::Amend { revision, .. } => format!("--revision {revision}"),
            OrderAction::Ship { parcel, .. } | OrderAction::Return { parcel, .. } => {
                format!("--id {}", parcel.id)
            }
            OrderAction::Reserve { .. }
            | OrderAction::Confirm
            | OrderAction::Release { .. }
            | OrderAction::Expire
            | OrderAction::Fulfil { .. }
            | OrderAction::Event(_)
            | OrderAction::Reinstate { .. } => format!("{order} as the order"),
        };
        let asked = typed.asking(Action::Order(order.clone(), action));
        let answered = ask(servers, asked, patience, false).await;
        if matches!(answered, Err(Error::Unreachable(_))) {
            remark(format!("It is safe to run this again with {again}."));
        }
        let mut answered = answered?;
        typed.use_in(&mut answered);
        print_order_answer(servers, output, &order, answered).await
    }

    async fn action(
        self,
        servers: &Servers,
        typed: &mut Typed,
    ) -> Result<(OrderArguments, OrderAction)> {
        Ok(match self {
            Self::Reserve { order, hold } => {
                let (lines, terms, patience) = hold.read(servers, typed).await?;
                (OrderArguments { order, patience }, OrderAction::Reserve { lines, terms })
            }
            Self::Amend { order, hold, revision } => {
                let (lines, terms, patience) = hold.read(servers, typed).await?;
                let revision = match revision {
                    Some(revision) => revision,
                    None => next_revision(servers, &order).await?,
                };
                (OrderArguments { order, patience }, OrderAction::Amend { revision, lines, terms })
            }
            Self::Confirm(order) => (order, OrderAction::Confirm),
            Self::Release { order, force } => (order, OrderAction::release(force)),
            Self::Ship { parcel, force } => {
                let (order, parcel) = parcel.read(servers, typed).await?;
                (order, OrderAction::Ship { parcel, force })
            }
            Self::Fulfil { order, at, force } => {
                let happened_at = time_option(servers, "--at", at.as_deref()).await?;
                (order, OrderAction::Fulfil { lines: Lines::default(), happened_at, force })
            }
            Self::Return { parcel, no_restock } => {
                let (order, parcel) = parcel.read(servers, typed).await?;
                (order, OrderAction::Return { parcel, restock: !no_restock })
            }
        })
    }
}

/// An amendment may come ahead of its reserve, but a person who names an unknown order has mistyped it.
async fn next_revision(servers: &Servers, order: &OrderId) -> Result<u32> {
    let entry = servers.store.order(order).await?.ok_or_else(|| {
        Error::Refused(format!(
            "order {order} is not in the ledger. Check its id, or give --revision"
        ))
    })?;
    Ok(entry
        .instructions()
        .filter_map(Instruction::revision)
        .max()
        .map_or(1, |last| last.saturating_add(1)))
}
