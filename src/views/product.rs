//! One product's stock, and who holds it.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    contract::{LocationFigures, Name, exact_number},
    domain::{Product, ProductId, State, name_key},
    error::{Error, Result},
    store::{self, OrderFilter, Store},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProductView {
    pub id: Uuid,
    pub name: String,
    pub description: String,
    pub vendor: String,
    #[serde(serialize_with = "exact_number")]
    pub price: Decimal,
    pub sku: Option<String>,
    pub barcodes: Vec<String>,
    pub reorder_point: Option<u32>,
    pub backorder_limit: u32,
    /// These five are `None` where the stored numbers cannot be read.
    pub available: Option<i64>,
    pub held: Option<i64>,
    pub on_hand: Option<i64>,
    pub shortfall: Option<i64>,
    /// The part of the shortfall that backorders explain.
    pub backordered: Option<i64>,
    /// Empty for a product that has only ever been at `main`.
    pub locations: Vec<LocationFigures>,
    pub counted_at: Option<Timestamp>,
    /// How far another program has moved the quantity, which the history does not yet show.
    pub changed_outside: i64,
}

#[derive(Serialize, ToSchema)]
pub struct ProductDetail {
    #[serde(flatten)]
    pub product: ProductView,
    pub holders: Vec<Holder>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub order_id: Name,
    pub state: &'static str,
    pub since: Timestamp,
    pub units: u32,
    /// How many of its units are not on the shelf: those that were backordered, and its share of
    /// any other shortfall, if older orders are served first.
    pub short: i64,
}

impl From<Product> for ProductView {
    fn from(Product { id, details, stock, settings }: Product) -> Self {
        let stock = stock.as_ref();
        Self {
            id: id.0,
            name: details.name,
            description: details.description,
            vendor: details.vendor,
            price: details.price,
            sku: settings.sku.map(|sku| sku.to_string()),
            barcodes: settings.barcodes.iter().map(ToString::to_string).collect(),
            reorder_point: settings.reorder_point,
            backorder_limit: settings.backorder_limit,
            backordered: stock.map(|stock| stock.shortfall() - stock.oversold()),
            available: stock.map(|stock| stock.available()),
            held: stock.map(|stock| stock.held),
            on_hand: stock.map(|stock| stock.on_hand()),
            shortfall: stock.map(|stock| stock.shortfall()),
            changed_outside: stock.map_or(0, |stock| stock.unexplained),
            locations: stock
                .filter(|stock| !stock.shelves.is_empty())
                .map(LocationFigures::of)
                .unwrap_or_default(),
            counted_at: stock.and_then(|stock| stock.counted_at()),
        }
    }
}

impl ProductDetail {
    pub async fn load(store: &Store, product: Product, limit: u32) -> store::Result<Self> {
        let shortfall = product.stock.as_ref().map_or(0, |stock| stock.oversold());
        Ok(Self {
            holders: holders(store, product.id, shortfall, limit).await?,
            product: product.into(),
        })
    }
}

/// Newest first, since those are the ones that a shortfall falls on. `shortfall` is without backorders.
pub async fn holders(
    store: &Store,
    product: ProductId,
    mut shortfall: i64,
    limit: u32,
) -> store::Result<Vec<Holder>> {
    let filter = OrderFilter {
        product: Some(product),
        limit: Some(limit),
        ..OrderFilter::in_states(State::HOLDING)
    };
    let mut orders = store.orders(&filter).await?;
    let mut holders = Vec::new();
    while let Some(order) = orders.try_next().await? {
        if let Some(line) = order.lines.iter().find(|line| line.product == product && line.held > 0)
        {
            let owed = order.owed().units_of(product);
            let share = shortfall.min(line.held.saturating_sub(owed).into());
            shortfall -= share;
            holders.push(Holder {
                order_id: Name(order.id.0.clone()),
                state: order.state().into(),
                since: order.since(),
                units: line.held,
                short: share + i64::from(owed),
            });
        }
    }
    Ok(holders)
}

/// The product with this id, or else this SKU, or else this barcode, or else all of this name.
pub async fn products_called(store: &Store, text: &str) -> store::Result<Vec<Product>> {
    let mut id = text.parse().ok();
    if let (None, Ok(sku)) = (id, text.parse()) {
        id = store.bearer_of_sku(&sku).await?;
    }
    if let (None, Ok(barcode)) = (id, text.parse()) {
        id = store.bearer_of_barcode(&barcode).await?;
    }
    match store.products_by_id(id.as_slice()).await? {
        none if none.is_empty() => store.products_named(text).await,
        found => Ok(found),
    }
}

/// The one product that a person means.
pub async fn find_product(store: &Store, id_or_name: &str) -> Result<Product> {
    let mut found = products_called(store, id_or_name).await?;
    if found.is_empty() && id_or_name.parse::<ProductId>().is_err() {
        // No index knows names as loosely as people type them.
        let key = name_key(id_or_name);
        let is_alike =
            |product: &Product| std::future::ready(name_key(&product.details.name) == key);
        found = store.products_by_name("", None).await?.try_filter(is_alike).try_collect().await?;
    }
    match <[Product; 1]>::try_from(found) {
        Ok([product]) => Ok(product),
        Err(none) if none.is_empty() => Err(Error::Refused(format!(
            "no product has the id, SKU, barcode or name {id_or_name:?}. `stockroom product list` shows them"
        ))),
        Err(several) => {
            let ids: Vec<_> =
                several.iter().take(10).map(|product| product.id.to_string()).collect();
            Err(Error::Usage(format!(
                "{} products are named {id_or_name:?}. Give one's id: {}",
                several.len(),
                ids.join(", ")
            )))
        }
    }
}
