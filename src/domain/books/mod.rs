//! The books in memory: what a batch must load, what it has loaded, and the one way to change that.

mod apply;
mod check;
mod loaded;
mod obstacle;
mod read_set;
mod table;

pub use loaded::Books;
pub use obstacle::{Key, Obstacle};
pub use read_set::ReadSet;
pub use table::{Bug, Row, Table};
pub(super) use {apply::apply, check::Totals};
