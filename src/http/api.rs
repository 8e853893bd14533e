//! DShop's read API. It needs MongoDB alone.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::{Path, Query, Request, State, rejection::PathRejection},
    http::{StatusCode, Uri, header},
    middleware::map_request,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use rust_decimal::Decimal;
use serde::Serialize;
use tokio::{sync::Semaphore, time::timeout};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{
    availability,
    browse::{Browse, BrowseParameters, Totals},
    description,
    problem::Problem,
};
use crate::{
    contract::exact_number,
    domain::{Location, Product},
    store::{PagePart, Store, StoreError},
};

/// A page is heavy if it is longer than this, or has a large product. Each costs a few megabytes
/// for as long as its client takes to read it, so only so many are under way at once.
const LIGHT_PAGE: u32 = 100;
const HEAVY_PAGES_AT_ONCE: usize = 16;
const WAIT_FOR_HEAVY_PAGES: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Api {
    store: Store,
    instance: Uuid,
    heavy_pages: Arc<Semaphore>,
}

/// It is written a part at a time.
#[derive(ToSchema)]
#[expect(dead_code)]
struct PageBody {
    items: Vec<ProductBody>,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Serialize, ToSchema)]
struct ProductBody {
    id: Uuid,
    name: String,
    description: String,
    vendor: String,
    #[serde(serialize_with = "exact_number")]
    price: Decimal,
    /// Units available, at all sellable locations together.
    quantity: i64,
    /// What is available at each, for a product that has been at any but `main`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locations: Vec<LocationBody>,
}

#[derive(Serialize, ToSchema)]
struct LocationBody {
    location: String,
    quantity: i64,
}

impl From<Product> for ProductBody {
    fn from(Product { id, details, stock, .. }: Product) -> Self {
        // Nothing can be reserved of a product whose stock cannot be read.
        let stock = stock.unwrap_or_default();
        let sellable = stock.locations().filter(|at| at.sellable && !stock.shelves.is_empty());
        let at = |at: Location| LocationBody {
            location: at.code.to_string(),
            quantity: stock.available_at(at),
        };
        Self {
            id: id.0,
            name: details.name,
            description: details.description,
            vendor: details.vendor,
            price: details.price,
            quantity: stock.available(),
            locations: sellable.map(at).collect(),
        }
    }
}

pub fn api(store: Store, instance: Uuid) -> Router {
    let heavy_pages = Arc::new(Semaphore::new(HEAVY_PAGES_AT_ONCE));
    let (routes, described) = OpenApiRouter::new()
        .routes(routes!(name))
        .routes(routes!(ping))
        .routes(routes!(id))
        .routes(routes!(browse))
        .routes(routes!(look_up))
        .with_state(Api { store: store.clone(), instance, heavy_pages })
        .merge(availability::routes(store))
        .split_for_parts();
    let about = "The routes of DShop's Products service. Paths and parameter names match in any letter case.";
    let routes = routes.merge(description::routes(described, "Stockroom read API", about));
    // A router's own layers run after it has matched the path, so this one goes around it.
    Router::new().fallback_service(routes).layer(map_request(like_asp_net))
}

/// ASP.NET matches paths in any letter case, and with or without a final slash.
async fn like_asp_net(mut request: Request) -> Request {
    let mut path = request.uri().path().to_ascii_lowercase();
    if path.len() > 1 && path.ends_with('/') && path != "/docs/" {
        path.pop();
    }
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(uri) = Uri::try_from(path + &query) {
        *request.uri_mut() = uri;
    }
    request
}

/// The service's name
#[utoipa::path(get, path = "/", responses((status = OK, body = str)))]
async fn name() -> &'static str {
    "DShop Products Service"
}

/// Consul's check
#[utoipa::path(get, path = "/ping", responses((status = OK, description = "The process is running.")))]
async fn ping() {}

/// This instance's id, which is new at every start
#[utoipa::path(get, path = "/id", responses((status = OK, body = str)))]
async fn id(State(api): State<Api>) -> String {
    api.instance.simple().to_string()
}

/// One product
#[utoipa::path(get, path = "/products/{id}", params(("id" = String, Path, description = "A GUID or a SKU.")), responses(
    (status = OK, body = ProductBody),
    (status = NOT_FOUND, description = "There is no such product. The body is empty."),
    (status = "default", body = Problem),
))]
async fn look_up(
    State(Api { store, .. }): State<Api>,
    id: Result<Path<String>, PathRejection>,
) -> Result<Response, Problem> {
    let id = id?;
    let (guid, sku) = (id.parse().ok(), id.parse().ok());
    if guid.is_none() && sku.is_none() {
        return Err(Problem::bad_request("'id' must be a GUID or a SKU."));
    }
    let read = |store: Store| async move {
        let id = match &sku {
            Some(sku) => store.bearer_of_sku(sku).await?,
            None => guid,
        };
        let Some(id) = id else { return Ok(None) };
        store.product_without_settings(id).await
    };
    Ok(match store.promptly(read).await? {
        Some(product) => Json(ProductBody::from(product)).into_response(),
        // DShop's gateway would take any body for a product, and answer 200.
        None => StatusCode::NOT_FOUND.into_response(),
    })
}

/// A page of products
///
/// In order of id; with a price range, of price and then id. `orderBy` and `sortOrder` are accepted and ignored.
#[utoipa::path(get, path = "/products", params(BrowseParameters), responses(
    (status = OK, body = PageBody, description = "With no match every number is 0."),
    (status = "default", body = Problem),
))]
async fn browse(
    State(Api { store, heavy_pages, .. }): State<Api>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Response, Problem> {
    let browse = Browse::read(&parameters)?;
    let permit = async || {
        let busy = "Too many large pages are being read. Try again shortly.";
        let permit = timeout(WAIT_FOR_HEAVY_PAGES, heavy_pages.clone().acquire_owned()).await;
        permit.map_err(|_| Problem::unavailable(busy))
    };
    let mut held = None;
    if browse.size > LIGHT_PAGE {
        held = Some(permit().await?);
    }
    let read = |store: Store| async move {
        let (parts, total) = tokio::join!(
            store.product_page(browse.prices, browse.skip(), browse.size),
            store.count_products(browse.prices)
        );
        // The read can outlive the request, so it owns the permit meanwhile.
        Ok((parts?, total?, held))
    };
    let (parts, total, mut held) = store.promptly(read).await?;
    if held.is_none() && !parts.iter().all(PagePart::is_read) {
        held = Some(permit().await?);
    }

    let totals = browse.totals(parts.iter().map(PagePart::count).sum(), total);
    let tail = format!("],{}", json(&totals).trim_start_matches('{'));
    let mut separator = "";
    // The permit goes with the body, which reads each part only once the last has been taken.
    let items = stream::iter(parts).then(move |part| {
        let (store, _held) = (store.clone(), &held);
        async move { store.promptly(|store| async move { store.read_part(part).await }).await }
    });
    let items = items.map_ok(move |products| {
        let item = |product| {
            std::mem::replace(&mut separator, ",").to_owned() + &json(&ProductBody::from(product))
        };
        products.into_iter().map(item).collect::<String>()
    });
    let text = |text: String| stream::iter([Ok::<_, StoreError>(text)]);
    let body = Body::from_stream(text(r#"{"items":["#.into()).chain(items).chain(text(tail)));
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("text, numbers and GUIDs always serialise")
}
