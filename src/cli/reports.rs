//! `stock report`, `movements` and `reorder`

use futures_util::stream;

use super::{output::Output, send::product_id, shelf::optional_time};
use crate::{
    client::Servers,
    clock,
    domain::LocationCode,
    error::{Error, Result},
    sheets::{parse_end, parse_start},
    store::MovementFilter,
    views::{self, MovementRow, OnHandRow, ReorderRow},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// What is on hand of every product at each location, or what was
    #[command(
        after_help = "Example:\n  stockroom stock report --as-of 2026-12-31 --csv > closing.csv"
    )]
    Report {
        /// Up to and including this time, by when things happened. A day alone means its end
        #[arg(long, value_name = "TIME")]
        as_of: Option<String>,
        /// Only this location
        #[arg(long)]
        location: Option<LocationCode>,
        #[command(flatten)]
        format: Format,
    },
    /// Every change of what is on hand, in the order in which they happened
    #[command(
        after_help = "Example:\n  stockroom stock movements --from 2026-12-01 --to 2026-12-31 --kind damaged,lost"
    )]
    Movements {
        /// After this time. A day alone means its start
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// Up to and including this time. A day alone means its end
        #[arg(long, value_name = "TIME")]
        to: Option<String>,
        /// Its id, SKU, barcode or name
        #[arg(long)]
        product: Option<String>,
        /// Only this location
        #[arg(long)]
        location: Option<LocationCode>,
        /// Only these kinds, with commas between them
        #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = clap::builder::PossibleValuesParser::new(views::movement_kinds()))]
        kinds: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// What is at or below its reorder point, the most urgent first
    #[command(after_help = "Example:\n  stockroom stock reorder --days 90")]
    Reorder {
        /// How many days of shipments to judge the sales by
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=3_660))]
        days: u16,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
pub struct Format {
    /// Print CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let store = &servers.store;
        store.check_upgraded().await?;
        match self {
            Self::Report { as_of, location, format } => {
                let as_of = optional_time(servers, "--as-of", as_of.as_deref(), parse_end).await?;
                store.locations().await?.named(location)?;
                let rows = views::on_hand(store, as_of, location).await?;
                output.report(format.csv, rows, &OnHandRow::HEADINGS, OnHandRow::fields).await
            }
            Self::Movements { from, to, product, location, kinds, format } => {
                let from = optional_time(servers, "--from", from.as_deref(), parse_start).await?;
                let to = optional_time(servers, "--to", to.as_deref(), parse_end).await?;
                if from.zip(to).is_some_and(|(from, to)| to < from) {
                    return Err(Error::Usage("--to is before --from".into()));
                }
                let product = match product {
                    Some(product) => Some(product_id(servers, &product).await?),
                    None => None,
                };
                store.locations().await?.named(location)?;
                let filter = MovementFilter {
                    from,
                    to,
                    product,
                    location,
                    kinds: views::kinds_called(&kinds),
                };
                let rows = views::movements(store, &filter).await?;
                output.report(format.csv, rows, &MovementRow::HEADINGS, MovementRow::fields).await
            }
            Self::Reorder { days, format } => {
                store.set_clock().await?;
                let rows = views::to_reorder(store, days, clock::now())
                    .await?
                    .into_iter()
                    .map(Ok::<_, Error>);
                output
                    .report(
                        format.csv,
                        stream::iter(rows),
                        &ReorderRow::HEADINGS,
                        ReorderRow::fields,
                    )
                    .await
            }
        }
    }
}
