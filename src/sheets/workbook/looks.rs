//! What every format of workbook provides, and how its values become cells.

use std::ops::Range;

use calamine::DataRef;
use ssfmt::{FormatOptions, NumberFormat};

use crate::sheets::{SheetError, cell::Cell};

pub const MAX_WORKSHEETS: usize = 256;

/// Excel's own limit.
const MAX_FORMAT_BYTES: usize = 255;

/// A cell that is not blank, after its row and column, both from 0.
pub type Placed<'a> = ((u32, u32), Cell<'a>);

pub type Cells<'a> = Box<dyn Iterator<Item = Result<Placed<'a>, SheetError>> + 'a>;

pub trait Workbook {
    fn sheets(&self) -> &[calamine::Sheet];

    /// Row by row.
    fn cells(&mut self, sheet: usize) -> Result<Cells<'_>, SheetError>;

    /// Readies the one worksheet that is read whole.
    fn survey(&mut self, sheet: usize) -> Result<Hidden, SheetError>;
}

/// In ascending order, and from 0.
#[derive(Clone, Default)]
pub struct Hidden {
    pub rows: Vec<Range<u32>>,
    pub columns: Vec<Range<u32>>,
}

impl Hidden {
    pub fn has_row(&self, row: u32) -> bool {
        let next = self.rows.partition_point(|rows| rows.end <= row);
        self.rows.get(next).is_some_and(|rows| rows.contains(&row))
    }

    pub fn has_column(&self, column: u32) -> bool {
        self.columns.iter().any(|columns| columns.contains(&column))
    }
}

/// A number format other than the general one.
pub struct Format(NumberFormat);

impl Format {
    pub fn parse(code: &str) -> Option<Self> {
        let is_plain = ["general", "@"].iter().any(|plain| code.eq_ignore_ascii_case(plain));
        (!is_plain && code.len() <= MAX_FORMAT_BYTES)
            .then(|| NumberFormat::parse(code).ok().map(Self))?
    }

    pub fn show(&self, value: f64) -> Option<String> {
        let is_ordinary = value == 0.0 || (1e-9..1e15).contains(&value.abs());
        is_ordinary.then(|| self.0.try_format(value, &FormatOptions::default()).ok())?
    }
}

/// `None` for a blank. A formula stands for the result that was saved with it.
pub fn convert<'a>(
    value: DataRef<'a>,
    show: impl FnOnce(f64) -> Option<String>,
) -> Option<Cell<'a>> {
    let number = |value| Some(Cell::Number { value, shown: show(value) });
    match value {
        DataRef::Empty => None,
        DataRef::String(text) => Cell::from_text(text),
        DataRef::SharedString(text) => Cell::from_text(text),
        DataRef::Int(value) => number(value as f64),
        DataRef::Float(value) => number(value),
        DataRef::Bool(value) => Cell::from_text(if value { "TRUE" } else { "FALSE" }),
        DataRef::Error(error) => Some(Cell::formula_error(&error.to_string())),
        DataRef::DateTime(date) => Some(Cell::Date(date.to_string())),
        DataRef::DateTimeIso(date) | DataRef::DurationIso(date) => Some(Cell::Date(date)),
    }
}
