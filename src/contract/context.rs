//! The `message_context` header, which DShop's consumers must be able to read in every answer.

use jiff::{SignedDuration, Timestamp};
use serde_json::{json, value::RawValue};
use uuid::Uuid;

use super::json;

/// How far ahead of ours a sender's clock may run.
pub(super) const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(1);

const TEXT_MEMBERS: [&str; 8] =
    ["$id", "traceId", "spanContext", "connectionId", "name", "origin", "resource", "culture"];

#[derive(Debug, Default, PartialEq)]
pub struct Context {
    /// Whether DShop could read the header, so that it may be passed on as it is.
    pub readable: bool,
    id: Option<Uuid>,
    pub user_id: Option<Uuid>,
    pub created_at: Option<Timestamp>,
    /// Jaeger's `trace:span:parent:flags`.
    pub span: Option<String>,
}

impl Context {
    pub fn read(header: Option<&str>, now: Timestamp) -> Self {
        let mut context = Self::default();
        let Some(header) = header else { return context };
        let mut members_fit = true;
        let parsed = json::for_each_member(header.as_bytes(), |name, value| {
            members_fit &= context.take_in(name, value);
            true
        });
        context.readable = parsed.is_ok() && members_fit;
        // A date far ahead would make every later update stale, and .NET's default date is no date.
        let plausible = Timestamp::UNIX_EPOCH..=now.checked_add(CLOCK_TOLERANCE).unwrap_or(now);
        context.created_at = context.created_at.filter(|date| plausible.contains(date));
        context
    }

    /// Says whether the member has a type that DShop's class can hold.
    fn take_in(&mut self, name: &str, value: &RawValue) -> bool {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        let guid =
            || json::text(value).filter(|text| !text.starts_with("urn:"))?.parse::<Uuid>().ok();
        if is("id") {
            self.id = guid();
            self.id.is_some()
        } else if is("createdAt") {
            self.created_at = json::time(value);
            self.created_at.is_some()
        } else if is("userId") {
            self.user_id = guid().filter(|user| !user.is_nil());
            guid().is_some()
        } else if is("resourceId") {
            guid().is_some()
        } else if is("retries") {
            value.get().parse::<i32>().is_ok()
        } else if TEXT_MEMBERS.into_iter().any(is) {
            if is("spanContext") {
                self.span = json::text(value).map(String::from);
            }
            !value.get().starts_with(['{', '['])
        } else {
            // These make .NET's reader look for a class or an earlier object.
            !matches!(name, "$type" | "$ref" | "$values")
        }
    }

    /// A header to send in place of one that is missing or unreadable. It keeps the id, if there
    /// is one, because the cancel saga finds its place by it.
    pub fn fresh_header(&self, created_at: Option<Timestamp>) -> String {
        let mut header =
            json!({ "id": self.id.unwrap_or_else(Uuid::new_v4), "name": "", "origin": "" });
        if let Some(created_at) = created_at {
            header["createdAt"] = json!(created_at);
        }
        header.to_string()
    }
}
