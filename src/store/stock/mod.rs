//! Stock: the numbers in each product's document, and the journal in the collection `Movements`.

mod audit;
mod deliveries;
pub(super) mod document;
pub(super) mod journal;
pub(super) mod journal_sums;
pub(super) mod locations;
mod opening;
pub(super) mod prefix_cache;
mod queries;
mod rebuild;
mod repair;
mod reports;

pub use audit::Audited;
pub use deliveries::DeliveryRecord;
pub(super) use opening::Found;
pub use reports::{Movement, MovementFilter};
