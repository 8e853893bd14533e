//! Compares text the way a reader would.

use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};
use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// The same for texts that differ only in letter case, in marks that cannot be seen, or in how an
/// accent is encoded. The keys of SKUs are made from it and stored, so its rules may never change.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let unseen = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let mut seen = String::new();
    for c in text.chars().filter(|c| !unseen.contains(*c)).nfd() {
        // Greek is written in capitals without its accent.
        if c != '\u{301}'
            || !seen
                .strip_suffix('\u{308}')
                .unwrap_or(&seen)
                .ends_with(|c| ('Α'..='ω').contains(&c))
        {
            seen.push(c);
        }
    }
    // `I` is the capital of `i` in English and of `ı` in Turkish, where that of `i` is `İ`.
    let folded = UniCase::new(seen).to_folded_case().replace('ı', "i");
    folded.replace("i\u{307}", "i").nfc().collect()
}

/// What a name is looked up by. It also disregards spacing, and the kind of apostrophe or dash.
pub fn name_key(name: &str) -> String {
    let plain = |c| match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '–' | '—' => '-',
        c if c.is_control() => ' ',
        c => c,
    };
    let folded: String = fold(name).chars().map(plain).collect();
    folded.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::name_key;
    use crate::domain::Details;

    #[test]
    fn names_that_read_alike_share_a_key() {
        for (one, other) in [
            (" Jo’s  CAFE\u{301}\u{a0}Mug", "jo's café mug"),
            ("KIRMIZI", "kırmızı"),
            ("İzmir", "izmir"),
            ("STRASSE", "Straße"),
            ("ΚΑΦΕΣ", "Καφές"),
            ("\u{200e}note\u{ad}book", "notebook"),
        ] {
            assert_eq!(name_key(one), name_key(other));
        }
        assert_ne!(name_key("cafe"), name_key("café"));
    }

    #[test]
    fn a_name_has_the_key_of_what_is_stored_for_it() {
        for letter in ('\0'..='\u{1ffff}').filter(|letter| !letter.to_lowercase().eq([*letter])) {
            let name = format!("{letter}a{letter}");
            assert_eq!(name_key(&name), name_key(&Details::normalise(&name)), "{letter}");
        }
    }
}
