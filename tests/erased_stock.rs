//! `verify` and `--repair`, after another program has erased a product's `stockroom` field.

use stockroom::store::StoreError;

use crate::support::*;

async fn erase_field(shop: &Shop, product: Uuid) -> Result<()> {
    shop.tamper(product, doc! { "$unset": { "stockroom": 1 } }).await
}

async fn assert_found_and_repaired(shop: &Shop, expected_kinds: Value) -> Result<()> {
    let output = shop.cli("verify --json").await?;
    assert_eq!((output.code, column(&output.json()?["findings"], "kind")), (1, expected_kinds));
    shop.cli("verify --repair --yes").await?.success()?;
    shop.cli("verify").await?.success().map(drop)
}

/// Returns a product with 2 on hand, and orders for 5 and 2, of which 3 and 2 are backordered.
async fn create_backorders(shop: &Shop) -> Result<(Uuid, [Uuid; 2])> {
    let (kettle, orders) = (id(), [id(), id()]);
    shop.ask(&create(kettle, json!({ "quantity": 2, "backorderLimit": 6 }))).await?;
    for (order, quantity) in orders.into_iter().zip([5, 2]) {
        shop.ask(&Message::reserve(order, &[(kettle, quantity)])).await?;
    }
    Ok((kettle, orders))
}

#[tokio::test]
async fn repair_restores_the_shortfall_the_backorder_queue_and_its_limit() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (kettle, orders) = create_backorders(&shop).await?;
    erase_field(&shop, kettle).await?;
    assert_found_and_repaired(&shop, json!(["stockroom_field_erased"])).await?;
    assert_eq!(shop.numbers(kettle).await?, (0, 7, 5));

    let mut events = shop.listen_to(&["products.backorder_filled"]).await?;
    for (order, delta) in orders.into_iter().zip([3, 2]) {
        shop.ask(&adjust(kettle, "delta", delta)).await?;
        assert_eq!(events.next().await?.subject(), Some(order));
    }
    assert_eq!(shop.numbers(kettle).await?, (0, 7, 0));
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(kettle, 7)])).await?, "insufficient_stock");
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(kettle, 6)])).await?, "products_reserved");
    shop.cli("verify").await?.success().map(drop)
}

#[tokio::test]
async fn delivery_or_count_before_the_repair_goes_to_the_backorders() -> Result<()> {
    for (field, quantity) in [("delta", 4), ("onHand", 6)] {
        let (shop, _instance) = running().await?;
        let (kettle, [first_order, _]) = create_backorders(&shop).await?;
        erase_field(&shop, kettle).await?;
        shop.ask(&adjust(kettle, field, quantity)).await?;

        let mut events = shop.listen_to(&["products.backorder_filled"]).await?;
        assert_found_and_repaired(&shop, json!(["stockroom_field_erased"])).await?;
        assert_eq!(shop.numbers(kettle).await?, (0, 7, 1), "{field}");
        assert_eq!(events.next().await?.subject(), Some(first_order));
    }
    Ok(())
}

#[tokio::test]
async fn repair_restores_locations_and_count_times_and_keeps_an_outside_change() -> Result<()> {
    for is_moved_before_repair in [false, true] {
        let ((shop, _instance), mug) = (running().await?, id());
        let create = create(mug, json!({ "quantity": 20 })).created_at(minutes_ago(60));
        let transfer = |to: &str, quantity: i64| {
            let body = json!({ "transferId": to, "from": "main", "to": to, "products": { mug.to_string(): quantity } });
            Message::command("transfer_stock", body).created_at(minutes_ago(30))
        };
        for command in [
            create,
            Message::command("define_location", json!({ "code": "north" })),
            Message::command("define_location", json!({ "code": "damaged", "sellable": false })),
            transfer("north", 6),
            transfer("damaged", 3),
            Message::reserve(id(), &[(mug, 2)]).with_member("location", "north"),
            adjust(mug, "onHand", 5).with_member("location", "north"),
        ] {
            assert!(!shop.ask(&command).await?.name().ends_with("_rejected"));
        }
        shop.tamper(mug, doc! { "$unset": { "stockroom": 1 }, "$inc": { "quantity": 4 } }).await?;
        let reserve = Message::reserve(id(), &[(mug, 1)]).with_member("location", "main");
        if is_moved_before_repair {
            shop.ask(&reserve).await?;
        }
        assert_found_and_repaired(&shop, json!(["stockroom_field_erased"])).await?;
        shop.ask(&reserve).await?;

        assert_eq!(shop.numbers(mug).await?, (17, 3, 0));
        let report = shop.cli_json("stock report").await?;
        assert_eq!(column(&report, "location"), json!(["main", "damaged", "north"]));
        assert_eq!(column(&report, "onHand"), json!([15, 3, 5]));
        let earlier_count = adjust(mug, "onHand", 9)
            .with_member("location", "north")
            .with_member("countedAt", minutes_ago(1).to_string());
        assert_eq!(shop.outcome(&earlier_count).await?, "stale_count");
    }
    Ok(())
}

#[tokio::test]
async fn wrong_ticket_range_or_backorder_limit_is_found_and_repaired() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (kettle, [first_order, _]) = create_backorders(&shop).await?;
    let update = doc! { "$unset": { "stockroom.nextTicket": 1, "stockroom.backorderLimit": 1 } };
    shop.tamper(kettle, update).await?;
    shop.ask(&adjust(kettle, "delta", 3)).await?;

    let mut events = shop.listen_to(&["products.backorder_filled"]).await?;
    assert_found_and_repaired(&shop, json!(["backorders_wrong", "backorders_wrong"])).await?;
    assert_eq!(events.next().await?.subject(), Some(first_order));
    Ok(())
}

#[tokio::test]
async fn repair_that_was_planned_before_a_hand_back_is_fenced_out() -> Result<()> {
    let (shop, mut instance, [mug]) = shop_with([("mug", 5)]).await?;
    shop.ask(&adjust(mug, "delta", 1)).await?;
    instance.terminate().await?;
    shop.tamper(mug, doc! { "$inc": { "quantity": 2 } }).await?;
    let (store, mut audits) = (store_of(&shop).await?, Vec::new());
    store.audit(|audited| audits.extend(audited)).await?;

    shop.cli("hand-back").await?.success()?;
    assert_eq!(shop.cli("verify --repair --yes").await?.code, 2);
    shop.cli("adopt --no-open-orders").await?.success()?;
    assert!(matches!(store.repair(&audits[0]).await, Err(StoreError::Misconfigured(_))));
    shop.cli("verify").await?.success()?;

    shop.tamper(mug, doc! { "$inc": { "quantity": 1 } }).await?;
    assert_found_and_repaired(&shop, json!(["quantity_changed_outside"])).await
}
