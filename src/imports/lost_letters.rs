//! Tells an edit from the harm that saving in a small character set does.

/// Whether `new` looks like `old` after saving in a character set that lacks some of its letters.
/// Those then become `?`, or in Excel the nearest letter that it has.
pub fn lost_letters(old: &str, new: &str) -> bool {
    let beyond_ascii = |text: &str| text.chars().filter(|c| !c.is_ascii()).count();
    if beyond_ascii(new) >= beyond_ascii(old) {
        return false;
    }
    let kept = |(was, is): (char, char)| {
        let extended_latin = ('\u{100}'..'\u{250}').contains(&was);
        was == is || (!was.is_ascii() && is == '?') || (extended_latin && is.is_ascii())
    };
    let marks_in_words = |text: &str| {
        let pairs = text.chars().zip(text.chars().skip(1));
        pairs.filter(|&(mark, next)| mark == '?' && (next == '?' || next.is_alphabetic())).count()
    };
    (old.chars().count() == new.chars().count() && old.chars().zip(new.chars()).all(kept))
        || marks_in_words(new) > marks_in_words(old)
}

#[cfg(test)]
mod tests {
    use super::lost_letters;

    #[test]
    fn lost_letters_are_told_from_edits() {
        for (old, new, lost) in [
            ("чайник", "??????", true),
            ("łódź", "?ód?", true),
            ("łódź", "lódz", true),
            ("kubek żółty", "large kubek ?ó?ty", true),
            ("café", "cafe", false),
            ("café", "café, see example.org/?page", false),
            ("jo’s", "jo's", false),
            ("чайник", "teapot", false),
            ("żółty", "yellow, why not?", false),
        ] {
            assert_eq!(lost_letters(old, new), lost, "{old} as {new}");
        }
    }
}
