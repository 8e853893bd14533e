//! A posted form, which is taken only from our own pages.

use std::{fmt::Display, str::FromStr, time::Duration};

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::{HeaderMap, StatusCode, header},
};
use subtle::ConstantTimeEq;
use tokio::time::timeout;
use uuid::Uuid;

use crate::{
    client::Servers,
    domain::Kind,
    http::{
        access::{Caller, Visitor},
        known_names::check_pair_names,
        parameters::parsed,
        problem::Problem,
    },
    service::Service,
};

const ARRIVE_WITHIN: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Fields(pub Vec<(String, String)>);

/// From someone who has signed in.
pub struct Posted {
    pub caller: Caller,
    pub fields: Fields,
}

impl Fields {
    pub fn check_names(&self, known_names: &[&str]) -> Result<(), Problem> {
        check_pair_names(&self.0, known_names)
    }

    /// In the order of the page.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.trim())
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next().filter(|text| !text.is_empty())
    }

    pub fn parsed<T: FromStr<Err: Display>>(
        &self,
        name: &'static str,
    ) -> Result<Option<T>, Problem> {
        parsed(name, self.text(name))
    }

    pub fn needed<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<T, Problem> {
        self.parsed(name)?.ok_or_else(|| Problem::bad_request(format!("'{name}' is missing.")))
    }

    /// The form's change takes its id from it, and so is applied once.
    pub fn key(&self) -> Result<Uuid, Problem> {
        self.needed("key")
    }
}

impl Posted {
    /// The caller must be [`signed_in`].
    pub fn new(visitor: &Visitor, fields: Fields) -> Result<Self, Problem> {
        let given = fields.text("seal").unwrap_or_default().as_bytes();
        let is_sealed =
            visitor.seal.as_ref().is_some_and(|seal| seal.as_bytes().ct_eq(given).into());
        let caller = visitor.signed_in().filter(|_| is_sealed).cloned();
        Ok(Self { caller: caller.ok_or_else(foreign)?, fields })
    }

    /// For sending such commands under the caller's name.
    pub fn servers(&self, service: &Service, kind: Kind) -> Result<Servers, Problem> {
        let Caller { name, role } = &self.caller;
        if !role.may_send(kind) {
            return Err(Problem::forbidden(format!("The role {role} may not do this.")));
        }
        Ok(Servers { role: Some(*role), ..Servers::of(service, Some(name.clone())) })
    }
}

/// Refuses a change before its body is read.
pub fn signed_in(request: &Request) -> Result<Visitor, Problem> {
    check_origin(request.headers())?;
    let visitor = request.extensions().get::<Visitor>().filter(|one| one.signed_in().is_some());
    visitor.cloned().ok_or_else(not_signed_in)
}

pub fn not_signed_in() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "wrong_token", "Sign in to make a change.")
}

/// A browser says where a form came from: over HTTPS and on loopback in both headers, else in `Origin`.
fn check_origin(headers: &HeaderMap) -> Result<(), Problem> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours = match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
        }
        (None, None) => true,
    };
    if is_ours { Ok(()) } else { Err(foreign()) }
}

fn foreign() -> Problem {
    let message =
        "This form is not from this console, or is from before you signed in. Nothing was changed.";
    Problem::new(StatusCode::FORBIDDEN, "foreign_form", message)
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        check_origin(request.headers())?;
        let body = timeout(ARRIVE_WITHIN, Bytes::from_request(request, state)).await;
        let body = body.map_err(|_| Problem::bad_request("The form did not arrive in time."))?;
        let body =
            body.map_err(|bad| Problem::new(bad.status(), "invalid_form", bad.body_text()))?;
        serde_urlencoded::from_bytes(&body)
            .map(Self)
            .map_err(|bad| Problem::bad_request(bad.to_string()))
    }
}

impl<S: Send + Sync> FromRequest<S> for Posted {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Self::new(&signed_in(&request)?, Fields::from_request(request, state).await?)
    }
}
