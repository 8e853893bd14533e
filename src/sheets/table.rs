//! Opens a file of any kind, and hands each row below its header to the caller.

use std::{cmp::Reverse, fs::File, io::Read, path::Path};

use super::cell::Record;
use super::header::{Header, Layout};
use super::row::Row;
use super::{
    Choices, MAX_FILE_BYTES, MAX_ROWS, Problem, Sheet, SheetError, about_rows, delimited, workbook,
};

pub struct Table<T> {
    pub sheet: Sheet<T>,
    pub header: Header,
    /// The character set that the text was guessed to be in, if that guess is not to be trusted.
    pub doubtful_encoding: Option<&'static str>,
}

/// Reads every row with `read_row`, and keeps its result only if it reported no problem.
pub fn read<T>(
    path: &Path,
    layout: &Layout,
    mut read_row: impl FnMut(&mut Row) -> Option<T>,
) -> Result<Table<T>, SheetError> {
    let bytes = read_within_limit(path)?;
    let mut sheet = Sheet { rows: Vec::new(), problems: Vec::new(), notices: Vec::new() };
    let (mut hidden, mut taken) = (Vec::new(), 0);
    let mut take = |header: &Header, record: Record| {
        if record.row <= header.row {
            return Ok(());
        }
        taken += 1;
        if taken > MAX_ROWS {
            return Err(SheetError::TooManyRows);
        }
        let mut row = Row { record: &record, header, problems: Vec::new() };
        let value = match misplaced_cells(&record, header) {
            Some(problem) => {
                row.problems.push(problem);
                None
            }
            // A remark or a subtotal in some other column does not make a row a product.
            None if header.columns.iter().all(|(_, at)| record.cell(*at).is_none()) => {
                return Ok(());
            }
            None => read_row(&mut row),
        };
        sheet.rows.extend(value.filter(|_| row.problems.is_empty()));
        if record.is_hidden {
            hidden.push(record.row);
        } else {
            sheet.problems.append(&mut row.problems);
        }
        Ok(())
    };

    // The content decides and not the name: other systems often call their CSV `.xls`.
    let (mut notices, mut doubtful_encoding) = (Vec::new(), None);
    let header = if workbook::is_one(&bytes) {
        workbook::read(&bytes, layout, &mut notices, &mut take)?
    } else {
        let text = delimited::decode(&bytes, layout.choices.encoding)?;
        notices.extend(text.notice());
        doubtful_encoding = text.is_doubtful.then(|| text.encoding.name());
        delimited::read(&text.text, layout, &mut take)?
    };
    notices.extend(about_rows("Rows that are hidden, and so left out", &hidden));
    sheet.notices = notices.into_iter().chain(header.notice()).collect();
    Ok(Table { sheet, header, doubtful_encoding })
}

/// For a person to choose columns from, where the file's own are not known.
pub fn headings(path: &Path, choices: &Choices) -> Result<Vec<String>, SheetError> {
    let bytes = read_within_limit(path)?;
    let rows = if workbook::is_one(&bytes) {
        workbook::wordiest_rows(&bytes)?
    } else {
        delimited::wordiest_rows(&delimited::decode(&bytes, choices.encoding)?.text)
    };
    Ok(rows.into_iter().min_by_key(|row| Reverse(row.len())).unwrap_or_default())
}

fn read_within_limit(path: &Path) -> Result<Vec<u8>, SheetError> {
    let cannot_open = |cause| SheetError::CannotOpen { path: path.to_owned(), cause };
    let file = File::open(path).map_err(cannot_open)?;
    if file.metadata().map_err(cannot_open)?.len() > MAX_FILE_BYTES {
        return Err(SheetError::TooLarge);
    }
    // A pipe does not know its length.
    let mut limited = file.take(MAX_FILE_BYTES + 1);
    let mut bytes = Vec::new();
    limited.read_to_end(&mut bytes).map_err(cannot_open)?;
    match limited.limit() {
        0 => Err(SheetError::TooLarge),
        _ => Ok(bytes),
    }
}

fn misplaced_cells(record: &Record, header: &Header) -> Option<Problem> {
    if header.row == 0 && record.cells.len() > 1 {
        let cause = "has more than a barcode; put a header row above the list";
        return Some(Problem::new(record.row, "barcode", cause));
    }
    delimited::shifted_cells(record, header)
}
