//! The catalogue as a sheet that an import and a count read back.

use crate::{
    domain::{Location, LocationCode, Product, Stock},
    error::Result,
    sheets::{EXPORTED, Field},
    store::Store,
};

pub struct ExportLayout {
    only: Option<Location>,
    /// Those that have a column of their own.
    each: Vec<Location>,
}

impl ExportLayout {
    /// With a location, it gives the stock of that one alone.
    pub async fn load(store: &Store, location: Option<LocationCode>) -> Result<Self> {
        let locations = store.locations().await?;
        let only = locations.named(location)?;
        let each = locations.iter().filter(|_| only.is_none() && locations.are_several());
        Ok(Self { only, each: each.collect() })
    }

    pub fn headings(&self) -> Vec<String> {
        (EXPORTED.iter().map(|column| column.heading().to_owned()))
            .chain(self.only.map(|_| "location".into()))
            .chain(self.each.iter().map(|at| format!("on hand at {}", at.code)))
            .collect()
    }

    /// `None` where its stored quantity cannot be read.
    pub fn row(&self, product: &Product) -> Option<Vec<Field>> {
        let stock = product.stock.as_ref()?;
        let each = self.each.iter().map(|at| Field::Number(stock.on_hand_at(at.code)));
        Some(fields(product, stock, self.only).chain(each).collect())
    }
}

fn fields(
    Product { id, details, settings, .. }: &Product,
    stock: &Stock,
    only: Option<Location>,
) -> impl Iterator<Item = Field> {
    let units = match only {
        Some(at) => [stock.available_at(at), stock.held_at(at.code), stock.on_hand_at(at.code)],
        None => [stock.available(), stock.held, stock.on_hand()],
    };
    let texts =
        [&id.to_string(), &details.name, &details.description, &details.vendor].map(Field::text);
    let numbers = [Field::Price(details.price)].into_iter().chain(units.map(Field::Number));
    let barcodes: Vec<_> = settings.barcodes.iter().map(|barcode| barcode.as_str()).collect();
    let settings = [
        Field::or_blank(settings.sku.as_ref()),
        Field::text(barcodes.join(" | ")),
        Field::number_or_blank(settings.reorder_point),
        Field::Number(settings.backorder_limit.into()),
    ];
    texts.into_iter().chain(numbers).chain(settings).chain(only.map(|at| Field::text(at.code)))
}
