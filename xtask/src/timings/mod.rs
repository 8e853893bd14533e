//! `cargo xtask timings`: every message, route and command, at a usual size and at a large one.

mod changes;
mod console;
mod http;
mod limits;
mod stopwatch;

use std::{fmt::Write, fs, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use jiff::Timestamp;
use mongodb::bson::doc;
use serde_json::json;
use uuid::Uuid;

use self::stopwatch::Stopwatch;
use crate::{
    Endpoints, Message, Product, Program, Scratch, Servers, Shop, bench::history, figures::grouped,
    guid, message::random_id,
};

#[derive(Clone, Copy)]
struct Size {
    products: usize,
    /// In the ledger, while it is being read.
    orders: usize,
    /// Messages of each type, rows of each file, and orders to adopt.
    items: usize,
    /// In one command.
    lines: usize,
}

const SIZES: [Size; 2] = [
    Size { products: 1_000, orders: 1_000, items: 10_000, lines: 500 },
    Size { products: 200_000, orders: 1_000_000, items: 100_000, lines: 5_000 },
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Table {
    Messages,
    Http,
    Backorders,
    Files,
    Reading,
    LateCount,
    Limits,
}

/// Prints Markdown tables, with a column for each size. If none is chosen, it is all of them.
pub async fn run(program: Program, chosen: &[Table]) -> Result<()> {
    let servers = Servers::provide().await?;
    let shop = async || Shop::on(&servers.endpoints, program.clone()).await;
    let watch = &mut Stopwatch::default();
    for size in SIZES {
        let [products, orders, items, requests] =
            [size.products, size.orders, size.items, size.items.min(30_000)]
                .map(|count| grouped(count as f64));
        for table in
            Table::value_variants().iter().filter(|one| chosen.is_empty() || chosen.contains(one))
        {
            match table {
                Table::Messages => {
                    watch.begin("Messages per second", format!("backlog of {items}"));
                    messages(watch, &shop().await?, size).await?;
                    changes::messages(watch, &shop().await?, size).await?;
                }
                Table::Http => {
                    watch.begin("Over HTTP", format!("{requests} orders"));
                    http::commands(watch, &shop().await?, size).await?;
                }
                Table::Backorders => {
                    watch.begin("One delivery", format!("{items} backorders"));
                    changes::backorders(watch, &shop().await?, size).await?;
                }
                Table::Files => {
                    watch.begin("Files and cut-over", format!("{items} rows or orders"));
                    files(watch, &shop().await?, size).await?;
                    takeover(watch, &servers.endpoints, &program, size).await?;
                }
                Table::Reading => {
                    watch.begin("Reading", format!("{products} products, {orders} orders"));
                    reading(watch, &shop().await?, size).await?;
                }
                Table::LateCount => {
                    watch.begin("A late count", format!("{orders} fulfilments since"));
                    late_count(watch, &shop().await?, size).await?;
                }
                Table::Limits => {
                    watch
                        .begin("One long command", format!("{} lines", grouped(size.lines as f64)));
                    limits::time_long_commands(watch, &shop().await?, size.lines).await?;
                    watch.begin("Long backorders", format!("{} lines each", size.lines / 10));
                    limits::time_long_backorders(watch, &shop().await?, size.lines / 10).await?;
                    watch.begin("A long journal", format!("{orders} documents since"));
                    limits::time_long_journal(watch, &shop().await?, size.orders).await?;
                }
            }
        }
    }
    println!("{watch}");
    Ok(())
}

/// From one to five lines, the first of them always the same product.
fn lines(products: &[Uuid]) -> Vec<(Uuid, i64)> {
    let others =
        (0..rand::random_range(0..5)).map(|_| products[rand::random_range(1..products.len())]);
    [products[0]]
        .into_iter()
        .chain(others)
        .map(|product| (product, rand::random_range(1..9)))
        .collect()
}

async fn messages(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    shop.start().await?.terminate().await?;
    let [products, orders] =
        [(); 2].map(|()| (0..size.items).map(|_| random_id()).collect::<Vec<_>>());
    let of_products = |name: &str, members: &dyn Fn(Uuid) -> serde_json::Value| -> Vec<_> {
        products
            .iter()
            .map(|id| Message::command(name, members(*id)).with_member("id", json!(id)))
            .collect()
    };
    let listing = |price: f64| {
        move |id: Uuid| {
            let description = "Some words about it. ".repeat(1 + id.as_bytes()[0] as usize % 20);
            json!({ "name": id, "description": description, "vendor": "v", "price": price, "quantity": 9_000_000 })
        }
    };
    let each = |orders: &[Uuid], message: fn(Uuid) -> Message| {
        orders.iter().copied().map(message).collect()
    };
    let reserves: Vec<_> =
        orders.iter().map(|order| Message::reserve(*order, &lines(&products))).collect();
    let quarters: Vec<_> = orders.chunks(size.items / 4).collect();
    // A count older than the update that set the quantity would be refused.
    let updates = of_products("update_product", &listing(2.5));
    let updated = Timestamp::now();
    let counted_at = || updated + Duration::from_millis(rand::random_range(1..5_000));
    for (name, messages) in [
        ("`create_product`", of_products("create_product", &listing(1.5))),
        ("`update_product`", updates),
        ("`reserve_products`, 1 to 5 lines", reserves.clone()),
        ("the same again", reserves),
        ("`release_products`", each(quarters[0], |order| Message::release(order, &[]))),
        ("`fulfil_order`", each(quarters[1], Message::fulfil)),
        ("`order_approved`", each(&orders[size.items / 2..], Message::approved)),
        ("`order_canceled`", each(quarters[2], Message::canceled)),
        ("`order_completed`", each(quarters[3], Message::completed)),
        (
            "`adjust_stock`, a delta",
            of_products("adjust_stock", &|_| json!({ "adjustmentId": random_id(), "delta": 5 })),
        ),
        (
            "`adjust_stock`, earlier counts, each with its own time",
            of_products(
                "adjust_stock",
                &|_| json!({ "adjustmentId": random_id(), "onHand": 5, "countedAt": counted_at() }),
            ),
        ),
        ("`delete_product`", of_products("delete_product", &|_| json!({}))),
        ("unreadable", each(&orders, |_| Message::raw("products.reserve_products", "?"))),
    ] {
        watch.backlog(name, shop, &messages).await?;
    }
    watch.command("`dead-letters list`", shop, "dead-letters list").await?;
    watch.command("`dead-letters redrive --all`", shop, "dead-letters redrive --all").await
}

async fn files(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let (instance, scratch, live) =
        (shop.start().await?, Scratch::new()?, shop.product(i32::MAX).await?);
    let (mut catalogue, mut counts) =
        ("name;description;vendor;price;quantity\n".to_owned(), "name,count\n".to_owned());
    for row in 0..size.items {
        let name = format!("Article {:08x}-{row}", rand::random::<u32>());
        writeln!(
            catalogue,
            "{name};Some words about it;Maker {};{},99;{}",
            row % 70,
            row % 900,
            row % 40
        )?;
        writeln!(counts, "{name},{}", row % 33)?;
    }
    let [catalogue_file, counts_file] =
        ["catalogue.csv", "counts.csv"].map(|name| scratch.path().join(name).display().to_string());
    fs::write(&catalogue_file, catalogue)?;
    fs::write(&counts_file, &counts)?;

    let count = format!("stock count {counts_file} --counted-at now");
    let commands = [
        ("`product import`", format!("product import {catalogue_file}")),
        ("`product export`", format!("product export {catalogue_file}")),
        ("`product import`, unchanged", format!("product import {catalogue_file}")),
        ("`stock count --dry-run`", format!("{count} --dry-run")),
        ("`stock count`", count),
        ("`stock receive`", format!("stock receive {counts_file} --reference note")),
    ];
    watch.commands_beside_orders(shop, live, &commands).await?;
    console::upload(watch, shop, &instance, &counts).await
}

/// A count of a product that two instances have kept selling since, and still are.
async fn late_count(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let products = shop.products([9_000_000; 100]).await?;
    let (_instances, counted_at) = (shop.start_many(2, &[]).await?, Timestamp::now());
    let orders: Vec<_> = (0..size.orders.min(20_000)).map(|_| random_id()).collect();
    let mut answers = shop.listen().await?;
    for message in
        [&|order| Message::reserve(order, &lines(&products)), &Message::fulfil as &dyn Fn(_) -> _]
    {
        shop.send_all(&orders.iter().copied().map(message).collect::<Vec<_>>()).await?;
        answers.take(orders.len()).await?;
    }
    history::multiply(shop, size.orders).await?;
    let count = format!("stock adjust {} --on-hand 9000000 --counted-at {counted_at}", products[0]);
    watch.commands_beside_orders(shop, products[0], &[("`stock adjust --on-hand`", count)]).await?;
    watch
        .command(
            "`stock report --as-of` that time",
            shop,
            &format!("stock report --as-of {counted_at} --csv"),
        )
        .await?;
    watch.command("`stock movements`, all of them", shop, "stock movements --csv").await
}

async fn takeover(
    watch: &mut Stopwatch,
    servers: &Endpoints,
    program: &Program,
    size: Size,
) -> Result<()> {
    let shop = Shop::unmigrated(servers, program.clone()).await?;
    let catalogue: Vec<_> = (0..1_000).map(|_| Product::new(50)).collect();
    shop.seed(&catalogue).await?;
    let products: Vec<_> = catalogue.iter().map(|product| product.id).collect();
    let order = |_| {
        let item = |(product, units)| doc! { "_id": guid::to_bson(product), "quantity": units };
        let items: Vec<_> = lines(&products).into_iter().map(item).collect();
        doc! { "_id": guid::to_bson(random_id()), "status": "Approved", "items": items }
    };
    shop.collection("Orders").insert_many((0..size.items).map(order)).await?;
    // The hand-back declares them, and they must go with the shop.
    shop.old_queues();
    let orders = format!("--orders-url {} --orders-database {}", servers.mongo, shop.name);
    watch.command("`adopt`", &shop, &format!("adopt {orders}")).await?;
    watch.command("`verify --orders-url`", &shop, &format!("verify {orders}")).await?;
    watch.command("`hand-back`", &shop, "hand-back").await
}

async fn reading(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let priced = |number| Product {
        price: format!("{}.5", number % 1_000),
        ..Product::named(&format!("item{number}"), 9_000_000)
    };
    let catalogue: Vec<_> = (0..size.products).map(priced).collect();
    shop.seed(&catalogue).await?;
    let products: Vec<_> = catalogue.iter().map(|product| product.id).collect();
    let mut instance = shop.start_with(&[("admin.token", stopwatch::ADMIN_TOKEN)]).await?;
    let (order, product) = (random_id(), products[0]);
    let history: Vec<_> = (1..size.orders.min(20_000))
        .map(|_| Message::reserve(random_id(), &lines(&products)))
        .collect();
    shop.send_all(&history).await?;
    shop.ask(&Message::reserve(order, &lines(&products))).await?;
    history::multiply(shop, size.orders).await?;

    for (name, path) in [
        ("`GET /products/{id}`", format!("/products/{}", products[size.products / 2])),
        ("`GET /products`", "/products".into()),
        ("the same, for half the prices", "/products?priceFrom=250&priceTo=750".into()),
        ("the same, the last page", format!("/products?page={}", size.products / 10)),
    ] {
        watch.route(name, &instance.http_url(&path).await?).await?;
    }
    for (name, path) in [
        ("`GET /reservations/{orderId}`", format!("/reservations/{order}")),
        ("`GET /reservations`, 1,000 of them", "/reservations?results=1000".into()),
        ("`GET /products/{product}/history`", format!("/products/{product}/history")),
        ("`GET /stock/report`, its first page", "/stock/report".into()),
        ("`GET /metrics`", "/metrics".into()),
    ] {
        watch.route(name, &instance.admin_url(&path)?).await?;
    }
    console::pages(watch, shop, &instance, order, size).await?;
    for (name, rest) in [
        ("reservation show", format!(" {order}")),
        ("reservation list", String::new()),
        ("reservation list --state held --product", " item0".into()),
        ("reservation list --all --json", String::new()),
        ("product list", String::new()),
        ("product show", " item0".into()),
        ("product history", " item0".into()),
        ("product history --all", " item0".into()),
        ("stock report --csv", String::new()),
        ("stock report --csv --as-of", " yesterday".into()),
        ("stock movements --csv --product", " item0".into()),
        ("product configure", " item0 --sku ITEM-0 --reorder-point 9999999".into()),
        ("stock reorder", String::new()),
        ("location list", String::new()),
        ("verify", String::new()),
        ("doctor", String::new()),
        ("reserve", " new item0=1".into()),
        ("reservation resend", format!(" {order}")),
        ("amend", format!(" {order} ITEM-0=20")),
        ("confirm", format!(" {order}")),
        ("ship", format!(" {order} ITEM-0=1")),
        ("return", format!(" {order} ITEM-0=1")),
        ("fulfil", format!(" {order}")),
        ("release", format!(" {}", random_id())),
        ("stock adjust", " item0 +1".into()),
        ("location add", " north".into()),
        ("stock transfer", " item0=1 --from main --to north".into()),
    ] {
        watch.command(&format!("`{name}`"), shop, &format!("{name}{rest}")).await?;
    }
    Ok(())
}
