//! `.xls`, a stream of numbered records as Microsoft's [MS-XLS] describes them.

use std::io::{Cursor, Read};

use calamine::{Data, Reader, Sheets, Xls};

use super::grid::{Grids, Survey, check_size};
use super::looks::{Format, MAX_WORKSHEETS};
use crate::domain::{Map, Set};
use crate::sheets::SheetError;

const BOUND_SHEET: u16 = 0x85;
const END: u16 = 0x0a;
const BEGIN: u16 = 0x809;
const FORMAT: u16 = 0x41e;
const STYLE: u16 = 0xe0;
const ROW: u16 = 0x208;
const COLUMNS: u16 = 0x7d;
const NUMBERS: u16 = 0xbd;
/// These begin with a row, a column and a style.
const CELLS: [u16; 7] = [0x06, 0xd6, 0xfd, 0x203, 0x204, 0x205, 0x27e];

type Styled<'a> = Map<(u32, u32), &'a Format>;

pub fn open(bytes: &[u8]) -> Result<Grids<'_>, SheetError> {
    let mut file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(SheetError::damaged)?;
    let kind = "a workbook with a password, one from before 1997, or another kind of document";
    let mut stream = Vec::new();
    let part = file.open_stream("Workbook").map_err(|_| SheetError::Unsupported { kind })?;
    part.take(bytes.len() as u64).read_to_end(&mut stream).map_err(SheetError::damaged)?;

    let (mut starts, mut styles, mut codes) = (Vec::new(), Vec::new(), Map::default());
    for (kind, body) in records(&stream) {
        match kind {
            BOUND_SHEET => starts.push(word(body, 0) as usize | (word(body, 1) as usize) << 16),
            STYLE => styles.push(word(body, 1)),
            FORMAT => drop(codes.insert(word(body, 0), format_code(body))),
            _ => {}
        }
    }
    if starts.len() > MAX_WORKSHEETS || Set::from_iter(&starts).len() < starts.len() {
        return Err(SheetError::damaged(
            "it has too many worksheets, or they share their contents",
        ));
    }
    let code = |id: &u32| codes.get(id).map(String::as_str).or(ssfmt::format_code_from_id(*id));
    let formats: Vec<_> = styles.iter().take(1 << 16).map(|id| Format::parse(code(id)?)).collect();

    let (mut surveys, mut styled) = (Vec::new(), Vec::new());
    for start in starts {
        let (survey, cells) = survey(stream.get(start..).unwrap_or_default(), &formats)?;
        surveys.push(survey);
        styled.push(cells);
        check_size(&surveys)?;
    }
    let mut values = Xls::new(Cursor::new(bytes)).map_err(SheetError::damaged)?;
    for (index, (survey, cells)) in surveys.iter_mut().zip(styled).enumerate() {
        let Some(Ok(grid)) = values.worksheet_range_at(index) else { continue };
        survey.shown.extend(cells.into_iter().filter_map(|(place, format)| {
            match grid.get_value(place)? {
                Data::Float(value) => Some((place, format.show(*value)?)),
                Data::Int(value) => Some((place, format.show(*value as f64)?)),
                _ => None,
            }
        }));
    }
    Ok(Grids::new(Sheets::Xls(values), surveys))
}

/// Also gives the cells that have a format.
fn survey<'a>(
    sheet: &[u8],
    formats: &'a [Option<Format>],
) -> Result<(Survey, Styled<'a>), SheetError> {
    let (mut survey, mut styled) = (Survey::default(), Map::default());
    for (kind, body) in records(sheet) {
        let (row, column) = (word(body, 0), word(body, 1));
        let cells = match kind {
            NUMBERS => body.len().saturating_sub(6) / 6,
            _ => usize::from(CELLS.contains(&kind)),
        };
        for (n, column) in (0..cells).zip(column..) {
            survey.reach(row + 1, column + 1)?;
            let format = formats.get(word(body, 2 + 3 * n) as usize).and_then(Option::as_ref);
            styled.extend(format.map(|format| ((row, column), format)));
        }
        match kind {
            ROW if word(body, 6) & 0x20 != 0 => survey.hidden.rows.push(row..row + 1),
            COLUMNS if word(body, 4) & 1 != 0 => {
                survey.hidden.columns.push(word(body, 0)..word(body, 1) + 1)
            }
            _ => {}
        }
    }
    Ok((survey, styled))
}

/// Up to the end of what begins here, without the charts inside it.
fn records(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let (kind, body) = (word(rest, 0) as u16, rest.get(4..4 + word(rest, 1) as usize)?);
            rest = rest.get(4 + body.len()..)?;
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => return None,
                END => depth -= 1,
                _ if depth <= 1 => return Some((kind, body)),
                _ => {}
            }
        }
    })
}

/// The two-byte number with this index, or 0 past the end.
fn word(bytes: &[u8], index: usize) -> u32 {
    let pair = bytes.get(2 * index..).and_then(|rest| rest.first_chunk());
    pair.map_or(0, |pair| u16::from_le_bytes(*pair).into())
}

fn format_code(body: &[u8]) -> String {
    let is_wide = body.get(4).is_some_and(|flags| flags & 1 == 1);
    let encoding = if is_wide { encoding_rs::UTF_16LE } else { encoding_rs::WINDOWS_1252 };
    encoding.decode(body.get(5..).unwrap_or_default()).0.into_owned()
}
