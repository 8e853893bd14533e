//! Count sheets, import and export.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use xtask::Scratch;

use crate::support::*;

pub fn file(scratch: &Scratch, content: impl AsRef<[u8]>) -> Result<String> {
    let path = scratch.path().join(format!("{}.csv", id()));
    fs::write(&path, content)?;
    Ok(path.display().to_string())
}

#[tokio::test]
async fn a_count_file_applies_once_for_its_time() -> Result<()> {
    let (shop, _instance, [mug, pen, cup]) =
        shop_with([("mug", 5), ("stylo à bille", 5), ("cup", 5)]).await?;
    let (scratch, order) = (Scratch::new()?, id());
    let sheet = file(
        &scratch,
        b"Inventaire;\r\n;\r\nOn Hand;Name\r\n12;MUG\r\n0;Stylo \xe0 bille\r\n;cup\r\n",
    )?;
    let count = format!("stock count {sheet} --counted-at {}", minutes_ago(10));

    assert_eq!(
        column(&shop.cli_json(&format!("{count} --dry-run")).await?["rows"], "onHand"),
        json!([12, 0])
    );
    assert_eq!(shop.available(mug).await?, 5);
    assert_eq!(shop.cli_json(&count).await?["applied"], 2);
    shop.send(&Message::reserve(order, &[(mug, 2)])).await?;
    shop.ask(&Message::fulfil(order)).await?;
    assert_eq!(shop.cli_json(&count).await?["alreadyApplied"], 2);
    assert_eq!(
        [shop.available(mug).await?, shop.available(pen).await?, shop.available(cup).await?],
        [10, 0, 5]
    );

    shop.cli_json(&count.replace(&sheet, &file(&scratch, format!("id,count\n{mug},15\n"))?))
        .await?;
    assert_eq!(shop.available(mug).await?, 13, "a corrected number replaces the first");
    assert_eq!(column(&shop.cli_json(&count).await?["rows"], "replacedBy"), json!([15, null]));
    assert_eq!(
        shop.cli_json(&format!("stock count {sheet} --counted-at now")).await?["applied"],
        2
    );
    assert_eq!(shop.available(mug).await?, 12, "the same numbers apply again at a later time");
    for time in [String::new(), format!(" --counted-at {}", minutes_ago(-60))] {
        assert_eq!(shop.cli(&format!("stock count {sheet}{time}")).await?.code, 2);
    }
    Ok(())
}

#[tokio::test]
async fn every_bad_row_is_reported_and_nothing_is_sent() -> Result<()> {
    let (shop, _instance, [mug, ..]) = shop_with([("mug", 5), ("twin", 1), ("twin", 1)]).await?;
    let (scratch, gone) = (Scratch::new()?, shop.product(1).await?);
    shop.ask(&delete(gone)).await?;
    let counts = file(&scratch, "name,count\nmug,9\ntwin,1\nMug,2\nlamp,3\ncup,\"1,234\"\n")?;
    let products = file(
        &scratch,
        format!(
            "id,name,description,vendor,price\n,new,d,v,1\n,twin,d,v,1\n,NEW,d,v,1\n{},mug,d,v,1\n{gone},back,d,v,1\n",
            id()
        ),
    )?;
    for line in [
        format!("stock count {counts} --counted-at now --json"),
        format!("product import {products} --json"),
    ] {
        let output = shop.cli(&line).await?;
        assert_eq!(
            (output.code, column(&output.json()?["problems"], "row")),
            (1, json!([3, 4, 5, 6])),
            "{}",
            output.stdout
        );
    }
    assert_eq!(
        (shop.available(mug).await?, shop.collection("Products").count_documents(doc! {}).await?),
        (5, 3)
    );
    Ok(())
}

#[tokio::test]
async fn a_count_sheet_that_could_mislead_says_so() -> Result<()> {
    let (shop, _instance, [mug, _]) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let scratch = Scratch::new()?;
    let preview = async |sheet: &str| {
        shop.cli(&format!(
            "stock count {} --counted-at now --dry-run --json",
            file(&scratch, sheet)?
        ))
        .await
    };
    let output = preview("name,on hand,Counted,Remark 2\nmug,5,3,1\n").await?.success()?;
    assert!(
        output.json()?["rows"][0]["count"] == 3 && output.stderr.contains("Remark 2"),
        "{}",
        output.stderr
    );
    assert_eq!(
        preview(&format!("id,name,count\n{mug},pen,1\n")).await?.json()?["problems"][0]["column"],
        "name"
    );
    Ok(())
}

#[tokio::test]
async fn a_number_of_any_length_is_read_or_reported() -> Result<()> {
    let (shop, scratch, zeros) = (shop().await?, Scratch::new()?, "0".repeat(900_000));
    let rows =
        format!("name,description,vendor,price\na,d,v,{zeros}1.5\nb,d,v,{zeros}1e1\nc,d,v,x\n");
    let output = shop.cli(&format!("product import {} --dry-run", file(&scratch, rows)?)).await?;
    assert!(output.code == 1 && output.stderr.contains("row 4") && output.stderr.len() < 1_000);
    Ok(())
}

