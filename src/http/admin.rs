//! The admin listener: health, readiness and metrics for all, and the rest for those with a token.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    middleware::{from_fn, from_fn_with_state},
    response::IntoResponse,
    routing::get,
};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};

use super::{
    access::{Access, guard},
    commands, console, description,
    known_names::{QueryNames, reject_unknown_query_names},
    reads,
};
use crate::service::Service;

pub fn admin(service: Service) -> Router {
    let access = Arc::new(Access::new(&service));
    let read_routes = reads::routes(&service);
    let query_names = QueryNames::from_openapi(read_routes.get_openapi());
    let (json, mut described) = read_routes
        .route_layer(from_fn_with_state(query_names, reject_unknown_query_names))
        .route_layer(from_fn(console::problems_as_pages_for_browsers))
        .route_layer(from_fn_with_state(access.clone(), guard))
        .merge(commands::routes(&service, access.clone()))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    described.components.get_or_insert_default().add_security_scheme("token", bearer);
    described.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let about = "All that the command line can read, and every command.";
    Router::new()
        .route("/health", get("ok\n"))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .with_state(service.clone())
        .merge(description::routes(described, "Stockroom admin API", about))
        .route_layer(from_fn_with_state(QueryNames::default(), reject_unknown_query_names))
        .merge(json)
        .merge(console::routes(service, access))
}

/// It is open to all, so the reasons, which name servers, are left to the log and the console.
async fn ready(State(service): State<Service>) -> impl IntoResponse {
    if service.telemetry.health.problems().is_empty() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn metrics(State(Service { telemetry, .. }): State<Service>) -> impl IntoResponse {
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, content_type)], telemetry.open_metrics())
}
