//! A command: an action, and what is known of the message that asked for it.

use std::time::Duration;

use jiff::Timestamp;

use super::{Action, Change, Fingerprint, InboxKey, ProductAction, Role, Skus};

#[derive(Clone, Debug)]
pub struct Command {
    /// It has stand-ins for the products in `skus`, until it is resolved.
    pub action: Action,
    pub skus: Skus,
    pub fingerprint: Fingerprint,
    pub message_id: Option<String>,
    pub inbox_key: Option<InboxKey>,
    /// Who sent it.
    pub actor: Option<String>,
    /// The role of the token that sent it. `None` for a sender with its own access to the broker.
    pub role: Option<Role>,
    /// Whether it records what has already happened, as a `catch-up` file does. Shipments and
    /// expiries then apply without their checks.
    pub is_historical: bool,
    /// The sender's own date for it.
    pub sent_at: Option<Timestamp>,
    /// How long ago it first arrived.
    pub age: Duration,
    /// How much of that it has spent waiting for Orders' word, at times when that could be heard.
    pub waited: Duration,
    /// How often the database has refused its change.
    pub refusals: u32,
}

impl Command {
    pub fn new(action: Action, message_id: Option<String>) -> Self {
        Self {
            fingerprint: action.fingerprint(),
            inbox_key: message_id.as_deref().map(|id| InboxKey::new(action.kind().name(), id)),
            action,
            skus: Skus::default(),
            message_id,
            actor: None,
            role: None,
            is_historical: false,
            sent_at: None,
            age: Duration::ZERO,
            waited: Duration::ZERO,
            refusals: 0,
        }
    }

    /// When the shelf was counted, if this is a count that says so. A count is no younger than
    /// the message that carries it.
    pub fn counted_at(&self) -> Option<Timestamp> {
        let Action::Product(_, ProductAction::Adjust(adjustment)) = &self.action else {
            return None;
        };
        let Change::Count { counted_at, .. } = adjustment.change else {
            return None;
        };
        counted_at.or(self.sent_at)
    }
}
