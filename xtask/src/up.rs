//! A seeded stack that keeps running, for trying things by hand.

use std::path::Path;

use anyhow::{Result, bail};
use uuid::Uuid;

use crate::{Servers, Shop, demo};

/// Runs until it is cancelled, or the instance ends.
pub async fn run(binary: &Path) -> Result<()> {
    println!("Starting MongoDB, RabbitMQ and Stockroom...");
    let servers = Servers::provide().await?;
    let mut shop = Shop::unmigrated(&servers.endpoints, binary).await?;
    if servers.mongo.is_some() && servers.rabbit.is_some() {
        shop.take_default_names();
    }
    shop.run(&["migrate"]).await?.success()?;
    let products = demo::catalogue();
    shop.seed(&products).await?;
    // It stands in for the saga, so that no answer is reported as unheard.
    let mut answers = shop.listen().await?;
    let mut instance = shop.start_with(&[("log.format", "text")]).await?;

    let token = shop.run(&["token", "create", "you", "--role", "admin"]).await?.success()?.stdout;

    println!("\nConsole    {}", instance.admin_url("/console/sign-in")?);
    println!("Token      {}", token.trim());
    println!("Products   {}", instance.http_url("/products").await?);
    println!("API docs   {}", instance.http_url("/docs").await?);
    println!("\nIn another terminal:\n");
    for (name, value) in shop.environment() {
        println!("export {name}='{value}'");
    }
    let admin = instance.admin_url("")?;
    println!("export STOCKROOM__ADMIN__LISTEN='{}'", admin.trim_start_matches("http://"));
    if let Some(directory) = binary.parent() {
        println!("export PATH='{}':\"$PATH\"", directory.display());
    }
    let (order, [keyboard, mug, _]) = (Uuid::new_v4(), &products);
    println!("\nstockroom product list");
    println!("stockroom reserve {order} {}=2 {}=3", keyboard.id, mug.id);
    println!("stockroom reservation show {order}");
    println!("curl --oauth2-bearer {} {admin}/reservations/{order}", token.trim());
    println!("stockroom release {order}");
    println!("\nAnswers appear below. Ctrl-C stops everything and deletes the data.\n");

    while instance.exit_status().is_none() {
        if let Some(answer) = answers.next_within(std::time::Duration::from_secs(1)).await {
            println!("{} {}", answer.name(), String::from_utf8_lossy(&answer.body));
        }
    }
    bail!("the instance ended:\n{}", instance.last_words())
}
