//! Adjustments and shelf counts.

use jiff::Timestamp;

use crate::support::*;

#[tokio::test]
async fn a_low_count_is_a_shortfall_that_names_the_orders_and_is_paid_off_first() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 20)]).await?;
    let [older, newer] = [id(), id()];
    shop.ask(&Message::reserve(older, &[(mug, 3)])).await?;
    shop.ask(&Message::reserve(newer, &[(mug, 2)])).await?;
    let count = adjust(mug, "onHand", 12);
    let answer = shop.ask(&count).await?.json();
    assert_eq!(
        ["quantity", "held", "shortfall"].map(|name| answer[name].clone()),
        [7, 5, 0].map(Value::from)
    );

    let low = shop.cli("stock adjust mug --on-hand 3").await?.success()?.stdout;
    assert!(
        low.contains("shortfall of 2")
            && low.contains(&newer.to_string())
            && !low.contains(&older.to_string()),
        "{low}"
    );
    assert_eq!(
        column(&shop.cli("verify --json").await?.json()?["findings"], "kind"),
        json!(["shortfall"])
    );

    let delivery = format!("stock adjust mug +3 --id {}", id());
    assert_eq!(
        [&shop.cli_json(&delivery).await?["replay"], &shop.cli_json(&delivery).await?["replay"]],
        [false, true]
    );
    shop.collection("Inbox").delete_many(doc! {}).await?;
    assert!(shop.ask(&count).await?.is_replay());
    assert_eq!(shop.cli("stock adjust mug -1 --expect 2").await?.code, 1);
    assert_eq!(shop.numbers(mug).await?, (1, 5, 0));
    Ok(())
}

#[tokio::test]
async fn a_count_is_brought_forward_and_what_it_already_saw_is_not_applied_twice() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 50)]).await?;
    let [before, after, late] = [id(), id(), id()];
    shop.send_all(
        &[(before, 1), (after, 2), (late, 4)]
            .map(|(order, units)| Message::reserve(order, &[(mug, units)])),
    )
    .await?;
    shop.ask(&Message::fulfil(before).created_at(minutes_ago(20))).await?;
    shop.ask(&Message::fulfil(after).created_at(minutes_ago(5))).await?;
    shop.ask(&adjust(mug, "delta", 8).created_at(minutes_ago(5))).await?;

    shop.ask(&adjust(mug, "onHand", 30).with_member("countedAt", minutes_ago(10).to_string()))
        .await?;
    assert_eq!(shop.numbers(mug).await?, (32, 4, 0));
    shop.ask(&Message::fulfil(late).created_at(minutes_ago(15))).await?;
    shop.ask(&adjust(mug, "delta", 100).created_at(minutes_ago(15))).await?;
    assert_eq!(shop.numbers(mug).await?, (36, 0, 0));
    for (minutes, code) in [(11, "stale_count"), (-5, "invalid_count_time")] {
        assert_eq!(
            shop.outcome(
                &adjust(mug, "onHand", 1)
                    .with_member("countedAt", minutes_ago(minutes).to_string())
            )
            .await?,
            code
        );
    }
    shop.cli("verify").await?.success().map(drop)
}

#[tokio::test]
async fn a_count_with_a_long_history_ends_exact_while_orders_go_on() -> Result<()> {
    let (shop, _instance) = running().await?;
    let _another = shop.start().await?;
    count_after_a_long_history(&shop).await
}

