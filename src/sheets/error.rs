//! What can be wrong with one row, and with a file as a whole.

use std::{borrow::Cow, fmt, io, path::PathBuf};

use super::{MAX_FILE_BYTES, MAX_ROWS, MAX_UNPACKED_BYTES};

/// Why one cell cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// The number that a spreadsheet program shows beside the row.
    pub row: u32,
    /// The column's heading in lower case, or its letter where it has none.
    pub column: Cow<'static, str>,
    pub cause: Cow<'static, str>,
}

impl Problem {
    pub fn new(
        row: u32,
        column: impl Into<Cow<'static, str>>,
        cause: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { row, column: column.into(), cause: cause.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row, column, cause } = self;
        write!(f, "row {row}, column {column}: {cause}")
    }
}

/// Why a file cannot be used at all. Each message ends with the remedy.
#[derive(Debug, thiserror::Error)]
pub enum SheetError {
    #[error("cannot read {}: {cause}; check the path and its permissions", path.display())]
    CannotOpen { path: PathBuf, cause: io::Error },

    #[error("the file is past the limit of {} MiB; split it into smaller files", MAX_FILE_BYTES >> 20)]
    TooLarge,

    #[error(
        "the workbook unpacks to too much (the limit is {} MiB, and less for a small file); \
         save the worksheet as CSV, or split it",
        MAX_UNPACKED_BYTES >> 20
    )]
    UnpacksTooLarge,

    #[error("the workbook spans too many cells for its format; save it as .xlsx, or as CSV")]
    TooManyCells,

    #[error("a cell is too long to be part of a product; shorten it")]
    CellTooLong,

    #[error("the file is past the limit of {MAX_ROWS} rows; split it into smaller files")]
    TooManyRows,

    #[error("row {row} is too long to be a product; look there for a quotation mark left open")]
    RowTooLong { row: u32 },

    #[error(
        "row {row} has a quotation mark that is not closed, so the rows below it run together; \
         close or remove it"
    )]
    OpenQuote { row: u32 },

    #[error("the file is empty; it needs a header row, with {wanted}")]
    Empty { wanted: String },

    #[error(
        "no header row was found; put one above the products, with {wanted}, or say what yours \
         means, with options such as --column name=HEADING"
    )]
    NoHeader { wanted: String },

    #[error(
        "the header in row {row} lacks `{missing}`. It needs {wanted}; if it has that under \
         another heading, say so, as with {option}"
    )]
    MissingColumn { row: u32, missing: &'static str, wanted: String, option: String },

    #[error(
        "the header in row {row} has no column {heading} that this kind of file can use; correct \
         the --column option"
    )]
    NoSuchHeading { row: u32, heading: String },

    #[error("--default {column}: {cause}")]
    BadDefault { column: Cow<'static, str>, cause: Cow<'static, str> },

    #[error(
        "the header in row {row} has `{heading}` twice, in columns {first} and {second}; \
         rename or delete one"
    )]
    ColumnTwice { row: u32, heading: &'static str, first: String, second: String },

    #[error(
        "the file was opened in the wrong character set before it was saved, so its letters are \
         garbled; open the original again, and choose Unicode (UTF-8)"
    )]
    Garbled,

    #[error(
        "both {} and {} may be the number of units; say which, with {} or {}",
        headings[0], headings[1], options[0], options[1]
    )]
    TwoNumbers { headings: [String; 2], options: [String; 2] },

    #[error(
        "the file's `on hand` is that of all locations together; add a `count` column, or start \
         from `stockroom product export --location`"
    )]
    AllLocations,

    #[error(
        "the file is an export, so its `on hand` is the stock when it was exported, and not a \
         count; add a `count` column, or if every number under `on hand` was counted, say so with \
         --column 'count=on hand'"
    )]
    ExportWithoutCount,

    #[error(
        "the column {heading} may be the location; add {} if it is, or {} if it is not",
        options[0], options[1]
    )]
    MayBeLocation { heading: String, options: [String; 2] },

    #[error(
        "the file is not in Unicode, and may be in {encoding}, in which it reads {sample}. If that \
         is right, add --encoding {encoding}. If not, name the right one, such as windows-1250, \
         windows-1252 or macintosh, or save the file as CSV in UTF-8"
    )]
    DoubtfulEncoding { encoding: &'static str, sample: String },

    #[error(
        "the file is neither in Unicode nor in {encoding}, in which it reads {sample}. Name its \
         character set, as with --encoding macintosh, or save it as CSV in UTF-8"
    )]
    WrongEncoding { encoding: &'static str, sample: String },

    #[error("the file is {kind}; save it as .xlsx, or as CSV in UTF-8")]
    Unsupported { kind: &'static str },

    #[error("the file is damaged ({detail}); open it in a spreadsheet program and save it again")]
    Damaged { detail: String },

    #[error(
        "several worksheets have the columns ({}); hide or delete all but one, or save that one \
         as CSV",
        names.join(", ")
    )]
    SeveralWorksheets { names: Vec<String> },
}

impl SheetError {
    pub(super) fn damaged(detail: impl fmt::Display) -> Self {
        Self::Damaged { detail: detail.to_string() }
    }
}

/// A cell's text as a message shows it: short, on one line, and harmless to a terminal.
pub(super) fn quoted(text: &str) -> String {
    let mut characters = text.chars().map(|c| match c {
        '\u{80}'..='\u{9f}' => char::REPLACEMENT_CHARACTER,
        c if c.is_control() => ' ',
        c => c,
    });
    let shown: String = characters.by_ref().take(48).collect();
    let more = if characters.next().is_some() { "…" } else { "" };
    format!("`{shown}{more}`")
}

/// The letters that a spreadsheet program shows above a column; the first is column 0.
pub(super) fn column_letters(column: u32) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => letter.to_string(),
        above => format!("{}{letter}", column_letters(above - 1)),
    }
}
