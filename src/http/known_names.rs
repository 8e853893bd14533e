//! Rejects the query parameters and body fields that a route does not read. Ignoring a misspelt
//! one would give a successful response to a different request.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{MatchedPath, Request, State},
    http::Uri,
    middleware::Next,
    response::Response,
};
use serde::de::IgnoredAny;
use utoipa::openapi::{OpenApi, RefOr, path::ParameterIn};

use super::problem::Problem;
use crate::domain::Map;

/// Bounds the cost of comparing an unknown name, and the length of the error that quotes it.
const MAX_NAME_CHARS: usize = 100;

/// Json.NET's metadata, which any body may have.
const METADATA_FIELDS: [&str; 2] = ["$id", "$type"];

/// The query parameters of each route's path. A path that is absent takes none.
#[derive(Clone, Default)]
pub struct QueryNames(Arc<Map<String, Vec<String>>>);

impl QueryNames {
    pub fn from_table(table: &[(&str, &[&str])]) -> Self {
        let entries = table.iter().map(|(path, names)| {
            (path.to_string(), names.iter().map(ToString::to_string).collect())
        });
        Self(Arc::new(entries.collect()))
    }

    /// Takes them from the `GET` operations of `description`.
    pub fn from_openapi(description: &OpenApi) -> Self {
        let entries = description.paths.paths.iter().map(|(path, item)| {
            let parameters = item.get.iter().flat_map(|get| get.parameters.iter().flatten());
            let names = parameters.filter_map(|parameter| match parameter {
                RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => {
                    Some(parameter.name.clone())
                }
                RefOr::T(_) | RefOr::Ref(_) => None,
            });
            (path.clone(), names.collect())
        });
        Self(Arc::new(entries.collect()))
    }
}

pub async fn reject_unknown_query_names(
    State(QueryNames(names_by_path)): State<QueryNames>,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let known_names = names_by_path.get(path.as_str()).into_iter().flatten();
    check_query_names(request.uri(), &known_names.map(String::as_str).collect::<Vec<_>>())?;
    Ok(next.run(request).await)
}

pub fn check_query_names(uri: &Uri, known_names: &[&str]) -> Result<(), Problem> {
    let pairs: Vec<(String, String)> = serde_urlencoded::from_str(uri.query().unwrap_or_default())
        .map_err(|error| Problem::bad_request(format!("The query is invalid: {error}.")))?;
    check_pair_names(&pairs, known_names)
}

/// For the name-value pairs of a query or a form. Names are case-sensitive.
pub fn check_pair_names(pairs: &[(String, String)], known_names: &[&str]) -> Result<(), Problem> {
    let unknown = pairs.iter().find(|(name, _)| !known_names.contains(&name.as_str()));
    unknown.map_or(Ok(()), |(name, _)| Err(describe_unknown_name(name, known_names)))
}

/// Names match in any letter case, as in the decoder, which also reports a `body` that is not a
/// JSON object.
pub fn check_json_names(body: &[u8], known_names: &[&str]) -> Result<(), Problem> {
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let fields: BTreeMap<String, IgnoredAny> = serde_json::from_slice(json).unwrap_or_default();
    let is_known = |name: &str| {
        known_names.iter().chain(&METADATA_FIELDS).any(|known| known.eq_ignore_ascii_case(name))
    };
    let unknown = fields.keys().find(|name| !is_known(name));
    unknown.map_or(Ok(()), |name| Err(describe_unknown_name(name, known_names)))
}

fn describe_unknown_name(name: &str, known_names: &[&str]) -> Problem {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let normalised = name.to_lowercase().replace(['_', '-'], "");
    let get_similarity = |known: &str| strsim::jaro_winkler(&normalised, &known.to_lowercase());
    let nearest = known_names.iter().max_by(|a, b| get_similarity(a).total_cmp(&get_similarity(b)));
    Problem::unknown_parameter(name, nearest.map(ToString::to_string))
}
