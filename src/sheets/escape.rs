//! Keeps exported text as text in a spreadsheet program, and undoes that on import.

use super::time::month_named;

const ESCAPE: char = '\'';

/// What a formula that failed leaves in a CSV file.
const ERROR_VALUES: [&str; 10] = [
    "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#ERROR!",
];

pub fn is_error_value(text: &str) -> bool {
    ERROR_VALUES.contains(&text)
}

/// Space around a value, the invisible kinds that come with pasted text included.
pub fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}

pub fn escape(text: &str) -> String {
    if needs_escape(text) { format!("{ESCAPE}{text}") } else { text.to_owned() }
}

/// The text that a cell stands for. An apostrophe is dropped only where [`escape`] would have put
/// one, so a typed `'t Hoekje` keeps its own.
pub fn unescape(cell: &str) -> &str {
    let cell = cell.trim_start_matches(is_padding);
    match cell.strip_prefix(ESCAPE) {
        Some(text) if needs_escape(text) => text,
        _ => cell.trim_end_matches(is_padding),
    }
}

fn needs_escape(text: &str) -> bool {
    // East Asian editions of Excel start a formula at the full-width signs too.
    text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', ESCAPE])
        || text.starts_with(is_padding)
        || text.ends_with(is_padding)
        || is_error_value(text)
        || would_be_converted(text)
}

/// A spreadsheet program would save `007` as 7, `3/4` and `may 5` as dates, and `true` in its own
/// language.
fn would_be_converted(text: &str) -> bool {
    let numeric = |c: char| c.is_ascii_digit() || " .,/:-+%()$€£".contains(c);
    let belongs_in_a_number = |word: &str| {
        let word = word.to_ascii_lowercase();
        word.chars().all(|c| c == 'e')
            || ["am", "pm"].contains(&&*word)
            || month_named(&word).is_some()
    };
    (text.contains(|c: char| c.is_ascii_digit()) && text.split(numeric).all(belongs_in_a_number))
        || text.eq_ignore_ascii_case("true")
        || text.eq_ignore_ascii_case("false")
}
