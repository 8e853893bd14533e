//! What a user says about a file that the file does not say itself.

use std::str::FromStr;

use encoding_rs::Encoding;

use super::columns::{Column, heading_key};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choices {
    /// Each column's heading. An empty one says that the file does not have the column.
    pub columns: Vec<Choice>,
    /// What stands for a blank cell.
    pub defaults: Vec<Choice>,
    pub encoding: Option<&'static Encoding>,
}

/// `FIELD=TEXT`
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub column: Column,
    pub text: String,
}

impl Choices {
    pub(super) fn names(&self, column: Column) -> bool {
        self.columns.iter().any(|choice| choice.column == column)
    }
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(choice: &str) -> Result<Self, Self::Err> {
        let (field, text) = choice.split_once('=').unwrap_or_default();
        let (column, _) = Column::headed(&heading_key(field)).ok_or(
            "expected a field, such as name, sku, barcode, price, vendor, quantity, count, \
             location or bin, and then `=`",
        )?;
        Ok(Self { column, text: text.trim().into() })
    }
}

/// The option as it would be typed into a shell, with nothing in it that a terminal would obey.
pub(super) fn column_option(column: Column, heading: &str) -> String {
    let choice = format!("{}={heading}", column.heading());
    if choice.chars().all(|c| c.is_ascii_alphanumeric() || c == '=') {
        format!("--column {choice}")
    } else {
        format!("--column '{}'", choice.replace(|c: char| c == '\'' || c.is_control(), " "))
    }
}
