//! Taking turns, and clearing up after dead instances.

use lapin::options::{BasicGetOptions, QueuePurgeOptions};
use xtask::{Listener, amqp::Outgoing};

use crate::support::*;

const SMALL_BATCHES: Settings = &[("rabbitmq.prefetch", "20")];

async fn total(instances: &[Instance], metric: &str) -> Result<f64> {
    let mut sum = 0.0;
    for instance in instances {
        sum += instance.metric(metric, &[]).await?;
    }
    Ok(sum)
}

async fn sale(shop: &Shop, answers: &mut Listener, product: Uuid) -> Result<()> {
    shop.send_all(&orders_for(product, 600)).await?;
    assert_eq!(count_of("products_reserved", &answers.take(600).await?), 600);
    Ok(())
}

#[tokio::test]
async fn instances_that_want_one_product_take_turns_and_none_starves() -> Result<()> {
    let shop = shop().await?;
    let mut instances = shop.start_many(2, SMALL_BATCHES).await?;
    // With retries alone, the one with the slow link would never win.
    let link = Proxy::to(&shop.endpoints.mongo).await?;
    link.add_latency(Duration::from_millis(5));
    instances.push(shop.start_with(&[("mongo.url", link.url()), SMALL_BATCHES[0]]).await?);
    let (mug, mut answers) = (shop.product(10_000).await?, shop.listen().await?);
    for _ in 0..3 {
        sale(&shop, &mut answers, mug).await?;
    }
    for instance in &instances {
        assert!(instance.metric("stockroom_answers_total", &[]).await? > 200.0);
    }
    assert!(
        total(&instances, "stockroom_turns_total").await?
            > total(&instances, "stockroom_conflicts_total").await?
    );
    shop.check_all_is_well().await
}

#[tokio::test]
async fn at_a_light_load_one_instance_does_all_and_another_takes_over_if_it_freezes() -> Result<()>
{
    let shop = shop().await?;
    // The broker alone would take minutes to notice.
    let patient = format!("{}?heartbeat=120", shop.endpoints.rabbitmq);
    let instances = shop.start_many(3, &[("rabbitmq.url", &patient)]).await?;
    let (mug, mut answers) = (shop.product(10_000).await?, shop.listen().await?);
    for order in orders_for(mug, 30) {
        shop.send_all(&[order.clone(), order.anew()]).await?;
    }
    assert_eq!(count_of("products_reserved", &answers.take(60).await?), 60);
    let answered = async || Ok(total(&instances, "stockroom_answers_total").await? == 60.0);
    eventually("they are counted", answered).await?;
    let mut busy = Vec::new();
    for instance in &instances {
        let has_answered = instance.metric("stockroom_answers_total", &[]).await? > 0.0;
        busy.extend(has_answered.then_some(instance));
    }
    assert_eq!((busy.len(), total(&instances, "stockroom_conflicts_total").await?), (1, 0.0));

    busy[0].freeze();
    eventually("another answers", async || {
        shop.send_all(&orders_for(mug, 1)).await?;
        Ok(!answers.drain().is_empty())
    })
    .await?;
    busy[0].thaw();
    shop.cli("verify").await?.success().map(drop)
}

