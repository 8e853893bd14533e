//! `product list`, `show` and `history`

use std::pin::pin;

use futures_util::{StreamExt, TryStreamExt};

use super::{
    configure::{Configure, settings_of},
    export::Export,
    import::Import,
    output::{Length, Output, local, or_blank, row, say, signed, table},
    send::product_id,
};
use crate::{
    client::Servers,
    error::Result,
    printable::words,
    views::{self, HistoryEntry, Holder, ProductDetail, ProductView, find_product},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Products and their stock, by name
    #[command(
        after_help = "Examples:\n  stockroom product list desk\n  stockroom product list --lowest --limit 10"
    )]
    List {
        /// Only those whose name begins with this
        #[arg(conflicts_with = "lowest")]
        name: Option<String>,
        /// Lowest in stock first. This reads the whole catalogue
        #[arg(long)]
        lowest: bool,
        #[command(flatten)]
        length: Length,
    },
    /// What is available, held and on hand, and who holds it
    #[command(after_help = "Example:\n  stockroom product show 'desk lamp'")]
    Show {
        /// Its id, SKU, barcode or name
        product: String,
    },
    /// Every change of its stock, newest first
    #[command(after_help = "Example:\n  stockroom product history mug --limit 10")]
    History {
        /// Its id, SKU, barcode or name. A deleted product has only its id
        product: String,
        #[command(flatten)]
        length: Length,
    },
    Configure(Configure),
    Import(Import),
    Export(Export),
}

const HOLDERS_SHOWN: u32 = 20;

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let store = &servers.store;
        match self {
            Self::List { name, lowest, length } => {
                let products = if lowest {
                    store.lowest_in_stock(length.to_read()).await?.left_stream()
                } else {
                    store
                        .products_by_name(&name.unwrap_or_default(), length.to_read())
                        .await?
                        .right_stream()
                };
                let row = |p: &ProductView| {
                    [row![p.id, p.name, p.price], stock_cells(p), row![or_blank(p.sku.as_ref())]]
                        .concat()
                };
                output
                    .list(
                        products.map_ok(Into::into),
                        length,
                        &[&["id", "name", "price"][..], &STOCK, &["sku"]].concat(),
                        row,
                    )
                    .await
            }
            Self::Show { product } => output.show(
                &ProductDetail::load(store, find_product(store, &product).await?, HOLDERS_SHOWN)
                    .await?,
                print_product,
            ),
            Self::History { product, length } => {
                let history = views::history(store, product_id(servers, &product).await?).await?;
                let mut history = pin!(history.peekable());
                // No history at all may mean no such product, which has its own message.
                if history.as_mut().peek().await.is_none() {
                    find_product(store, &product).await?;
                }
                let by_location = store.locations().await?.are_several();
                let mut header = vec![
                    "recorded",
                    "happened",
                    "± available",
                    "± on hand",
                    "why",
                    "who",
                    "order",
                    "note",
                ];
                header.splice(2..2, by_location.then_some("location"));
                let row = |e: &HistoryEntry| {
                    let mut row = row![
                        local(e.at),
                        or_blank(e.if_late().map(local)),
                        signed(e.change),
                        signed(e.on_hand_change),
                        words(e.cause),
                        or_blank(e.who.as_ref()),
                        or_blank(e.order_id.as_ref()),
                        or_blank(e.note.as_ref())
                    ];
                    row.splice(2..2, by_location.then(|| e.location.clone()));
                    row
                };
                output.list(history, length, &header, row).await
            }
            Self::Configure(configure) => configure.run(servers, output).await,
            Self::Import(import) => import.run(servers, output).await,
            Self::Export(export) => export.run(servers, output).await,
        }
    }
}

const STOCK: [&str; 4] = ["available", "held", "on hand", "shortfall"];

fn stock_cells(product: &ProductView) -> Vec<String> {
    let numbers = [product.available, product.held, product.on_hand, product.shortfall];
    numbers.map(|number| number.map_or("unreadable".into(), |number| number.to_string())).into()
}

fn print_product(ProductDetail { product, holders }: &ProductDetail) -> Result<()> {
    say(format!(
        "{} ({}), from {}, at {}",
        product.name, product.id, product.vendor, product.price
    ))?;
    settings_of(product).map_or(Ok(()), say)?;
    if let Some(counted_at) = product.counted_at {
        say(format!("Last counted {}", local(counted_at)))?;
    }
    say("")?;
    table(&STOCK, [stock_cells(product)])?;
    if !product.locations.is_empty() {
        say("")?;
        let rows = product.locations.iter().map(|at| {
            row![
                at.location,
                at.quantity,
                at.held,
                at.on_hand,
                if at.sellable { "" } else { "not sellable" }
            ]
        });
        table(&["location", "available", "held", "on hand", ""], rows)?;
    }
    if let Some(units @ 1..) = product.backordered {
        say(format!("Of the shortfall, {units} are backordered."))?;
    }
    if product.available.is_none() {
        say("Its stored quantity is not a whole number. Correct its document in the Products \
             collection.")?;
    }
    if product.changed_outside != 0 {
        let change = signed(product.changed_outside);
        say(format!(
            "Another program changed its quantity by {change}. `stockroom verify --repair` puts \
             that on record."
        ))?;
    }
    if !holders.is_empty() {
        say("")?;
        print_holders(holders)?;
    }
    if holders.len() == HOLDERS_SHOWN as usize {
        say(format!(
            "These are the newest. For all: stockroom reservation list --product {} --state \
             held,approved --all",
            product.id
        ))?;
    }
    Ok(())
}

pub fn print_holders(holders: &[Holder]) -> Result<()> {
    let rows = holders.iter().map(|holder| {
        row![holder.order_id, holder.state, local(holder.since), holder.units, holder.short]
    });
    table(&["held by order", "state", "since", "units", "short"], rows)
}
