//! A batch's transaction: what it reads, what it writes, and why it failed.

mod backorders;
mod diagnose;
mod inbox;
mod load;
mod other_instances;
mod queries;
mod save;
mod transaction;
pub(super) mod writes;

pub use diagnose::{Blocked, Culprit, Diagnosis};
pub use other_instances::{DEAD_AFTER, OtherTransactions};
pub use transaction::{Aborted, Transaction};
pub(super) use transaction::{abort, commit};
pub use writes::Write;
