//! Files from other systems, counts by location and bin, and deliveries.

use xtask::Scratch;

use crate::{spreadsheets::file, support::*};

async fn problem_rows(shop: &Shop, line: &str) -> Result<Value> {
    let output = shop.cli(&format!("{line} --json")).await?;
    assert_eq!(output.code, 1, "{}", output.stderr);
    Ok(column(&output.json()?["problems"], "row"))
}

#[tokio::test]
async fn a_delivery_is_added_once_and_a_changed_file_is_reported() -> Result<()> {
    let (shop, _instance, [mug, pen, cup]) =
        shop_with([("mug", 17), ("pen", 0), ("cup", 0)]).await?;
    let scratch = Scratch::new()?;
    let receive = async |sheet: &str, reference: &str| {
        shop.cli(&format!(
            "stock receive {} --reference {reference} --json",
            file(&scratch, sheet)?
        ))
        .await
    };
    let note = "Delivery note\nItem,Ordered,Delivered\nMug,30,20\nPen,5,5\nmug,4,4\nCup,1,0\nTotal,40,29\n";
    assert_eq!(receive(note, "acme-1").await?.success()?.json()?["applied"], 2);
    let resaved = receive("name;qty\npen;5\nmug;24", "ACME-1").await?;
    assert_eq!(resaved.success()?.json()?["alreadyApplied"], 2);
    for changed in ["name,qty\nmug,24", "name,qty\nmug,24\npen,6", "name,qty\nmug,24\npen,5\ncup,1"]
    {
        let output = receive(changed, "acme-1").await?;
        assert!(output.code == 1 && output.stderr.contains("29 units of 2"), "{}", output.stderr);
    }
    assert_eq!(
        [shop.available(mug).await?, shop.available(pen).await?, shop.available(cup).await?],
        [41, 5, 0]
    );
    receive(note, "acme-2").await?.success()?;
    let received = shop.cli_json("stock movements --kind received --product mug").await?;
    assert_eq!(column(&received, "note"), json!(["acme-1", "acme-2"]));
    Ok(())
}

#[tokio::test]
async fn a_delivery_names_only_the_orders_that_are_still_short_and_damage_adds_nothing()
-> Result<()> {
    let (shop, _instance, _) = shop_with([("mug", 0)]).await?;
    for line in [
        "product configure mug --backorder-limit 5",
        "reserve SO-old mug=2",
        "reserve SO-new mug=2",
    ] {
        shop.cli(line).await?.success()?;
    }
    let said = shop.cli("stock adjust mug +2 --kind received").await?.success()?.stdout;
    assert!(said.contains("SO-new") && !said.contains("SO-old"), "{said}");
    assert_eq!(shop.cli("stock adjust mug 1 --kind damaged").await?.code, 2);
    Ok(())
}

#[tokio::test]
async fn an_interrupted_delivery_is_finished_by_running_it_again() -> Result<()> {
    let (shop, _instance) = running().await?;
    let scratch = Scratch::new()?;
    let seeded: Vec<_> =
        (0..2_500).map(|number| Product::named(&format!("item {number}"), 0)).collect();
    shop.seed(&seeded).await?;
    let rows: String = (0..2_500).map(|number| format!("item {number},5\n")).collect();
    let sheet = file(&scratch, format!("name,quantity\n{rows}"))?;
    let with_five =
        async || Ok(shop.collection("Products").count_documents(doc! { "quantity": 5 }).await?);
    let mut receive = tokio::process::Command::from(shop.command(&[]))
        .args(["stock", "receive", &sheet, "--reference", "big"])
        .kill_on_drop(true)
        .spawn()?;
    eventually("it has begun", async || with_five().await.map(|count| count > 0)).await?;
    receive.kill().await?;
    shop.cli(&format!("stock receive {sheet} --reference big")).await?.success()?;
    assert_eq!(with_five().await?, 2_500);
    Ok(())
}

