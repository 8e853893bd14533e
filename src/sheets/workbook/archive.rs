//! The zip archive of XML that an `.xlsx` or `.ods` file is.

use std::io::{BufRead, BufReader, Cursor, Read};

use quick_xml::events::{BytesStart, Event};

use crate::sheets::{MAX_UNPACKED_BYTES, SheetError, cell::MAX_ROW_BYTES};

/// Real workbooks unpack to some 5 to 30 times their size.
const MAX_INFLATION: u64 = 200;

/// The parts that are loaded whole take many times their size in memory. Each with its most tags.
const LOADED_WHOLE: [(&str, u64); 2] = [("sharedstrings.xml", 12_000_000), ("styles.xml", 300_000)];

pub type Archive<'a> = zip::ZipArchive<Cursor<&'a [u8]>>;

/// Unpacks it into nothing first, because the sizes that it declares may be false.
pub fn open(bytes: &[u8]) -> Result<Archive<'_>, SheetError> {
    let mut archive = Archive::new(Cursor::new(bytes)).map_err(SheetError::damaged)?;
    let mut allowance = MAX_UNPACKED_BYTES.min(MAX_INFLATION * bytes.len() as u64);
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(SheetError::damaged)?;
        if part.size() > allowance {
            return Err(SheetError::UnpacksTooLarge);
        }
        let name = part.name().map_err(SheetError::damaged)?.to_lowercase();
        let whole = LOADED_WHOLE.iter().find(|(ending, _)| name.ends_with(ending));
        let mut tags = whole.map_or(u64::MAX, |(_, tags)| *tags);
        let mut part = BufReader::new(part.take(allowance + 1));
        while let run @ 1.. = part.skip_until(b'<').map_err(SheetError::damaged)? as u64 {
            allowance = allowance.checked_sub(run).ok_or(SheetError::UnpacksTooLarge)?;
            tags = tags.checked_sub(1).ok_or(SheetError::UnpacksTooLarge)?;
            if run > MAX_ROW_BYTES && name.ends_with(".xml") {
                return Err(SheetError::CellTooLong);
            }
        }
    }
    Ok(archive)
}

/// An empty element comes as a start and an end.
pub fn each_event(
    archive: &mut Archive,
    part: &str,
    mut take: impl FnMut(Event) -> Result<(), SheetError>,
) -> Result<(), SheetError> {
    let name = archive.file_names().flatten().find(|name| name.eq_ignore_ascii_case(part));
    let name = name.map_or(part.to_owned(), |name| name.to_string());
    let part = archive.by_name(&name).map_err(SheetError::damaged)?;
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event_into(&mut buffer).map_err(SheetError::damaged)? {
            Event::Eof => return Ok(()),
            event => take(event)?,
        }
        buffer.clear();
    }
}

/// By its name without a prefix.
pub fn attribute<T: std::str::FromStr>(tag: &BytesStart, name: &str) -> Option<T> {
    let mut attributes = tag.attributes();
    let mut all = attributes.with_checks(false).flatten();
    all.find(|one| one.key.local_name().as_ref() == name)?.value.parse().ok()
}
