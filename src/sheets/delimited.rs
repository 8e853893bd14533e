//! CSV files, whatever their separator.

use std::{
    borrow::Cow,
    io::{Read, Take},
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::cell::{Cell, MAX_COLUMNS, MAX_ROW_BYTES, Record, Split};
use super::error::{column_letters, quoted};
use super::header::{Header, Layout, wordiest_row};
use super::{Problem, SheetError, number};

const SEPARATORS: [u8; 4] = *b",;\t|";

pub struct Text<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Whether its letters may well be wrong.
    pub is_doubtful: bool,
}

pub fn decode<'a>(
    bytes: &'a [u8],
    given: Option<&'static Encoding>,
) -> Result<Text<'a>, SheetError> {
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Allow)
    };
    let (text, encoding, malformed) = given.unwrap_or_else(guess).decode(bytes);
    if malformed {
        return Err(SheetError::damaged(format!("some of it is not {}", encoding.name())));
    }
    let is_doubtful = encoding.output_encoding() != UTF_8
        && (has_stray_bytes(&text) || (given.is_none() && WINDOWS_1252.decode(bytes).0 != text));
    Ok(Text { text, encoding, is_doubtful })
}

/// A byte that a character set has no letter for is read as one of these control characters.
pub fn has_stray_bytes(text: &str) -> bool {
    text.contains(|c| ('\u{80}'..='\u{9f}').contains(&c))
}

impl Text<'_> {
    pub fn notice(&self) -> Option<String> {
        (self.encoding.output_encoding() != UTF_8).then(|| {
            let name = self.encoding.name();
            format!("The file was read as {name}. If any letters look wrong, give --encoding.")
        })
    }
}

