//! Orders has the last word.

use crate::support::*;

#[tokio::test]
async fn a_release_before_its_reserve_or_after_a_rejection_returns_nothing() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, early, rejected) = (shop.product(5).await?, id(), id());
    assert_eq!(shop.outcome(&Message::reserve(rejected, &[(mug, 6)])).await?, "insufficient_stock");
    for order in [early, rejected] {
        let answer = shop.ask(&Message::release(order, &[(mug, 6)])).await?;
        assert_eq!(
            (answer.name(), answer.json()),
            ("products_released", json!({ "orderId": order, "products": {} }))
        );
    }
    assert_eq!(
        shop.outcome(&Message::reserve(early, &[(mug, 1)])).await?,
        "order_already_released"
    );
    assert_eq!(shop.numbers(mug).await?, (5, 0, 0));
    Ok(())
}

#[tokio::test]
async fn an_approved_order_keeps_its_stock_until_it_is_cancelled_or_completed() -> Result<()> {
    let (shop, _instance) = running().await?;
    let mug = shop.product(10).await?;
    for (verdict, state, left) in [
        (Message::canceled as fn(_) -> _, "released", 10),
        (Message::revoked, "released", 10),
        (Message::completed, "fulfilled", 8),
    ] {
        let order = id();
        shop.send_all(&[Message::reserve(order, &[(mug, 2)]), Message::approved(order)]).await?;
        assert_eq!(shop.outcome(&Message::release(order, &[(mug, 2)])).await?, "order_approved");
        assert_eq!(shop.numbers(mug).await?, (8, 2, 0));
        shop.send(&verdict(order)).await?;
        shop.await_state(order, state).await?;
        assert_eq!(shop.numbers(mug).await?, (left, 0, 0));
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn the_last_unit_is_not_resold_while_a_release_waits_for_the_approval() -> Result<()> {
    let shop = shop().await?;
    let mut first = shop.start().await?;
    let (mug, order, mut answers) = (shop.product(1).await?, id(), shop.listen().await?);
    shop.send_all(&[Message::approved(id()), Message::reserve(order, &[(mug, 1)])]).await?;
    shop.await_state(order, "held").await?;
    // That this shop approves orders is known from the database, not from memory.
    first.terminate().await?;
    let _second = shop.start().await?;

    let stray = Message::release(order, &[(mug, 1)]);
    shop.send(&stray).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "insufficient_stock");
    shop.send(&Message::approved(order)).await?;
    assert_eq!(answers.answer_to(&stray).await?.outcome(), "order_approved");
    assert_eq!(shop.numbers(mug).await?, (0, 1, 0));
    Ok(())
}

#[tokio::test]
async fn an_approval_long_after_the_release_takes_the_stock_again_even_if_it_is_gone() -> Result<()>
{
    let (shop, _instance) = running_with(&[("orders.release_grace", "1s")]).await?;
    let ([plenty, last], order) = (shop.products([5, 1]).await?, id());
    shop.send_all(&[Message::approved(id()), Message::reserve(order, &[(plenty, 1), (last, 1)])])
        .await?;
    assert_eq!(shop.outcome(&Message::release(order, &[])).await?, "products_released");
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(last, 1)])).await?, "products_reserved");

    shop.send(&Message::approved(order)).await?;
    shop.await_state(order, "approved").await?;
    assert_eq!([shop.numbers(plenty).await?, shop.numbers(last).await?], [(4, 1, 0), (0, 2, 1)]);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn orders_events_can_be_turned_off_even_where_they_were_bound() -> Result<()> {
    let (shop, mut with_events) = running().await?;
    with_events.terminate().await?;
    let _without = shop.start_with(&[("orders.exchange", "")]).await?;
    let (mug, order) = (shop.product(1).await?, id());
    shop.send_all(&[Message::reserve(order, &[(mug, 1)]), Message::approved(order)]).await?;
    assert_eq!(shop.outcome(&Message::release(order, &[])).await?, "products_released");
    Ok(())
}
