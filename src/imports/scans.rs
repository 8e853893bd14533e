//! Takes a list that was scanned or typed, in place of a file.

use std::time::Duration;

use jiff::Timestamp;

use super::{Line, adjustments};
use crate::{
    client::{Sender, Servers},
    domain::{Adjustment, Kind, LocationCode, Map, ProductId},
    error::Result,
    sheets::{Problem, Sheet},
    views::products_called,
};

/// One row of a list.
pub struct Scan<'a> {
    pub code: &'a str,
    pub units: u32,
    pub scanned_at: Option<Timestamp>,
}

/// One line for each product, whose `row` is the index of its first row in `scans`. Also gives the
/// earliest `scanned_at` of each product's rows.
pub async fn read(
    servers: &Servers,
    scans: &[Scan<'_>],
    location: LocationCode,
) -> Result<(Sheet<Line>, Map<ProductId, Timestamp>)> {
    let (mut lines, mut problems, mut indexes) = (Vec::<Line>::new(), Vec::new(), Map::default());
    let mut first_scan_times = Map::default();
    for (row, &Scan { code, units, scanned_at }) in (0..).zip(scans) {
        let cause = match &products_called(&servers.store, code).await?[..] {
            [] => "No product has this barcode, SKU or name.",
            [_, _, ..] => "Several products have this name. Give a barcode, SKU or id.",
            [product] => {
                let index = *indexes.entry(product.id).or_insert_with(|| {
                    lines.push(Line::new(row, product, location, 0));
                    lines.len() - 1
                });
                lines[index].units = lines[index].units.saturating_add(units);
                if let Some(scanned_at) = scanned_at {
                    let earliest = first_scan_times.entry(product.id).or_insert(scanned_at);
                    *earliest = scanned_at.min(*earliest);
                }
                continue;
            }
        };
        problems.push(Problem::new(row, "product", cause));
    }
    Ok((Sheet { rows: lines, problems, notices: Vec::new() }, first_scan_times))
}

/// Sends nothing if any line has a problem, or would be refused.
pub async fn adjust(
    servers: &Servers,
    sheet: &mut Sheet<Line>,
    adjustment: impl Fn(&Line) -> Adjustment,
    patience: Duration,
) -> Result<()> {
    adjustments::check(servers, sheet, "units", &adjustment).await?;
    if sheet.problems.is_empty() {
        let sender = Sender::connect(servers, &[Kind::AdjustStock], patience).await?;
        adjustments::send(sender, &mut sheet.rows, adjustment).await?;
    }
    Ok(())
}