#[tokio::test]
async fn instances_with_nothing_in_common_commit_side_by_side() -> Result<()> {
    let shop = shop().await?;
    let ([mug, pen], mut answers) = (shop.products([5, 5]).await?, shop.listen().await?);
    let (slow, link) = behind_proxy(&shop, "mongo.url").await?;
    let stall = link.stall_before_next_commit();
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    stall.sprung().await?;

    let other = shop.start().await?;
    shop.send_all(&orders_for(pen, 2)).await?;
    assert_eq!(answers.next().await?.lines(), [(pen, 1)], "the first transaction is still open");
    link.heal();
    answers.take(2).await?;
    assert_eq!(other.metric("stockroom_turns_total", &[]).await?, 0.0);
    drop(slow);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_lost_doubled_or_frozen_turn_heals_by_itself() -> Result<()> {
    let shop = shop().await?;
    let instances = shop.start_many(3, SMALL_BATCHES).await?;
    let (mug, mut answers, turn) =
        (shop.product(100_000).await?, shop.listen().await?, shop.queue(".turn"));
    let link = shop.link().await?;
    let mut one_token_is_left = async || {
        eventually("one token is left", async || {
            sale(&shop, &mut answers, mug).await?;
            Ok(shop.depth(".turn").await? == 1)
        })
        .await
    };
    one_token_is_left().await?;

    link.channel.queue_purge(turn.as_str().into(), QueuePurgeOptions::default()).await?;
    one_token_is_left().await?;

    let take_token = async || {
        link.channel
            .basic_get(turn.as_str().into(), BasicGetOptions::default())
            .await?
            .context("a token")
    };
    let token = take_token().await?;
    let copy = || Outgoing {
        exchange: "",
        routing_key: &turn,
        body: &token.data,
        properties: Default::default(),
    };
    link.publish([copy(), copy()]).await?;
    token.ack(Default::default()).await?;
    one_token_is_left().await?;

    let frozen = take_token().await?;
    one_token_is_left().await?;
    frozen.reject(lapin::options::BasicRejectOptions { requeue: true }).await?;
    one_token_is_left().await?;

    assert!(total(&instances, "stockroom_turns_total").await? > 0.0);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn the_transaction_of_a_killed_or_frozen_instance_is_ended() -> Result<()> {
    for killed in [true, false] {
        let shop = shop().await?;
        let (mug, mut answers) = (shop.product(10).await?, shop.listen().await?);
        let (mut victim, link) = behind_proxy(&shop, "mongo.url").await?;
        let (stall, interrupted) =
            (link.stall_before_next_commit(), Message::reserve(id(), &[(mug, 1)]));
        shop.send(&interrupted).await?;
        stall.sprung().await?;
        if killed {
            victim.kill()
        } else {
            victim.freeze()
        }

        let survivor = shop.start().await?;
        shop.send_all(&orders_for(mug, 2)).await?;
        // MongoDB alone would take a minute or more.
        let answer =
            answers.next_within(Duration::from_secs(10)).await.context("an answer within 10 s")?;
        assert_eq!(answer.name(), "products_reserved");
        assert_eq!(survivor.metric("stockroom_dead_transactions_total", &[]).await?, 1.0);

        link.heal();
        victim.thaw();
        eventually("all three hold", async || Ok(shop.numbers(mug).await? == (7, 3, 0))).await?;
        shop.check_all_is_well().await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_transaction_of_another_program_or_another_shop_is_never_ended() -> Result<()> {
    let (shop, instance) = running().await?;
    let (mug, order) = (shop.product(10).await?, id());
    let mut foreign = shop.lock("Products", mug).await?;
    let mut options = mongodb::options::ClientOptions::parse(&shop.endpoints.mongo).await?;
    options.app_name = Some(format!("stockroom/{}-2", shop.name));
    let client = mongodb::Client::with_options(options)?;
    let mut neighbour = client.start_session().await?;
    neighbour.start_transaction().await?;
    client
        .database(&shop.name)
        .collection("Products")
        .insert_one(doc! {})
        .session(&mut neighbour)
        .await?;

    shop.send(&Message::reserve(order, &[(mug, 1)])).await?;
    // Each pass takes a second, so by the sixth both have been idle for longer than a dead one of ours.
    let waiting = [("outcome", "waiting")];
    eventually("it has waited", async || {
        Ok(instance.metric("stockroom_commands_total", &waiting).await? >= 6.0)
    })
    .await?;
    neighbour.commit_transaction().await?;
    foreign.commit_transaction().await?;
    shop.await_state(order, "held").await
}
