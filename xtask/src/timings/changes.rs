//! The commands that change an order after its reserve, and the filling of backorders.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Size, lines, stopwatch::Stopwatch};
use crate::{Message, Product, Shop, bench::load::sku};

pub async fn messages(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let catalogue: Vec<_> = (0..size.items).map(|_| Product::new(9_000_000)).collect();
    shop.seed(&catalogue).await?;
    shop.start().await?.terminate().await?;
    let products: Vec<_> = catalogue.iter().map(|product| product.id).collect();
    let configure = |id: &Uuid| {
        let barcode = format!("{:013}", id.as_u64_pair().1 % 10_000_000_000_000);
        Message::command(
            "configure_product",
            json!({ "id": id, "sku": sku(*id), "barcodes": [barcode] }),
        )
    };
    watch
        .backlog("`configure_product`", shop, &products.iter().map(configure).collect::<Vec<_>>())
        .await?;

    let orders: Vec<_> = (0..size.items).map(|_| lines(&products)).collect();
    // `units` gives each line's units from those of the reserve.
    let each = |command: &str, units: fn(i64) -> i64, members: Value| -> Vec<_> {
        let message = |(number, lines): (usize, &Vec<(Uuid, i64)>)| {
            let listed: Value = lines.iter().map(|line| (sku(line.0), units(line.1))).collect();
            let message = Message::command(command, members.clone());
            message
                .with_member("orderId", format!("SO-{number:07}"))
                .with_member("products", listed)
        };
        orders.iter().enumerate().map(message).collect()
    };
    for (name, messages) in [
        (
            "`reserve_products`, by SKU and with an expiry",
            each("reserve_products", |units| units, json!({ "expiresIn": 3_600 })),
        ),
        ("`amend_order`", each("amend_order", |units| units + 1, json!({ "revision": 1 }))),
        ("`confirm_order`", each("confirm_order", |units| units, json!({}))),
        ("`ship_products`", each("ship_products", |units| units, json!({ "shipmentId": "1" }))),
        ("`return_products`", each("return_products", |_| 1, json!({ "returnId": "1" }))),
    ] {
        watch.backlog(name, shop, &messages).await?;
    }
    let transfer = |lines: &Vec<(Uuid, i64)>| {
        let products: Value =
            lines.iter().map(|(product, units)| (product.to_string(), *units)).collect();
        Message::command(
            "transfer_stock",
            json!({ "transferId": Uuid::new_v4(), "from": "main", "to": "north", "products": products }),
        )
    };
    let define = Message::command("define_location", json!({ "code": "north" }));
    watch
        .backlog(
            "`transfer_stock`",
            shop,
            &[define].into_iter().chain(orders.iter().map(transfer)).collect::<Vec<_>>(),
        )
        .await
}

/// One delivery for a product that has this many backorders, and that is still being ordered.
pub async fn backorders(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let (_instance, product) = (shop.start().await?, shop.product(0).await?);
    let limit = json!({ "id": product, "backorderLimit": size.items + 1_000 });
    shop.ask(&Message::command("configure_product", limit)).await?;
    let orders: Vec<_> =
        (0..size.items).map(|_| Message::reserve(Uuid::new_v4(), &[(product, 1)])).collect();
    let mut answers = shop.listen().await?;
    shop.send_all(&orders).await?;
    answers.take(orders.len()).await?;
    let filling = async {
        let started = Instant::now();
        shop.run(&["stock", "adjust", &product.to_string(), "+9000000"]).await?.success()?;
        for _ in &orders {
            while answers.next().await?.name() != "backorder_filled" {}
        }
        Ok(started.elapsed())
    };
    watch.beside_orders("until every order has been told", shop, product, filling).await
}
