//! `product import`

use serde::Serialize;

use super::{
    output::{Output, row, say, table},
    send::Patience,
    spreadsheets::{File, ROWS_SHOWN, check_none_refused, checked},
};
use crate::{
    client::Servers,
    error::Result,
    imports::{
        CatalogueTally,
        catalogue::{self, Imported},
    },
};

/// Create and update products from a spreadsheet
///
/// A row finds its product by `id`, `sku`, `barcode` or `name`, and changes what it has filled in. A
/// new product needs a `name`, `description`, `vendor` and `price`, and takes `quantity` as its
/// opening stock. Live stock is never overwritten. Shopify's and WooCommerce's exports are read as
/// they are.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stockroom product import catalogue.csv --dry-run\n  \
                        stockroom product import list.xlsx --column price=Cost --default vendor=Acme")]
pub struct Import {
    #[command(flatten)]
    file: File,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    tally: CatalogueTally,
    rows: &'a [Imported],
}

impl Import {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let dry_run = self.file.dry_run;
        let (sheet, unchanged) =
            catalogue::check(servers, &self.file.path, &self.file.choices()).await?;
        let mut rows = checked(sheet, output)?;
        if !dry_run && !rows.is_empty() {
            catalogue::apply(servers, &mut rows, self.patience.timeout).await?;
        }
        rows.sort_by_key(|row| row.row);
        let tally = CatalogueTally::of(&rows, unchanged, dry_run);
        output.show(&Report { tally, rows: &rows }, print)?;
        check_none_refused(tally.refused)
    }
}

fn print(Report { tally, rows }: &Report) -> Result<()> {
    let all = tally.dry_run || rows.len() <= ROWS_SHOWN;
    let shown = rows.iter().filter(|row| all || row.refusal.is_some()).map(|shown| {
        let detail = shown.refusal.clone().unwrap_or_else(|| shown.changes.join(", "));
        row![shown.row, if shown.created { "create" } else { "update" }, shown.name, detail]
    });
    table(&["row", "action", "product", "detail"], shown)?;
    say(format!("{tally}."))
}