/// The separator is the one that yields a header. Counting marks would be misled by titles and by
/// decimal commas.
pub fn read(
    text: &str,
    layout: &Layout,
    mut take: impl FnMut(&Header, Record) -> Result<(), SheetError>,
) -> Result<Header, SheetError> {
    if text.trim().is_empty() {
        return Err(SheetError::Empty { wanted: layout.wanted() });
    }
    let (separators, text) = match declared_separator(text) {
        Some((separator, rest)) => (vec![separator], rest),
        None => (SEPARATORS.to_vec(), text),
    };
    let mut candidates = Vec::new();
    let mut failure = None;
    for separator in separators {
        match Header::search(Records::new(text, separator), layout) {
            Ok(found) => candidates.extend(found.map(|header| (header, separator))),
            // Under the wrong separator, sound quoting can look broken.
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    let best = candidates.into_iter().min_by_key(|(header, _)| (header.lacks(), header.row));
    let Some((header, separator)) = best else {
        if text.contains('\0') {
            return Err(SheetError::Unsupported {
                kind: "neither a workbook nor text that can be read",
            });
        }
        return Err(failure.unwrap_or_else(|| SheetError::NoHeader { wanted: layout.wanted() }));
    };
    let header = Header::usable(Some(header), layout)?;
    Records::new(text, separator).try_for_each(|record| take(&header, record?))?;
    Ok(header)
}

/// What may be the header, under each separator.
pub fn wordiest_rows(text: &str) -> Vec<Vec<String>> {
    SEPARATORS.map(|separator| wordiest_row(Records::new(text, separator))).into()
}

/// Excel obeys a first line such as `sep=;`, and does not show it as a row.
fn declared_separator(text: &str) -> Option<(u8, &str)> {
    let (line, rest) = text.split_at_checked(text.find(['\r', '\n'])?)?;
    let (key, value) = line.trim_matches('"').split_once('=')?;
    let separator = value.bytes().next().filter(u8::is_ascii)?;
    let rest = rest.strip_prefix("\r\n").or(rest.get(1..))?;
    key.eq_ignore_ascii_case("sep").then_some((separator, rest))
}

/// The rows that are not empty, numbered as a spreadsheet program would.
struct Records<'a> {
    text: &'a str,
    separator: u8,
    reader: csv::Reader<Take<&'a [u8]>>,
    fields: csv::StringRecord,
    row: u32,
}

impl<'a> Records<'a> {
    fn new(text: &'a str, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes().take(MAX_ROW_BYTES));
        Self { text, separator, reader, fields: csv::StringRecord::new(), row: 0 }
    }

    fn read(&mut self) -> Result<Option<Record<'a>>, SheetError> {
        while let Some(source) = self.read_fields()? {
            // The parser forgives a stray quote, by moving it or by swallowing the rows below.
            let stray = first_misquoted(&self.fields, source);
            if stray.is_some_and(|at| self.fields[at].contains(['\r', '\n'])) {
                return Err(SheetError::OpenQuote { row: self.row });
            }
            let cell = |at, field| match stray == Some(at as usize) {
                true => Some(Cell::Unusable(STRAY_QUOTE.into())),
                false => Cell::from_text(unquoted(field)),
            };
            let cells =
                (0..).zip(&self.fields).filter_map(|(at, field)| Some((at, cell(at, field)?)));
            let cells: Vec<_> = cells.collect();
            if !cells.is_empty() {
                let split = Split { separator: self.separator, width: self.fields.len() as u32 };
                return Ok(Some(Record {
                    row: self.row,
                    is_hidden: false,
                    cells,
                    split: Some(split),
                }));
            }
        }
        Ok(None)
    }

    /// Gives the text that they were read from.
    fn read_fields(&mut self) -> Result<Option<&'a str>, SheetError> {
        let start = self.reader.position().byte() as usize;
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let outcome = self.reader.read_record(&mut self.fields);
        let end = self.reader.position().byte() as usize;
        let before = self.text.get(..start).unwrap_or_default();
        let source = self.text.get(start..end).unwrap_or_default();
        self.row += 1 + empty_lines(before, source);

        let row = self.row;
        if self.reader.get_ref().limit() == 0 || self.fields.len() > MAX_COLUMNS {
            return Err(SheetError::RowTooLong { row });
        }
        Ok(outcome.map_err(SheetError::damaged)?.then_some(source))
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, SheetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

const STRAY_QUOTE: &str = "has a stray quotation mark; inside quotation marks, write one as \"\"";

/// The first field that begins with a quote, and is not written as a quoted field must be. One that
/// spans lines is preferred, since the row cannot be trusted then.
fn first_misquoted(fields: &csv::StringRecord, source: &str) -> Option<usize> {
    let mut rest = source.trim_start_matches(['\r', '\n']);
    let first = fields.iter().position(|field| {
        let written = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let (length, is_sound) = if rest.starts_with('"') {
            let whole = written(field);
            (
                whole.len(),
                rest.starts_with(&whole) || rest.starts_with(&written(field.trim_end_matches(' '))),
            )
        } else {
            (field.len(), true)
        };
        rest = rest.get(length + 1..).unwrap_or_default();
        !is_sound
    })?;
    let spanning = fields.iter().skip(first).position(|field| field.contains(['\r', '\n']));
    Some(first + spanning.unwrap_or(0))
}

/// People type a space after the separator, and the parser then takes the quotes for text.
fn unquoted(field: &str) -> String {
    let inner = || field.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"');
    inner().map_or_else(|| field.to_owned(), |text| text.replace("\"\"", "\""))
}

/// The empty lines that the parser skipped at the start of a record's source.
fn empty_lines(before: &str, source: &str) -> u32 {
    let mut previous = before.bytes().last();
    let mut lines = 0;
    for byte in source.bytes().take_while(|byte| b"\r\n".contains(byte)) {
        lines += u32::from(!(byte == b'\n' && previous == Some(b'\r')));
        previous = Some(byte);
    }
    lines
}

/// Finds a row that an unquoted separator has cut in the wrong place. Read by position, `19,99`
/// would be a price of 19 and a quantity of 99.
pub fn shifted_cells(record: &Record, header: &Header) -> Option<Problem> {
    let split = record.split?;
    let &(last, _) = record.cells.last()?;
    let lacks_heading = |at: u32| header.headings.binary_search_by_key(&at, |one| one.at).is_err();
    let overflows =
        split.width > header.width || header.headings.last().map(|one| one.at) < Some(last);

    let spilled_number = header.columns.iter().find_map(|&(column, at)| {
        if split.separator != b',' || !column.is_numeric() {
            return None;
        }
        if !overflows && !lacks_heading(at + 1) {
            return None;
        }
        let (left, right) = (record.cell(at)?, record.cell(at + 1)?);
        let joined = format!("{},{}", left.text().ok()?, right.text().ok()?);
        number::parse_money(&joined).ok()?;
        let cause = format!(
            "{} may be one number that its comma has split over two cells; put it in quotation \
             marks or, if they are two, give every cell of the row a column heading",
            quoted(&joined)
        );
        Some(Problem::new(record.row, column.heading(), cause))
    });
    spilled_number.or_else(|| {
        (last >= header.width).then(|| {
            let cause = format!(
                "the row has {} cells and the header has {}; put text that contains {:?} in \
                 quotation marks, or give this column a heading",
                split.width,
                header.width,
                char::from(split.separator)
            );
            Problem::new(record.row, column_letters(last), cause)
        })
    })
}
