//! Uploading a delivery, a count or a catalogue: choosing its columns, seeing what it would change,
//! and confirming.

mod kept;
mod options;
mod pages;
mod routes;
mod run;

pub use kept::Uploads;
pub use routes::{MAX_BYTES, begin, change, download, list, show};
