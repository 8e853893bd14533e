//! `POST /commands/<command>`: any command, through the queue like all others.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Path, State, rejection::PathRejection},
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use tracing::debug;
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{
    access::{Access, Caller, bearer_token},
    bodies::Bodies,
    command_fields::get_field_names,
    known_names::{check_json_names, check_query_names},
    problem::Problem,
};
use crate::{
    client::{Answered, Gateway, Request},
    clock,
    contract::{self, Undecodable},
    domain::{Code, Kind},
    service::Service,
};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

const MAX_KEY_BYTES: usize = 255;

/// Version 00 has 55 bytes, and later versions may append fields.
const MAX_TRACEPARENT_BYTES: usize = 512;

struct Commands {
    access: Arc<Access>,
    gateway: Gateway,
    bodies: Bodies,
}

pub fn routes(service: &Service, access: Arc<Access>) -> OpenApiRouter {
    let commands = Commands { access, gateway: Gateway::new(service), bodies: Bodies::default() };
    OpenApiRouter::new().routes(routes!(send)).with_state(Arc::new(commands))
}

/// Send a command through the queue, and wait for its answer
///
/// The bodies are those of the messages, which `docs/asyncapi.json` describes.
#[utoipa::path(
    post,
    path = "/commands/{command}",
    params(
        ("command" = String, Path, example = "reserve_products"),
        ("Idempotency-Key" = Option<String>, Header, description = "A command is applied once for each key and token name."),
        ("traceparent" = Option<String>, Header, description = "The W3C trace context of the command's span."),
    ),
    request_body(content = Object, example = json!({ "orderId": "SO-1001", "products": { "POT-1L": 2 } })),
    responses(
        (status = OK, body = Object, description = "Done. The body is the answer's."),
        (status = GATEWAY_TIMEOUT, body = Problem, description = "`pending`: it is queued, and has no reply yet. Send it again with the same key.",
            headers(("Retry-After" = u32, description = "In seconds."))),
        (status = CONFLICT, body = Object, description = "Refused. The body has the `code` and the `reason`."),
        (status = UNPROCESSABLE_ENTITY, body = Object, description = "The key was used for other content."),
        (status = "default", body = Problem, description = "400 unreadable or an unknown field, 401 no token, 403 wrong role, 404 no such command, 413 too large, 503 busy or unconfirmed."),
    )
)]
async fn send(
    State(commands): State<Arc<Commands>>,
    name: Result<Path<String>, PathRejection>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let caller = match bearer_token(&headers) {
        Some(secret) => commands.access.bearer_of(&secret).await?,
        None => None,
    };
    let Some(Caller { name: actor, role }) = caller else {
        let message = "A command needs a bearer token. Make one with `stockroom token create`.";
        let problem = Problem::new(StatusCode::UNAUTHORIZED, "wrong_token", message);
        return Ok(([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response());
    };
    let kind: Option<Kind> = name?.parse().ok();
    let (kind, field_names) = kind
        .zip(kind.and_then(get_field_names))
        .ok_or_else(|| Problem::not_found("There is no such command."))?;
    if !role.may_send(kind) {
        return Err(Problem::forbidden(format!("The role {role} may not send {kind}.")));
    }
    check_query_names(&uri, &[])?;
    let key = idempotency_key(&headers)?;
    let (body, _permit) = commands.bodies.read(body).await?;
    check_json_names(&body, field_names)?;
    if let Err(Undecodable { refusal, .. }) = contract::decode(kind, &body, clock::now())
        && matches!(refusal.code, Code::InvalidMessage | Code::MessageTooLarge)
    {
        return Err(refusal.into());
    }

    let (message_id, traceparent) = (build_message_id(&actor, &key), get_traceparent(&headers));
    let request = Request { kind, body: body.into(), message_id, actor, role, traceparent };
    let again = "Send it again with the same Idempotency-Key.";
    let response = match commands.gateway.ask(request).await {
        Ok(Some(answered)) => respond(answered),
        Ok(None) => Problem::pending(format!("It has no reply yet. {again}")).into_response(),
        Err(error) => {
            debug!(%error, "a command over HTTP was not confirmed");
            Problem::unavailable(format!("RabbitMQ has not confirmed it. {again}")).into_response()
        }
    };
    Ok(([(IDEMPOTENCY_KEY, key)], response).into_response())
}

/// Without one it gets a new one, which the response gives.
fn idempotency_key(headers: &HeaderMap) -> Result<String, Problem> {
    let Some(key) = headers.get(IDEMPOTENCY_KEY) else { return Ok(Uuid::new_v4().to_string()) };
    let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    key.map(Into::into)
        .ok_or_else(|| Problem::bad_request("Idempotency-Key must have 1 to 255 ASCII characters."))
}

/// Scopes `key` by `token_name`. The name is percent-encoded, so that no two pairs give one id.
fn build_message_id(token_name: &str, key: &str) -> String {
    format!("{}/{key}", token_name.replace('%', "%25").replace('/', "%2F"))
}

/// An invalid header is ignored, as the W3C specification requires.
fn get_traceparent(headers: &HeaderMap) -> Option<String> {
    let value = headers.get("traceparent")?.to_str().ok()?;
    (value.len() <= MAX_TRACEPARENT_BYTES).then(|| value.into())
}

fn respond(Answered { reply, replay, body, .. }: Answered) -> Response {
    let status = match reply.code.as_deref() {
        None => StatusCode::OK,
        Some(code) if code == <&str>::from(Code::MessageConflict) => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        Some(_) => StatusCode::CONFLICT,
    };
    let headers =
        [("content-type", "application/json"), ("replay", if replay { "true" } else { "false" })];
    (status, headers, body).into_response()
}
