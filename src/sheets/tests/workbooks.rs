use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use super::*;

pub fn archive(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A workbook of `(state, rows)` worksheets, with one shared string. Style 1 is a date, 2 has two
/// decimals, and 3 has six digits.
fn workbook_of(worksheets: &[(&str, &str)], shared: &str) -> Vec<u8> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{TYPES}/{kind}" Target="{target}"/>"#)
    };
    let (mut parts, mut sheets, mut links) = (Vec::new(), String::new(), String::new());
    for (n, (state, rows)) in (1..).zip(worksheets) {
        let path = format!("worksheets/sheet{n}.xml");
        sheets +=
            &format!(r#"<sheet name="Aisle {n}" sheetId="{n}" state="{state}" r:id="r{n}"/>"#);
        links += &link(n, "worksheet", &path);
        let content = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/{path}"), content));
    }
    let root = link(1, "officeDocument", "xl/workbook.xml");
    let styles = r#"<numFmts><numFmt numFmtId="164" formatCode="000000"/></numFmts><cellXfs><xf numFmtId="0"/>
        <xf numFmtId="14"/><xf numFmtId="2"/><xf numFmtId="164"/></cellXfs>"#;
    let fixed = [
        ("[Content_Types].xml", "<Types/>".to_owned()),
        ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{TYPES}"><sheets>{sheets}</sheets></workbook>"#),
        ),
        ("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>")),
        ("xl/sharedStrings.xml", format!("<sst><si><t>{shared}</t></si></sst>")),
    ];
    parts.extend(fixed.map(|(name, content)| (name.to_owned(), content)));
    archive(&parts)
}

fn workbook(rows: &[String]) -> Vec<u8> {
    workbook_of(&[("visible", &rows.concat())], "")
}

/// A row of cells, each given as XML, a number or text.
fn row(cells: &[&str]) -> String {
    let cell = |cell: &&str| match cell.parse::<f64>() {
        _ if cell.starts_with('<') => cell.to_string(),
        Ok(_) => format!("<c><v>{cell}</v></c>"),
        Err(_) => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    format!("<row>{}</row>", cells.iter().map(cell).collect::<String>())
}

#[test]
fn numbers_are_read_as_the_spreadsheet_shows_them() {
    let mut rows = vec![row(&["Spring range"]), row(&["Name", "Description", "Vendor", "Price"])];
    for price in ["19.989999999999998", "0.30000000000000004", "1.234", "1E-5", "2,50 €"] {
        rows.push(row(&["4006381333931", "d", "v", price]));
    }
    let sheet = catalogue(workbook(&rows)).unwrap();
    assert_eq!(prices(&sheet), ["19.99", "0.3", "1.234", "0.00001", "2.50"]);
    assert_eq!((sheet.rows[0].row, names(&sheet)[0]), (3, "4006381333931"));
}

#[test]
fn a_code_is_read_as_it_is_shown_and_a_rounded_number_is_reported() {
    let sheet = catalogue(workbook(&[
        row(&["name", "price"]),
        row(&[r#"<c s="3"><v>417</v></c>"#, r#"<c s="2"><v>1.5</v></c>"#]),
        row(&["mug", r#"<c s="2"><f>12.57*1.23</f><v>15.4611</v></c>"#]),
    ]))
    .unwrap();
    assert_eq!((names(&sheet), prices(&sheet)), (vec!["000417"], vec!["1.5".to_owned()]));
    assert!(sheet.problems[0].cause.starts_with("shows `15.46` but holds `15.4611`"));
}

#[test]
fn a_hidden_row_is_left_out_and_named() {
    let hidden = |cells| row(cells).replace("<row>", r#"<row hidden="1">"#);
    let rows = [
        row(&["name", "count"]),
        hidden(&["mug", "0"]),
        row(&["cup", "2"]),
        hidden(&["#N/A", "x"]),
    ];
    let sheet = counts(workbook(&rows)).unwrap();
    assert_eq!(counted(&sheet), [("mug", None), ("cup", Some(2))]);
    assert_eq!(sheet.notices, ["Rows that are hidden, and so left out: 2, 4."]);
}

#[test]
fn one_huge_cell_is_refused() {
    let long: String = (0..900_000).map(|n| n.to_string()).collect();
    assert_refused(
        workbook_of(&[("visible", &row(&["name", "count"]))], &long),
        "cell is too long",
    );
}

#[test]
fn a_formula_stands_for_its_saved_result() {
    let sheet = counts(workbook(&[
        row(&["name", "count"]),
        row(&["mug", "<c><f>3*4</f><v>12</v></c>"]),
        row(&["cup", r#"<c t="str"><f>""</f><v></v></c>"#]),
    ]));
    assert_eq!(counted(&sheet.unwrap()), [("mug", Some(12)), ("cup", None)]);
}

#[test]
fn errors_dates_and_formulas_without_a_result_are_problems() {
    for cell in [
        r#"<c t="e"><f>1/0</f><v>#DIV/0!</v></c>"#,
        r#"<c t="e"><v>#SPILL!</v></c>"#,
        r#"<c s="1"><v>46000</v></c>"#,
        r#"<c t="b"><v>1</v></c>"#,
        "<c><f>3*4</f></c>",
        "<c><f>3*4</f><v/></c>",
        "1E+300",
    ] {
        let sheet = counts(workbook(&[row(&["name", "count"]), row(&["mug", cell])]));
        assert_eq!(places(&sheet.unwrap()), [(2, "count")], "{cell}");
    }
}

#[test]
fn the_one_visible_worksheet_with_the_columns_is_read() {
    let stock = |count| row(&["name", "count"]) + &row(&["mug", count]);
    let (old, new, notes) = (stock("1"), stock("2"), row(&["name", "phone"]));
    let one = workbook_of(&[("visible", &notes), ("hidden", &old), ("visible", &new)], "");
    assert_eq!(counted(&counts(one).unwrap()), [("mug", Some(2))]);
    let two = workbook_of(&[("visible", &old), ("visible", &new)], "");
    assert_refused(two, "`Aisle 1`, `Aisle 2`");
}

#[test]
fn a_cell_in_the_far_corner_costs_nothing() {
    let corner = r#"<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>"#;
    let sheet = counts(workbook(&[row(&["name", "count"]), row(&["mug", "1"]), corner.into()]));
    assert_eq!(counted(&sheet.unwrap()), [("mug", Some(1))]);
}

#[test]
fn a_workbook_that_inflates_hugely_is_refused() {
    assert_refused(workbook(&[" ".repeat(4 << 20)]), "unpacks to too much");

    let long: String = (0..50_000).map(|n| n.to_string()).collect();
    let repeat = row(&["mug", "1", r#"<c t="s"><v>0</v></c>"#]);
    let rows = row(&["name", "count"]) + &repeat.repeat(2_000);
    assert_refused(workbook_of(&[("visible", &rows)], &long), "unpacks to too much");
}

#[test]
fn other_archives_and_broken_ones_are_refused() {
    assert_refused(archive(&[("word/document.xml".into(), String::new())]), "not a workbook");
    let whole = workbook(&[row(&["name", "count"])]);
    assert_refused(&whole[..whole.len() / 2], "damaged");
}
