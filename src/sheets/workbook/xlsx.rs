//! `.xlsx`, read cell by cell so that the size of the grid does not matter.

use std::{io::Cursor, iter};

use calamine::{DataRef, Reader};
use quick_xml::events::Event;

use super::archive::{Archive, attribute, each_event};
use super::looks::{Cells, Format, Hidden, Workbook, convert};
use crate::domain::{Map, Set};
use crate::sheets::{MAX_UNPACKED_BYTES, SheetError, cell::Cell};

const NO_RESULT: &str =
    "holds a formula with no saved result; open the file in a spreadsheet program and save it";

pub struct Xlsx<'a> {
    values: calamine::Xlsx<Cursor<&'a [u8]>>,
    archive: Archive<'a>,
    /// Each worksheet's part of the archive.
    parts: Vec<String>,
    /// Which cells of the surveyed worksheet hold a formula, counted as they are stored.
    formulas: Vec<u32>,
}

pub fn open<'a>(bytes: &'a [u8], mut archive: Archive<'a>) -> Result<Xlsx<'a>, SheetError> {
    let (mut targets, mut parts) = (Map::<String, String>::default(), Vec::new());
    for part in ["xl/_rels/workbook.xml.rels", "xl/workbook.xml"] {
        each_event(&mut archive, part, |event| {
            let Event::Start(tag) = event else { return Ok(()) };
            match tag.local_name().as_ref() {
                "Relationship" => {
                    targets.extend(attribute(&tag, "Id").zip(attribute(&tag, "Target")))
                }
                "sheet" => {
                    let target = attribute(&tag, "id").and_then(|id: String| targets.remove(&id));
                    let target = target.unwrap_or_default();
                    parts.push(format!(
                        "xl/{}",
                        target.trim_start_matches('/').trim_start_matches("xl/")
                    ));
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    // Or else a small file could have one large part read hundreds of times.
    if parts.iter().map(|part| part.to_lowercase()).collect::<Set<_>>().len() < parts.len() {
        return Err(SheetError::damaged("its worksheets share their contents"));
    }
    let values = calamine::Xlsx::new(Cursor::new(bytes)).map_err(SheetError::damaged)?;
    Ok(Xlsx { values, archive, parts, formulas: Vec::new() })
}

impl Workbook for Xlsx<'_> {
    fn sheets(&self) -> &[calamine::Sheet] {
        self.values.sheets_metadata()
    }

    fn survey(&mut self, sheet: usize) -> Result<Hidden, SheetError> {
        let (mut hidden, mut row, mut cells) = (Hidden::default(), 0_u32, 0_u32);
        let part = self.parts.get(sheet).map_or("", String::as_str);
        each_event(&mut self.archive, part, |event| {
            let Event::Start(tag) = event else { return Ok(()) };
            let is_hidden =
                || attribute(&tag, "hidden").is_some_and(|is: String| is == "1" || is == "true");
            match tag.local_name().as_ref() {
                "row" => {
                    row = attribute(&tag, "r").unwrap_or(row.saturating_add(1));
                    hidden.rows.extend(is_hidden().then(|| row.saturating_sub(1)..row));
                }
                "col" if is_hidden() => {
                    let [first, last] =
                        ["min", "max"].map(|end| attribute(&tag, end).unwrap_or(0_u32));
                    hidden.columns.push(first.saturating_sub(1)..last);
                }
                "c" => cells += 1,
                "f" if tag.name().prefix().is_none_or(|prefix| prefix.as_ref() != "xm") => {
                    self.formulas.push(cells);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(hidden)
    }

    fn cells(&mut self, sheet: usize) -> Result<Cells<'_>, SheetError> {
        let name = self.sheets().get(sheet).map(|sheet| sheet.name.clone()).unwrap_or_default();
        let mut reader = self.values.worksheet_cells_reader(&name).map_err(SheetError::damaged)?;
        let (formulas, mut formats) = (&self.formulas, Map::default());
        let (mut cells, mut text_bytes) = (0, 0);
        let mut next = move || {
            while let Some((stored, style)) =
                reader.next_cell_with_style_id().map_err(SheetError::damaged)?
            {
                cells += 1;
                let show = |value| {
                    let code = &reader.styles().get(style)?.number_format.as_ref()?.format_code;
                    formats
                        .entry(style)
                        .or_insert_with(|| Format::parse(code))
                        .as_ref()?
                        .show(value)
                };
                let cell = match stored.get_value() {
                    DataRef::Empty if formulas.binary_search(&cells).is_ok() => {
                        Some(Cell::Unusable(NO_RESULT.into()))
                    }
                    value => convert(value.clone(), show),
                };
                // A string is stored once, however many cells repeat it.
                if let DataRef::SharedString(text) = stored.get_value() {
                    text_bytes += text.len() as u64;
                    if text_bytes > MAX_UNPACKED_BYTES {
                        return Err(SheetError::UnpacksTooLarge);
                    }
                }
                if let Some(cell) = cell {
                    return Ok(Some((stored.get_position(), cell)));
                }
            }
            Ok(None)
        };
        Ok(Box::new(iter::from_fn(move || next().transpose()).fuse()))
    }
}
