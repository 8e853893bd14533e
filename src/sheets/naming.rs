//! How a row names its product.

use std::borrow::Cow;

use uuid::Uuid;

use super::cell::Cell;
use super::columns::{Column, says_total};
use super::error::quoted;
use super::row::Row;
use crate::domain::{Barcode, MAX_BARCODES, Map, Sku};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Naming {
    pub id: Option<Uuid>,
    pub sku: Option<Sku>,
    pub barcodes: Vec<Barcode>,
    pub name: Option<String>,
    /// Whether `name` may as well be an id, a SKU or a barcode.
    pub is_loose: bool,
}

/// Shopify gives a product's title in the row of its first variant only.
#[derive(Default)]
pub(super) struct Titles(Map<String, String>);

impl Naming {
    pub(super) fn read(row: &mut Row, titles: &mut Titles) -> Self {
        let id = row.read(Column::Id, Cell::id);
        let sku = row.read(Column::Sku, |cell| {
            let text = cell.code()?;
            text.parse().map_err(|error| format!("{} is not a SKU: {error}", quoted(&text)))
        });
        let listed = [Column::Barcodes, Column::Barcode]
            .map(|column| row.read(column, |cell| split_barcodes(&cell.code()?)));
        let is_loose = !row.header.has(Column::Name);
        let column = if is_loose { Column::Product } else { Column::Name };
        let name = row.read(column, |cell| cell.text().map(String::from));
        let name = titles.with_options(row, name);
        Self { id, sku, barcodes: listed.into_iter().flatten().flatten().collect(), name, is_loose }
    }

    pub fn is_empty(&self) -> bool {
        self.id.is_none() && self.sku.is_none() && self.barcodes.is_empty() && self.name.is_none()
    }

    /// The one that counts for most, of those that the row has.
    pub fn column(&self) -> Column {
        match self {
            Self { id: Some(_), .. } => Column::Id,
            Self { sku: Some(_), .. } => Column::Sku,
            _ if !self.barcodes.is_empty() => Column::Barcode,
            _ if self.is_loose => Column::Product,
            _ => Column::Name,
        }
    }

    /// Names a row that begins with `Total`, in whichever column, unless it names a product too. The
    /// caller leaves it out if no product is called so.
    pub(super) fn of_total(row: &Row) -> Option<Self> {
        let (at, first) = row.record.cells.first()?;
        let text = first.text().ok().filter(|text| text.len() < 20)?;
        let names = [Column::Id, Column::Sku, Column::Barcode, Column::Name, Column::Product];
        let is_named =
            |column| row.header.position(column) != Some(*at) && row.cell(column).is_some();
        (says_total(&text) && !names.into_iter().any(is_named)).then(|| Self {
            name: Some(text.into_owned()),
            is_loose: true,
            ..Self::default()
        })
    }
}

impl Titles {
    fn with_options(&mut self, row: &Row, title: Option<String>) -> Option<String> {
        let Some(handle) = row.text(Column::Handle) else { return title };
        let title = match title {
            Some(title) => {
                self.0.insert(handle.into_owned(), title.clone());
                title
            }
            None => self.0.get(&*handle)?.clone(),
        };
        let options = [Column::Option1, Column::Option2, Column::Option3].map(|one| row.text(one));
        let options: Vec<Cow<str>> =
            options.into_iter().flatten().filter(|option| option != "Default Title").collect();
        Some(if options.is_empty() { title } else { format!("{title} - {}", options.join(" / ")) })
    }
}

pub fn split_barcodes(list: &str) -> Result<Vec<Barcode>, String> {
    let texts = list.split([',', ';', '|', '\n']).map(str::trim).filter(|text| !text.is_empty());
    if texts.clone().count() > MAX_BARCODES {
        return Err(format!("has more than {MAX_BARCODES} barcodes"));
    }
    let read = |text: &str| {
        text.parse().map_err(|error| format!("{} is not a barcode: {error}", quoted(text)))
    };
    texts.map(read).collect()
}
