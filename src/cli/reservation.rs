//! `reservation show`, `list` and `resend`

use std::time::Duration;

use futures_util::TryStreamExt;

use super::{
    order_answer::print_order_answer,
    output::{Length, Output, local, or_blank, row, say, table},
    send::{Patience, ask, product_id},
};
use crate::{
    client::Servers,
    clock,
    domain::{OrderId, State},
    error::{Error, Result},
    store::OrderFilter,
    views::{ReservationSummary, ReservationView},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// One order's lines, and the message behind each step
    #[command(after_help = "Example:\n  stockroom reservation show SO-1001")]
    Show {
        /// The order's id
        order: OrderId,
    },
    /// Orders, newest first. An order's age is the time since its stock last moved
    #[command(
        after_help = "Examples:\n  stockroom reservation list --state reserving,releasing\n  \
                            stockroom reservation list --product mug --state held --older-than 1h"
    )]
    List {
        /// open, reserving, held, approved, fulfilled, releasing, released or rejected
        #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = state)]
        states: Vec<State>,
        /// A product's id, SKU, barcode or name
        #[arg(long)]
        product: Option<String>,
        /// Such as 90s, 1h or 7d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Such as 90s, 1h or 7d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        newer_than: Option<Duration>,
        /// Only those of which `adopt` could not tell whether their stock was taken
        #[arg(long)]
        undecided: bool,
        #[command(flatten)]
        length: Length,
    },
    /// Have an order's answer published again, for a saga that missed it
    #[command(after_help = "Example:\n  stockroom reservation resend SO-1001")]
    Resend {
        /// The order's id
        order: OrderId,
        #[command(flatten)]
        patience: Patience,
    },
}

fn state(text: &str) -> Result<State, String> {
    let known = || {
        <State as strum::IntoEnumIterator>::iter().map(<&str>::from).collect::<Vec<_>>().join(", ")
    };
    text.trim().parse().map_err(|_| format!("expected one of {}", known()))
}

fn unknown(order: &OrderId) -> Error {
    Error::Refused(format!(
        "order {order} is not in the ledger: its reserve is still queued, is a dead letter, or \
         was never sent. Run `stockroom doctor`"
    ))
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let store = &servers.store;
        match self {
            Self::Show { order } => output.show(
                &ReservationView::load(store, &order).await?.ok_or(unknown(&order))?,
                print_reservation,
            ),
            Self::List { states, product, older_than, newer_than, undecided, length } => {
                let product = match product {
                    Some(product) => Some(product_id(servers, &product).await?),
                    None => None,
                };
                store.set_clock().await?;
                let (before, after) = (older_than.map(clock::ago), newer_than.map(clock::ago));
                let filter = OrderFilter {
                    product,
                    before,
                    after,
                    undecided_only: undecided,
                    limit: length.to_read(),
                    ..OrderFilter::in_states(states)
                };
                list(servers, output, &filter, length).await
            }
            Self::Resend { order, patience } => {
                let entry = store.order(&order).await?.ok_or(unknown(&order))?;
                let action = entry.repeat().ok_or(Error::Refused(format!(
                    "order {order} has had no reserve, so it has no answer"
                )))?;
                let mut answered = ask(servers, action, patience, true).await?;
                // Publishing a rejection again is what was asked for, and no failure.
                match answered.reply.code.take() {
                    Some(code) if !output.json => {
                        say(format!("Order {order}: its rejection ({code}) was published again"))
                    }
                    _ => print_order_answer(servers, output, &order, answered).await,
                }
            }
        }
    }
}

pub async fn list(
    servers: &Servers,
    output: Output,
    filter: &OrderFilter,
    length: Length,
) -> Result<()> {
    let orders =
        servers.store.orders(filter).await?.map_ok(|order| ReservationSummary::from(&order));
    let row = |order: &ReservationSummary| {
        let units: u64 = order.products.values().copied().map(u64::from).sum();
        let lines = order.products.iter().map(|(product, units)| format!("{product}={units}"));
        let note = if order.undecided {
            format!("undecided: {}", lines.collect::<Vec<_>>().join(" "))
        } else {
            or_blank(order.code)
        };
        row![order.order_id, order.state, local(order.since), order.products.len(), units, note]
    };
    output.list(orders, length, &["order", "state", "since", "lines", "units", "note"], row).await
}

fn print_reservation(view: &ReservationView) -> Result<()> {
    let order = &view.summary;
    let revised = if order.revision > 0 {
        format!(", at revision {}", order.revision)
    } else {
        String::new()
    };
    say(format!("Order {} is {}{revised}.", order.order_id, order.state))?;
    if let Some(time) = order.expires_at {
        say(format!("It expires at {}.", local(time)))?;
    }
    if let Some((code, reason)) = order.code.zip(view.reason.as_ref()) {
        say(format!("It was rejected ({code}): {}", view.with_names(reason)))?;
    }
    if order.undecided {
        say("It was adopted as undecided: the old service may have taken its stock too.")?;
    }
    say("")?;
    print_lines(view)?;
    say("")?;
    print_timeline(view)
}

fn print_lines(view: &ReservationView) -> Result<()> {
    let rows = view.lines.iter().map(|line| {
        let product = line.sku.clone().unwrap_or_else(|| line.product.to_string());
        row![
            product,
            line.shown_name(),
            line.units,
            line.held,
            line.backordered,
            line.shipped,
            line.returned,
            line.note()
        ]
    });
    table(&["product", "name", "units", "held", "backordered", "shipped", "returned", "note"], rows)
}

fn print_timeline(view: &ReservationView) -> Result<()> {
    let rows = view.story().map(|(step, what, moved)| {
        let [who, message] = [&step.who, &step.message_id].map(|text| or_blank(text.as_ref()));
        row![local(step.at), what, moved, who, message]
    });
    table(&["when", "what", "units", "who", "message"], rows)
}