#[tokio::test]
async fn bins_and_scans_add_up_at_each_location() -> Result<()> {
    let (shop, _instance, _) = shop_with([("mug", 1), ("pen", 1)]).await?;
    let scratch = Scratch::new()?;
    shop.cli("location add north").await?.success()?;
    shop.cli("product configure mug --sku M-1 --barcode 96385074").await?.success()?;
    let count = |sheet: &str| {
        anyhow::Ok(format!("stock count {} --counted-at now", file(&scratch, sheet)?))
    };

    let bins = count(
        "SKU,Name,Warehouse,Bin,Count\nm-1,,North,A,5\n,pen,main,A,2\n,mug,north,B,3\nM-1,,main,A,4\n,,,,14",
    )?;
    let rows = &shop.cli_json(&bins).await?["rows"];
    assert_eq!(
        [column(rows, "location"), column(rows, "onHand")],
        [json!(["north", "main", "main"]), json!([8, 2, 4])]
    );
    assert_eq!(problem_rows(&shop, &format!("{bins} --location north")).await?, json!([3, 5]));

    let scans = count("96385074\nM-1\n096385074\n")?;
    assert_eq!(shop.cli_json(&format!("{scans} --location north")).await?["rows"][0]["onHand"], 3);
    assert!(shop.cli(&scans).await?.stderr.contains("location_required"));

    let subtotals = count("sku,name,bin,count\nM-1,mug,A,1\nM-1,mug,B,2\nM-1,Mug total,,3\n")?;
    assert_eq!(
        shop.cli_json(&format!("{subtotals} --location main")).await?["rows"][0]["count"],
        3
    );
    let alike = count("sku,name,lot,count\nM-1,Total Care mug,A,1\nM-1,mug,SUM-27,2\n")?;
    assert_eq!(shop.cli_json(&format!("{alike} --location main")).await?["rows"][0]["count"], 3);
    let unnamed = count("sku,bin,count\nM-1,A,1\nM-1,B,2\nM-1,,3\n")?;
    assert_eq!(problem_rows(&shop, &format!("{unnamed} --location main")).await?, json!([4]));

    let unclear =
        count("name,bin,count,counted by\nmug,A,1,jo\nmug,a,2,al\npen,A,1,jo\npen,B,,\n")?;
    assert_eq!(problem_rows(&shop, &format!("{unclear} --location main")).await?, json!([3, 5]));
    Ok(())
}

#[tokio::test]
async fn a_count_that_the_service_would_refuse_in_part_is_not_begun() -> Result<()> {
    let (shop, _instance, [mug, _]) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let scratch = Scratch::new()?;
    shop.cli("stock adjust pen --on-hand 4").await?.success()?;
    let count = format!(
        "stock count {} --counted-at {}",
        file(&scratch, "name,count\nmug,1\npen,1")?,
        minutes_ago(5)
    );
    assert_eq!((problem_rows(&shop, &count).await?, shop.available(mug).await?), (json!([3]), 5));
    Ok(())
}

#[tokio::test]
async fn a_row_changes_only_what_it_has_and_finds_its_product_by_any_name() -> Result<()> {
    let (shop, _instance) = running().await?;
    let scratch = Scratch::new()?;
    let import = |sheet: &str| anyhow::Ok(format!("product import {}", file(&scratch, sheet)?));
    let first = import(
        "Title,Product code,EAN,Cost,Stock\nΚΑΦΕΣ,007,012345678905,3,10\nKırmızı,K-2,,4,\nMaßkrug,,,5,",
    )?;
    assert_eq!(problem_rows(&shop, &first).await?, json!([2, 3, 4]));
    let options = "--column price=Cost --default vendor=Acme --default description=none";
    assert_eq!(shop.cli_json(&format!("{first} {options}")).await?["created"], 3);

    for (sheet, updated) in [
        ("name,price\nteapot,9", None),
        ("name,price\nκαφες,6\nKIRMIZI,7\nMASS\u{ad}KRUG,8", Some(3)),
        ("sku,reorder point,backorder limit\nk-2,5,20", Some(1)),
        ("upc,vendor\n12345678905,Beans", Some(1)),
        ("name,sku,barcode\nmasskrug,M-3,96385074\nκαφες,,4006381333931", Some(2)),
        ("name,sku\nmasskrug,K-2", None),
        ("name,sku\nmasskrug,M-4", None),
    ] {
        let output = shop.cli(&format!("{} --default vendor=Other --json", import(sheet)?)).await?;
        assert_eq!(output.json()?["updated"].as_u64(), updated, "{sheet}");
    }
    let exported = shop.cli("product export").await?.success()?.stdout;
    for row in [
        ",kırmızı,none,acme,7,0,0,0,K-2,,5,20\r",
        ",maßkrug,none,acme,8,0,0,0,M-3,'96385074,,0\r",
        ",καφεσ,none,beans,6,10,0,10,'007,012345678905 | 4006381333931,,0\r",
    ] {
        assert!(exported.contains(row), "{exported}");
    }
    assert_eq!(shop.cli_json(&import(&exported)?).await?["unchanged"], 3);
    assert_eq!(shop.cli_json("product show MASSKRUG").await?["sku"], "M-3");

    let (other, _instance) = running().await?;
    other.cli(&import(&exported)?).await?.success()?;
    assert_eq!(other.cli("product export").await?.stdout, exported);
    Ok(())
}
