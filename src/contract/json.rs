//! Reads JSON as leniently as .NET writes it, without building a tree of it.

use std::{borrow::Cow, fmt, str::FromStr};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `each` with the members of an object, in order, for as long as it returns `true`.
/// The members before a syntax error are still reported.
pub fn for_each_member<'a>(
    json: &'a [u8],
    each: impl FnMut(&str, &'a RawValue) -> bool,
) -> serde_json::Result<()> {
    struct Members<F>(F);

    impl<'a, F: FnMut(&str, &'a RawValue) -> bool> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((Text(name), value)) = map.next_entry()? {
                if !(self.0)(&name, value) {
                    return Err(de::Error::custom("stopped"));
                }
            }
            Ok(())
        }
    }

    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.deserialize_map(Members(each))?;
    reader.end()
}

pub fn is_null(value: &RawValue) -> bool {
    value.get() == "null"
}

pub fn text(value: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str(value.get()).ok().map(|Text(text)| text)
}

pub fn parsed<T: FromStr>(value: &RawValue) -> Option<T> {
    text(value)?.parse().ok()
}

/// A number or truth value, with or without quotes.
fn scalar(value: &RawValue) -> &str {
    value.get().trim_matches('"').trim()
}

pub fn boolean(value: &RawValue) -> Option<bool> {
    scalar(value).to_ascii_lowercase().parse().ok()
}

pub fn is_number(value: &RawValue) -> bool {
    let digits = scalar(value);
    digits.ends_with(|last: char| last.is_ascii_digit()) && digits.parse::<f64>().is_ok()
}

/// `None` rather than a rounded number.
pub fn decimal(value: &RawValue) -> Option<Decimal> {
    // The parser recurses for each digit, so a long enough run of zeros would overflow the stack.
    let digits = Some(scalar(value)).filter(|digits| digits.len() <= 100 && is_number(value))?;
    match digits.split_once(['e', 'E']) {
        Some((mantissa, _)) => {
            Decimal::from_str_exact(mantissa).and_then(|_| Decimal::from_scientific(digits)).ok()
        }
        None => Decimal::from_str_exact(digits).ok(),
    }
}

/// One too large for 64 bits saturates, so that it is refused for its size and not as unreadable.
pub fn whole_number(value: &RawValue) -> Option<i64> {
    if let Ok(number) = scalar(value).parse() {
        return Some(number);
    }
    let roughly: f64 = is_number(value).then(|| scalar(value))?.parse().ok()?;
    if roughly.abs() > 1e18 {
        return Some(roughly as i64);
    }
    decimal(value).filter(Decimal::is_integer)?.to_i64()
}

/// .NET leaves the offset out of a time whose zone it does not know. DShop's clocks run on UTC.
pub fn time(value: &RawValue) -> Option<Timestamp> {
    let text = text(value).filter(|text| text.contains(':'))?;
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}
