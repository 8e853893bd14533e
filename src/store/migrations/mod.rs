//! Brings a database up to the present format.

mod convert;
mod format_1;
mod runner;
mod watchdog;

pub use convert::Progress;
pub(super) use convert::SCHEMA;
