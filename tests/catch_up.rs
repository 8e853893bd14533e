//! `catch-up` files that overlap the backup or lack dates, and what else a backup has that is stale.

use std::fs;

use mongodb::bson::DateTime;
use xtask::Scratch;

use crate::{dshop::Orders, support::*};

async fn run_catch_up(shop: &Shop, lines: &[String]) -> Result<Value> {
    let directory = Scratch::new()?;
    let file = directory.path().join("lost.txt");
    fs::write(&file, lines.join("\n"))?;
    shop.run(&["catch-up", "--json", &file.to_string_lossy()]).await?.json()
}

async fn assert_nothing_left_out(shop: &Shop, lines: &[String]) -> Result<()> {
    assert_eq!(run_catch_up(shop, lines).await?["leftOut"], json!([]));
    Ok(())
}

fn build_line(command: &str, body: Value) -> String {
    format!("{command} {body}")
}

fn build_create_line(product: Uuid, quantity: i64) -> String {
    let body = json!({ "id": product, "sku": "MUG", "name": "mug", "description": "d", "vendor": "v", "price": 1, "quantity": quantity });
    build_line("create_product", body)
}

fn build_reserve_line(order: &str, quantity: i64) -> String {
    build_line("reserve_products", json!({ "orderId": order, "products": { "MUG": quantity } }))
}

/// Applies `lines` as live commands, so that the database stands for a backup that has them.
async fn send_lines(shop: &Shop, lines: &[String]) -> Result<()> {
    let mut instance = shop.start().await?;
    for (name, body) in lines.iter().filter_map(|line| line.split_once(' ')) {
        shop.ask(&Message::command(name, serde_json::from_str(body)?)).await?;
    }
    instance.terminate().await.map(drop)
}

#[tokio::test]
async fn file_that_deletes_and_recreates_a_sku_never_touches_the_new_product() -> Result<()> {
    for is_in_backup in [false, true] {
        let (shop, [old_mug, new_mug]) = (shop().await?, [id(), id()]);
        let lines = [
            build_create_line(old_mug, 5),
            build_line("configure_product", json!({ "id": "MUG", "backorderLimit": 9 })),
            build_line("delete_product", json!({ "id": "MUG" })),
            build_create_line(new_mug, 8),
        ];
        send_lines(&shop, if is_in_backup { &lines } else { &lines[..1] }).await?;
        for first_index in [0, 0, 1, 2] {
            assert_nothing_left_out(&shop, &lines[first_index..]).await?;
            let product = shop.cli_json("product show MUG").await?;
            assert_eq!([&product["id"], &product["available"]], [&json!(new_mug), &json!(8)]);
            assert_eq!(product["backorderLimit"], 0);
        }
    }
    Ok(())
}

#[tokio::test]
async fn fulfilment_before_a_count_needs_its_date_and_is_deducted_once() -> Result<()> {
    for (shipped_minutes_ago, expected_quantity) in [(30, 7), (10, 4)] {
        let (shop, mug) = (shop().await?, id());
        let backup_end = DateTime::from_millis(minutes_ago(60).as_millisecond());
        let update = doc! { "$set": { "mark": backup_end } };
        shop.collection("Stockroom").update_one(doc! { "_id": "schema" }, update).await?;
        let count = json!({ "id": mug, "adjustmentId": "count", "onHand": 7, "countedAt": minutes_ago(20) });
        let mut lines = [
            build_create_line(mug, 10),
            build_reserve_line("A", 3),
            build_line("fulfil_order", json!({ "orderId": "A" })),
            build_line("adjust_stock", count),
        ];
        let report = run_catch_up(&shop, &lines).await?;
        assert_eq!(column(&report["leftOut"], "line"), json!([3]), "{report}");
        assert_eq!(shop.numbers(mug).await?, (4, 3, 0));

        let fulfil = json!({ "orderId": "A", "happenedAt": minutes_ago(shipped_minutes_ago) });
        lines[2] = build_line("fulfil_order", fulfil);
        assert_nothing_left_out(&shop, &lines).await?;
        assert_eq!(shop.numbers(mug).await?, (expected_quantity, 0, 0));
    }
    Ok(())
}

