//! The `dead-letters` commands.

use lapin::options::{BasicGetOptions, BasicRejectOptions};

use crate::support::*;

#[tokio::test]
async fn looking_loses_and_reorders_nothing_and_discard_takes_only_its_own() -> Result<()> {
    let (shop, _instance) = running().await?;
    let junk: Vec<_> = (0..5)
        .map(|number| Message::raw("products.reserve_products", format!("junk {number}")))
        .collect();
    shop.send_all(&junk).await?;
    eventually("all are dead", async || Ok(shop.depth(".dead-letters").await? == 5)).await?;

    let listed = shop.cli_json("dead-letters list").await?;
    assert_eq!(column(&listed, "messageId"), junk.iter().map(Message::id).collect::<Value>());
    // More looks than the broker's default delivery limit.
    for _ in 0..25 {
        assert_eq!(shop.cli_json("dead-letters list").await?, listed);
    }
    let second = listed[1]["id"].as_str().context("id")?;
    assert_eq!(shop.cli_json(&format!("dead-letters show {second}")).await?[0]["body"], "junk 1");
    assert_eq!(shop.cli(&format!("dead-letters discard {second} mistyped")).await?.code, 1);
    assert_eq!(
        shop.cli_json(&format!("dead-letters discard {second} {}", junk[3].id())).await?["discarded"],
        2
    );

    let left = shop.take_dead_letters(3).await?;
    assert_eq!(
        left.iter().map(Received::id).collect::<Vec<_>>(),
        [0, 2, 4].map(|index| junk[index].id())
    );
    Ok(())
}

#[tokio::test]
async fn what_the_broker_dead_lettered_is_redriven_to_our_queue_alone_as_itself() -> Result<()> {
    let (shop, mut stopped) = running().await?;
    stopped.terminate().await?;
    let (link, mut answers) = (shop.link().await?, shop.listen().await?);
    let command = Message::reserve(id(), &[(shop.product(5).await?, 1)]);
    shop.send(&command).await?;
    let delivery = link
        .channel
        .basic_get(shop.queue("").into(), BasicGetOptions::default())
        .await?
        .context("delivery")?;
    delivery.reject(BasicRejectOptions { requeue: false }).await?;
    eventually("it is dead", async || Ok(shop.depth(".dead-letters").await? == 1)).await?;
    assert_eq!(column(&shop.cli_json("dead-letters list").await?, "code"), json!(["rejected"]));

    let observer = shop.own_queue(&shop.queue(".observer"));
    link.declare_queue(&observer, xtask::amqp::QueueKind::Classic).await?;
    link.bind(&observer, &shop.products_exchange, "products.reserve_products").await?;
    let _instance = shop.start().await?;
    assert_eq!(shop.cli_json("dead-letters redrive --all").await?["redriven"], 1);
    assert_eq!(answers.answer_to(&command).await?.name(), "products_reserved");
    assert_eq!(shop.depth(".observer").await?, 0);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn an_interrupted_redrive_loses_nothing() -> Result<()> {
    const LETTERS: usize = 3_000;
    let (shop, mut stopped) = running().await?;
    stopped.terminate().await?;
    let (mug, exchange) = (shop.product(10_000).await?, shop.queue(".dead-letters"));
    let letters = orders_for(mug, LETTERS);
    let dead = letters.iter().map(|m| xtask::amqp::Outgoing {
        exchange: &exchange,
        routing_key: &m.routing_key,
        body: &m.body,
        properties: m.properties.clone(),
    });
    shop.link().await?.publish(dead).await?;

    let mut redrive = tokio::process::Command::from(shop.command(&[]))
        .args(["dead-letters", "redrive", "--all"])
        .kill_on_drop(true)
        .spawn()?;
    eventually("it has begun", async || Ok(shop.depth("").await? > 0)).await?;
    redrive.kill().await?;
    let _instance = shop.start().await?;
    eventually("every one has had its effect", async || {
        shop.cli("dead-letters redrive --all").await?.success()?;
        Ok(shop.stock(mug).await?.held == LETTERS as i64)
    })
    .await?;
    shop.check_books().await.map(drop)
}

#[tokio::test]
async fn what_has_been_redriven_does_not_come_back() -> Result<()> {
    let (shop, mut instance) = running().await?;
    instance.terminate().await?;
    let (letters, exchange) = (orders_for(id(), 400), shop.queue(".dead-letters"));
    for round in 1..=5 {
        let dead = letters.iter().map(|letter| xtask::amqp::Outgoing::to(&exchange, letter));
        shop.link().await?.publish(dead).await?;
        assert_eq!(shop.cli_json("dead-letters redrive --all").await?["redriven"], 400);
        assert_eq!(shop.depth("").await?, 400 * round);
    }
    assert_eq!(shop.cli_json("dead-letters list").await?, json!([]));
    Ok(())
}
