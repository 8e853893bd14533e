//! `catch-up` and `resume`: brings a restored ledger up to date while no instance takes a command.

mod file;
mod replay;
mod run;

pub use replay::CaughtUp;
pub use run::{Resumed, catch_up, resume};
