use jiff::{Timestamp, tz::TimeZone};

use super::super::{parse_time, time::TimeError};

fn parse(text: &str) -> Result<String, TimeError> {
    let central_europe = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let now: Timestamp = "2027-02-10T15:00:00.123456Z".parse().unwrap();
    parse_time(text, &now.to_zoned_datetime(central_europe)).map(|time| time.to_string())
}

#[test]
fn one_moment_can_be_typed_in_many_ways() {
    for text in [
        "2027-01-02T13:30:00Z",
        "2027-01-02 14:30:00.0009+01:00",
        "2027-01-02 14:30",
        "2027-01-02T14:30:00",
        "2027-01-02 13:30 UTC",
        "2027/1/2 14:30",
        "2.1.2027 14:30",
        "2. 1. 2027, 14:30",
        "2 Jan 2027 2:30pm",
        "Jan. 2, 2027 2:30 p.m.",
        "January 2nd, 2027 at 2:30 PM",
        "14:30 02-Jan-2027",
    ] {
        assert_eq!(parse(text).as_deref(), Ok("2027-01-02T13:30:00Z"), "{text}");
    }
}

#[test]
fn relative_days_and_slashes_with_one_reading_are_understood() {
    for (text, time) in [
        (" Now ", "2027-02-10T15:00:00.123Z"),
        ("today 14:30", "2027-02-10T13:30:00Z"),
        ("today 12am", "2027-02-09T23:00:00Z"),
        ("today 12:15pm", "2027-02-10T11:15:00Z"),
        ("yesterday 5 pm", "2027-02-09T16:00:00Z"),
        ("13/01/2027 9:00", "2027-01-13T08:00:00Z"),
        ("1/13/2027 9:00", "2027-01-13T08:00:00Z"),
        ("02/02/2027 9:00", "2027-02-02T08:00:00Z"),
    ] {
        assert_eq!(parse(text).as_deref(), Ok(time), "{text}");
    }
}

#[test]
fn a_doubtful_time_is_refused_with_the_cause() {
    for (text, cause) in [
        ("today 16:01", "in the future"),
        ("2027-02-10T15:00:01Z", "in the future"),
        ("2027-01-02", "no time of day"),
        ("yesterday", "no time of day"),
        ("14:30", "no date"),
        ("01/02/2027 9:00", "2027-02-01 or 2027-01-02"),
        ("2026-10-25 2:30", "2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"),
        ("2026-03-29 2:30", "clocks went forward"),
        ("2027-01-02 14:30 EST", "not a date and time"),
        ("30.2.2026 9:00", "not a date and time"),
        ("1/2/27 9:00", "not a date and time"),
        ("today 13:00am", "not a date and time"),
        ("9999-12-31 23:59", "not a date and time"),
        ("", "not a date and time"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
