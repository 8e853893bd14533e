//! The warehouse's spreadsheets: the catalogue, shelf counts and deliveries.
//!
//! This module knows files and nothing of the stock. It says what each row holds, or why it cannot
//! be read; whether a product exists, or is listed twice, is for the caller to find out.

mod catalogue;
mod cell;
mod choices;
mod columns;
mod delimited;
mod error;
mod escape;
mod export;
mod header;
mod naming;
mod number;
mod prices;
mod row;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod units;
mod workbook;

pub use catalogue::{CatalogueRow, Values, read_catalogue};
pub use choices::{Choice, Choices};
pub use columns::{Column, EXPORTED, says_total};
pub use error::{Problem, SheetError};
pub use export::{CsvWriter, Field};
pub use naming::{Naming, split_barcodes};
pub use table::headings;
pub use time::{TimeError, parse_end, parse_start, parse_time};
pub use units::{Purpose, UnitsRow, read_units};

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// The most that a workbook, which is a zip archive, may hold once unpacked.
pub const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// The most rows below the header. Empty rows do not count.
pub const MAX_ROWS: usize = 500_000;

/// What a file holds. Every row that is not empty is in `rows`, has `problems`, or is in a notice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sheet<T> {
    pub rows: Vec<T>,
    /// In the order of the file. One row may have several.
    pub problems: Vec<Problem>,
    /// Choices made in reading the file that its owner should hear about.
    pub notices: Vec<String>,
}

/// A notice that names the first few of these rows, if there are any.
pub fn about_rows(what: &str, rows: &[u32]) -> Option<String> {
    let named: Vec<_> = rows.iter().take(10).map(u32::to_string).collect();
    match rows.len() - named.len() {
        _ if rows.is_empty() => None,
        0 => Some(format!("{what}: {}.", named.join(", "))),
        more => Some(format!("{what}: {}, and {more} more.", named.join(", "))),
    }
}
