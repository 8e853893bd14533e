//! Keeps other people's text from driving a terminal, or reordering what it shows.

use std::{
    borrow::Cow,
    io::{self, Write},
};

/// The marks, embeddings, overrides and isolates of Unicode's bidirectional algorithm.
fn sets_direction(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_unprintable(character: char) -> bool {
    let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
    character.is_control() || is_line_separator || sets_direction(character)
}

/// For people: `\n`, `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let escaped = |c: char| if is_unprintable(c) { c.escape_default().collect() } else { vec![c] };
    text.chars().flat_map(escaped).collect()
}

/// For JSON and log lines, whose own encoders deal with the ASCII controls but pass these on. It
/// writes them as JSON does, so that a program still reads the same text. Each write must hold
/// whole characters.
pub struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let passed_on = |c: char| c > '~' && is_unprintable(c);
        match str::from_utf8(bytes) {
            Ok(text) if bytes.iter().any(|byte| *byte > b'~') => {
                for piece in text.split_inclusive(passed_on) {
                    let plain = piece.trim_end_matches(passed_on);
                    self.0.write_all(plain.as_bytes())?;
                    for character in piece[plain.len()..].chars() {
                        write!(self.0, "\\u{:04x}", u32::from(character))?;
                    }
                }
            }
            _ => self.0.write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A name such as `held_rebuilt`, as people read it.
pub fn words(name: &str) -> String {
    name.replace('_', " ")
}
