//! What the commands that read a spreadsheet have in common.

use std::path::PathBuf;

use encoding_rs::Encoding;
use serde::Serialize;

use super::output::{Output, remark};
use crate::{
    error::{Error, Result},
    sheets::{Choice, Choices, Problem, Sheet},
};

/// A longer file shows only its exceptions, unless it is a dry run.
pub const ROWS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct File {
    /// CSV, .xlsx, .xls or .ods
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// The heading under which the file has a field, or none to leave the field out. May be repeated
    #[arg(long = "column", value_name = "FIELD=HEADING")]
    columns: Vec<Choice>,
    /// What stands for a blank or missing field. May be repeated
    #[arg(long = "default", value_name = "FIELD=VALUE")]
    defaults: Vec<Choice>,
    /// The character set of a CSV file that is not in Unicode, such as windows-1250 or macintosh
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Show the changes, and make none
    #[arg(long)]
    pub dry_run: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as utf-8, windows-1250, iso-8859-2, shift_jis or macintosh")
}

impl File {
    pub fn choices(&self) -> Choices {
        Choices {
            columns: self.columns.clone(),
            defaults: self.defaults.clone(),
            encoding: self.encoding,
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    problems: &'a [Problem],
}

/// Gives the rows, unless any of them is bad: then it reports every bad one.
pub fn checked<T>(Sheet { rows, problems, notices }: Sheet<T>, output: Output) -> Result<Vec<T>> {
    notices.iter().for_each(remark);
    if problems.is_empty() {
        return Ok(rows);
    }
    output.show(&Report { problems: &problems }, |_| {
        problems.iter().for_each(remark);
        Ok(())
    })?;
    let count = problems.len();
    Err(Error::Refused(format!("nothing was changed. Problems to correct in the file: {count}")))
}

pub fn check_none_refused(refused: usize) -> Result<()> {
    if refused == 0 { Ok(()) } else { Err(Error::Refused(format!("rows refused: {refused}"))) }
}
