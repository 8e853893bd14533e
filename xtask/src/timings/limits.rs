//! One command at a time, at up to the stated limits: 5,000 lines and 50 locations.

use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use mongodb::bson::{DateTime, doc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::stopwatch::Stopwatch;
use crate::{Message, Product, Shop, bench::load::sku, guid};

const LOCATION_COUNT: usize = 50;
const BACKORDER_COUNT: usize = 500;

/// Every order command and a transfer, each with `line_count` lines by SKU.
pub async fn time_long_commands(
    watch: &mut Stopwatch,
    shop: &Shop,
    line_count: usize,
) -> Result<()> {
    let (_instance, products) = (shop.start().await?, seed_products(shop, line_count, 9).await?);
    let define =
        |number| Message::command("define_location", json!({ "code": format!("L{number}") }));
    send_and_wait(shop, &Vec::from_iter((1..LOCATION_COUNT).map(define))).await?;
    let build = |command: &str, quantity: i64, body: Value| {
        Message::command(command, body).with_member("products", build_lines(&products, quantity))
    };
    let transfer = |to: &str| {
        build("transfer_stock", 3, json!({ "transferId": to, "from": "main", "to": to }))
    };
    shop.ask(&transfer("L1")).await?;
    let backdated_at = Timestamp::now();
    let first_order = json!({ "orderId": "A", "revision": 1, "shipmentId": "1", "returnId": "1" });
    for (name, command) in [
        ("`transfer_stock`", transfer("L2")),
        (
            "`reserve_products`, at 3 of 50 locations",
            build("reserve_products", 8, first_order.clone()),
        ),
        ("`amend_order`", build("amend_order", 9, first_order.clone())),
        ("`confirm_order`", Message::command("confirm_order", first_order.clone())),
        ("`ship_products`", build("ship_products", 1, first_order.clone())),
        ("`fulfil_order`", Message::command("fulfil_order", first_order.clone())),
        ("`return_products`", build("return_products", 9, first_order)),
        (
            "`reserve_products`, backordered",
            build("reserve_products", 20, json!({ "orderId": "B" })),
        ),
        ("`release_products`", build("release_products", 20, json!({ "orderId": "B" }))),
    ] {
        time_command(watch, shop, name, &command).await?;
    }
    let count = |product: &Uuid| {
        let body = json!({ "id": product, "adjustmentId": product, "onHand": 3, "location": "L1" });
        Message::command("adjust_stock", body)
    };
    send_and_wait(shop, &Vec::from_iter(products.iter().map(count))).await?;
    let body =
        json!({ "transferId": "late", "from": "L1", "to": "L3", "happenedAt": backdated_at });
    let backdated = build("transfer_stock", 1, body);
    time_command(watch, shop, "`transfer_stock`, dated before a count", &backdated).await
}

/// One delivery of every product, for 500 backorders of `line_count` lines.
pub async fn time_long_backorders(
    watch: &mut Stopwatch,
    shop: &Shop,
    line_count: usize,
) -> Result<()> {
    let (_instance, products) = (shop.start().await?, seed_products(shop, line_count, 0).await?);
    let lines = build_lines(&products, 1);
    let reserve = |number: usize| {
        Message::command(
            "reserve_products",
            json!({ "orderId": number.to_string(), "products": lines }),
        )
    };
    send_and_wait(shop, &Vec::from_iter((0..BACKORDER_COUNT).map(reserve))).await?;
    let deliver = |product: &Uuid| {
        let body = json!({ "id": product, "adjustmentId": product, "delta": BACKORDER_COUNT });
        Message::command("adjust_stock", body)
    };
    let mut events = shop.listen_to(&["products.backorder_filled"]).await?;
    let fill = async {
        let started = Instant::now();
        shop.send_all(&Vec::from_iter(products.iter().map(deliver))).await?;
        events.take(BACKORDER_COUNT).await?;
        Ok(started.elapsed())
    };
    let name = format!("filling {BACKORDER_COUNT} backorders");
    watch.beside_orders(&name, shop, shop.product(9_000_000).await?, fill).await
}

/// A count that `document_count` journal documents follow.
pub async fn time_long_journal(
    watch: &mut Stopwatch,
    shop: &Shop,
    document_count: usize,
) -> Result<()> {
    let (_instance, product) = (shop.start().await?, shop.product(9_000_000).await?);
    let counted_at = Timestamp::now() - SignedDuration::from_hours(24);
    let build_delivery = |index: usize| {
        let time = DateTime::from_millis(counted_at.as_millisecond() + index as i64);
        doc! {
            "format": 2, "product": guid::to_bson(product), "at": time, "from": time, "units": 1, "goods": 1,
            "entries": [{ "kind": "received", "units": 1, "happened": time }],
        }
    };
    shop.collection("Movements").insert_many((0..document_count).map(build_delivery)).await?;
    let line = format!("stock adjust {product} --on-hand 9000000 --counted-at {counted_at}");
    watch.commands_beside_orders(shop, product, &[("`stock adjust --on-hand`", line)]).await
}

/// Each has a SKU, and may be backordered.
async fn seed_products(shop: &Shop, count: usize, quantity: i32) -> Result<Vec<Uuid>> {
    let products: Vec<_> = (0..count).map(|_| Product::new(quantity)).collect();
    shop.seed(&products).await?;
    let configure = |Product { id, .. }: &Product| {
        let body = json!({ "id": id, "sku": sku(*id), "backorderLimit": BACKORDER_COUNT });
        Message::command("configure_product", body)
    };
    send_and_wait(shop, &Vec::from_iter(products.iter().map(configure))).await?;
    Ok(products.iter().map(|product| product.id).collect())
}

fn build_lines(products: &[Uuid], quantity: i64) -> Value {
    products.iter().map(|product| (sku(*product), quantity)).collect()
}

async fn send_and_wait(shop: &Shop, commands: &[Message]) -> Result<()> {
    let mut replies = shop.listen().await?;
    shop.send_all(commands).await?;
    for _ in commands {
        while replies.next().await?.name() == "product_updated" {}
    }
    Ok(())
}

async fn time_command(
    watch: &mut Stopwatch,
    shop: &Shop,
    name: &str,
    command: &Message,
) -> Result<()> {
    let started = Instant::now();
    let reply = shop.ask(command).await?;
    watch.time(name, started.elapsed());
    ensure!(!reply.name().ends_with("_rejected"), "{name} was rejected as {}", reply.outcome());
    Ok(())
}
