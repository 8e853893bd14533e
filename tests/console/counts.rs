use jiff::Timestamp;
use xtask::{Scratch, Visitor};

use crate::{spreadsheets::file, support::*};

async fn run_cli_commands(shop: &Shop, lines: &[&str]) -> Result<()> {
    for line in lines {
        shop.cli(line).await?.success()?;
    }
    Ok(())
}

#[tokio::test]
async fn count_of_one_product_on_two_rows_is_dated_by_the_earlier_row() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 20)]).await?;
    run_cli_commands(&shop, &["product configure mug --sku M-1", "reserve SO-1 mug=2"]).await?;
    let visitor = Visitor::sign_in(&instance, &token(&shop, "ann", "warehouse").await?).await?;
    let first_scan_time = Timestamp::now();
    run_cli_commands(&shop, &["fulfil SO-1"]).await?;
    let second_scan_time = shop.cli_json("product history mug").await?[0]["at"].clone();
    let second_scan_time: Timestamp = serde_json::from_value(second_scan_time)?;
    let second_scan_time = second_scan_time + Duration::from_millis(1);
    // The script puts the newest row first.
    let fields = format!(
        "key={}&code=M-1&units=5&at={second_scan_time}&code=mug&units=10&at={first_scan_time}",
        id()
    );
    visitor.form("/console/scan?task=count", &fields).send().await?.error_for_status()?;
    assert_eq!(shop.available(mug).await?, 13);
    Ok(())
}

#[tokio::test]
async fn count_names_the_orders_that_stay_short() -> Result<()> {
    let (shop, instance, _) = shop_with([("mug", 10)]).await?;
    run_cli_commands(
        &shop,
        &[
            "location add north --priority 1",
            "stock transfer --from main --to north mug=5",
            "reserve PINNED mug=3 --location north",
            "reserve UNPINNED mug=2",
        ],
    )
    .await?;
    let (scratch, secret) = (Scratch::new()?, token(&shop, "ann", "warehouse").await?);
    let get_short_orders = async |location: &str, quantity: u32, options: &str| {
        let path = file(&scratch, format!("name,count\nmug,{quantity}\n"))?;
        let line = format!("stock count {path} --counted-at now --location {location}{options}");
        let orders = shop.cli_json(&line).await?["shortfalls"][0]["orders"].clone();
        anyhow::Ok(json!({ "ids": column(&orders, "orderId"), "short": column(&orders, "short") }))
    };
    // `main` can serve the order that names no location.
    for options in [" --dry-run", ""] {
        assert_eq!(
            get_short_orders("north", 1, options).await?,
            json!({ "ids": ["PINNED"], "short": [2] })
        );
    }
    let adjusted =
        shop.cli("stock adjust mug --on-hand 1 --location north").await?.success()?.stdout;
    assert!(adjusted.contains("PINNED") && !adjusted.contains("UNPINNED"), "{adjusted}");

    let visitor = Visitor::sign_in(&instance, &secret).await?;
    let fields = format!("key={}&location=north&code=mug&units=1", id());
    let receipt = visitor.form("/console/scan?task=count", &fields).send().await?.text().await?;
    assert!(
        receipt.contains("PINNED</a> is short by 2") && !receipt.contains("UNPINNED"),
        "{receipt}"
    );
    let fields = [("sort", "count"), ("at", "now"), ("location", "north")];
    let (path, _) = visitor.check_file(&fields, "name,count\nmug,0\n").await?;
    assert!(visitor.read(&path).await?.contains("order PINNED is short by 3"));

    assert_eq!(
        get_short_orders("main", 1, "").await?,
        json!({ "ids": ["UNPINNED", "PINNED"], "short": [1, 2] })
    );
    Ok(())
}

#[tokio::test]
async fn export_without_a_count_column_is_rejected_as_a_count() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 10)]).await?;
    let (scratch, export) = (Scratch::new()?, shop.cli("product export").await?.success()?.stdout);
    run_cli_commands(&shop, &["reserve SO-1 mug=4", "fulfil SO-1"]).await?;
    let output =
        shop.cli(&format!("stock count {} --counted-at now", file(&scratch, &export)?)).await?;
    assert!(output.code != 0 && output.stderr.contains("the file is an export"), "{output:?}");
    let visitor = Visitor::sign_in(&instance, &token(&shop, "ann", "warehouse").await?).await?;
    let response = visitor.upload(&[("sort", "count"), ("at", "now")], &export).send().await?;
    let path = format!("/console/upload?{}", response.url().query().unwrap_or_default());
    assert!(!visitor.wait_for(&path, "the file is an export").await?.contains("Confirm and apply"));
    assert_eq!(shop.available(mug).await?, 6);
    Ok(())
}
