//! The console's addresses, and what all its responses have in common.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request},
    http::{StatusCode, header},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodRouter, get},
};
use maud::html;

use super::{
    dead_letters, frame::Frame, order, order_change, orders, overview, product, products, reorder,
    reports, scan, sign_in, upload, verify,
};
use crate::{
    http::{
        access::{Access, guard},
        gate::{Gate, pass},
        known_names::{QueryNames, reject_unknown_query_names},
        problem::{Problem, RETRY_AFTER_HEADER},
    },
    service::Service,
};

const POLICY: &str = "default-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const MAX_FORM_BYTES: usize = 512 << 10;

const QUERY_NAMES: &[(&str, &[&str])] = &[
    ("/console/dead-letter", &["id"]),
    ("/console/dead-letters", &["redriven", "discarded", "page", "results"]),
    ("/console/order", &["id", "done", "replay"]),
    (
        "/console/orders",
        &["state", "product", "before", "after", "undecided", "oldest", "page", "results"],
    ),
    ("/console/product", &["id", "page", "results"]),
    ("/console/products", &["q", "lowest", "page", "results"]),
    ("/console/reorder", &["page", "results"]),
    ("/console/scan", &["task", "code"]),
    ("/console/sign-in", &["next"]),
    ("/console/upload", &["id", "confirmed"]),
    ("/console/upload.csv", &["id"]),
    ("/console/uploads", &["sort"]),
    ("/console/verify", &["page", "results"]),
];

pub fn routes(service: Service, access: Arc<Access>) -> Router {
    let slow = Router::new()
        .route("/console/uploads", get(upload::list).post(upload::begin))
        .layer(DefaultBodyLimit::max(upload::MAX_BYTES))
        .route("/console/dead-letters", get(dead_letters::list).post(dead_letters::change))
        .route("/console/dead-letter", get(dead_letters::show))
        .route_layer(from_fn_with_state(Gate::slow(), pass));
    let check_query =
        from_fn_with_state(QueryNames::from_table(QUERY_NAMES), reject_unknown_query_names);
    let quick = from_fn_with_state(Gate::quick(), pass);
    Router::new()
        .route("/", get(overview::show).layer(Extension(overview::Kept::start(&service))))
        .route("/console/products", get(products::list))
        .route("/console/product", get(product::show))
        .route("/console/orders", get(orders::list))
        .route("/console/order", get(order::show).post(order_change::submit_form))
        .route("/console/reorder", get(reorder::list).layer(Extension(reorder::Kept::default())))
        .route("/console/scan", get(scan::show).post(scan::book))
        .route("/console/time", get(scan::get_server_time))
        .route("/console/upload", get(upload::show).post(upload::change))
        .route("/console/upload.csv", get(upload::download))
        .route("/console/reports", get(reports::show))
        .route(
            "/console/verify",
            get(verify::show).post(verify::begin).layer(Extension(verify::Kept::default())),
        )
        .route_layer(quick)
        .merge(slow)
        .layer(Extension(upload::Uploads::default()))
        .route_layer(check_query.clone())
        .route_layer(from_fn(problems_as_pages))
        .route_layer(from_fn_with_state(access.clone(), guard))
        .with_state(service)
        .merge(sign_in::routes(access).route_layer(check_query))
        .route_layer(from_fn(problems_as_pages))
        .route("/console", get(Redirect::to("/")))
        .route("/console/console.css", asset("text/css", include_str!("console.css")))
        .route("/console/console.js", asset("text/javascript", include_str!("console.js")))
        .route("/console/scan.js", asset("text/javascript", include_str!("scan/scan.js")))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(from_fn(with_policies))
}

fn asset(content_type: &'static str, content: &'static str) -> MethodRouter {
    get(([(header::CONTENT_TYPE, content_type)], content))
}

async fn with_policies(request: Request, next: Next) -> impl IntoResponse {
    let policies = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (policies, next.run(request).await)
}

/// It stands on both sides of the guard: inside it knows the visitor, and outside it meets refusals.
async fn problems_as_pages(frame: Frame, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let Some(Problem { status, message, .. }) = response.extensions_mut().remove() else {
        return response;
    };
    if status == StatusCode::UNAUTHORIZED {
        let page = sign_in::page(&frame.address, None);
        return (status, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response();
    }
    if status == StatusCode::GATEWAY_TIMEOUT {
        let content = html! { p.notice.warning role="alert" { (message) } };
        return (status, RETRY_AFTER_HEADER, frame.page("No reply yet", content)).into_response();
    }
    let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
    let content = html! {
        p.notice.bad role="alert" { (message) }
        @if status == StatusCode::BAD_REQUEST { p { "Go back, and correct it." } }
    };
    (status, frame.page(title, content)).into_response()
}

/// For routes that programs call, and that the console's downloads lead to as well.
pub async fn problems_as_pages_for_browsers(
    frame: Frame,
    request: Request,
    next: Next,
) -> Response {
    let wanted = request.headers().get(header::ACCEPT);
    if wanted.is_some_and(|wanted| wanted.as_bytes().starts_with(b"text/html")) {
        problems_as_pages(frame, request, next).await
    } else {
        next.run(request).await
    }
}
