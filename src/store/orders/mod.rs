//! The ledger: the collection `Reservations`.

mod claims;
pub(super) mod document;
mod queries;

pub use claims::{CLAIM_SIZE, Chore, Claim};
pub use queries::OrderFilter;
