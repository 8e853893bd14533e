//! Tables for people, JSON for scripts. Results go to standard output, and remarks to standard error.

use std::{
    fmt::Display,
    io::{BufWriter, IsTerminal, Write, stderr, stdin, stdout},
    pin::pin,
};

use comfy_table::{CellAlignment, ContentArrangement, Table, presets::NOTHING};
use futures_util::{Stream, StreamExt};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use crate::{
    error::{Error, Result},
    printable::{Escaping, printable},
    sheets::{CsvWriter, Field},
};

/// A long list is printed this many rows at a time, so that its memory does not grow.
const ROWS_PER_TABLE: usize = 1_000;

/// A row of a table, from values of any printable type.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use row;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// How much of a list to print.
#[derive(clap::Args, Clone, Copy)]
pub struct Length {
    /// Print at most this many
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..1_000_000_000))]
    limit: u32,
    /// Print all of them, as they are read
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Length {
    pub const ALL: Self = Self { limit: 0, all: true };

    /// One more than is printed, which shows whether there are more.
    pub fn to_read(self) -> Option<u32> {
        (!self.all).then_some(self.limit + 1)
    }
}

impl Output {
    /// Prints `value` as JSON, or has `for_people` print it.
    pub fn show<T: Serialize>(
        self,
        value: &T,
        for_people: impl FnOnce(&T) -> Result<()>,
    ) -> Result<()> {
        if !self.json {
            return for_people(value);
        }
        let mut out = Escaping(BufWriter::new(stdout().lock()));
        serde_json::to_writer_pretty(&mut out, value).map_err(std::io::Error::from)?;
        writeln!(out)?;
        Ok(out.flush()?)
    }

    pub async fn list<T: Serialize, E: Into<Error>>(
        self,
        items: impl Stream<Item = Result<T, E>>,
        length: Length,
        header: &[&str],
        row: impl Fn(&T) -> Vec<String>,
    ) -> Result<()> {
        let mut items = pin!(items);
        let mut out = Escaping(BufWriter::new(stdout()));
        let (mut rows, mut count) = (Vec::new(), 0);
        while let Some(item) = items.next().await.transpose().map_err(Into::into)? {
            if !length.all && count == length.limit {
                remark(format!("Only the first {count} are shown; --limit or --all shows more."));
                break;
            }
            if self.json {
                out.write_all(if count == 0 { b"[\n" } else { b",\n" })?;
                serde_json::to_writer(&mut out, &item).map_err(std::io::Error::from)?;
            } else {
                if rows.len() == ROWS_PER_TABLE {
                    table(header, rows.drain(..))?;
                }
                rows.push(row(&item));
            }
            count += 1;
        }
        match (self.json, count) {
            (true, 0) => writeln!(out, "[]")?,
            (true, _) => writeln!(out, "\n]")?,
            (false, 0) => say("None.")?,
            (false, _) => table(header, rows)?,
        }
        Ok(out.flush()?)
    }

    /// All of a list: as a table, as JSON, or with `csv` for a spreadsheet.
    pub async fn report<T: Serialize, E: Into<Error>>(
        self,
        csv: bool,
        items: impl Stream<Item = Result<T, E>>,
        header: &[&str],
        row: impl Fn(&T) -> Vec<Field>,
    ) -> Result<()> {
        if !csv {
            let cell = |field| match field {
                Field::Text(text) => text,
                Field::Number(number) => number.to_string(),
                Field::Price(price) => price.to_string(),
                Field::Time(time) => local(time),
            };
            return self
                .list(items, Length::ALL, header, |item| row(item).into_iter().map(cell).collect())
                .await;
        }
        let (mut items, is_terminal) = (pin!(items), stdout().is_terminal());
        let mut writer = CsvWriter::new(BufWriter::new(stdout()), header)?;
        while let Some(item) = items.next().await.transpose().map_err(Into::into)? {
            writer.write(row(&item).into_iter().map(|field| for_terminal(field, is_terminal)))?;
        }
        Ok(writer.finish().map(drop)?)
    }
}

pub fn for_terminal(field: Field, is_terminal: bool) -> Field {
    if let (Field::Text(text), true) = (&field, is_terminal) {
        Field::text(printable(text))
    } else {
        field
    }
}

pub fn say(text: impl Display) -> Result<()> {
    Ok(writeln!(stdout(), "{}", printable(&text.to_string()))?)
}

pub fn remark(text: impl Display) {
    let _ = writeln!(stderr(), "{}", printable(&text.to_string()));
}

/// With no rows it prints nothing.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        print_table(header, rows.by_ref().take(ROWS_PER_TABLE))?;
    }
    Ok(())
}

/// Columns of numbers are set to the right.
fn print_table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let rows: Vec<Vec<_>> =
        rows.map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect()).collect();
    let is_number = |cell: &String| cell.is_empty() || cell.parse::<f64>().is_ok();
    let numeric: Vec<_> = (0..header.len())
        .map(|column| rows.iter().filter_map(|row| row.get(column)).all(is_number))
        .collect();
    let mut table = Table::new();
    // Wrapping would break the ids that people copy.
    table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Disabled).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header.iter().map(|heading| heading.to_uppercase()));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numeric.get(index) == Some(&true) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}

/// Where there is no one to answer, the answer is no.
pub fn confirm(question: &str) -> bool {
    let _ = write!(stderr(), "{question} [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn or_blank(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn signed(change: i64) -> String {
    if change == 0 { "0".into() } else { format!("{change:+}") }
}
