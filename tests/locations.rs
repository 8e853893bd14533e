//! Several locations, and what the journal tells an auditor, through the command line.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::support::*;

async fn all(shop: &Shop, lines: &[&str]) -> Result<()> {
    for line in lines {
        shop.cli(line).await?.success().with_context(|| line.to_string())?;
    }
    Ok(())
}

/// Adds up a member by product and location, and leaves out the sums of nothing.
fn sums(lists: &[(&Value, &str)]) -> BTreeMap<String, i64> {
    let mut sums = BTreeMap::new();
    for (list, member) in lists {
        for row in list.as_array().into_iter().flatten() {
            let key = format!(
                "{} at {}",
                row["name"].as_str().unwrap_or("?"),
                row["location"].as_str().unwrap_or("?")
            );
            *sums.entry(key).or_default() += row[member].as_i64().unwrap_or(i64::MIN);
        }
    }
    sums.retain(|_, sum| *sum != 0);
    sums
}

#[tokio::test]
async fn a_count_of_one_warehouse_leaves_the_other_alone() -> Result<()> {
    let (shop, mut instance, [mug]) = shop_with([("mug", 45)]).await?;
    let scratch = xtask::Scratch::new()?;
    let sheet = scratch.path().join("north.csv").display().to_string();
    std::fs::write(&sheet, "name,count\nmug,4\n")?;
    all(
        &shop,
        &[
            "location add North --priority 1",
            "location add transit --not-sellable",
            "stock transfer mug=5 --from main --to north",
        ],
    )
    .await?;
    let count = format!("stock count {sheet} --counted-at now");
    assert!(shop.cli(&count).await?.stderr.contains("--location"));
    assert!(shop.cli("stock adjust mug +1").await?.stderr.contains("location_required"));
    assert_eq!(shop.cli_json(&format!("{count} --location north")).await?["rows"][0]["onHand"], 4);
    all(&shop, &["stock transfer mug=10 --from main --to transit"]).await?;

    let held = shop.cli_json("reserve SO-1 mug=3").await?;
    assert_eq!(held["allocations"], json!([{ "product": mug, "location": "north", "units": 3 }]));
    let shown = shop.cli_json("product show mug").await?;
    assert_eq!(
        (&shown["onHand"], column(&shown["locations"], "onHand")),
        (&json!(44), json!([30, 4, 10]))
    );
    let served: Value =
        http_get(instance.http_url(&format!("/products/{mug}")).await?).await?.json().await?;
    assert_eq!(
        (&served["quantity"], column(&served["locations"], "quantity")),
        (&json!(31), json!([30, 1]))
    );
    let export = shop.cli("product export").await?.stdout;
    assert!(
        export.contains("on hand at north,on hand at main,on hand at transit")
            && export.contains(",4,30,10"),
        "{export}"
    );
    assert_eq!(
        column(&shop.cli_json("location list").await?, "code"),
        json!(["north", "main", "transit"])
    );
    all(&shop, &["verify"]).await?;

    shop.tamper(mug, doc! { "$inc": { "stockroom.locations.north.held": 1, "stockroom.locations.north.onHand": 2 } }).await?;
    let findings = shop.cli("verify --json").await?.json()?;
    assert_eq!(column(&findings["findings"], "kind"), json!(["journal_wrong", "held_count_wrong"]));
    all(&shop, &["verify --repair --yes", "verify"]).await?;

    instance.terminate().await?;
    let refused = shop.cli("hand-back --dry-run").await?;
    assert!(refused.code == 1 && refused.stderr.contains("elsewhere: mug"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn opening_stock_and_a_periods_movements_make_its_closing_stock() -> Result<()> {
    let (shop, _instance) = running().await?;
    let [mug, pen] = ["mug", "pen"].map(|name| Product::named(name, 50));
    shop.seed(&[mug.clone(), pen.clone()]).await?;
    let times: Vec<Timestamp> = [90, 80, 70, 60, 50, 40, 30].map(minutes_ago).into();
    for product in [&mug, &pen] {
        shop.tamper(product.id, doc! { "$set": { "createdDate": mongodb::bson::DateTime::from_millis(times[0].as_millisecond()) } }).await?;
    }
    all(
        &shop,
        &[
            "location add north",
            &format!("stock transfer mug=20 pen=5 --from main --to north --at {}", times[1]),
            &format!("stock adjust mug --on-hand 26 --location north --counted-at {}", times[3]),
            "reserve SO-1 mug=2 pen=1 --location north",
            &format!("ship SO-1 mug=2 --id =P1 --at {}", times[4]),
            &format!("stock adjust mug --on-hand 23 --location north --counted-at {}", times[5]),
            // Both counts had seen this delivery.
            &format!(
                "stock adjust mug +7 --kind received --location north --at {} --reason =late",
                times[2]
            ),
            &format!("return SO-1 mug=1 --at {}", times[6]),
        ],
    )
    .await?;
    shop.ask(&delete(pen.id)).await?;

    let mut moments = times.clone();
    moments.extend([minutes_ago(100), Timestamp::now()]);
    moments.sort();
    let mut reports = Vec::new();
    for time in &moments {
        reports.push(shop.cli_json(&format!("stock report --as-of {time}")).await?);
    }
    for (period, report) in moments.windows(2).zip(reports.windows(2)) {
        let moved = shop
            .cli_json(&format!("stock movements --from {} --to {}", period[0], period[1]))
            .await?;
        assert_eq!(
            sums(&[(&report[0], "onHand"), (&moved, "units")]),
            sums(&[(&report[1], "onHand")]),
            "{period:?}"
        );
    }
    let at_north = |name: &str| -> Vec<_> {
        reports
            .iter()
            .map(|report| {
                sums(&[(report, "onHand")]).remove(&format!("{name} at north")).unwrap_or(0)
            })
            .collect()
    };
    assert_eq!(at_north("mug"), [0, 0, 20, 27, 26, 24, 23, 24, 24]);
    assert_eq!(at_north("pen"), [0, 0, 5, 5, 5, 5, 5, 5, 0]);

    let csv = shop
        .cli("stock movements --product mug --location north --kind received,shipped --csv")
        .await?
        .stdout;
    let rows: Vec<_> =
        csv.lines().skip(1).map(|row| row.splitn(7, ',').last().unwrap_or_default()).collect();
    let who =
        shop.cli_json("product history mug").await?[0]["who"].as_str().context("who")?.to_owned();
    assert!(
        rows[0].starts_with(&format!("7,received,{who},,")) && rows[0].ends_with(",'=late"),
        "{csv}"
    );
    assert_eq!(rows[1..], [format!("-2,shipped,{who},SO-1,'=P1,")]);
    all(&shop, &["verify"]).await
}

#[tokio::test]
async fn an_entry_names_the_context_s_user_or_else_the_broker_s() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (user, from_guest) =
        (id(), || adjust(mug, "delta", 1).with_properties(|all| all.with_user_id("guest".into())));
    shop.ask(&from_guest().with_context(&json!({ "userId": user }).to_string())).await?;
    let mut lock = shop.lock("Products", mug).await?;
    let (waiting, mut answers) = (
        from_guest().with_context(&json!({ "userId": Uuid::nil() }).to_string()),
        shop.listen().await?,
    );
    shop.send(&waiting).await?;
    eventually("it waits", async || Ok(shop.depth(".waiting").await? == 1)).await?;
    lock.abort_transaction().await?;
    answers.answer_to(&waiting).await?;
    assert_eq!(
        column(&shop.cli_json("stock movements --kind adjusted").await?, "who"),
        json!([user, "guest"])
    );
    Ok(())
}

#[tokio::test]
async fn what_is_low_is_listed_with_its_days_of_cover() -> Result<()> {
    let (shop, _instance, _) =
        shop_with([("mug", 70), ("pen", 3), ("pot", 11), ("tea", 0)]).await?;
    for name in ["mug", "pen", "pot"] {
        all(&shop, &[&format!("product configure {name} --reorder-point 10")]).await?;
    }
    all(&shop, &["reserve A mug=60", "fulfil A"]).await?;
    let low = shop.cli_json("stock reorder").await?;
    assert_eq!(
        [column(&low, "name"), column(&low, "daysOfCover")],
        [json!(["mug", "pen"]), json!([5, null])]
    );
    Ok(())
}