#[tokio::test]
async fn undated_count_before_a_dated_movement_is_left_out() -> Result<()> {
    let (shop, mug) = (shop().await?, id());
    let loss =
        json!({ "id": mug, "adjustmentId": "loss", "delta": -2, "happenedAt": minutes_ago(5) });
    let lines = [
        build_create_line(mug, 10),
        build_line("adjust_stock", json!({ "id": "MUG", "adjustmentId": "count", "onHand": 10 })),
        build_line("adjust_stock", loss),
    ];
    assert_eq!(column(&run_catch_up(&shop, &lines).await?["leftOut"], "line"), json!([2]));
    assert_eq!(shop.available(mug).await?, 8);
    Ok(())
}

#[tokio::test]
async fn expired_order_keeps_its_later_confirm_or_amendment() -> Result<()> {
    let (shop, mug) = (shop().await?, id());
    let build_expiry =
        |order| build_line("release_products", json!({ "orderId": order, "expired": true }));
    let lines = [
        build_create_line(mug, 5),
        build_reserve_line("confirmed", 3),
        build_reserve_line("amended", 2),
        build_expiry("confirmed"),
        build_expiry("amended"),
        build_reserve_line("released", 5),
        build_line("release_products", json!({ "orderId": "released" })),
        build_line("confirm_order", json!({ "orderId": "confirmed" })),
        build_line(
            "amend_order",
            json!({ "orderId": "amended", "revision": 1, "products": { "MUG": 1 } }),
        ),
    ];
    for first_index in [0, 0, 1] {
        assert_nothing_left_out(&shop, &lines[first_index..]).await?;
        assert_eq!(shop.numbers(mug).await?, (1, 4, 0));
    }
    Ok(())
}

#[tokio::test]
async fn orders_on_the_restored_server_is_read_only_when_its_url_is_given() -> Result<()> {
    let shop = shop().await?;
    let (mug, orders) = (shop.product(5).await?, Orders(&shop));
    orders.store(id(), "Approved", (mug, 2)).await?;
    let settings = [("orders.database", &*shop.name)];

    let output = shop.run_with(&["catch-up"], &settings).await?;
    assert!(output.code == 1 && output.stderr.contains("--orders-url"), "{output:?}");
    shop.run_with(&["resume"], &settings).await?.success()?;
    assert_eq!(shop.available(mug).await?, 5);

    shop.cli(&format!("catch-up {}", orders.arguments())).await?.success()?;
    assert_eq!(shop.numbers(mug).await?, (3, 2, 0));
    Ok(())
}

#[tokio::test]
async fn undated_completion_in_orders_after_a_count_is_reported() -> Result<()> {
    let shop = shop().await?;
    let (mug, orders) = (shop.product(10).await?, Orders(&shop));
    let count = json!({ "id": mug, "adjustmentId": "count", "onHand": 7 });
    run_catch_up(&shop, &[build_line("adjust_stock", count)]).await?;
    orders.store(id(), "Completed", (mug, 3)).await?;
    let report = shop.cli(&format!("catch-up --json {}", orders.arguments())).await?.json()?;
    assert_eq!(column(&report["leftOut"], "subject"), json!([mug]));
    Ok(())
}

#[tokio::test]
async fn tokens_of_a_backup_are_suspended_until_they_are_enabled() -> Result<()> {
    let shop = shop().await?;
    let (revoked, kept) =
        (token(&shop, "revoked", "admin").await?, token(&shop, "kept", "admin").await?);
    assert_nothing_left_out(&shop, &[]).await?;
    let created = token(&shop, "created", "admin").await?;
    shop.cli("token enable kept").await?.success()?;
    assert_nothing_left_out(&shop, &[]).await?;
    assert_eq!(shop.cli_json("resume").await?["suspendedTokens"], json!(["revoked"]));

    let instance = shop.start().await?;
    for (token, expected_status) in [(revoked, 401), (kept, 200), (created, 200)] {
        let response =
            HTTP.get(instance.admin_url("/locations")?).bearer_auth(token).send().await?;
        assert_eq!(response.status(), expected_status);
    }
    Ok(())
}
