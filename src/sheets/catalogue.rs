//! The sheet that creates and updates products.

use std::path::Path;

use super::cell::{Cell, units};
use super::choices::{Choices, column_option};
use super::columns::{Column, LOCATION_WORDS, OTHER_WORDS};
use super::delimited::has_stray_bytes;
use super::error::quoted;
use super::header::{Layout, may_be_stock};
use super::naming::{Naming, Titles};
use super::prices::{Price, Prices};
use super::row::{Row, read_defaults};
use super::table::{self, Table};
use super::{Problem, Sheet, SheetError, about_rows};
use crate::domain::{LocationCode, Map};

const VALUES: [Column; 11] = {
    use Column::*;
    [
        Price,
        Description,
        Vendor,
        ReorderPoint,
        BackorderLimit,
        Quantity,
        OnHand,
        Id,
        Sku,
        Barcode,
        Barcodes,
    ]
};

const OPTIONAL: [Column; 8] = {
    use Column::*;
    [Held, Location, Handle, Option1, Option2, Option3, Type, Parent]
};

const WITH_DEFAULTS: [Column; 7] = {
    use Column::*;
    [Description, Vendor, Price, ReorderPoint, BackorderLimit, Quantity, Location]
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogueRow {
    pub row: u32,
    pub naming: Naming,
    pub values: Values,
    /// Whether its barcodes are meant to be all that the product has.
    pub lists_all_barcodes: bool,
    /// Whether it is a row of totals, unless some product has its name.
    pub is_total: bool,
}

/// What is blank, or has no column, is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Values {
    pub description: Option<String>,
    pub vendor: Option<String>,
    /// A doubt about it matters unless the product has that price already: a spreadsheet program
    /// drops the zero of an exported 1.2340.
    pub price: Option<Price>,
    pub reorder_point: Option<u32>,
    pub backorder_limit: Option<u32>,
    /// Only a new product takes it, so only for a new one is a bad cell a problem.
    pub opening_stock: Option<Result<u32, Box<Problem>>>,
    pub location: Option<LocationCode>,
}

impl Values {
    pub fn or(self, other: &Self) -> Self {
        Self {
            description: self.description.or_else(|| other.description.clone()),
            vendor: self.vendor.or_else(|| other.vendor.clone()),
            price: self.price.or(other.price),
            reorder_point: self.reorder_point.or(other.reorder_point),
            backorder_limit: self.backorder_limit.or(other.backorder_limit),
            opening_stock: self.opening_stock.or_else(|| other.opening_stock.clone()),
            location: self.location.or(other.location),
        }
    }
}

struct Reader<'a> {
    choices: &'a Choices,
    prices: Prices,
    titles: Titles,
    /// The description and vendor of each product that has variants, by what they call it.
    parents: Map<String, Values>,
    parent_rows: Vec<u32>,
}

/// Also gives the user's defaults, which are for new products.
pub fn read_catalogue(
    path: impl AsRef<Path>,
    choices: &Choices,
) -> Result<(Sheet<CatalogueRow>, Values), SheetError> {
    let (prices, titles, parents, parent_rows) = Default::default();
    let mut reader = Reader { choices, prices, titles, parents, parent_rows };
    let defaults = read_defaults(choices, &WITH_DEFAULTS, |row| reader.values(row))?;
    let layout = Layout { values: &VALUES, optional: &OPTIONAL, takes_scans: false, choices };
    reader.prices = Prices::default();
    let Table { mut sheet, doubtful_encoding, .. } =
        table::read(path.as_ref(), &layout, |row| reader.row(row))?;

    let foreign = || sheet.rows.iter().flat_map(texts).filter(|text| !text.is_ascii());
    if let Some(encoding) = doubtful_encoding
        && let Some(text) = foreign().next()
    {
        return Err(match foreign().find(|text| has_stray_bytes(text)) {
            Some(text) => SheetError::WrongEncoding { encoding, sample: quoted(text) },
            None => SheetError::DoubtfulEncoding { encoding, sample: quoted(text) },
        });
    }
    let prices = sheet.rows.iter_mut().filter_map(|row| row.values.price.as_mut());
    prices.for_each(|price| reader.prices.vouch_for(price));
    sheet.notices.extend(reader.prices.notice());
    let what = "Rows that only stand for other products, and so are left out";
    sheet.notices.extend(about_rows(what, &reader.parent_rows));
    Ok((sheet, defaults))
}

fn texts(CatalogueRow { naming, values, .. }: &CatalogueRow) -> impl Iterator<Item = &str> {
    let texts = [&naming.name, &values.vendor, &values.description].map(Option::as_deref);
    texts.into_iter().flatten().chain(naming.sku.iter().map(|sku| sku.as_str()))
}

