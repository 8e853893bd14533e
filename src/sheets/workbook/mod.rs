//! Workbooks, read as they are shown. calamine gives the values. What it leaves out, such as which
//! rows are hidden, each format's file here finds in a pass of its own.

mod archive;
mod grid;
mod looks;
mod ods;
mod xls;
mod xlsx;

use std::iter;

use calamine::{SheetType, SheetVisible};

use self::looks::{MAX_WORKSHEETS, Placed, Workbook};
use super::SheetError;
use super::cell::{Cell, MAX_COLUMNS, MAX_ROW_BYTES, Record};
use super::error::quoted;
use super::header::{Header, Layout, wordiest_row};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const COMPOUND_FILE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

pub fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP_SIGNATURE) || bytes.starts_with(COMPOUND_FILE_SIGNATURE)
}

pub fn read(
    bytes: &[u8],
    layout: &Layout,
    notices: &mut Vec<String>,
    mut take: impl FnMut(&Header, Record) -> Result<(), SheetError>,
) -> Result<Header, SheetError> {
    let mut workbook = open(bytes)?;
    let (header, index) = choose_worksheet(&mut *workbook, layout)?;
    let header = Header::usable(Some(header), layout)?;
    if let [_, _, ..] = workbook.sheets()
        && let Some(sheet) = workbook.sheets().get(index)
    {
        notices.push(format!("Only the worksheet {} was read.", quoted(&sheet.name)));
    }
    let hidden = workbook.survey(index)?;
    let unseen = header.columns.iter().filter(|(_, at)| hidden.has_column(*at));
    notices.extend(
        unseen.map(|(one, _)| format!("The column `{}` is hidden, and was read.", one.heading())),
    );
    for record in records(workbook.cells(index)?) {
        let record = record?;
        take(&header, Record { is_hidden: hidden.has_row(record.row - 1), ..record })?;
    }
    Ok(header)
}

/// What may be the header, in each worksheet.
pub fn wordiest_rows(bytes: &[u8]) -> Result<Vec<Vec<String>>, SheetError> {
    let mut workbook = open(bytes)?;
    let visible = visible_worksheets(&*workbook)?;
    visible.iter().map(|(index, _)| Ok(wordiest_row(records(workbook.cells(*index)?)))).collect()
}

fn open(bytes: &[u8]) -> Result<Box<dyn Workbook + '_>, SheetError> {
    if bytes.starts_with(COMPOUND_FILE_SIGNATURE) {
        return Ok(Box::new(xls::open(bytes)?));
    }
    let archive = archive::open(bytes)?;
    let has = |part| archive.index_for_name(part).is_some();
    if has("content.xml") {
        Ok(Box::new(ods::open(bytes, archive)?))
    } else if has("xl/workbook.xml") {
        Ok(Box::new(xlsx::open(bytes, archive)?))
    } else if has("xl/workbook.bin") {
        Err(SheetError::Unsupported { kind: "a binary workbook (.xlsb)" })
    } else {
        Err(SheetError::Unsupported { kind: "an archive or document, not a workbook" })
    }
}

fn visible_worksheets(
    workbook: &dyn Workbook,
) -> Result<Vec<(usize, calamine::Sheet)>, SheetError> {
    let mut visible: Vec<_> = workbook.sheets().iter().cloned().enumerate().collect();
    visible
        .retain(|(_, one)| one.typ == SheetType::WorkSheet && one.visible == SheetVisible::Visible);
    if visible.len() > MAX_WORKSHEETS {
        return Err(SheetError::Unsupported {
            kind: "a workbook with too many worksheets to search",
        });
    }
    Ok(visible)
}

/// The one visible worksheet that has the columns, or else the one that comes closest.
fn choose_worksheet(
    workbook: &mut dyn Workbook,
    layout: &Layout,
) -> Result<(Header, usize), SheetError> {
    let (mut best, mut names) = (None::<(Header, usize)>, Vec::new());
    for (index, sheet) in visible_worksheets(workbook)? {
        let Some(header) = Header::search(records(workbook.cells(index)?), layout)? else {
            continue;
        };
        // Any column of numbers looks like a list of barcodes, so a header counts for more.
        let rank = |header: &Header| (header.row == 0, header.lacks());
        names.extend((rank(&header) == (false, 0)).then(|| quoted(&sheet.name)));
        if best.as_ref().is_none_or(|(best, _)| rank(&header) < rank(best)) {
            best = Some((header, index));
        }
    }
    if names.len() > 1 {
        return Err(SheetError::SeveralWorksheets { names });
    }
    best.ok_or(SheetError::NoHeader { wanted: layout.wanted() })
}

/// Gathers cells into rows.
fn records<'a>(
    cells: impl Iterator<Item = Result<Placed<'a>, SheetError>>,
) -> impl Iterator<Item = Result<Record<'a>, SheetError>> {
    let mut cells = cells.peekable();
    iter::from_fn(move || {
        let first = cells.next()?;
        Some(first.and_then(|((index, column), cell)| {
            let row = index.saturating_add(1);
            let mut record = Record { row, cells: vec![(column, cell)], ..Record::default() };
            while let Some(Ok(((_, column), cell))) =
                cells.next_if(|next| next.as_ref().is_ok_and(|((at, _), _)| *at == index))
            {
                record.cells.push((column, cell));
                if record.cells.len() > MAX_COLUMNS {
                    return Err(SheetError::RowTooLong { row });
                }
            }
            record.cells.sort_by_key(|(column, _)| *column);
            let length =
                |(_, cell): &(u32, Cell)| if let Cell::Text(text) = cell { text.len() } else { 0 };
            if record.cells.iter().map(length).sum::<usize>() as u64 > MAX_ROW_BYTES {
                return Err(SheetError::CellTooLong);
            }
            Ok(record)
        }))
    })
}
