//! Rows and cells as both kinds of file deliver them, and the values that a cell can stand for.

use std::borrow::Cow;

use rust_decimal::prelude::ToPrimitive;
use uuid::Uuid;

use super::error::quoted;
use super::escape::{is_error_value, is_padding, unescape};
use super::number::{self, Mark, Number};
use crate::domain::LocationCode;

/// As wide as a worksheet can be.
pub const MAX_COLUMNS: usize = 16_384;

/// Well above the largest product that fits in a message.
pub const MAX_ROW_BYTES: u64 = 4 << 20;

/// A row with something in it.
#[derive(Default)]
pub struct Record<'a> {
    pub row: u32,
    pub is_hidden: bool,
    /// The cells that are not blank, by column, so that a far-away cell costs no more than a near one.
    pub cells: Vec<(u32, Cell<'a>)>,
    /// How the line was cut into cells; a workbook's rows have no such thing.
    pub split: Option<Split>,
}

#[derive(Clone, Copy)]
pub struct Split {
    pub separator: u8,
    /// The number of cells, blank ones included.
    pub width: u32,
}

impl<'a> Record<'a> {
    pub fn cell(&self, column: u32) -> Option<&Cell<'a>> {
        let index = self.cells.binary_search_by_key(&column, |(at, _)| *at).ok()?;
        self.cells.get(index).map(|(_, cell)| cell)
    }
}

pub enum Cell<'a> {
    Text(Cow<'a, str>),
    /// A workbook's number, which has one reading whatever the country.
    Number {
        value: f64,
        /// What its format makes of it, if it has one.
        shown: Option<String>,
    },
    /// A workbook's date or time, which only tells one row from another.
    Date(String),
    /// Something that no column can use, with the reason.
    Unusable(String),
}

impl<'a> Cell<'a> {
    /// `None` for a blank.
    pub fn from_text(text: impl Into<Cow<'a, str>>) -> Option<Self> {
        let text = text.into();
        match text.trim_matches(is_padding) {
            "" => None,
            value if is_error_value(value) => Some(Self::formula_error(value)),
            _ => Some(Self::Text(text)),
        }
    }

    pub fn formula_error(value: &str) -> Self {
        Self::Unusable(format!("holds the error {value}; repair the formula or type the value"))
    }

    pub fn text(&self) -> Result<Cow<'_, str>, String> {
        match self {
            Self::Text(text) => Ok(unescape(text).into()),
            Self::Number { shown: Some(shown), .. } if !shown.contains("E+") => {
                Ok(shown.trim().into())
            }
            Self::Number { value, .. } => Ok(in_full(*value).into()),
            Self::Date(_) => {
                Err("holds a date or a time; format the cell as a number or as text, \
                                  and type it again"
                    .into())
            }
            Self::Unusable(cause) => Err(cause.clone()),
        }
    }

    /// For telling cells apart, whatever they hold.
    pub fn key(&self) -> Cow<'_, str> {
        match self {
            Self::Date(date) => date.into(),
            _ => self.text().unwrap_or_default(),
        }
    }

    /// A SKU or barcode, unless a spreadsheet program has taken it for a number and shortened it.
    pub fn code(&self) -> Result<Cow<'_, str>, String> {
        let text = self.text()?;
        let is_shortened = match self {
            Self::Number { value, .. } => value.abs() >= 1e15,
            _ => {
                text.contains("E+") && number::parse(&text) == Err(number::NumberError::Scientific)
            }
        };
        if is_shortened {
            let remedy = "format the column as text, and enter it again";
            return Err(format!("{} has lost its last digits; {remedy}", quoted(&text)));
        }
        Ok(text)
    }

    pub fn location(&self) -> Result<LocationCode, String> {
        let text = self.text()?;
        text.parse().map_err(|_| {
            let remedy = "add --column location= to leave the column out, or if a count has bins there, \
                          --column bin=HEADING";
            format!("{} is not a location's code; {remedy}", quoted(&text))
        })
    }

    /// The digits of a number. A workbook's must be shown as they are: a price that is rounded for
    /// the eye may be meant either way.
    fn digits(&self) -> Result<Cow<'_, str>, String> {
        let Self::Number { value, shown } = self else { return self.text() };
        let (full, significant) = (in_full(*value), |text: &str| {
            text.replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
        });
        match shown {
            Some(shown) if significant(shown) != significant(&full) || shown.contains('%') => {
                Err(format!(
                    "shows {} but holds {}; round it with ROUND(), or show all its digits",
                    quoted(shown.trim()),
                    quoted(&full)
                ))
            }
            _ => Ok(full.into()),
        }
    }

    pub fn id(&self) -> Result<Uuid, String> {
        let text = self.text()?;
        Uuid::try_parse(&text).map_err(|_| {
            format!(
                "{} is not a product id; if the column holds your own codes, add --column sku=id, \
                 or --column id= to leave it out",
                quoted(&text)
            )
        })
    }

    pub fn whole_number(&self) -> Result<i64, String> {
        let text = self.digits()?;
        let refuse = |cause: &str| format!("{} {cause}", quoted(&text));
        let number = number::parse(&text).map_err(|error| refuse(&error.to_string()))?;
        let Number { value, mark } = self.settle(number);
        if let Mark::Ambiguous(mark) = mark {
            return Err(refuse(&format!(
                "is ambiguous: it could be {} or {}; write it without a separator",
                text.replace(mark, ""),
                value.normalize()
            )));
        }
        if !value.is_integer() {
            return Err(refuse("is not a whole number"));
        }
        value.to_i64().ok_or_else(|| refuse("is too large"))
    }

    /// An amount, which may still be ambiguous, and its currency sign.
    pub fn money(&self) -> Result<(Number, Option<&'static str>), String> {
        let text = self.digits()?;
        let (number, currency) =
            number::parse_money(&text).map_err(|error| format!("{} {error}", quoted(&text)))?;
        Ok((self.settle(number), currency))
    }

    /// A workbook's number was never spelled, so it neither raises nor settles doubt about a mark.
    fn settle(&self, mut number: Number) -> Number {
        if matches!(self, Self::Number { .. }) {
            number.mark = Mark::Absent;
        }
        number
    }
}

/// Spreadsheets keep 15 digits. Past those lies binary noise, as in 0.1 + 0.2.
fn in_full(value: f64) -> String {
    format!("{value:.14e}").parse().unwrap_or(value).to_string()
}

/// Checks a number of units against what stock can hold.
pub fn units(number: i64) -> Result<u32, String> {
    match i32::try_from(number) {
        Ok(units @ 0..) => Ok(units.unsigned_abs()),
        _ if number < 0 => Err(format!("`{number}` is negative; units are 0 or more")),
        _ => Err(format!("`{number}` is too large; the most is {}", i32::MAX)),
    }
}
