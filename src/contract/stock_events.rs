//! `stock_changed` and `stock_status_changed`

use serde::Serialize;
use uuid::Uuid;

use super::{
    Event,
    routes::{STOCK_CHANGED, STOCK_STATUS_CHANGED},
};
use crate::domain::{Location, ProductId, Sku, Status, Stock};

pub const PRODUCTS_TO_AN_EVENT: usize = 1_000;

/// A product's stock at one moment. A later moment has a higher version.
pub struct Figures<'a> {
    pub product: ProductId,
    pub sku: Option<&'a Sku>,
    pub version: i64,
    /// All zeros for a product that is deleted.
    pub stock: &'a Stock,
    pub status: Status,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocationFigures {
    pub location: String,
    pub sellable: bool,
    /// What an order that names the location can have.
    pub quantity: i64,
    pub held: i64,
    pub on_hand: i64,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    id: Uuid,
    sku: Option<&'a str>,
    version: i64,
    quantity: i64,
    held: Option<i64>,
    on_hand: Option<i64>,
    shortfall: Option<i64>,
    status: &'static str,
    previous: Option<Option<&'static str>>,
    locations: Option<Vec<LocationFigures>>,
}

impl LocationFigures {
    /// For `main`, and every other location that the product has been at.
    pub fn of(stock: &Stock) -> Vec<Self> {
        let at = |location: Location| Self {
            location: location.code.to_string(),
            sellable: location.sellable,
            quantity: stock.available_at(location),
            held: stock.held_at(location.code),
            on_hand: stock.on_hand_at(location.code),
        };
        stock.locations().map(at).collect()
    }
}

impl<'a> Figures<'a> {
    fn body(&self) -> Body<'a> {
        Body {
            id: self.product.0,
            sku: self.sku.map(Sku::as_str),
            version: self.version,
            quantity: self.stock.available(),
            held: None,
            on_hand: None,
            shortfall: None,
            status: self.status.into(),
            previous: None,
            locations: None,
        }
    }

    /// `previous` is `None` for a new product.
    pub fn status_changed(&self, previous: Option<Status>) -> Event {
        event(
            STOCK_STATUS_CHANGED,
            &Body { previous: Some(previous.map(Into::into)), ..self.body() },
        )
    }

    pub fn stock_changed(all: &[Self], by_location: bool) -> Event {
        #[derive(Serialize)]
        struct Changed<'a> {
            products: Vec<Body<'a>>,
        }
        let in_full = |figures: &Self| Body {
            held: Some(figures.stock.held),
            on_hand: Some(figures.stock.on_hand()),
            shortfall: Some(figures.stock.shortfall()),
            locations: by_location.then(|| LocationFigures::of(figures.stock)),
            ..figures.body()
        };
        event(STOCK_CHANGED, &Changed { products: all.iter().map(in_full).collect() })
    }
}

fn event(routing_key: &'static str, body: &impl Serialize) -> Event {
    Event::unasked(
        routing_key,
        serde_json::to_vec(body).expect("text, numbers and GUIDs always serialise"),
    )
}
