//! One effect for each order, however its messages repeat.

use crate::support::*;

#[tokio::test]
async fn a_repeated_reserve_or_release_is_answered_again_and_moves_nothing() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (shop.product(10).await?, id());
    for (command, event, left) in [
        (Message::reserve(order, &[(mug, 3)]), "products_reserved", 7),
        (Message::release(order, &[]), "products_released", 10),
    ] {
        let first = shop.ask(&command).await?;
        let redelivered = shop.ask(&command).await?;
        let anew = shop.ask(&command.clone().anew()).await?;
        shop.collection("Inbox").delete_many(doc! {}).await?;
        let forgotten = shop.ask(&command).await?;

        for (answer, replay) in
            [(&first, false), (&redelivered, true), (&anew, true), (&forgotten, true)]
        {
            assert_eq!(
                (answer.name(), answer.lines(), answer.is_replay()),
                (event, vec![(mug, 3)], replay)
            );
        }
        assert_eq!([redelivered.id(), forgotten.id()], [first.id(); 2]);
        assert_ne!(anew.id(), first.id());
        assert_eq!(shop.available(mug).await?, left);
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn copies_that_reach_two_instances_at_once_have_one_effect() -> Result<()> {
    let shop = shop().await?;
    let _instances = shop.start_many(2, &[("rabbitmq.prefetch", "1")]).await?;
    let (mug, mut answers) = (shop.product(100).await?, shop.listen().await?);
    let orders: Vec<_> = (0..20).map(|_| id()).collect();
    for (command, event, left) in [
        (Message::reserve as fn(_, &_) -> _, "products_reserved", 60),
        (Message::release, "products_released", 100),
    ] {
        let copies = orders
            .iter()
            .map(|order| command(*order, &[(mug, 2)]))
            .flat_map(|first| [first.clone(), first.clone(), first.anew()]);
        shop.send_all(&copies.collect::<Vec<_>>()).await?;
        let answers = answers.take(60).await?;
        assert_eq!(count_of(event, &answers), 60);
        assert_eq!(answers.iter().filter(|answer| !answer.is_replay()).count(), 20);
        assert_eq!(shop.available(mug).await?, left);
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_flash_sale_on_three_instances_sells_exactly_the_stock() -> Result<()> {
    let shop = shop().await?;
    let _instances = shop.start_many(3, &[("rabbitmq.prefetch", "20")]).await?;
    let (console, mut answers) = (shop.product(100).await?, shop.listen().await?);
    let twice: Vec<_> = orders_for(console, 2_000)
        .into_iter()
        .flat_map(|order| [order.clone(), order.anew()])
        .collect();
    shop.send_all(&twice).await?;

    let answers = answers.take(4_000).await?;
    assert_eq!(
        (count_of("products_reserved", &answers), count_of("insufficient_stock", &answers)),
        (200, 3_800)
    );
    assert_eq!(shop.numbers(console).await?, (0, 100, 0));
    assert_eq!(shop.check_books().await?.orders_in("held"), 100);
    Ok(())
}

#[tokio::test]
async fn a_short_second_line_takes_nothing_of_the_first() -> Result<()> {
    let (shop, _instance) = running().await?;
    let ([mug, pen], order) = (shop.products([10, 1]).await?, id());
    let answer = shop.ask(&Message::reserve(order, &[(mug, 2), (pen, 3)])).await?;
    let reason = format!("Not enough of product {pen}: 3 wanted, 1 available.");
    let shortages = json!([{ "product": pen, "wanted": 3, "available": 1 }]);
    assert_eq!(
        (answer.name(), answer.json()),
        (
            "reserve_products_rejected",
            json!({ "orderId": order, "reason": reason, "code": "insufficient_stock", "shortages": shortages })
        )
    );
    assert_eq!(
        shop.outcome(&Message::reserve(id(), &[(mug, 2), (id(), 1)])).await?,
        "product_not_found"
    );
    assert_eq!([shop.numbers(mug).await?, shop.numbers(pen).await?], [(10, 0, 0), (1, 0, 0)]);
    Ok(())
}

#[tokio::test]
async fn the_prefetch_and_batch_bounds_are_honoured() -> Result<()> {
    let shop = shop().await?;
    let (mug, link) = (shop.product(100).await?, Proxy::to(&shop.endpoints.mongo).await?);
    let instance = shop
        .start_with(&[
            ("mongo.url", link.url()),
            ("rabbitmq.prefetch", "20"),
            ("batch.max_commands", "4"),
        ])
        .await?;
    let mut answers = shop.listen().await?;
    link.go_silent();
    shop.send_all(&orders_for(mug, 50)).await?;
    eventually("20 are in flight", async || Ok(shop.depth("").await? == 30)).await?;
    link.heal();

    answers.take(50).await?;
    let batches = instance.metric("stockroom_batch_commands_count", &[]).await?;
    assert_eq!(
        instance.metric("stockroom_batch_commands_bucket", &[("le", "4.0")]).await?,
        batches
    );
    assert!(batches < 50.0, "commands that wait together share a transaction");
    Ok(())
}
