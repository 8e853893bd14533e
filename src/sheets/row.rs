//! One row being read. It gathers problems, so that one bad cell does not hide the next.

use std::borrow::Cow;

use super::cell::{Cell, Record};
use super::choices::Choices;
use super::columns::Column;
use super::error::Problem;
use super::header::Header;

pub struct Row<'a> {
    pub record: &'a Record<'a>,
    pub header: &'a Header,
    pub problems: Vec<Problem>,
}

impl<'a> Row<'a> {
    pub fn number(&self) -> u32 {
        self.record.row
    }

    pub fn cell(&self, column: Column) -> Option<&'a Cell<'a>> {
        self.record.cell(self.header.position(column)?)
    }

    /// Blank where it is unusable, too.
    pub fn text(&self, column: Column) -> Option<Cow<'a, str>> {
        self.cell(column)?.text().ok()
    }

    pub fn report(&mut self, column: Column, cause: impl Into<Cow<'static, str>>) {
        self.problems.push(Problem::new(self.number(), column.heading(), cause));
    }

    /// `None` for a blank cell, and for a bad one, which is reported.
    pub fn read<V>(
        &mut self,
        column: Column,
        read: impl FnOnce(&'a Cell<'a>) -> Result<V, String>,
    ) -> Option<V> {
        read(self.cell(column)?).map_err(|cause| self.report(column, cause)).ok()
    }
}

/// Reads the user's defaults as if they were a row, of which only these columns may be given.
pub fn read_defaults<T>(
    choices: &Choices,
    allowed: &[Column],
    read: impl FnOnce(&mut Row) -> T,
) -> Result<T, super::SheetError> {
    let (mut header, mut record) = (Header::default(), Record::default());
    for (at, choice) in (0..).zip(&choices.defaults) {
        header.columns.push((choice.column, at));
        record.cells.extend(Cell::from_text(&*choice.text).map(|cell| (at, cell)));
    }
    let mut row = Row { record: &record, header: &header, problems: Vec::new() };
    for (column, _) in header.columns.iter().filter(|(column, _)| !allowed.contains(column)) {
        row.report(*column, "this kind of file can have no default for it");
    }
    let values = read(&mut row);
    row.problems.into_iter().next().map_or(Ok(values), |Problem { column, cause, .. }| {
        Err(super::SheetError::BadDefault { column, cause })
    })
}
