//! The random id of a console session, which is all that its cookie holds.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};

use crate::store::Token;

pub const SESSION_LIFETIME: Duration = Duration::from_hours(12);

const COOKIE_NAME: &str = "stockroom";

pub struct SessionId([u8; 32]);

impl SessionId {
    pub fn generate() -> Result<Self, getrandom::Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)?;
        Ok(Self(bytes))
    }

    pub fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(header::COOKIE).into_iter();
        let cookie = values
            .flat_map(|value| Cookie::split_parse(String::from_utf8_lossy(value.as_bytes())))
            .flatten()
            .find(|cookie| cookie.name() == COOKIE_NAME)?;
        BASE64_URL_SAFE_NO_PAD.decode(cookie.value()).ok()?.try_into().ok().map(Self)
    }

    /// The value of `Set-Cookie`.
    pub fn to_cookie(&self, is_https: bool) -> String {
        Cookie::build((COOKIE_NAME, BASE64_URL_SAFE_NO_PAD.encode(self.0)))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(is_https)
            .max_age(SESSION_LIFETIME.try_into().unwrap_or_default())
            .to_string()
    }

    /// The session's key in the database.
    pub fn to_hash(&self) -> [u8; 32] {
        Token::hash(&self.0)
    }

    pub fn to_csrf_token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Token::hash(&[b"csrf ", &self.0[..]].concat()))
    }

    /// The id is not stored, so the proof cannot be used to test guesses of a weak `admin.token`.
    pub fn derive_token_proof(&self, token: &Token) -> [u8; 32] {
        Token::hash(&[b"token ", &self.0[..], &token.hash].concat())
    }
}

/// The value of `Set-Cookie` that deletes the cookie.
pub fn build_removal_cookie() -> String {
    Cookie::build(COOKIE_NAME).path("/").removal().to_string()
}
