//! The formats that calamine loads whole, each worksheet as a full grid.

use std::io::Cursor;

use calamine::{Data, DataRef, Range, Reader, Sheets};

use super::looks::{Cells, Hidden, Workbook, convert};
use crate::domain::Map;
use crate::sheets::SheetError;

/// Of all worksheets together, blank cells included. It keeps the grids within some 300 MiB.
const MAX_CELLS: u64 = 2_000_000;

/// What a pass over a worksheet has found, before calamine may load it.
#[derive(Default)]
pub struct Survey {
    pub hidden: Hidden,
    /// The numbers that have a format, as they are shown.
    pub shown: Map<(u32, u32), String>,
    size: (u32, u32),
}

impl Survey {
    /// Notes that the worksheet reaches this many rows and columns.
    pub fn reach(&mut self, rows: u32, columns: u32) -> Result<(), SheetError> {
        self.size = (self.size.0.max(rows), self.size.1.max(columns));
        check_size([&*self])
    }
}

pub fn check_size<'a>(surveys: impl IntoIterator<Item = &'a Survey>) -> Result<(), SheetError> {
    let cells = surveys.into_iter().map(|one| u64::from(one.size.0) * u64::from(one.size.1));
    if cells.sum::<u64>() > MAX_CELLS { Err(SheetError::TooManyCells) } else { Ok(()) }
}

pub struct Grids<'a> {
    values: Sheets<Cursor<&'a [u8]>>,
    surveys: Vec<Survey>,
    current: Range<Data>,
}

impl<'a> Grids<'a> {
    pub fn new(values: Sheets<Cursor<&'a [u8]>>, surveys: Vec<Survey>) -> Self {
        Self { values, surveys, current: Range::empty() }
    }
}

impl Workbook for Grids<'_> {
    fn sheets(&self) -> &[calamine::Sheet] {
        self.values.sheets_metadata()
    }

    fn survey(&mut self, sheet: usize) -> Result<Hidden, SheetError> {
        Ok(self.surveys.get(sheet).map(|survey| survey.hidden.clone()).unwrap_or_default())
    }

    fn cells(&mut self, sheet: usize) -> Result<Cells<'_>, SheetError> {
        self.current = Range::empty();
        let grid =
            self.values.worksheet_range_at(sheet).transpose().map_err(SheetError::damaged)?;
        self.current = grid.unwrap_or_default();
        let ((top, left), survey) =
            (self.current.start().unwrap_or_default(), self.surveys.get(sheet));
        Ok(Box::new(self.current.used_cells().filter_map(move |(row, column, value)| {
            let place = (top + row as u32, left + column as u32);
            let cell = convert(borrowed(value), |_| survey?.shown.get(&place).cloned())?;
            Some(Ok((place, cell)))
        })))
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Empty => DataRef::Empty,
        Data::String(text) => DataRef::SharedString(text),
        Data::Int(value) => DataRef::Int(*value),
        Data::Float(value) => DataRef::Float(*value),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::DateTime(date) => DataRef::DateTime(*date),
        Data::DateTimeIso(date) | Data::DurationIso(date) => DataRef::DateTimeIso(date.clone()),
    }
}
