//! Numbers as they are written in any country, read exactly or not at all.

use rust_decimal::Decimal;

/// Longer signs come before those that they contain.
const CURRENCIES: [&str; 40] = [
    "US$", "CA$", "AU$", "NZ$", "R$", "A$", "C$", "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺",
    "₴", "₪", "zł", "Kč", "kr.", "kr", "Fr.", "Ft", "lei", "USD", "EUR", "GBP", "CHF", "PLN",
    "CZK", "SEK", "NOK", "DKK", "HUF", "JPY", "CAD", "AUD", "INR", "BRL",
];

/// Marks that group thousands and never start decimals.
const GROUPING_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Number {
    /// For an ambiguous number, its value if the mark starts decimals.
    pub value: Decimal,
    pub mark: Mark,
}

/// What a number's spelling says about the decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Absent,
    Decimal(char),
    /// As in `1,234`, which is a thousand times more in London than in Berlin.
    Ambiguous(char),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("is not a number")]
    NotANumber,
    #[error("has more than 28 digits")]
    TooManyDigits,
    #[error("is in scientific notation, which may have lost digits; write the number in full")]
    Scientific,
}

pub fn parse(text: &str) -> Result<Number, NumberError> {
    let (negative, unsigned) = split_sign(text.trim());
    let mut number = parse_unsigned(unsigned)?;
    if negative && !number.value.is_zero() {
        number.value.set_sign_negative(true);
    }
    Ok(number)
}

/// Reads an amount of money, and tells which currency sign it had.
pub fn parse_money(text: &str) -> Result<(Number, Option<&'static str>), NumberError> {
    // The sign may stand on either side of the currency: `-$5` or `$-5`.
    let (negative, text) = split_sign(text.trim());
    let (amount, currency) = CURRENCIES
        .iter()
        .find_map(|&sign| {
            let amount = text.strip_prefix(sign).or(text.strip_suffix(sign))?;
            Some((amount.trim(), Some(sign)))
        })
        .unwrap_or((text, None));
    // `12,-` is twelve and no cents.
    let amount = [",-", ".-", ",–", ".–"]
        .iter()
        .find_map(|no_cents| amount.strip_suffix(no_cents))
        .unwrap_or(amount);
    let mut number = parse(amount)?;
    if negative {
        number.value.set_sign_negative(true);
    }
    Ok((number, currency))
}

/// Writes 0.125 as `0.1250`. Where the point groups thousands, a spreadsheet program takes any
/// number with three digits after it for a thousand times as much.
pub fn unambiguous(value: Decimal) -> String {
    format!("{value}{}", if value.scale() == 3 { "0" } else { "" })
}

fn split_sign(text: &str) -> (bool, &str) {
    let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '−']).or_else(in_brackets) {
        Some(unsigned) => (true, unsigned),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Takes `7.5E-01`, but not `1.23E+11`: that is how Excel saves a number whose last digits it hid.
fn parse_scientific(digits: &str, exponent: &str) -> Result<Number, NumberError> {
    // The parser recurses for each digit, so a long enough run of zeros would overflow the stack.
    if digits.len() > 100 {
        return Err(NumberError::TooManyDigits);
    }
    let (Ok(mut value), Ok(exponent)) =
        (Decimal::from_str_exact(&digits.replace(',', ".")), exponent.parse::<i16>())
    else {
        return Err(NumberError::NotANumber);
    };
    let scale = value.scale().checked_add_signed(-i32::from(exponent));
    value
        .set_scale(scale.ok_or(NumberError::Scientific)?)
        .map_err(|_| NumberError::TooManyDigits)?;
    Ok(Number { value, mark: Mark::Absent })
}

fn parse_unsigned(text: &str) -> Result<Number, NumberError> {
    if let Some((digits, exponent)) = text.rsplit_once(['e', 'E']) {
        return parse_scientific(digits, exponent);
    }
    // Only the last point or comma can start decimals, and only if it is the one of its kind.
    let decimal_mark = text
        .chars()
        .rfind(|c| matches!(c, '.' | ','))
        .filter(|&mark| text.matches(mark).count() == 1);
    let (whole, fraction) =
        decimal_mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, ""));
    let well_formed = (is_digits(whole) || is_grouped(whole)) && is_digits(fraction);
    if !well_formed || (whole.is_empty() && fraction.is_empty()) {
        return Err(NumberError::NotANumber);
    }

    let digits = whole.chars().chain(fraction.chars());
    let value = digits
        .filter_map(|c| c.to_digit(10))
        .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.into()))
        .zip(u32::try_from(fraction.len()).ok())
        .and_then(|(digits, scale)| Decimal::try_from_i128_with_scale(digits, scale).ok())
        .ok_or(NumberError::TooManyDigits)?;
    let mark = match decimal_mark {
        None => Mark::Absent,
        Some(mark) if fraction.len() == 3 && is_leading_group(whole) => Mark::Ambiguous(mark),
        Some(mark) => Mark::Decimal(mark),
    };
    Ok(Number { value, mark })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_leading_group(text: &str) -> bool {
    (1..=3).contains(&text.len()) && is_digits(text) && !text.starts_with('0')
}

/// Whether this is `1,234,567` or, as in India, `12,34,567`, with one mark throughout.
fn is_grouped(text: &str) -> bool {
    let is_mark = |c: &char| matches!(c, '.' | ',') || GROUPING_MARKS.contains(c);
    let Some(mark) = text.chars().find(is_mark) else {
        return false;
    };
    let groups: Vec<&str> = text.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else {
        return false;
    };
    let middle_in = |size| middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| is_digits(group))
        && is_leading_group(first)
        && last.len() == 3
        && (middle_in(3) || (mark == ',' && middle_in(2)))
}
