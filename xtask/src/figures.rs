//! Numbers as reports show them.

/// A whole number with its thousands marked: `12,345`.
pub fn grouped(number: f64) -> String {
    let mut digits = format!("{number:.0}");
    let mut end = digits.len();
    while end > 3 {
        end -= 3;
        digits.insert(end, ',');
    }
    digits
}

/// The value below which this share of `values` lies, by nearest rank.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_marked() {
        assert_eq!([999.4, 999.6, 1_234_567.0].map(grouped), ["999", "1,000", "1,234,567"]);
    }

    #[test]
    fn quantiles_are_values_that_occurred() {
        let values = [30.0, 10.0, 20.0];
        assert_eq!([0.0, 0.5, 0.99].map(|share| quantile(&values, share)), [10.0, 20.0, 30.0]);
    }
}
