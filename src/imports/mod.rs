//! Applies spreadsheets: a catalogue, shelf counts, or a delivery.

mod adjustments;
pub mod catalogue;
pub mod counts;
pub mod deliveries;
mod lines;
mod lost_letters;
mod matching;
mod new_ids;
mod product_change;
mod rehearsal;
pub mod scans;
mod shortages;
mod tally;

pub use lines::Line;
pub use shortages::fill_short_orders;
pub use tally::{CatalogueTally, Tally};
