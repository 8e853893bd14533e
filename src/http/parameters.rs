//! Reads a query string.

use std::{fmt::Display, str::FromStr};

use axum::{extract::FromRequestParts, http::request::Parts};
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{TimeZone, TimeZoneDatabase},
};
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::{clock, sheets::TimeError};

const MAX_VALUE_BYTES: usize = 1_000;

/// A blank value is no value, since a form sends its empty fields too.
pub struct Parameters<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let wrong =
            |error: &dyn Display| Problem::bad_request(format!("A parameter is wrong: {error}."));
        let given: Vec<(String, String)> =
            serde_urlencoded::from_str(parts.uri.query().unwrap_or_default())
                .map_err(|error| wrong(&error))?;
        if given.iter().any(|(_, value)| value.len() > MAX_VALUE_BYTES) {
            return Err(wrong(&format!("it may have {MAX_VALUE_BYTES} bytes at most")));
        }
        let filled = given.iter().map(|(name, value)| (name, value.trim()));
        let filled: Vec<_> = filled.filter(|(_, value)| !value.is_empty()).collect();
        let query = serde_urlencoded::to_string(filled).map_err(|error| wrong(&error))?;
        serde_urlencoded::from_str(&query).map(Self).map_err(|error| wrong(&error))
    }
}

pub fn parsed<T: FromStr<Err: Display>>(
    name: &str,
    text: Option<&str>,
) -> Result<Option<T>, Problem> {
    let value = text.map(str::parse).transpose();
    value.map_err(|error| Problem::bad_request(format!("'{name}' is wrong: {error}.")))
}

/// Without a name, this computer's.
pub fn zone(name: Option<&str>) -> Result<TimeZone, Problem> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    // A container often has no database of its own.
    let zone = TimeZoneDatabase::bundled().get(name);
    zone.map_err(|_| Problem::bad_request("'zone' must be a time zone such as Europe/Warsaw."))
}

pub fn time(
    name: &str,
    text: Option<&str>,
    zone: &TimeZone,
    reader: fn(&str, &ZonedDateTime) -> Result<Timestamp, TimeError>,
) -> Result<Option<Timestamp>, Problem> {
    let time = text.map(|text| reader(text, &clock::now().to_zoned_datetime(zone.clone())));
    time.transpose().map_err(|error| Problem::bad_request(format!("'{name}' is wrong: {error}.")))
}
