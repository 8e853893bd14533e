//! The inbox: one record for each message that was decided.
//!
//! It tells a redelivery from an id that was used again. Orders do not depend on it, since the
//! ledger outlives it.

use super::{Code, Content, Fingerprint, ProductId, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InboxKey(pub [u8; 16]);

impl InboxKey {
    /// A hash is as short for any id, and spreads evenly over shards.
    pub fn new(message_name: &str, message_id: &str) -> Self {
        Self(Fingerprint::of([message_name, message_id]).short())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct InboxRecord {
    pub content: Content,
    /// What the SKU meant, in a command about one product.
    pub product: Option<ProductId>,
    /// Kept so that a redelivery cannot bring about what its sender was told did not happen.
    pub refusal: Option<Refusal>,
}

impl InboxRecord {
    pub fn of(fingerprint: Fingerprint) -> Self {
        Self { content: fingerprint.into(), product: None, refusal: None }
    }

    pub(super) fn check(&self, content: &Content) -> Result<(), Refusal> {
        if self.content.is_same_as(content) {
            return Ok(());
        }
        let reason = "This message id has already been used for a message with other content.";
        Err(Refusal::new(Code::MessageConflict, reason))
    }
}