impl Reader<'_> {
    fn row(&mut self, row: &mut Row) -> Option<CatalogueRow> {
        let blank = |columns: &[Column]| columns.iter().all(|column| row.cell(*column).is_none());
        // Shopify gives each further picture of a product a row.
        let is_picture = row.header.has(Column::Handle)
            && blank(&[Column::Name, Column::Option1, Column::Sku, Column::Price]);
        if row.record.is_hidden || is_picture {
            return None;
        }
        let total = Naming::of_total(row).filter(|_| blank(&[Column::Description, Column::Vendor]));
        let is_total = total.is_some();
        let naming = total.unwrap_or_else(|| Naming::read(row, &mut self.titles));
        let mut values = self.values(row);
        if naming.is_empty() && row.problems.is_empty() {
            row.report(Column::Name, "is blank; say which product this is, or delete the row");
        }

        let handle = row.text(Column::Handle);
        if let Some(parent) = handle.clone().or(row.text(Column::Parent)) {
            values = values.or(self.parents.get(&*parent).unwrap_or(&Values::default()));
        }
        let is_parent = values.price.is_none()
            && row.text(Column::Type).is_some_and(|kind| ["variable", "grouped"].contains(&&*kind));
        if let Some(key) = if is_parent { row.text(Column::Sku) } else { handle } {
            let (description, vendor) = (values.description.clone(), values.vendor.clone());
            let shared = Values { description, vendor, ..Values::default() };
            self.parents.entry(key.into_owned()).or_insert(shared);
        }
        if is_parent {
            if values.opening_stock.is_some_and(|stock| stock != Ok(0)) {
                row.report(Column::Quantity, "is shared by variants; give each its own instead");
            }
            self.parent_rows.push(row.number());
            return None;
        }
        let lists_all_barcodes = row.cell(Column::Barcodes).is_some();
        Some(CatalogueRow { row: row.number(), naming, values, lists_all_barcodes, is_total })
    }

    fn values(&mut self, row: &mut Row) -> Values {
        let text = |cell: &Cell| cell.text().map(String::from);
        let number = |cell: &Cell| units(cell.whole_number()?);
        Values {
            description: row.read(Column::Description, text),
            vendor: row.read(Column::Vendor, text),
            price: row.read(Column::Price, |cell| self.prices.read(cell)),
            reorder_point: row.read(Column::ReorderPoint, number),
            backorder_limit: row.read(Column::BackorderLimit, number),
            opening_stock: self.opening_stock(row).map_err(Box::new).transpose(),
            location: row.read(Column::Location, Cell::location),
        }
    }

    fn opening_stock(&self, row: &Row) -> Result<Option<u32>, Problem> {
        let problem = |column: Column, cause| Problem::new(row.number(), column.heading(), cause);
        let read = |column| {
            let number = row.cell(column).map(|cell| units(cell.whole_number()?));
            number.transpose().map_err(|cause| problem(column, cause))
        };
        let is_chosen = self.choices.names(Column::Quantity);
        let quantity = read(Column::Quantity)?;
        let on_hand = if is_chosen { None } else { read(Column::OnHand)? };
        if let (Some(quantity), Some(on_hand)) = (quantity, on_hand)
            && on_hand != quantity.saturating_add(read(Column::Held)?.unwrap_or(0))
        {
            let cause =
                format!("is {quantity}, but `on hand` is {on_hand}; leave one of them blank");
            return Err(problem(Column::Quantity, cause));
        }
        let stock = quantity.or(on_hand);

        let counted = row.header.heading_of(Column::Count);
        for heading in row.header.unknown().chain(counted) {
            let Some(cell) = row.record.cell(heading.at) else { continue };
            let is_units = |units| units != 0 && may_be_stock(&heading.text);
            let elsewhere =
                heading.text.starts_with("on hand at ") && heading.text != "on hand at main";
            let column = if !is_chosen
                && (stock.is_none() || elsewhere)
                && cell.whole_number().is_ok_and(is_units)
            {
                Column::Quantity
            } else if stock > Some(0)
                && !(row.header.has(Column::Location) || self.choices.names(Column::Location))
                && LOCATION_WORDS.are_in(&heading.text)
                && !OTHER_WORDS.are_in(&heading.text)
            {
                Column::Location
            } else {
                continue;
            };
            let (this, none) = (column_option(column, &heading.text), column_option(column, ""));
            let cause = format!(
                "{} may be meant for the opening stock; add {this} if so, or {none} for none",
                quoted(&heading.text)
            );
            return Err(problem(column, cause));
        }
        Ok(stock)
    }
}
