//! Serves an OpenAPI description, and a page that shows it.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use utoipa::openapi::{Info, OpenApi, Server};
use utoipa_swagger_ui::Config;

/// Every address is relative, so that it is also found behind Fabio's prefix.
pub fn routes(mut description: OpenApi, title: &'static str, about: &str) -> Router {
    description.info = Info::new(title, env!("CARGO_PKG_VERSION"));
    description.info.description = Some(about.into());
    description.servers = Some(vec![Server::new("..")]);
    let description = Arc::new(description);
    Router::new()
        .route("/docs", get(Redirect::to("docs/")))
        .route("/docs/", get(async move || viewer("index.html", title)))
        .route("/docs/openapi.json", get(async move || Json(&*description).into_response()))
        .route("/docs/{file}", get(async move |Path(file): Path<String>| viewer(&file, title)))
}

fn viewer(file: &str, title: &str) -> Response {
    // The validator would use the network.
    let config = Config::from("openapi.json").validator_url("none");
    let Ok(Some(mut found)) = utoipa_swagger_ui::serve(file, Arc::new(config)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if file == "index.html" {
        let page = String::from_utf8_lossy(&found.bytes).replace("Swagger UI", title);
        found.bytes = page.into_bytes().into();
    }
    ([(header::CONTENT_TYPE, found.content_type)], found.bytes).into_response()
}
