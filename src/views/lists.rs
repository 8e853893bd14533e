//! The short lists: locations and tokens.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{domain::Location, store::Token};

#[derive(Serialize, ToSchema)]
pub struct LocationView {
    pub code: String,
    pub priority: i32,
    pub sellable: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub name: String,
    pub role: String,
    pub created_at: Timestamp,
}

impl From<Location> for LocationView {
    fn from(Location { code, priority, sellable }: Location) -> Self {
        Self { code: code.to_string(), priority, sellable }
    }
}

impl From<Token> for TokenView {
    fn from(Token { name, role, created_at, .. }: Token) -> Self {
        Self { name, role: role.to_string(), created_at }
    }
}
