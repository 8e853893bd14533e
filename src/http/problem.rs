//! An error response, in the shape of DShop's own.

use axum::{
    Json,
    extract::rejection::PathRejection,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use tracing::debug;
use utoipa::ToSchema;

use crate::{
    domain::{Code, Refusal},
    error::Error,
    store::StoreError,
};

/// In seconds.
pub const RETRY_AFTER_HEADER: [(header::HeaderName, &str); 1] = [(header::RETRY_AFTER, "1")];

#[derive(Clone, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    code: &'static str,
    pub message: String,
    /// With `unknown_parameter`: the name that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<String>,
    /// With `unknown_parameter`: the most similar known name, unless the route takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    nearest: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), parameter: None, nearest: None }
    }

    /// The outcome of a change is unknown.
    pub fn pending(message: impl Into<String>) -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "pending", message)
    }

    pub fn unknown_parameter(parameter: String, nearest: Option<String>) -> Self {
        let hint = match &nearest {
            Some(nearest) => format!("The nearest known name is '{nearest}'."),
            None => "This route takes none.".into(),
        };
        let message = format!("'{parameter}' is not a known parameter or field. {hint}");
        let problem = Self::new(StatusCode::BAD_REQUEST, "unknown_parameter", message);
        Self { parameter: Some(parameter), nearest, ..problem }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_parameter", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "wrong_role", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    pub fn busy() -> Self {
        Self::unavailable("Too many requests are under way. Try again shortly.")
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }
}

impl From<StoreError> for Problem {
    /// The cause of an outage names our servers, so it goes to the log and not to the caller.
    fn from(error: StoreError) -> Self {
        debug!(%error, "a request failed");
        if matches!(error, StoreError::Malformed(_)) {
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, "malformed", error.to_string());
        }
        Self::unavailable("The database is unavailable. Try again shortly.")
    }
}

/// For callers who have a token, and so may hear the cause.
impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        match error {
            Error::Refused(_) | Error::Usage(_) => Self::bad_request(error.to_string()),
            Error::Unreachable(_) | Error::Output(_) => Self::unavailable(error.to_string()),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

/// For a request that is wrong in itself.
impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let is_too_large = refusal.code == Code::MessageTooLarge;
        let status =
            if is_too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
        Self::new(status, refusal.code.into(), refusal.reason)
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl IntoResponse for Problem {
    /// The response also carries the problem itself, for the console to show as a page.
    fn into_response(self) -> Response {
        let is_retryable =
            matches!(self.status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT);
        let retry_after = is_retryable.then_some(RETRY_AFTER_HEADER);
        (self.status, retry_after, axum::Extension(self.clone()), Json(self)).into_response()
    }
}
