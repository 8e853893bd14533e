//! Products, orders and locations.

use axum::{
    Json,
    extract::{Path, State, rejection::PathRejection},
};
use futures_util::{TryStreamExt, future::OptionFuture};
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    domain::{self, OrderId, Product, ProductId},
    http::{
        paging::{Page, Paging},
        parameters::{Parameters, parsed},
        problem::Problem,
    },
    service::Service,
    store::{OrderFilter, Store},
    views::{
        self, HistoryEntry, LocationView, ProductDetail, ProductView, ReservationSummary,
        ReservationView,
    },
};

const HOLDERS: u32 = 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProductSearch {
    /// Only those whose name has each of these words in it.
    pub q: Option<String>,
    /// Lowest in stock first, of all products.
    #[serde(default)]
    #[param(required = false)]
    lowest: bool,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OrderSearch {
    /// With commas between them: open, reserving, held, approved, fulfilled, releasing, released, rejected.
    pub state: Option<String>,
    /// A product's id, SKU, barcode or name.
    pub product: Option<String>,
    /// Only those whose stock last moved at or before this.
    pub before: Option<Timestamp>,
    /// Only those whose stock last moved at or after this.
    pub after: Option<Timestamp>,
    /// Only those of which `adopt` could not tell whether their stock was taken.
    #[serde(default)]
    #[param(required = false)]
    pub undecided: bool,
    /// Oldest first, instead of newest.
    #[serde(default)]
    #[param(required = false)]
    pub oldest: bool,
}

pub async fn product_called(store: &Store, text: &str) -> Result<Product, Problem> {
    match <[_; 1]>::try_from(views::products_called(store, text).await?) {
        Ok([product]) => Ok(product),
        Err(none) if none.is_empty() => {
            Err(Problem::not_found("No product has this id, SKU, barcode or name."))
        }
        Err(_) => Err(Problem::bad_request("Several products have this name. Give one's id.")),
    }
}

/// An id is taken as it is, since a deleted product still has its history.
pub async fn product_id(store: &Store, text: &str) -> Result<ProductId, Problem> {
    match text.parse() {
        Ok(id) => Ok(id),
        Err(_) => Ok(product_called(store, text).await?.id),
    }
}

pub async fn only_product(store: &Store, text: Option<&str>) -> Result<Option<ProductId>, Problem> {
    OptionFuture::from(text.map(|text| product_id(store, text))).await.transpose()
}

pub async fn order_called(store: &Store, text: &str) -> Result<ReservationView, Problem> {
    let id: OrderId =
        text.parse().map_err(|_| Problem::bad_request("An order's id has 1 to 128 characters."))?;
    let order = ReservationView::load(store, &id).await?;
    order.ok_or_else(|| Problem::not_found(format!("Order {id} is not in the ledger.")))
}

impl ProductSearch {
    pub async fn read(&self, store: &Store, paging: Paging) -> Result<Page<ProductView>, Problem> {
        Ok(if self.lowest {
            let limit = (paging.skip() + u64::from(paging.to_read())).min(i32::MAX as u64) as u32;
            paging.read(store.lowest_in_stock(Some(limit)).await?.map_ok(Into::into)).await?
        } else {
            let words = self.q.as_deref().unwrap_or_default();
            let found = store.products_with_words(words, paging.skip(), paging.to_read()).await?;
            paging.page(found.into_iter().map(Into::into))
        })
    }
}

impl OrderSearch {
    pub async fn read(
        &self,
        store: &Store,
        paging: Paging,
    ) -> Result<Page<ReservationSummary>, Problem> {
        let mut states = Vec::<domain::State>::new();
        for state in self.state.iter().flat_map(|states| states.split(',')) {
            states.extend(parsed::<domain::State>("state", Some(state.trim()))?);
        }
        let filter = OrderFilter {
            product: only_product(store, self.product.as_deref()).await?,
            before: self.before,
            after: self.after,
            undecided_only: self.undecided,
            oldest_first: self.oldest,
            skip: paging.skip(),
            limit: Some(paging.to_read()),
            ..OrderFilter::in_states(states)
        };
        let orders = store.orders(&filter).await?.map_ok(|order| (&order).into());
        Ok(paging.page(orders.try_collect::<Vec<_>>().await?))
    }
}

/// Products and their stock, by name
#[utoipa::path(get, path = "/products", params(ProductSearch, Paging), responses(
    (status = OK, body = Page<ProductView>), (status = "default", body = Problem),
))]
pub async fn products(
    State(Service { store, .. }): State<Service>,
    Parameters(search): Parameters<ProductSearch>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<ProductView>>, Problem> {
    search.read(&store, paging).await.map(Json)
}

/// One product's stock, and the newest orders that hold it
#[utoipa::path(get, path = "/products/{product}", params(("product" = String, Path, description = "Its id, SKU, barcode or name.")), responses(
    (status = OK, body = ProductDetail), (status = "default", body = Problem),
))]
pub async fn product(
    State(Service { store, .. }): State<Service>,
    text: Result<Path<String>, PathRejection>,
) -> Result<Json<ProductDetail>, Problem> {
    let product = product_called(&store, &text?).await?;
    Ok(Json(ProductDetail::load(&store, product, HOLDERS).await?))
}

/// Every change of a product's stock, newest first
#[utoipa::path(get, path = "/products/{product}/history", params(("product" = String, Path, description = "Its id, SKU, barcode or name."), Paging), responses(
    (status = OK, body = Page<HistoryEntry>), (status = "default", body = Problem),
))]
pub async fn history(
    State(Service { store, .. }): State<Service>,
    text: Result<Path<String>, PathRejection>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<HistoryEntry>>, Problem> {
    let product = product_id(&store, &text?).await?;
    Ok(Json(paging.read(views::history(&store, product).await?).await?))
}

/// Orders, newest first
#[utoipa::path(get, path = "/reservations", params(OrderSearch, Paging), responses(
    (status = OK, body = Page<ReservationSummary>), (status = "default", body = Problem),
))]
pub async fn reservations(
    State(Service { store, .. }): State<Service>,
    Parameters(search): Parameters<OrderSearch>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<ReservationSummary>>, Problem> {
    search.read(&store, paging).await.map(Json)
}

/// One order's lines and timeline
#[utoipa::path(get, path = "/reservations/{order}", params(("order" = String, Path)), responses(
    (status = OK, body = ReservationView), (status = "default", body = Problem),
))]
pub async fn reservation(
    State(Service { store, .. }): State<Service>,
    id: Result<Path<String>, PathRejection>,
) -> Result<Json<ReservationView>, Problem> {
    order_called(&store, &id?).await.map(Json)
}

/// The locations, in the order in which they serve orders
#[utoipa::path(get, path = "/locations", params(Paging), responses(
    (status = OK, body = Page<LocationView>), (status = "default", body = Problem),
))]
pub async fn locations(
    State(Service { store, .. }): State<Service>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<LocationView>>, Problem> {
    Ok(Json(paging.cut(store.locations().await?.iter().map(Into::into))))
}
