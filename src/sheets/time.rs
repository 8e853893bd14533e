//! Times as people type them. A wrong guess would invent stock, so there is none.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use super::error::quoted;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Why a text is not the time of a count. Each message ends with the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error(
        "{0} is not a date and time; write it like `2027-01-02 14:30`, `yesterday 17:00` or `now`"
    )]
    Unreadable(String),

    #[error("{0} has no time of day; add one, like 14:30, because stock moves during the day")]
    NoTime(String),

    #[error("{0} has no date; put `today`, `yesterday` or a date in front")]
    NoDate(String),

    #[error("the date is ambiguous: day and month could be either way round; write {0} or {1}")]
    DayOrMonth(Date, Date),

    #[error("that time is ambiguous: it came twice as the clocks went back; write {0} or {1}")]
    Repeated(String, String),

    #[error("{0} did not exist, because the clocks went forward; check the time")]
    Skipped(String),

    #[error("{time} is in the future (it is now {now}); give the time at which it happened")]
    Future { time: String, now: String },
}

/// Reads a past time to the millisecond. One without an offset is in the time zone of `now`.
pub fn parse_time(text: &str, now: &ZonedDateTime) -> Result<Timestamp, TimeError> {
    let time = read(text, now, None)?;
    if time > now.timestamp() {
        let shown = |time: &ZonedDateTime| time.strftime("%Y-%m-%d %H:%M:%S %:z").to_string();
        return Err(TimeError::Future {
            time: shown(&time.to_zoned_datetime(now.time_zone().clone())),
            now: shown(now),
        });
    }
    Ok(time)
}

/// The last moment of a period. A day by itself is all of that day.
pub fn parse_end(text: &str, now: &ZonedDateTime) -> Result<Timestamp, TimeError> {
    read(text, now, Some(Time::MAX))
}

/// The last moment before a period. A day by itself is all of that day.
pub fn parse_start(text: &str, now: &ZonedDateTime) -> Result<Timestamp, TimeError> {
    let day_before = || {
        read(text, now, Some(Time::MIN))
            .map(|midnight| midnight.checked_sub(Duration::from_millis(1)).unwrap_or(midnight))
    };
    read(text, now, None).or_else(|_| day_before())
}

/// `of_a_day` is the time that a date without one gets.
fn read(text: &str, now: &ZonedDateTime, of_a_day: Option<Time>) -> Result<Timestamp, TimeError> {
    let text = text.trim();
    let time = if text.eq_ignore_ascii_case("now") {
        now.timestamp()
    } else if let Ok(time) = text.parse() {
        time
    } else {
        parse_local(text, now, of_a_day)?
    };
    Ok(Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time))
}

fn parse_local(
    text: &str,
    now: &ZonedDateTime,
    of_a_day: Option<Time>,
) -> Result<Timestamp, TimeError> {
    let unreadable = || TimeError::Unreadable(quoted(text));
    let mut words = words(text);
    let zone = match words.pop_if(|word| word == "utc" || word == "gmt") {
        Some(_) => TimeZone::UTC,
        None => now.time_zone().clone(),
    };
    let is_clock =
        |word: &String| word.contains(':') || word.ends_with("am") || word.ends_with("pm");
    let (clock, date): (Vec<String>, Vec<String>) = words.into_iter().partition(is_clock);

    let readings = dates(&date, now.date());
    let time = match (clock.as_slice(), &readings) {
        ([], Some(_)) => of_a_day.ok_or_else(|| TimeError::NoTime(quoted(text)))?,
        ([clock], _) => time_of_day(clock).ok_or_else(unreadable)?,
        _ => return Err(unreadable()),
    };
    let local = match readings {
        Some((one, other)) if one == other => one.to_datetime(time),
        Some((one, other)) => return Err(TimeError::DayOrMonth(one, other)),
        None if date.is_empty() => return Err(TimeError::NoDate(quoted(text))),
        None => return Err(unreadable()),
    };
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => {
            offset.to_timestamp(local).map_err(|_| unreadable())
        }
        AmbiguousOffset::Gap { .. } => Err(TimeError::Skipped(quoted(text))),
        AmbiguousOffset::Fold { before, after } => {
            let with = |offset: jiff::tz::Offset| {
                let time = offset.to_timestamp(local).map_err(|_| unreadable())?;
                Ok(time.display_with_offset(offset).to_string())
            };
            Err(TimeError::Repeated(with(before)?, with(after)?))
        }
    }
}

/// The words that matter, in lower case, with `am` or `pm` joined to its time.
fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    let mut words: Vec<String> = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || c == ',') {
        let iso = word.split_once('t').filter(|(date, _)| date.parse::<Date>().is_ok());
        match (word, words.last_mut(), iso) {
            ("" | "at" | "of", ..) => {}
            ("am" | "pm", Some(clock), _) => clock.push_str(word),
            (.., Some((date, clock))) => words.extend([date.to_owned(), clock.to_owned()]),
            _ => words.push(word.to_owned()),
        }
    }
    words
}

fn time_of_day(clock: &str) -> Option<Time> {
    let formats = ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p", "%I.%M%p", "%I:%M:%S%.f%p"];
    formats.iter().find_map(|format| Time::strptime(format, clock).ok())
}

/// The day-first and the month-first reading, which are the same where only one is possible.
fn dates(words: &[String], today: Date) -> Option<(Date, Date)> {
    let text = words.join(" ");
    let parts: Vec<&str> =
        text.split([' ', '.', '/', '-']).filter(|part| !part.is_empty()).collect();
    let certain = match *parts.as_slice() {
        ["today"] => today,
        ["yesterday"] => today.yesterday().ok()?,
        [year, month, day] if year.len() == 4 && year.parse::<i16>().is_ok() => {
            date(year, month, day)?
        }
        // Nobody puts the month first between dots.
        [day, month, year] if text.contains('.') && day.parse::<i8>().is_ok() => {
            date(year, month, day)?
        }
        [first, second, year] => {
            let (day_first, month_first) = (date(year, second, first), date(year, first, second));
            return day_first.or(month_first).zip(month_first.or(day_first));
        }
        _ => return None,
    };
    Some((certain, certain))
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    // A year of two digits could as well be the day.
    let year = year.parse().ok().filter(|year| *year >= 1000)?;
    let month = month_named(month).or(month.parse().ok())?;
    let day = ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|ordinal| day.strip_suffix(ordinal))
        .unwrap_or(day);
    Date::new(year, month, day.parse().ok()?).ok()
}

/// By its English name in lower case, or three or more letters of that.
pub(super) fn month_named(word: &str) -> Option<i8> {
    let named = (1..).zip(MONTHS).find(|(_, name)| word.len() >= 3 && name.starts_with(word));
    named.map(|(number, _)| number)
}
