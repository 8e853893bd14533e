use super::super::{CsvWriter, EXPORTED, Field};
use super::*;

fn export(text: &str, price: &str) -> String {
    let mut writer =
        CsvWriter::new(Vec::new(), EXPORTED[..8].iter().map(|column| column.heading())).unwrap();
    let texts = [MUG, text, text, text].map(Field::text).into_iter();
    writer
        .write(
            texts
                .chain([Field::Price(price.parse().unwrap())])
                .chain([-3, 5, 2].map(Field::Number)),
        )
        .unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn an_export_is_marked_as_utf8_and_holds_no_formula() {
    assert_eq!(
        export("=é", "1.234"),
        format!(
            "\u{feff}id,name,description,vendor,price,quantity,held,on hand\r\n\
             {MUG},'=é,'=é,'=é,1.2340,-3,5,2\r\n"
        )
    );
    assert!(export("a;=b", "1").contains(",\"a;=b\","));
    for convertible in ["007", "1e5", "May 2027", "jan 5", "mar-1", "5 pm"] {
        assert!(export(convertible, "1").contains(&format!(",'{convertible},")));
    }
    assert!(export("mug 2", "1").contains(",mug 2,"));
}

#[test]
fn no_price_can_be_taken_for_thousands() {
    for price in ["0.125", "1.234", "1234.567"] {
        assert!(export("mug", price).contains(&format!(",{price}0,")));
    }
}

#[test]
fn an_export_that_was_opened_in_another_character_set_is_refused() {
    let exported = export("crème", "2");
    let misread = encoding_rs::WINDOWS_1252.decode_without_bom_handling(exported.as_bytes()).0;
    assert_refused(misread.as_bytes(), "wrong character set");
}

#[test]
fn a_count_added_to_an_export_under_another_heading_is_not_passed_over() {
    let with = |heading: &str| {
        export("mug", "2")
            .replace("on hand", &format!("on hand,{heading}"))
            .replace(",5,2", ",5,2,9")
    };
    assert_eq!(counted(&counts(with("Counted qty")).unwrap()), [("mug", Some(9))]);
    assert_refused(with("Gezählt"), "--column 'count=Gezählt'");
    assert_refused(with("on hand at north"), "all locations together");
    assert_refused(with("Counted by"), "add a `count` column");
}

#[test]
fn any_text_comes_back_unchanged() {
    let pieces = ["", "'", "=", "-", " ", "\t", "\"", ",", ";", "\n", "\r", "7", "ü", "#N/A"];
    for first in pieces {
        for second in pieces {
            for third in ["a", "'", "\"", "\" ", "\n"] {
                let text = [first, second, third].concat();
                let sheet = catalogue(export(&text, "2")).unwrap();
                assert_eq!(sheet.problems, [], "{text:?}");
                let row = &sheet.rows[0];
                assert_eq!(
                    [&row.naming.name, &row.values.description, &row.values.vendor],
                    [&Some(text); 3]
                );
            }
        }
    }
    assert_eq!(names(&catalogue(export("#N/A", "2")).unwrap()), ["#N/A"]);
}

#[test]
fn any_price_and_a_negative_quantity_come_back() {
    for price in ["1.234", "999.000", "1234.5", "0.001", "79228162514264337593543950335"] {
        let row = &catalogue(export("mug", price)).unwrap().rows[0];
        assert_eq!(row.values.price.map(|price| price.value), price.parse().ok());
    }
}

#[test]
fn export_is_read_as_a_count_only_if_on_hand_is_chosen() {
    assert_refused(export("+mug", "2"), "--column 'count=on hand'");
    assert_refused("name,on hand,backorder limit\nmug,2,0", "the file is an export");
    let choices = Choices { columns: vec!["count=on hand".parse().unwrap()], ..Choices::default() };
    let sheet = read_units(file(export("+mug", "2")), Purpose::Count, &choices).unwrap();
    assert_eq!(counted(&sheet), [("+mug", Some(2))]);
}

#[test]
fn a_typed_apostrophe_is_kept() {
    let sheet = counts("name,count\n't Hoekje,1").unwrap();
    assert_eq!(counted(&sheet), [("'t Hoekje", Some(1))]);
}
