//! `.ods`, in which a few bytes can repeat a cell a million times.

use std::io::Cursor;

use calamine::{Ods, Reader, Sheets};
use quick_xml::events::Event;

use super::archive::{Archive, attribute, each_event};
use super::grid::{Grids, Survey, check_size};
use super::looks::MAX_WORKSHEETS;
use crate::sheets::SheetError;

/// All text once its repeats are written out. calamine holds it up to three times.
const MAX_TEXT_BYTES: u64 = 48 << 20;

pub fn open<'a>(bytes: &'a [u8], mut archive: Archive<'a>) -> Result<Grids<'a>, SheetError> {
    let (mut surveys, mut survey) = (Vec::new(), Survey::default());
    // The rows and columns that the element being read covers.
    let (mut rows, mut columns) = (0..0_u32, 0..0_u32);
    let (mut shown, mut is_in_remark, mut text_bytes) = (None::<String>, false, 0_u64);
    each_event(&mut archive, "content.xml", |event| {
        let mut length = 0;
        match event {
            Event::Start(tag) => {
                let after = |last: u32, repeats| {
                    last..last.saturating_add(attribute(&tag, repeats).unwrap_or(1))
                };
                let is_hidden =
                    || attribute(&tag, "visibility").is_some_and(|is: String| is != "visible");
                match tag.local_name().as_ref() {
                    "table" => (rows, columns) = (0..0, 0..0),
                    "table-column" => {
                        columns = after(columns.end, "number-columns-repeated");
                        survey.hidden.columns.extend(is_hidden().then(|| columns.clone()));
                    }
                    "table-row" => {
                        (rows, columns) = (after(rows.end, "number-rows-repeated"), 0..0);
                        survey.hidden.rows.extend(is_hidden().then(|| rows.clone()));
                    }
                    "table-cell" | "covered-table-cell" => {
                        columns = after(columns.end, "number-columns-repeated");
                        let has = |name| attribute::<String>(&tag, name).is_some();
                        if has("value-type") || has("value") || has("formula") {
                            survey.reach(rows.end, columns.end)?;
                        }
                        shown = has("value").then(String::new);
                        let kept =
                            ["formula", "string-value"].map(|name| attribute::<String>(&tag, name));
                        length = kept.iter().flatten().map(String::len).sum::<usize>() as u64;
                    }
                    "annotation" => is_in_remark = true,
                    "s" => length = attribute(&tag, "c").unwrap_or(1),
                    _ => {}
                }
            }
            Event::Text(text) if !is_in_remark && !text.trim().is_empty() => {
                shown.iter_mut().for_each(|shown| shown.push_str(&text));
                length = text.len() as u64;
            }
            Event::End(tag) => match tag.local_name().as_ref() {
                "annotation" => is_in_remark = false,
                "table" => {
                    surveys.push(std::mem::take(&mut survey));
                    check_size(&surveys)?;
                }
                "table-cell" => {
                    for text in shown.take().iter().filter(|text| !text.is_empty()) {
                        let places =
                            rows.clone().flat_map(|row| columns.clone().map(move |at| (row, at)));
                        survey.shown.extend(places.map(|place| (place, text.clone())));
                    }
                }
                _ => {}
            },
            _ => {}
        }
        let repeats = (rows.len() as u64).saturating_mul(columns.len() as u64);
        text_bytes = text_bytes.saturating_add(length.saturating_mul(repeats));
        if text_bytes > MAX_TEXT_BYTES || surveys.len() > MAX_WORKSHEETS {
            return Err(SheetError::TooManyCells);
        }
        Ok(())
    })?;
    let values = Ods::new(Cursor::new(bytes)).map_err(SheetError::damaged)?;
    Ok(Grids::new(Sheets::Ods(values), surveys))
}
