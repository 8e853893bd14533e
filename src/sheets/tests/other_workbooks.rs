use std::io::{Cursor, Write};

use proptest::prelude::*;

use super::{workbooks::archive, *};

fn ods(rows: &str) -> Vec<u8> {
    let text = |text| {
        format!(
            r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
        )
    };
    let header = format!("<table:table-row>{}{}</table:table-row>", text("name"), text("count"));
    let content = format!(
        r#"<office:spreadsheet><table:table table:name="A">{header}{rows}</table:table></office:spreadsheet>"#
    );
    archive(&[
        ("mimetype".into(), "application/vnd.oasis.opendocument.spreadsheet".into()),
        ("META-INF/manifest.xml".into(), "<manifest/>".into()),
        ("content.xml".into(), content),
    ])
}

fn ods_row(attributes: &str, cells: [(&str, &str); 2]) -> String {
    let cells = cells.map(|(value, shown)| {
        format!(r#"<table:table-cell office:value-type="float" office:value="{value}"><text:p>{shown}</text:p></table:table-cell>"#)
    });
    format!("<table:table-row {attributes}>{}</table:table-row>", cells.concat())
}

fn record(kind: u16, words: &[u16], rest: &[u8]) -> Vec<u8> {
    let head = [kind, (2 * words.len() + rest.len()) as u16];
    head.iter()
        .chain(words)
        .flat_map(|word| word.to_le_bytes())
        .chain(rest.iter().copied())
        .collect()
}

/// Style 1 has this format.
fn xls(format: &str, cells: &[Vec<u8>]) -> Vec<u8> {
    let begin = |kind| record(0x809, &[0x600, kind, 0, 0, 0, 0, 0, 0], &[]);
    let text = |text: &str| [&[0], text.as_bytes()].concat();
    let label =
        |column, label: &str| record(0x204, &[0, column, 0, label.len() as u16], &text(label));
    let style = |format| record(0xe0, &[0, format, 0, 0, 0, 0, 0, 0, 0, 0], &[]);
    let (end, code) =
        (record(0x0a, &[], &[]), record(0x41e, &[164, format.len() as u16], &text(format)));
    let globals = |start| {
        [
            begin(5),
            code.clone(),
            style(0),
            style(164),
            record(0x85, &[start, 0, 0], b"\x01\0A"),
            end.clone(),
        ]
        .concat()
    };
    let sheet = [begin(0x10), label(0, "name"), label(1, "count"), cells.concat(), end.clone()];
    let mut stream = [globals(globals(0).len() as u16), sheet.concat()].concat();
    stream.resize(4_096, 0);
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

fn xls_number(row: u16, column: u16, style: u16, value: f64) -> Vec<u8> {
    record(0x203, &[row, column, style], &value.to_le_bytes())
}

#[test]
fn ods_and_xls_are_read_as_they_are_shown() {
    let rows = [
        ods_row("", [("417", "000417"), ("1200", "1.200")]),
        ods_row(r#"table:visibility="filter""#, [("5", "5"), ("0", "0")]),
        ods_row("", [("6", "6"), ("2.6", "000003")]),
    ];
    let cells = [
        xls_number(1, 0, 1, 417.0),
        xls_number(1, 1, 0, 1200.0),
        record(0x208, &[2, 0, 2, 0, 0, 0, 0x20, 0], &[]),
        xls_number(2, 0, 0, 5.0),
        xls_number(2, 1, 0, 0.0),
        xls_number(3, 0, 0, 6.0),
        xls_number(3, 1, 1, 2.6),
    ];
    for workbook in [ods(&rows.concat()), xls("000000", &cells)] {
        let mut sheet = counts(workbook).unwrap();
        assert!(sheet.problems.remove(0).cause.starts_with("shows `000003` but holds `2.6`"));
        assert_eq!(counted(&sheet), [("000417", Some(1200)), ("5", None)]);
    }
}

#[test]
fn a_small_file_that_spans_a_huge_grid_is_refused() {
    let repeated = ods_row(r#"table:number-rows-repeated="1000000""#, [("1", "1"); 2]);
    assert_refused(ods(&repeated), "too many cells");
    assert_refused(xls("0", &[xls_number(65_535, 255, 0, 1.0)]), "too many cells");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_number_format_changes_a_count(
        format in r#"([0#?,.%/Ee+ ;_*@\\"\[\]<=hmsy$1-]|0{12}|\?{9}|,{6}){1,12}"#,
        count in prop_oneof![0..20_u32, 0..9_999_999_u32],
    ) {
        let sheet = counts(xls(&format, &[xls_number(1, 0, 0, 7.0), xls_number(1, 1, 1, count.into())])).unwrap();
        prop_assert!(!sheet.problems.is_empty() || counted(&sheet) == [("7", Some(count))]);
    }
}
