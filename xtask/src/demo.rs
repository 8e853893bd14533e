//! A short story, told by two real instances on real servers.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use uuid::Uuid;

use crate::{Instance, Message, Product, Program, Servers, Shop, figures::grouped};

const SALE_UNITS: i32 = 100;
const SALE_ORDERS: usize = 2000;

/// The sample catalogue: a keyboard, a mug, and a console that is about to sell out.
pub(crate) fn catalogue() -> [Product; 3] {
    let product = |name, description: &str, price: &str, quantity| Product {
        description: description.into(),
        price: price.into(),
        ..Product::named(name, quantity)
    };
    [
        product("keyboard", "Mechanical, with quiet switches", "79.00", 10),
        product("mug", "Stoneware, 350 ml", "8.50", 25),
        product("console", "Launch edition", "449.99", SALE_UNITS),
    ]
}

pub async fn run(program: Program) -> Result<()> {
    println!("Starting MongoDB, RabbitMQ and two instances of Stockroom...");
    let servers = Servers::provide().await?;
    let shop = Shop::on(&servers.endpoints, program).await?;
    let products = catalogue();
    shop.seed(&products).await?;
    // With the usual window one instance would take all of so small a sale.
    let mut instances = shop.start_many(2, &[("rabbitmq.prefetch", "200")]).await?;
    let [keyboard, mug, console] = &products;

    one_order(&shop, keyboard, mug).await?;
    flash_sale(&shop, console, &mut instances[0]).await?;
    second_warehouse(&shop, mug).await?;

    println!("\n6. The books\n");
    let books = shop.check_books().await?;
    let held = books.units("held");
    println!("   {:<10} {:>8} {:>10} {:>15}", "product", "opening", "available", "held by orders");
    for Product { id, name, quantity, .. } in &products {
        let (available, held) = (books.stock[id].available, held.get(id).unwrap_or(&0));
        println!("   {name:<10} {quantity:>8} {available:>10} {held:>15}");
    }
    println!("\n   Every unit is accounted for. To try it by hand: cargo xtask up");
    Ok(())
}

async fn one_order(shop: &Shop, keyboard: &Product, mug: &Product) -> Result<()> {
    let tell = async |what: &str, command: &Message| {
        let answer = shop.ask(command).await?;
        let outcome = answer.outcome() + if answer.is_replay() { " (replay)" } else { "" };
        let (keyboards, mugs) = (shop.available(keyboard.id).await?, shop.available(mug.id).await?);
        println!("   {what:<24} -> {outcome:<28} {keyboards:>2} keyboards, {mugs} mugs left");
        anyhow::Ok(())
    };
    let (order, lines) = (Uuid::new_v4(), [(keyboard.id, 2), (mug.id, 3)]);
    let (reserve, release) = (Message::reserve(order, &lines), Message::release(order, &lines));

    println!(
        "\n1. An order, with {} keyboards and {} mugs in stock\n",
        keyboard.quantity, mug.quantity
    );
    tell("2 keyboards and 3 mugs", &reserve).await?;
    println!("\n2. The same order again\n");
    tell("the very same message", &reserve).await?;
    tell("under a new message id", &reserve.clone().anew()).await?;
    println!("\n3. The order is released, twice\n");
    tell("release", &release).await?;
    tell("release again", &release.clone().anew()).await
}

async fn second_warehouse(shop: &Shop, mug: &Product) -> Result<()> {
    println!("\n5. A second warehouse gets 10 mugs, and then all 25 are ordered\n");
    let mut events = shop.listen_to(&["products.stock_status_changed"]).await?;
    for line in ["location add north", "stock transfer --from main --to north mug=10"] {
        shop.run(&line.split(' ').collect::<Vec<_>>()).await?.success()?;
    }
    let answer = shop.ask(&Message::reserve(Uuid::new_v4(), &[(mug.id, 25)])).await?.json();
    for held in answer["allocations"].as_array().into_iter().flatten() {
        println!("   {} are held at {}", held["units"], held["location"].as_str().unwrap_or("?"));
    }
    let heard = events.find(|event| event.subject() == Some(mug.id)).await?.json();
    println!(
        "   whoever listens is told that mugs are {}",
        heard["status"].as_str().unwrap_or("?")
    );
    Ok(())
}

async fn flash_sale(shop: &Shop, console: &Product, victim: &mut Instance) -> Result<()> {
    let orders = grouped(SALE_ORDERS as f64);
    println!("\n4. A flash sale: {orders} orders for {SALE_UNITS} consoles, each sent twice\n");
    let commands: Vec<_> = (0..SALE_ORDERS)
        .map(|_| Message::reserve(Uuid::new_v4(), &[(console.id, 1)]))
        .flat_map(|reserve| [reserve.clone().anew(), reserve])
        .collect();
    let mut answers = shop.listen().await?;
    let mut outcomes = HashMap::new();
    let hear = async {
        while outcomes.len() < commands.len() {
            let answer = answers.next().await?;
            outcomes
                .insert(answer.cause().map(str::to_owned), (answer.subject(), answer.outcome()));
            if outcomes.len() == SALE_UNITS as usize && victim.exit_status().is_none() {
                victim.kill();
                println!("   kill -9 for one instance, after {} answers", outcomes.len());
            }
        }
        Ok(())
    };
    tokio::try_join!(shop.send_all(&commands), hear)?;

    let mut by_order = HashMap::new();
    for (order, outcome) in outcomes.values() {
        ensure!(*by_order.entry(order).or_insert(outcome) == outcome, "an order got two verdicts");
    }
    let count = |wanted: &str| by_order.values().filter(|outcome| **outcome == wanted).count();
    let (reserved, refused) = (count("products_reserved"), count("insufficient_stock"));
    println!("   all {} commands were answered", grouped(outcomes.len() as f64));
    println!(
        "   {reserved} orders hold a console, and {} were told insufficient_stock",
        grouped(refused as f64)
    );
    ensure!(reserved == SALE_UNITS as usize, "{reserved} consoles were sold");
    Ok(())
}
