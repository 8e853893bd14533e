use super::*;

fn with_columns(columns: &[&str]) -> Choices {
    Choices {
        columns: columns.iter().map(|one| one.parse().unwrap()).collect(),
        ..Choices::default()
    }
}

#[test]
fn the_count_is_found_under_the_usual_headings() {
    for text in [
        "Product Name,Qty\nmug,5",
        "Item,Stock\nmug,5",
        "Name,On hand,On shelf\nmug,8,5",
        "Name,Bin,Count\nmug,A,5\nmug,Subtotal,5",
        "Name,On hand,Counted quantity\nmug,8,5",
        "Title,Expected,Count,Variance\nmug,8,5,-3",
        "Line,Name,Aisle,Shelf,Lot number,Bin location,Unit cost,On hand\n1,mug,2,3,4,5,6,5",
    ] {
        assert_eq!(counted(&counts(text).unwrap()), [("mug", Some(5))], "{text}");
    }
}

#[test]
fn a_column_that_may_be_the_count_or_the_location_is_asked_about() {
    for (text, first, second, count) in [
        ("name,on hand,Ist\nmug,8,5", "'count=on hand'", "count=Ist", 5),
        ("name,on hand,qty\nmug,8,5", "'count=on hand'", "count=qty", 5),
        ("name,count,Recount\nmug,8,5", "count=count", "count=Recount", 5),
        ("name,count,Store\nmug,8,north", "location=Store", "location=", 8),
    ] {
        assert_refused(text, &format!("--column {first}"));
        assert_refused(text, &format!("--column {second}"));
        let sheet = read_units(file(text), Purpose::Count, &with_columns(&[second]));
        assert_eq!(counted(&sheet.unwrap()), [("mug", Some(count))], "{text}");
    }
    assert_refused("name,on hand,Ist\nmug,8,5 pcs", "--column count=Ist");
    assert_refused("sku,Shelf 1,Shelf 2\nM-1,8,5", "lacks `count`");
    let misspelt = read_units(file("name,count\n"), Purpose::Count, &with_columns(&["count=Ist"]));
    assert!(misspelt.unwrap_err().to_string().contains("no column `Ist`"));
}

#[test]
fn a_delivery_is_what_came_and_not_what_was_ordered() {
    let delivery = |text| read_units(file(text), Purpose::Delivery, &Choices::default());
    assert_eq!(
        counted(&delivery("Item,Ordered,Delivered\nmug,30,+24").unwrap()),
        [("mug", Some(24))]
    );
    assert_eq!(
        counted(&delivery("Pos,Item,Qty,Unit price\n1,mug,24,3").unwrap()),
        [("mug", Some(24))]
    );
    for unclear in
        ["Item,Qty,Backordered\nmug,30,6", "name,on hand\nmug,3", "name,quantity,held\nmug,3,0"]
    {
        assert!(delivery(unclear).unwrap_err().to_string().contains("--column"), "{unclear}");
    }
}

#[test]
fn a_count_that_looks_like_a_change_or_a_barcode_is_reported() {
    let sheet = counts("name,count\na,+24\nb,96385074\nc,5901234123457\nd,20000001\n").unwrap();
    assert_eq!(places(&sheet), [(2, "count"), (3, "count"), (4, "count")]);
    assert_eq!(places(&counts("ean,count\n5.90123E+12,1").unwrap()), [(2, "barcode")]);
}

#[test]
fn a_scanners_list_has_one_unit_to_a_row() {
    for text in [
        "96385074\n96385074\n",
        "Barcode\n96385074\n96385074",
        "EAN;Time\n96385074;9:00\n96385074;9:01",
    ] {
        let rows = counts(text).unwrap().rows;
        assert_eq!([rows[0].units, rows[1].units], [Some(1); 2], "{text}");
        assert_ne!(rows[0].bin, rows[1].bin);
    }
    assert_refused("barcode,name\n96385074,mug", "lacks `count`");
    assert_refused("96385074,3\n", "no header row");
}

#[test]
fn a_variant_takes_its_parents_fields() {
    let shopify = "Handle,Title,Body (HTML),Vendor,Option1 Value,Option2 Value,Variant Price,Image Src\n\
                   tee,Tee,Soft,Acme,S,Red,5,\ntee,,,,M,Red,6,\ntee,,,,,,,b.png\ncap,Cap,Wool,Hat Co,Default Title,,7,";
    let sheet = catalogue(shopify).unwrap();
    assert_eq!(names(&sheet), ["Tee - S / Red", "Tee - M / Red", "Cap"]);
    assert_eq!(sheet.rows[1].values.vendor.as_deref(), Some("Acme"));

    let woo = "ID,Type,SKU,Name,Description,In stock?,Stock,Sale price,Regular price,Parent\n\
               7,variable,tee,Tee,Soft,1,,,,\n8,variation,tee-s,Tee - S,,1,,4,5,tee";
    let sheet = catalogue(woo).unwrap();
    let CatalogueRow { naming, values, .. } = &sheet.rows[0];
    assert_eq!((names(&sheet), prices(&sheet)), (vec!["Tee - S"], vec!["5".to_owned()]));
    assert_eq!(
        (naming.id, values.description.as_deref(), &values.opening_stock),
        (None, Some("Soft"), &None)
    );
}

#[test]
fn opening_stock_is_read_or_asked_about() {
    let stock = |headings: &str, cells: &str| {
        let sheet = catalogue(format!("name,price,{headings}\nmug,1,{cells}")).unwrap();
        sheet.rows[0]
            .values
            .opening_stock
            .clone()
            .map(|stock| stock.map_err(|problem| problem.cause))
    };
    assert_eq!(stock("quantity,held,on hand", ",,40"), Some(Ok(40)));
    assert_eq!(stock("quantity,held,on hand", "3,2,5"), Some(Ok(3)));
    assert_eq!(stock("Min qty,Shelf", "3,2"), None);
    for (headings, cells, hint) in [
        ("quantity,on hand", "3,40", "leave one of them blank"),
        ("Available", "40", "--column quantity=Available"),
        ("quantity,on hand at north", "5,2", "on hand at north"),
        ("quantity,Depot", "5,north", "--column location=Depot"),
    ] {
        assert!(stock(headings, cells).unwrap().unwrap_err().contains(hint), "{headings}");
    }
}
