//! `stock_changed` and `stock_status_changed`

use xtask::Listener;

use crate::support::*;

const CHANGED: &str = "products.stock_changed";
const STATUS: &str = "products.stock_status_changed";

/// The first figures of the product that have this quantity.
async fn figures(events: &mut Listener, product: Uuid, quantity: i64) -> Result<Value> {
    let among = |event: &Received| {
        let products = event.json()["products"].as_array()?.clone();
        products.into_iter().find(|one| one["id"] == json!(product) && one["quantity"] == quantity)
    };
    among(&events.find(|event| among(event).is_some()).await?).context("it was found")
}

#[tokio::test]
async fn every_change_is_announced_with_a_higher_version_and_every_new_status_once() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 17)]).await?;
    let (mut changes, mut statuses) =
        (shop.listen_to(&[CHANGED]).await?, shop.listen_to(&[STATUS]).await?);
    let (order, mut last_version) = (id(), 0);
    let configure = Message::command(
        "configure_product",
        json!({ "id": mug, "sku": "MUG", "reorderPoint": 17 }),
    );
    for (message, quantity, status) in [
        (Message::reserve(order, &[(mug, 17)]), 0, Some(["in_stock", "out_of_stock"])),
        (Message::canceled(order), 17, Some(["out_of_stock", "in_stock"])),
        (configure, 17, Some(["in_stock", "low"])),
        (adjust(mug, "delta", -1), 16, None),
        (delete(mug), 0, Some(["low", "deleted"])),
    ] {
        shop.send(&message).await?;
        let now = figures(&mut changes, mug, quantity).await?;
        let version = now["version"].as_i64().context("version")?;
        assert!(version > std::mem::replace(&mut last_version, version));
        if let Some([previous, status]) = status {
            let event = statuses.next().await?.json();
            assert_eq!(
                [&event["previous"], &event["status"], &now["status"]],
                [previous, status, status]
            );
        }
        assert_eq!(now["sku"].is_string(), quantity == 16 || now["status"] == "low");
    }
    assert!(statuses.next_within(2 * SILENCE).await.is_none());
    assert_eq!(shop.collection("Outbox").count_documents(doc! {}).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_full_subscriber_holds_up_no_answer_piles_nothing_up_and_ends_up_right() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 60)]).await?;
    let (full, link) = (shop.full_subscriber_of(CHANGED).await?, shop.link().await?);
    link.bind(&full, &shop.products_exchange, STATUS).await?;
    for order in orders_for(mug, 60) {
        assert_eq!(shop.outcome(&order).await?, "products_reserved");
    }
    let owed = doc! { "owesFigures": true, "owesStatus": true };
    let is_bounded = async || {
        let notes = shop.collection("Outbox").count_documents(doc! {}).await?;
        Ok(notes == 0 && shop.collection("Announced").count_documents(owed.clone()).await? == 1)
    };
    eventually("one document has all that is owed", is_bounded).await?;
    assert!(instance.is_ready().await);

    let mut events = shop.listen_to(&[CHANGED, STATUS]).await?;
    link.channel.queue_delete(full.into(), Default::default()).await?;
    let owes = async || shop.collection("Announced").count_documents(owed.clone()).await;
    eventually("it has been taken", async || Ok(owes().await? == 0)).await?;
    assert_eq!(figures(&mut events, mug, 0).await?["held"], 60);
    assert_eq!(
        events.find(|event| event.routing_key == STATUS).await?.json()["status"],
        "out_of_stock"
    );
    Ok(())
}

#[tokio::test]
async fn what_a_dead_instance_committed_and_what_a_repair_found_are_announced_by_another()
-> Result<()> {
    let shop = shop().await?;
    let (mug, mut events) = (shop.product(5).await?, shop.listen_to(&[CHANGED]).await?);
    let (mut victim, link) = behind_proxy(&shop, "mongo.url").await?;
    let stall = link.stall_after_next_commit();
    shop.send(&Message::reserve(id(), &[(mug, 2)])).await?;
    stall.sprung().await?;
    victim.kill();
    let _heir = shop.start().await?;
    assert_eq!(figures(&mut events, mug, 3).await?["onHand"], 5);

    shop.tamper(mug, doc! { "$inc": { "quantity": 4 } }).await?;
    shop.cli("verify --repair --yes").await?.success()?;
    figures(&mut events, mug, 7).await.map(drop)
}
