//! Turns the rows of a count or a delivery into one line for each product and location.

use std::{collections::hash_map::Entry, path::Path};

use serde::Serialize;
use serde_with::SerializeAs;
use uuid::Uuid;

use super::matching::Mentioned;
use crate::{
    client::Servers,
    domain::{LocationCode, Locations, Map, Product, name_key},
    error::{Error, Result},
    sheets::{
        Choices, Column, Problem, Purpose, Sheet, UnitsRow, about_rows, read_units, says_total,
    },
    views::Holder,
};

/// What a file says of one product at one location, and what became of that.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    /// The first of its rows.
    pub row: u32,
    pub id: Uuid,
    pub name: String,
    #[serde(serialize_with = "serde_with::DisplayFromStr::serialize_as")]
    pub location: LocationCode,
    #[serde(skip)]
    pub units: u32,
    pub on_hand_before: i64,
    /// After a count, it differs from that by what has come or gone since.
    pub on_hand: i64,
    pub shortfall: i64,
    pub already_applied: bool,
    /// Why it was refused, if it was.
    pub refusal: Option<String>,
    /// After a count: the orders that the product's stock cannot serve.
    #[serde(skip)]
    pub short_orders: Vec<Holder>,
}

/// Reads the whole file and finds its products. Nothing is sent.
pub async fn read(
    servers: &Servers,
    file: &Path,
    purpose: Purpose,
    location: Option<LocationCode>,
    choices: &Choices,
) -> Result<Sheet<Line>> {
    let locations = servers.store.locations().await?;
    locations.named(location)?;
    let Sheet { rows, mut problems, mut notices } = read_units(file, purpose, choices)?;
    if location.is_none()
        && locations.are_several()
        && rows.iter().all(|row| row.location.is_none())
    {
        let remedy =
            "there are several locations, so say which, with --location or a `location` column";
        return Err(Error::Refused(format!("refused (location_required): {remedy}")));
    }
    let mentioned = Mentioned::load(&servers.store, rows.iter().map(|row| &row.naming)).await?;
    let (mut lines, mut places, mut bins) = (Vec::<Line>::new(), Map::default(), Map::default());
    let (mut blanks, mut totals) = (Vec::new(), Vec::new());
    for row in &rows {
        let (product, at) = match (find(&mentioned, row), place(&locations, location, row)) {
            (Ok(None), _) => {
                totals.push(row.row);
                continue;
            }
            (Ok(Some(product)), Ok(at)) => (product, at),
            (Err(problem), _) | (_, Err(problem)) => {
                problems.extend(row.units.map(|_| problem));
                continue;
            }
        };
        let Some(units) = row.units else {
            blanks.push((row, (product.id, at)));
            continue;
        };
        let first = *bins.entry((product.id, at, &row.bin)).or_insert(row.row);
        if purpose == Purpose::Count && first != row.row {
            let cause = format!(
                "this product is also in row {first}; rows add up only if they differ in a bin or \
                 lot, which --column bin=HEADING can name"
            );
            problems.push(Problem::new(row.row, row.naming.column().heading(), cause));
        }
        match places.entry((product.id, at)) {
            Entry::Occupied(index) => {
                let line: &mut Line = &mut lines[*index.get()];
                if row.bin.trim().is_empty() && first == row.row && units == line.units && units > 0
                {
                    let cause = "is blank, in a row that may add up the product's others; fill it in, or delete the row";
                    problems.push(Problem::new(row.row, "bin", cause));
                }
                line.units = line.units.saturating_add(units);
                if i32::try_from(line.units).is_err() {
                    problems.push(Problem::new(
                        row.row,
                        "quantity",
                        "this product's rows add up to too much",
                    ));
                }
            }
            Entry::Vacant(place) => {
                place.insert(lines.len());
                lines.push(Line::new(row.row, product, at, units));
            }
        }
    }

    // Or else the units in that bin would be written off.
    let is_part_of_a_count = |(row, (product, at)): &&(&UnitsRow, _)| {
        purpose == Purpose::Count
            && places.contains_key(&(*product, *at))
            && !bins.contains_key(&(*product, *at, &row.bin))
    };
    let cause = "is blank or hidden, but the product's other rows are counted; count all or none";
    problems.extend(
        blanks
            .iter()
            .filter(is_part_of_a_count)
            .map(|(row, _)| Problem::new(row.row, "count", cause)),
    );
    let blank = rows.iter().filter(|row| row.units.is_none() && !row.is_total).count();
    notices
        .extend((blank > 0).then(|| format!("Rows with no number are left as they are: {blank}.")));
    notices.extend(about_rows("Rows of totals, which are left out", &totals));
    problems.sort_by_key(|problem| problem.row);
    Ok(Sheet { rows: lines, problems, notices })
}

/// `None` for a row of totals.
fn find<'a>(mentioned: &'a Mentioned, row: &UnitsRow) -> Result<Option<&'a Product>, Problem> {
    let column = row.naming.column();
    let problem =
        |column: Column, cause: String| Err(Problem::new(row.row, column.heading(), cause));
    let (product, by) = match mentioned.find(row.row, &row.naming)? {
        Some(found) => found,
        None if row.is_total => return Ok(None),
        None => {
            let what = if column == Column::Product {
                "id, SKU, barcode or name"
            } else {
                column.heading()
            };
            return problem(
                column,
                format!("no product has this {what}; `stockroom product list` shows them"),
            );
        }
    };
    let own = &product.details.name;
    match &row.naming.name {
        Some(name) if by != Column::Product && is_subtotal_of(own, name) => Ok(None),
        Some(name)
            if by != Column::Product
                && name_key(name) != name_key(own)
                && mentioned.bearers(name).next().is_some() =>
        {
            let by = by.heading();
            problem(
                Column::Name,
                format!("is another product's name; this row's {by} is that of {own:?}"),
            )
        }
        _ if product.stock.is_none() => {
            problem(column, "this product's stored quantity cannot be read".into())
        }
        _ => Ok(Some(product)),
    }
}

/// `Mug total` is, of a mug. `Total care` is only someone's name for a toothpaste.
fn is_subtotal_of(own: &str, label: &str) -> bool {
    let (own, label) = (name_key(own), name_key(label));
    let rest = label.strip_prefix(&own).or(label.strip_suffix(&own)).unwrap_or(&label);
    says_total(rest)
}

fn place(
    locations: &Locations,
    given: Option<LocationCode>,
    row: &UnitsRow,
) -> Result<LocationCode, Problem> {
    let cause = match (row.location, given) {
        (Some(own), _) if locations.find(own).is_err() => format!(
            "there is no location {own}; add it, or if the column holds bins, say so with --column bin=HEADING"
        ),
        (Some(own), Some(given)) if own != given => format!("is {own}, but --location is {given}"),
        (None, None) if locations.are_several() => "is blank, and there are several".into(),
        (own, given) => return Ok(own.or(given).unwrap_or_default()),
    };
    Err(Problem::new(row.row, "location", cause))
}

impl Line {
    pub(super) fn new(row: u32, product: &Product, location: LocationCode, units: u32) -> Self {
        let on_hand = product.stock.as_ref().map_or(0, |stock| stock.on_hand_at(location));
        Self {
            row,
            id: product.id.0,
            name: product.details.name.clone(),
            location,
            units,
            on_hand_before: on_hand,
            on_hand,
            shortfall: 0,
            already_applied: false,
            refusal: None,
            short_orders: Vec::new(),
        }
    }
}
