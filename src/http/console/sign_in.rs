//! Signing in with a token, and out.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use maud::{Html, html};
use serde::Deserialize;

use super::{form::Fields, frame::document};
use crate::http::{
    access::Access,
    parameters::Parameters,
    problem::Problem,
    session_id::{SessionId, build_removal_cookie},
};

#[derive(Deserialize)]
struct Next {
    next: Option<String>,
}

pub fn routes(access: Arc<Access>) -> Router {
    let show = async |Parameters(Next { next })| page(next.as_deref().unwrap_or("/"), None);
    Router::new()
        .route("/console/sign-in", get(show).post(sign_in))
        .route("/console/sign-out", post(sign_out))
        .with_state(access)
}

/// `next` is where to go afterwards.
pub fn page(next: &str, problem: Option<&str>) -> Html {
    let body = html! {
        main.entrance {
            h1.brand { "Stockroom" }
            form.card method="post" action="/console/sign-in" {
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                input type="hidden" name="next" value=(next);
                label { "Your token"
                    input type="password" name="token" autocomplete="current-password" required autofocus;
                }
                button { "Sign in" }
                p.faint { "Whoever runs Stockroom makes one with " code { "stockroom token create" } "." }
            }
        }
    };
    document("Sign in", body)
}

async fn sign_in(
    State(access): State<Arc<Access>>,
    headers: HeaderMap,
    fields: Fields,
) -> Result<Response, Problem> {
    fields.check_names(&["token", "next"])?;
    // Anything else could lead to another site.
    let is_ours = |next: &&str| next.starts_with("/console/") && next.parse::<Uri>().is_ok();
    let next = fields.text("next").filter(is_ours).unwrap_or("/");
    let secret = fields.text("token").unwrap_or_default();
    let Some(session_id) = access.create_session(secret.as_bytes()).await? else {
        let page = page(next, Some("That is no token, or it has been revoked."));
        return Ok((StatusCode::FORBIDDEN, page).into_response());
    };
    if let Some(previous_id) = SessionId::from_headers(&headers) {
        access.delete_session(&previous_id).await?;
    }
    let origin = headers.get(header::ORIGIN);
    let is_https = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    Ok(([(header::SET_COOKIE, session_id.to_cookie(is_https))], Redirect::to(next)).into_response())
}

async fn sign_out(
    State(access): State<Arc<Access>>,
    headers: HeaderMap,
    fields: Fields,
) -> Result<impl IntoResponse, Problem> {
    fields.check_names(&[])?;
    if let Some(session_id) = SessionId::from_headers(&headers) {
        access.delete_session(&session_id).await?;
    }
    Ok(([(header::SET_COOKIE, build_removal_cookie())], Redirect::to("/console/sign-in")))
}