pub async fn count_after_a_long_history(shop: &Shop) -> Result<()> {
    const EARLIER: i64 = 13_000;
    let (mug, mut answers) = (shop.product(1_000_000).await?, shop.listen().await?);
    let counted_at = minutes_ago(10);
    let ship = async |dated| {
        let order = id();
        shop.ask(&Message::reserve(order, &[(mug, 1)])).await?;
        shop.ask(&Message::fulfil(order).created_at(dated)).await?;
        anyhow::Ok(order)
    };
    ship(minutes_ago(5)).await?;
    let journal = shop.collection("Movements");
    let shipment = doc! { "product": guid::to_bson(mug), "goods": -1 };
    let shipment = journal.find_one(shipment).projection(doc! { "_id": 0 }).await?;
    let shipment = shipment.context("no shipment in the journal")?;
    journal.insert_many((1..EARLIER).map(|_| &shipment)).await?;

    let count = adjust(mug, "onHand", 500_000).with_member("countedAt", counted_at.to_string());
    shop.send(&count).await?;
    let mut meanwhile = 0;
    eventually("the count is answered", async || {
        ship(Timestamp::now()).await?;
        meanwhile += 1;
        Ok(answers.drain().iter().any(|answer| answer.cause() == Some(count.id())))
    })
    .await?;
    // The ledger has only the first of the earlier shipments.
    shop.note_supply(mug, -500_000 - (EARLIER - 1));
    assert_eq!(shop.numbers(mug).await?, (500_000 - EARLIER - meanwhile, 0, 0));

    Ok(())
}

#[tokio::test]
async fn a_count_that_its_correction_has_overtaken_is_stale() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 50)]).await?;
    let time = minutes_ago(10).to_string();
    let count = |units, sent| {
        adjust(mug, "onHand", units).with_member("countedAt", &*time).created_at(minutes_ago(sent))
    };
    for (units, sent, outcome) in
        [(21, 2, "stock_adjusted"), (12, 3, "stale_count"), (22, 1, "stock_adjusted")]
    {
        assert_eq!(shop.outcome(&count(units, sent)).await?, outcome);
    }
    assert_eq!(shop.available(mug).await?, 22);
    Ok(())
}

#[tokio::test]
async fn a_restock_is_announced_to_the_carts_after_its_own_answer() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 0)]).await?;
    let mut heard = shop.listen().await?;
    shop.cli("stock adjust mug +24").await?.success()?;
    let heard = heard.take(2).await?;
    assert_eq!([heard[0].name(), heard[1].name()], ["stock_adjusted", "product_updated"]);
    let product = json!({ "id": mug, "name": "mug", "description": "From the sample catalogue", "vendor": "acme", "price": 9.99, "quantity": 24 });
    assert_eq!(heard[1].json(), product);
    Ok(())
}

#[tokio::test]
async fn no_result_depends_on_the_clock_of_an_instance_or_a_command_line() -> Result<()> {
    let shop = shop().await?;
    let mug = shop.product(5).await?;
    for seconds in [3_600, -8, 8, -3_600] {
        let mut instance = shop.spawn_skewed(&[], seconds)?;
        instance.ready().await?;
        let run = async |arguments: &str| {
            let mut command = shop.command(&[]);
            xtask::tools::skew_clock(&mut command, seconds)?;
            let output = tokio::process::Command::from(command).args(arguments.split(' ')).output();
            anyhow::ensure!(output.await?.status.success(), "{arguments}");
            Ok(())
        };
        let before = shop.available(mug).await?;
        shop.ask(&adjust(mug, "delta", 24)).await?;
        run(&format!("stock adjust {mug} +1")).await?;
        assert_eq!(shop.available(mug).await?, before + 25, "{seconds}");
        run(&format!("stock adjust {mug} --on-hand 7 --counted-at now")).await?;
        shop.ask(&adjust(mug, "delta", 9).created_at(minutes_ago(1))).await?;
        assert_eq!(shop.available(mug).await?, 7, "{seconds}");
        let logged: Value =
            serde_json::from_str(instance.logs().lines().next().context("a line")?)?;
        let own: Timestamp = logged["timestamp"].as_str().context("a time")?.parse()?;
        assert!(seconds.abs() < 60 || own.duration_since(Timestamp::now()).abs().as_mins() > 50);
        instance.terminate().await?;
    }
    Ok(())
}
