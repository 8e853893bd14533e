//! Writes CSV that a spreadsheet program opens without taking any text for a formula or a number.

use std::io::{self, Write};

use jiff::{Timestamp, tz::TimeZone};
use rust_decimal::Decimal;

use super::escape::escape;
use super::number::unambiguous;

/// Without it, Excel reads UTF-8 as the local code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Debug, Clone)]
pub enum Field {
    Text(String),
    Number(i64),
    Price(Decimal),
    Time(Timestamp),
}

impl Field {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn or_blank(text: Option<impl ToString>) -> Self {
        Self::Text(text.map(|text| text.to_string()).unwrap_or_default())
    }

    pub fn number_or_blank(number: Option<impl Into<i64>>) -> Self {
        number.map_or(Self::text(""), |number| Self::Number(number.into()))
    }

    fn written(&self, time_zone: &TimeZone) -> String {
        match self {
            Self::Text(text) => text_field(text),
            Self::Number(number) => number.to_string(),
            Self::Price(price) => unambiguous(*price),
            Self::Time(time) => time.display_with_offset(time_zone.to_offset(*time)).to_string(),
        }
    }
}

pub struct CsvWriter<W> {
    output: W,
    time_zone: TimeZone,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(
        mut output: W,
        headings: impl IntoIterator<Item = impl ToString>,
    ) -> io::Result<Self> {
        output.write_all(BYTE_ORDER_MARK.as_bytes())?;
        let mut writer = Self { output, time_zone: TimeZone::system() };
        writer.write(headings.into_iter().map(Field::text))?;
        Ok(writer)
    }

    /// Times are written with the offset of `time_zone`, instead of the system's.
    pub fn with_time_zone(self, time_zone: TimeZone) -> Self {
        Self { time_zone, ..self }
    }

    pub fn write(&mut self, row: impl IntoIterator<Item = Field>) -> io::Result<()> {
        let fields: Vec<_> = row.into_iter().map(|field| field.written(&self.time_zone)).collect();
        write!(self.output, "{}\r\n", fields.join(","))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.output.flush().map(|()| self.output)
    }
}

impl CsvWriter<Vec<u8>> {
    /// What has been written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }
}

/// Quotes semicolons and tabs as well, which the `csv` crate would not. LibreOffice splits at them
/// too by default, and `a;=b` would then start a cell with a formula.
fn text_field(text: &str) -> String {
    let text = escape(text);
    if text.contains([',', ';', '\t', '"', '\r', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}
