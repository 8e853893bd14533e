//! All that the command line can read, as JSON. The console shows the same.

pub mod books;
pub mod csv;
pub mod operations;
pub mod reports;
mod spool;

use axum::middleware::{from_fn, from_fn_with_state};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::gate::{Gate, pass};
use crate::service::Service;

pub fn routes(service: &Service) -> OpenApiRouter {
    let slow = OpenApiRouter::new()
        .routes(routes!(reports::on_hand))
        .routes(routes!(reports::movements))
        .routes(routes!(reports::reorder))
        .routes(routes!(reports::export))
        .routes(routes!(operations::dead_letters))
        .routes(routes!(operations::dead_letter))
        .routes(routes!(operations::verify))
        .routes(routes!(operations::doctor))
        .route_layer(from_fn(spool::spool_for_http_10))
        .route_layer(from_fn_with_state(Gate::slow(), pass));
    OpenApiRouter::new()
        .routes(routes!(books::products))
        .routes(routes!(books::product))
        .routes(routes!(books::history))
        .routes(routes!(books::reservations))
        .routes(routes!(books::reservation))
        .routes(routes!(books::locations))
        .routes(routes!(operations::tokens))
        .route_layer(from_fn_with_state(Gate::quick(), pass))
        .merge(slow)
        .with_state(service.clone())
}
