use super::super::{MAX_FILE_BYTES, MAX_ROWS};
use super::*;

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let clean = "name,count\ncafé crème,12\nmug,\n";
    let utf16 = format!("\u{feff}{}", clean.replace(',', "\t"));
    let files: [Vec<u8>; 11] = [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r").into(),
        clean.replace(',', ";").replace('\n', "\r\n").into(),
        format!("sep=^\r\n{}", clean.replace(',', "^")).into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        b"name,count\ncaf\xe9 cr\xe8me,12\nmug,\n".into(),
        "Count, aisle 4, by name;;\n\n On_Hand ;Bin;NAME\n12,0;a; café crème \n;;\n;b;mug".into(),
        ",name,count,\n,café crème,12.0,checked\n,mug\n,,,all done".into(),
        "name, count\n\"café crème\", \"12\"\nmug, \n".into(),
    ];
    for file in files {
        let sheet = counts(&file).unwrap();
        assert_eq!(counted(&sheet), [("café crème", Some(12)), ("mug", None)]);
    }
}

#[test]
fn text_that_is_not_unicode_is_stored_with_the_right_letters_or_not_at_all() {
    use encoding_rs::{MACINTOSH, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, WINDOWS_1254};
    let import = |name: &str, encoding: &'static encoding_rs::Encoding, given| {
        let text = format!("name,price\n{name},1\n");
        let choices = Choices { encoding: given, ..Choices::default() };
        read_catalogue(file(encoding.encode(&text).0), &choices).map(|(sheet, _)| sheet)
    };
    for (name, encoding) in [
        ("Duża łyżka stołowa i nóż kuchenny", WINDOWS_1250),
        ("Büyük kırmızı çay bardağı ve şekerlik", WINDOWS_1254),
        ("Чайник чугунный", WINDOWS_1251),
        ("Tasse à café crème", MACINTOSH),
    ] {
        let refusal = import(name, encoding, None).unwrap_err().to_string();
        assert!(refusal.contains("--encoding"), "{refusal}");
        assert_eq!(names(&import(name, encoding, Some(encoding)).unwrap()), [name]);
    }
    assert_eq!(names(&import("Müller café", WINDOWS_1252, None).unwrap()), ["Müller café"]);
    for name in [
        "Müller",
        "piñata",
        "smørrebrød",
        "crème",
        "Åse",
        "São",
        "5 €",
        "men’s",
        "½ l",
        "20 °C",
        "œuf",
    ] {
        let read = import(name, WINDOWS_1252, None);
        let read = read.or_else(|_| import(name, WINDOWS_1252, Some(WINDOWS_1252)));
        assert_eq!(names(&read.unwrap()), [name]);
    }
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = "sep=,\n\nTitle\nname,count\n\"two\nlines\",x\n\n\n,\nmug,y\ncup,1";
        let sheet = counts(text.replace('\n', ending)).unwrap();
        assert_eq!(places(&sheet), [(4, "count"), (8, "count")]);
        assert_eq!(sheet.rows[0].row, 9);
    }
}

#[test]
fn count_wins_over_on_hand_even_where_it_is_blank() {
    let sheet = counts(format!("id,name,on hand,count\n{MUG},mug,5,\n,cup,-1,0\n")).unwrap();
    assert_eq!(counted(&sheet), [("mug", None), ("cup", Some(0))]);
    assert_eq!(sheet.rows[0].naming.id, MUG.parse().ok());
    assert_eq!(sheet.notices.len(), 1);
}

#[test]
fn a_count_needs_a_product_and_a_bad_id_does_not_fall_back_on_the_name() {
    let sheet = counts(format!("id,name,count\n,,4\n17,mug,4\n{MUG},#N/A,4\n,#N/A,4")).unwrap();
    assert_eq!(places(&sheet), [(2, "name"), (3, "id"), (5, "name")]);
    assert_eq!(sheet.rows.len(), 1);
}

#[test]
fn every_bad_cell_is_reported_and_good_rows_are_kept() {
    let text = "id,name,price,reorder point\n7,pot,0,\n,mug,2,\n,cup,,1.5\n";
    let sheet = catalogue(text).unwrap();
    assert_eq!(places(&sheet), [(2, "id"), (2, "price"), (4, "reorder point")]);
    assert_eq!(prices(&sheet), ["2"]);
    assert_eq!(sheet.problems[1].to_string(), "row 2, column price: `0` is not above zero");
}

#[test]
fn a_comma_that_spills_into_the_next_cell_is_never_misread() {
    for (more_headings, rest, column) in [
        ("", "19,99", "price"),
        (",", "19,99", "price"),
        (",quantity", "19,99,5", "price"),
        (",quantity", "19,99,", "price"),
        (",quantity,", "19,99,5", "price"),
        (",,quantity", "19,99,", "price"),
        (",quantity", "$1,299.00,", "price"),
        (",quantity", "2.50,1,200", "quantity"),
        ("", "5,red", "E"),
    ] {
        let text = format!("name,description,vendor,price{more_headings}\nmug,d,v,{rest}\n");
        assert_eq!(places(&catalogue(&text).unwrap()), [(2, column)], "{text}");
    }
}

#[test]
fn a_stray_quote_does_not_swallow_rows() {
    assert_refused("name,count,note\nmug,1,\"odd\ncup,2,\n", "row 2 has a quotation mark");
    assert_refused("name,count,note\nmug,1,\"odd\ncup,2,\"ok\"\n", "row 2 has a quotation mark");
    for name in [r#""Pipe 12" long""#, r#""Pipe 14\" long""#, r#""Pipe" long"#] {
        assert_eq!(places(&counts(format!("name,count\n{name},1\n")).unwrap()), [(2, "name")]);
    }
    let sheet = counts("name,count\n\"mug \"\"B\"\"\" ,\"1\"").unwrap();
    assert_eq!(counted(&sheet), [("mug \"B\"", Some(1))]);
    let sheet = counts("name,count\n12\" plate,1\ncup,2").unwrap();
    assert_eq!(counted(&sheet), [("12\" plate", Some(1)), ("cup", Some(2))]);
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    assert_refused("", "empty");
    assert_refused("mug,1\n", "--column name=HEADING");
    assert_refused("Spring\nname;Menge\n", "row 2 lacks `count`");
    assert_refused("name;Menge\n", "--column count=Menge");
    assert_refused("name,count,Count\n", "twice, in columns B and C");
    assert_refused(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "damaged");
    assert_refused(b"\x89PNG\r\n\x1a\n\0\0\0", "neither a workbook nor text");
    assert_refused(b"\xef\xbb\xbfname,count\ncaf\xe9,1", "not UTF-8");
    let missing =
        read_catalogue(tempfile::tempdir().unwrap().path().join("counts.csv"), &Choices::default());
    assert!(matches!(missing, Err(SheetError::CannotOpen { .. })));
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let large = file("");
    large.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(matches!(read_catalogue(large, &Choices::default()), Err(SheetError::TooLarge)));
    assert_refused(format!("name,count\n{}", "a\n".repeat(MAX_ROWS + 1)), "500000 rows");
    assert_refused(format!("name,count\nmug,{}", "x".repeat(5 << 20)), "row 2 is too long");
}