#[tokio::test]
async fn an_export_keeps_the_link_and_the_privacy_of_the_file_that_it_replaces() -> Result<()> {
    let (shop, scratch) = (shop().await?, Scratch::new()?);
    shop.seed(&[Product::named("mug", 5)]).await?;
    let (old, link) = (file(&scratch, "last week")?, scratch.path().join("latest.csv"));
    fs::set_permissions(&old, fs::Permissions::from_mode(0o600))?;
    symlink(&old, &link)?;
    shop.cli(&format!("product export {}", link.display())).await?.success()?;
    assert!(link.is_symlink() && fs::read_to_string(&old)?.contains(",mug,"));
    assert_eq!(fs::metadata(&old)?.permissions().mode() & 0o777, 0o600);
    assert_eq!(shop.cli(&format!("product export {}", scratch.path().display())).await?.code, 2);
    Ok(())
}

#[tokio::test]
async fn export_edit_import_is_a_round_trip_that_leaves_live_stock_alone() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 5)]).await?;
    let scratch = Scratch::new()?;
    let new = file(
        &scratch,
        "Name;Description;Vendor;Price;Quantity\n=1+1;\"@two\nlines\";Acme;19,99;7\n",
    )?;
    assert_eq!(
        [
            &shop.cli_json(&format!("product import {new}")).await?["created"],
            &shop.cli_json(&format!("product import {new}")).await?["unchanged"]
        ],
        [1, 1]
    );

    let exported = shop.cli("product export").await?.success()?.stdout;
    assert!(exported.contains(",'=1+1,\"'@two\nlines\",acme,19.99,7,0,7"), "{exported}");
    shop.ask(&Message::reserve(id(), &[(mug, 2)])).await?;
    let same = shop
        .cli(&format!("product import {} --json", file(&scratch, &exported)?))
        .await?
        .success()?;
    assert!(
        same.json()?["unchanged"] == 2 && same.stderr.contains("never overwrites"),
        "{}",
        same.stderr
    );

    let edited = file(&scratch, exported.replace(",mug,", ",Big Mug,"))?;
    assert_eq!(shop.cli_json(&format!("product import {edited}")).await?["updated"], 1);
    let listed = shop.cli_json("product list").await?;
    assert_eq!(
        [column(&listed, "name"), column(&listed, "available")],
        [json!(["=1+1", "big mug"]), json!([7, 3])]
    );

    shop.ask(&delete(serde_json::from_value(listed[0]["id"].clone())?)).await?;
    assert_eq!(shop.cli_json(&format!("product import {new}")).await?["created"], 1);
    Ok(())
}

#[tokio::test]
async fn what_a_spreadsheet_program_does_to_an_export_changes_no_product() -> Result<()> {
    let (shop, scratch) = (shop().await?, Scratch::new()?);
    shop.seed(&[Product { price: "1.234".into(), ..Product::named("żółty", 5) }]).await?;
    let exported = shop.cli("product export").await?.success()?.stdout;
    let import = async |was, is| {
        let saved = file(&scratch, exported.replace(was, is))?;
        shop.cli(&format!("product import {saved} --json")).await?.json()
    };
    assert_eq!(import("1.2340", "1.234").await?["unchanged"], 1);
    for (was, is, bad) in [("1.2340", "1.235", "price"), ("żółty", "?ó?ty", "name")] {
        assert_eq!(column(&import(was, is).await?["problems"], "column"), json!([bad]));
    }
    Ok(())
}

#[tokio::test]
async fn an_interrupted_import_applies_nothing_twice() -> Result<()> {
    let (shop, _instance) = running().await?;
    let scratch = Scratch::new()?;
    let rows: String = (0..3_000).map(|number| format!("item {number},d,v,1,5\n")).collect();
    let sheet = file(&scratch, format!("name,description,vendor,price,quantity\n{rows}"))?;
    let products = shop.collection("Products");
    let mut import = tokio::process::Command::from(shop.command(&[]))
        .args(["product", "import", &sheet])
        .kill_on_drop(true)
        .spawn()?;
    eventually("it has begun", async || Ok(products.count_documents(doc! {}).await? > 0)).await?;
    import.kill().await?;
    shop.cli(&format!("product import {sheet}")).await?.success()?;
    assert_eq!(
        [
            products.count_documents(doc! {}).await?,
            products.count_documents(doc! { "quantity": 5 }).await?
        ],
        [3_000; 2]
    );
    Ok(())
}

#[tokio::test]
async fn the_sample_files_of_the_docs_work() -> Result<()> {
    let (shop, _instance) = running().await?;
    assert_eq!(shop.cli_json("product import docs/examples/catalogue.csv").await?["created"], 3);
    assert_eq!(
        shop.cli_json("stock count docs/examples/count.csv --counted-at now").await?["applied"],
        2
    );
    Ok(())
}
