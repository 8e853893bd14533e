//! `stock count`

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use super::{
    adjusted::print_lines,
    output::{Output, remark, say},
    send::Patience,
    shelf::{print_shortfall, read_time, reason},
    spreadsheets::{File, check_none_refused, checked},
};
use crate::{
    client::Servers,
    domain::LocationCode,
    error::Result,
    imports::{
        Line, Tally,
        counts::{self, Counted},
        fill_short_orders,
    },
    sheets::parse_time,
    views::Holder,
};

/// Apply a spreadsheet of shelf counts
///
/// It needs a product column (`sku`, `barcode`, `name` or `id`) and one for the count (`count` or
/// `on hand`). A blank count means not counted. Running the same file with the same time again
/// applies nothing twice.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stockroom stock count shelves.xlsx --counted-at 'yesterday 17:00' --dry-run"
)]
pub struct Count {
    #[command(flatten)]
    file: File,
    /// When the shelves were counted: 2027-01-02T14:30:00Z, '2027-01-02 14:30', 'today 14:30' or now
    #[arg(long, value_name = "TIME")]
    counted_at: String,
    /// Which location was counted. It is needed once there are several, unless the file says
    #[arg(long)]
    location: Option<LocationCode>,
    /// Shown in each product's history
    #[arg(long, value_parser = reason)]
    reason: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    counted_at: Timestamp,
    #[serde(flatten)]
    tally: Tally,
    shortfalls: Vec<Shortfall<'a>>,
    rows: &'a [Counted],
}

#[derive(Serialize)]
struct Shortfall<'a> {
    #[serde(flatten)]
    row: &'a Counted,
    orders: &'a [Holder],
}

impl Count {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let Self { file, counted_at, location, reason, patience } = self;
        let counted_at = read_time(servers, "--counted-at", &counted_at, parse_time).await?;
        servers.store.check_upgraded().await?;
        let count = counts::Count { counted_at, reason };
        let mut lines =
            checked(count.check(servers, &file.path, location, &file.choices()).await?, output)?;
        // Before anything is sent, so that it is known even if the run is interrupted.
        let time = counted_at.display_with_offset(TimeZone::system().to_offset(counted_at));
        remark(format!("To run this same count again, use --counted-at {time}"));
        if !file.dry_run {
            count.apply(servers, &mut lines, patience.timeout).await?;
        }

        let tally = Tally::of(&lines, file.dry_run);
        fill_short_orders(&servers.store, &mut lines, file.dry_run).await?;
        let rows = count.conclude(servers, lines).await?;
        let short_rows = rows.iter().filter(|row| is_short(&row.line));
        let shortfalls =
            short_rows.map(|row| Shortfall { row, orders: &row.line.short_orders }).collect();
        output.show(&Report { counted_at, tally, shortfalls, rows: &rows }, print)?;
        check_none_refused(tally.refused)
    }
}

fn print(Report { tally, shortfalls, rows, .. }: &Report) -> Result<()> {
    print_lines(tally.dry_run, "counted", rows.iter().map(|row| (&row.line, row.note())))?;
    for Shortfall { row, orders } in shortfalls {
        print_shortfall(&row.line.name, row.line.shortfall, orders)?;
    }
    say(format!("{tally}, {} with a shortfall.", shortfalls.len()))
}

fn is_short(line: &Line) -> bool {
    line.shortfall > 0 || !line.short_orders.is_empty()
}
