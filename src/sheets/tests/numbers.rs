use super::*;

fn priced(column: &[&str]) -> Sheet<CatalogueRow> {
    let rows: String = column.iter().map(|price| format!("n;d;v;{price}\n")).collect();
    catalogue(format!("name;description;vendor;price\n{rows}")).unwrap()
}

#[test]
fn prices_are_read_exactly_in_any_spelling() {
    for (written, value) in [
        ("19,99", "19.99"),
        ("19.90", "19.90"),
        (".5", "0.5"),
        ("7,5E-01", "0.75"),
        ("0,125", "0.125"),
        ("1234.567", "1234.567"),
        ("$1,234.50", "1234.50"),
        ("1.234,50 €", "1234.50"),
        ("1\u{202f}234,5 zł", "1234.5"),
        ("CHF 1'234.–", "1234"),
        ("1.234.567", "1234567"),
        ("₹12,34,567.00", "1234567.00"),
        ("1.234567890123456789012345678", "1.234567890123456789012345678"),
    ] {
        assert_eq!(prices(&priced(&[written])), [value], "{written}");
    }
}

#[test]
fn a_price_that_is_not_certain_is_a_problem() {
    for (written, cause) in [
        ("1,234", "ambiguous"),
        ("€1.234", "ambiguous"),
        ("-$5", "above zero"),
        ("$-5", "above zero"),
        ("(5.00)", "above zero"),
        ("1.2.3", "not a number"),
        ("12 34", "not a number"),
        ("1,2.50", "not a number"),
        ("5%", "not a number"),
        ("€", "not a number"),
        ("1,23E+11", "scientific"),
        ("#REF!", "#REF!"),
        ("1.23456789012345678901234567891", "28 digits"),
    ] {
        let sheet = priced(&[written]);
        let doubt = sheet.rows.first().and_then(|row| row.values.price?.doubt());
        assert!(
            doubt.unwrap_or_else(|| sheet.problems[0].to_string()).contains(cause),
            "{sheet:?}"
        );
    }
}

#[test]
fn other_prices_vouch_for_a_decimal_mark_but_never_for_thousands() {
    assert_eq!(prices(&priced(&["1.234", "9.99"])), ["1.234", "9.99"]);
    assert_eq!(prices(&priced(&["1,234", "9,99"])), ["1.234", "9.99"]);
    assert_eq!(prices(&priced(&["1,234", "9.99"])), ["9.99"]);
    assert_eq!(prices(&priced(&["1.234", "9.99", "9,99"])), ["9.99", "9.99"]);
}

#[test]
fn mixed_currencies_are_pointed_out() {
    assert_eq!(priced(&["€5", "6 €"]).notices.len(), 0);
    assert_eq!(priced(&["€5", "$6"]).notices.len(), 1);
}

#[test]
fn a_count_is_a_whole_number_that_fits() {
    let read = |count| counts(format!("name;count\nmug;{count}")).unwrap();
    for (written, value) in
        [("0", 0), ("12,00", 12), ("1 234", 1234), ("1,234.0", 1234), ("2 147 483 647", 2147483647)]
    {
        assert_eq!(counted(&read(written)), [("mug", Some(value))]);
    }
    for written in ["1,234", "12.000", "1.5", "-1", "2147483648", "-", "$5", "n/a"] {
        assert_eq!(places(&read(written)), [(2, "count")], "{written}");
    }
}
