//! Commands at the stated limits, and one that never finishes.

use mongodb::bson::DateTime;

use crate::support::*;

#[tokio::test]
async fn backorders_of_long_orders_are_filled_although_together_they_pass_16_mib() -> Result<()> {
    const ORDER_COUNT: usize = 300;
    let (shop, _instance) = running().await?;
    let products: Vec<_> = (0..120).map(|_| Product::new(1_000)).collect();
    shop.seed(&products).await?;
    let kettle = shop.product(0).await?;
    // Long SKUs make each order about 70 KB with few lines.
    let skus: Vec<_> =
        (0..products.len()).map(|index| format!("{index}{}", "🫖".repeat(124))).collect();
    let configure = |body| Message::command("configure_product", body);
    let mut commands = vec![configure(json!({ "id": kettle, "backorderLimit": ORDER_COUNT }))];
    let skus_by_product = products.iter().zip(&skus);
    commands.extend(
        skus_by_product.map(|(product, sku)| configure(json!({ "id": product.id, "sku": sku }))),
    );
    let names = skus.into_iter().chain([kettle.to_string()]);
    let lines: Value = names.map(|name| (name, json!(1))).collect();
    let mut replies = shop.listen().await?;
    shop.send_all(&commands).await?;
    replies.take(commands.len()).await?;
    for _ in 0..ORDER_COUNT / 20 {
        let reserve =
            |_| Message::command("reserve_products", json!({ "orderId": id(), "products": lines }));
        shop.send_all(&Vec::from_iter((0..20).map(reserve))).await?;
        assert_eq!(count_of("products_reserved", &replies.take(20).await?), 20);
    }

    let mut filled = shop.listen_to(&["products.backorder_filled"]).await?;
    shop.ask(&adjust(kettle, "delta", ORDER_COUNT as i64)).await?;
    filled.take(ORDER_COUNT).await?;
    assert_eq!(shop.depth(".dead-letters").await?, 0);
    Ok(())
}

#[tokio::test]
async fn transfer_of_products_that_together_pass_16_mib_is_applied() -> Result<()> {
    let (shop, _instance) = running().await?;
    let build_product = |_| Product { description: "d".repeat(1 << 20), ..Product::new(1) };
    let products: Vec<_> = (0..17).map(build_product).collect();
    shop.seed(&products).await?;
    shop.ask(&Message::command("define_location", json!({ "code": "north" }))).await?;
    let lines: Value = products.iter().map(|product| (product.id.to_string(), json!(1))).collect();
    let body = json!({ "transferId": "T", "from": "main", "to": "north", "products": lines });
    assert_eq!(shop.outcome(&Message::command("transfer_stock", body)).await?, "stock_transferred");
    Ok(())
}

#[tokio::test]
async fn count_over_a_long_journal_is_summed_in_the_background() -> Result<()> {
    const DELIVERY_COUNT: i64 = 50_100;
    let (shop, instance) = running().await?;
    let mug = shop.product(0).await?;
    let time = DateTime::from_millis(minutes_ago(30).as_millisecond());
    let delivery = doc! {
        "format": 2, "product": guid::to_bson(mug), "at": time, "from": time, "units": 1, "goods": 1,
        "entries": [{ "kind": "received", "units": 1, "happened": time }],
    };
    shop.collection("Movements").insert_many((0..DELIVERY_COUNT).map(|_| &delivery)).await?;
    shop.ask(&adjust(mug, "delta", 5)).await?;

    let count = adjust(mug, "onHand", 7).with_member("countedAt", minutes_ago(60).to_string());
    assert_eq!(shop.ask(&count).await?.json()["quantity"], 7 + DELIVERY_COUNT + 5);
    let is_logged = async || Ok(instance.logs().contains("journal_sum"));
    eventually("the count was deferred", is_logged).await
}

#[tokio::test]
async fn command_that_always_times_out_is_dead_lettered() -> Result<()> {
    let shop = shop().await?;
    let (proxy, mug) = (Proxy::to(&shop.endpoints.mongo).await?, shop.product(5).await?);
    let settings = [("mongo.url", proxy.url()), ("retry.attempts", "2")];
    let _instance = shop.start_with(&settings).await?;
    let command = Message::reserve(id(), &[(mug, 1)]);
    let first_attempt = proxy.stall_before_next_commit();
    shop.send(&command).await?;
    first_attempt.sprung().await?;
    proxy.stall_before_next_commit().sprung().await?;

    let dead_letters = shop.take_dead_letters(1).await?;
    assert_eq!(dead_letters[0].id(), command.id());
    assert_eq!(dead_letters[0].text_header("code"), Some("command_failed"));
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 5)])).await?, "products_reserved");
    Ok(())
}
