//! `POST /availability`: whether a cart could be reserved just now.

use std::collections::BTreeMap;

use axum::{Json, body::Body, extract::State, http::Uri};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{
    bodies::Bodies,
    known_names::{check_json_names, check_query_names},
    problem::Problem,
};
use crate::{
    clock,
    contract::{Name, decode_question},
    domain::{Action, Availability, Command, OrderAction, availability},
    service::read_books,
    store::Store,
};

const MAX_LINES: usize = 1_000;

/// It is read as a reserve's body is.
#[derive(ToSchema)]
#[schema(example = json!({ "products": { "POT-1L": 2 } }))]
#[serde(deny_unknown_fields)]
#[expect(dead_code)]
struct Question {
    /// Units by GUID or SKU, for up to 1,000 products.
    products: BTreeMap<String, u32>,
    location: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Cart {
    available: bool,
    products: Vec<Line>,
}

#[derive(Serialize, ToSchema)]
struct Line {
    product: Name,
    wanted: u32,
    available: i64,
}

pub fn routes(store: Store) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(check)).with_state((store, Bodies::default()))
}

/// Whether a cart could be reserved just now
#[utoipa::path(post, path = "/availability", request_body = Question, responses(
    (status = OK, body = Cart, description = "What a reserve would find. Nothing is held."),
    (status = "default", body = Problem, description = "400 for a wrong body or an unknown field, 413 for one over 1 MiB, 503 when it is busy or MongoDB is away."),
))]
async fn check(
    State((store, bodies)): State<(Store, Bodies)>,
    uri: Uri,
    body: Body,
) -> Result<Json<Cart>, Problem> {
    check_query_names(&uri, &[])?;
    let (body, permit) = bodies.read(body).await?;
    check_json_names(&body, &["products", "location"])?;
    let asked =
        decode_question(&body, Uuid::new_v4().into(), clock::now()).map_err(|bad| bad.refusal)?;
    let location = if let Action::Order(_, OrderAction::Reserve { lines, terms }) = &asked.action
        && lines.iter().len() <= MAX_LINES
    {
        terms.location
    } else {
        return Err(Problem::bad_request(format!("A question may have {MAX_LINES} lines.")));
    };
    let reserve = Command { skus: asked.skus, ..Command::new(asked.action, None) };
    let read = |store: Store| async move {
        // The read can outlive the request, and is what uses the memory.
        let _permit = permit;
        Ok(availability(&read_books(&store, &[&reserve]).await?, &reserve, location))
    };
    let line = |Availability { product, wanted, available }| Line {
        product: Name(product),
        wanted,
        available,
    };
    let products: Vec<_> = store.promptly(read).await??.into_iter().map(line).collect();
    Ok(Json(Cart {
        available: products.iter().all(|line| line.available >= line.wanted.into()),
        products,
    }))
}
