//! Checks the books of a live system, and mends what it can.

mod finding;
mod orders;
mod products;
mod repair;
mod run;
mod undated_completions;
pub(super) mod unstocked;

pub use finding::{Finding, Verification};
pub use repair::repair;
pub use run::verify;
pub(super) use undated_completions::UndatedCompletions;
