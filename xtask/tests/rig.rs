//! The rig's own parts, against real servers.

use std::time::Duration;

use anyhow::Result;
use mongodb::{Client, bson::doc};
use uuid::Uuid;
use xtask::{Endpoints, Message, Proxy, Shop};

const XTASK: &str = env!("CARGO_BIN_EXE_xtask");

async fn empty_shop() -> Result<Shop> {
    Shop::unmigrated(&Endpoints::shared()?, XTASK).await
}

#[tokio::test]
async fn a_listener_hears_answers_in_order_and_not_commands() -> Result<()> {
    let shop = empty_shop().await?;
    let mut answers = shop.listen().await?;
    let events: Vec<_> =
        (0..1500).map(|n| Message::raw("products.products_reserved", n.to_string())).collect();
    shop.send(&Message::reserve(Uuid::new_v4(), &[])).await?;
    shop.send_all(&events).await?;
    for (sent, heard) in events.iter().zip(answers.take(events.len()).await?) {
        assert_eq!(sent.body, heard.body);
    }
    Ok(())
}

#[tokio::test]
async fn a_dropped_shop_leaves_nothing_behind() -> Result<()> {
    let shop = empty_shop().await?;
    shop.product(1).await?;
    let (queue, link, database) =
        (shop.answer_queue().await?, shop.link().await?, shop.database.clone());
    drop(shop);
    assert!(link.inspect(&queue).await.is_err());
    assert!(database.list_collection_names().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn the_books_notice_a_missing_unit() -> Result<()> {
    let shop = empty_shop().await?;
    shop.product(5).await?;
    shop.check_books().await?;
    shop.collection("Products").update_one(doc! {}, doc! { "$inc": { "quantity": -1 } }).await?;
    assert!(shop.check_books().await.is_err());
    Ok(())
}

#[tokio::test]
async fn a_stalled_commit_takes_effect_only_once_healed() -> Result<()> {
    let shop = empty_shop().await?;
    let product = shop.product(5).await?;
    let proxy = Proxy::to(&shop.endpoints.mongo).await?;
    let client = Client::with_uri_str(proxy.url()).await?;
    let products = client.database(&shop.name).collection::<mongodb::bson::Document>("Products");
    let mut session = client.start_session().await?;
    session.start_transaction().await?;
    products.update_one(doc! {}, doc! { "$inc": { "quantity": -1 } }).session(&mut session).await?;

    let trap = proxy.stall_before_next_commit();
    let commit = tokio::spawn(async move { session.commit_transaction().await });
    trap.sprung().await?;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!(shop.available(product).await?, 5);
    proxy.heal();
    commit.await??;
    assert_eq!(shop.available(product).await?, 4);
    Ok(())
}
