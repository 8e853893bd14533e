//! `stock receive`

use jiff::Timestamp;
use serde::Serialize;

use super::{
    adjusted::print_lines,
    output::{Output, remark, say},
    send::Patience,
    shelf::{read_time, reason},
    spreadsheets::{File, check_none_refused, checked},
};
use crate::{
    client::Servers,
    domain::{LocationCode, name_key},
    error::Result,
    imports::{Line, Tally, deliveries::Delivery},
    sheets::parse_time,
};

/// Add a supplier's delivery from a spreadsheet
///
/// It needs a product column (`sku`, `barcode`, `name` or `id`) and one for the units (`quantity`
/// or `received`). Running it again with the same reference adds nothing twice.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stockroom stock receive note.csv --reference 'Acme 4711' --dry-run"
)]
pub struct Receive {
    #[command(flatten)]
    file: File,
    /// What tells this delivery from all others, such as the supplier and the note's number
    #[arg(long, value_name = "TEXT", value_parser = reference)]
    reference: String,
    /// Where it arrived. It is needed once there are several, unless the file says
    #[arg(long)]
    location: Option<LocationCode>,
    /// When it arrived [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

fn reference(text: &str) -> Result<String, String> {
    if name_key(text).is_empty() { Err("it may not be blank".into()) } else { reason(text.trim()) }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    received_at: Timestamp,
    #[serde(flatten)]
    tally: Tally,
    units: i64,
    rows: Vec<Received<'a>>,
}

#[derive(Serialize)]
struct Received<'a> {
    #[serde(flatten)]
    line: &'a Line,
    received: u32,
}

impl Receive {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let Self { file, reference, location, at: given, patience } = self;
        let at = read_time(servers, "--at", given.as_deref().unwrap_or("now"), parse_time).await?;
        servers.store.check_upgraded().await?;
        let (mut delivery, sheet) =
            Delivery::check(servers, &file.path, (reference, at), location, &file.choices())
                .await?;
        let mut lines = checked(sheet, output)?;
        if !file.dry_run {
            delivery.apply(servers, &mut lines, patience.timeout).await?;
        }
        let (received_at, units) = (delivery.record.at, delivery.record.units);
        if given.is_some() && received_at.as_second() != at.as_second() {
            remark(format!("This delivery keeps the time that it was first given, {received_at}."));
        }
        let tally = Tally::of(&lines, file.dry_run);
        let rows = lines.iter().map(|line| Received { line, received: line.units }).collect();
        output.show(&Report { received_at, tally, units, rows }, |_| {
            print_lines(tally.dry_run, "received", lines.iter().map(|line| (line, None)))?;
            say(format!("{tally}. The delivery has {units} units."))
        })?;
        check_none_refused(tally.refused)
    }
}
