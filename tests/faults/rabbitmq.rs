use xtask::{Listener, Rabbit};

use super::last_unit_survives;
use crate::support::*;

#[tokio::test]
async fn unread_answers_and_dead_letters_survive_a_restart() -> Result<()> {
    let mut rabbit = Rabbit::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let (instance, unread, mug) =
        (shop.start().await?, shop.answer_queue().await?, shop.product(5).await?);
    shop.send_all(&[
        Message::reserve(id(), &[(mug, 1)]),
        Message::raw("products.reserve_products", "?"),
    ])
    .await?;
    eventually("both are settled", async || {
        Ok(instance.metric("stockroom_commands_total", &[]).await? == 2.0)
    })
    .await?;

    rabbit.kill();
    becomes_ready(&instance, false).await?;
    rabbit.revive().await?;
    becomes_ready(&instance, true).await?;
    assert_eq!(Listener::start(&rabbit.url(), unread).next().await?.name(), "products_reserved");
    assert_eq!(shop.take_dead_letters(1).await?[0].body, b"?");
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 4)])).await?, "products_reserved");
    assert_eq!(instance.logs().matches("not ready").count(), 1, "{}", instance.logs());
    Ok(())
}

#[tokio::test]
async fn it_fails_over_when_its_node_is_killed() -> Result<()> {
    let mut rabbit = Rabbit::cluster().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let (_instance, mug) = (shop.start().await?, shop.product(5).await?);
    shop.ask(&Message::reserve(id(), &[(mug, 1)])).await?;
    rabbit.node(0).kill();
    let next = Message::reserve(id(), &[(mug, 1)]);
    eventually("it answers again", async || Ok(shop.outcome(&next).await? == "products_reserved"))
        .await?;
    assert_eq!(shop.numbers(mug).await?, (3, 2, 0));
    Ok(())
}

#[tokio::test]
async fn connections_that_are_cut_or_silent_are_replaced() -> Result<()> {
    let shop = shop().await?;
    let (instance, link) = behind_proxy(&shop, "rabbitmq.url").await?;
    for fault in [Proxy::refuse, Proxy::go_silent] {
        let mug = shop.product(1).await?;
        fault(&link);
        last_unit_survives(&shop, &instance, mug, async || {
            link.heal();
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_memory_alarm_delays_answers_but_not_the_shutdown() -> Result<()> {
    let rabbit = Rabbit::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let (mug, mut answers) = (shop.product(5).await?, shop.listen().await?);
    let (mut instance, database) = behind_proxy(&shop, "mongo.url").await?;
    database.refuse();
    shop.send_all(&orders_for(mug, 5)).await?;
    rabbit.set_memory_alarm(true).await?;
    database.heal();
    eventually("it says so", async || Ok(instance.logs().contains("alarm"))).await?;
    assert!(!instance.is_ready().await);
    assert!(tokio::time::timeout(Duration::from_secs(10), instance.terminate()).await??.success());

    let mut next = shop.spawn(&[])?;
    rabbit.set_memory_alarm(false).await?;
    next.ready().await?;
    assert_eq!(count_of("products_reserved", &answers.take(5).await?), 5);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_connection_lost_while_answers_are_refused_costs_the_backlog_one_delivery() -> Result<()>
{
    let shop = shop().await?;
    let Endpoints { mongo, rabbitmq } = &shop.endpoints;
    let (database, proxy) = (Proxy::to(mongo).await?, Proxy::to(rabbitmq).await?);
    let settings = [("mongo.url", database.url()), ("rabbitmq.url", proxy.url())];
    let instance = shop.start_with(&settings).await?;
    let (mug, full) = (shop.product(100).await?, shop.full_subscriber().await?);
    shop.send_all(&orders_for(mug, 100)).await?;
    becomes_ready(&instance, false).await?;
    shop.listen().await?.next().await?;
    let stalled_commit = database.stall_before_next_commit();
    proxy.cut();
    stalled_commit.sprung().await?;
    eventually("it has taken one", async || Ok(shop.depth("").await? == 99)).await?;
    // A slow commit outlasts the second after which the prefetch window would widen.
    let mut replies = shop.listen().await?;
    replies.next_within(SILENCE).await;
    assert_eq!(shop.depth("").await?, 99);

    database.heal();
    // Other subscribers hear each try at its answer.
    replies.take(2).await?;
    assert_eq!(shop.depth("").await?, 99);

    shop.link().await?.channel.queue_delete(full.into(), Default::default()).await?;
    eventually("all are taken", async || Ok(shop.depth("").await? == 0)).await?;
    becomes_ready(&instance, true).await
}

#[tokio::test]
async fn one_full_subscriber_does_not_flood_the_others() -> Result<()> {
    let (shop, instance) = running().await?;
    let (link, full) = (shop.link().await?, shop.full_subscriber().await?);
    let (mug, mut saga) = (shop.product(100).await?, shop.listen().await?);

    shop.send_all(&orders_for(mug, 100)).await?;
    becomes_ready(&instance, false).await?;
    let mut heard = Vec::new();
    let distinct = |heard: &[Received]| {
        heard.iter().map(Received::id).collect::<std::collections::HashSet<_>>().len()
    };
    while heard.len() < distinct(&heard) + 3 {
        heard.push(saga.next().await?);
    }
    heard.extend(saga.drain());
    assert!(heard.len() <= distinct(&heard) + 5, "{} answers", heard.len());

    link.channel.queue_delete(full.into(), Default::default()).await?;
    while distinct(&heard) < 100 {
        heard.push(saga.next().await?);
    }
    becomes_ready(&instance, true).await?;
    shop.check_all_is_well().await
}

#[tokio::test]
async fn whatever_we_declared_is_put_back_if_it_is_deleted() -> Result<()> {
    let (shop, instance) = running_with(&[("orders.release_grace", "1s")]).await?;
    let (mug, link, mut answers) =
        (shop.product(100).await?, shop.link().await?, shop.listen().await?);
    shop.send(&Message::approved(id())).await?;
    for queues in [true, false] {
        for suffix in [".waiting", ".dead-letters", if queues { ".turn" } else { ".conflicts" }] {
            match queues {
                true => drop(
                    link.channel
                        .queue_delete(shop.queue(suffix).into(), Default::default())
                        .await?,
                ),
                false => {
                    link.channel
                        .exchange_delete(shop.queue(suffix).into(), Default::default())
                        .await?
                }
            }
        }
        let (order, junk) = (id(), Message::raw("products.reserve_products", "?"));
        let release = Message::release(order, &[]);
        shop.send_all(&[Message::reserve(order, &[(mug, 1)]), release.clone(), junk.clone()])
            .await?;
        assert_eq!(answers.answer_to(&release).await?.name(), "products_released");
        assert_eq!(shop.take_dead_letters(1).await?[0].id(), junk.id());
    }

    let logs = instance.logs();
    let warned = |queue| {
        logs.lines().any(|line| line.contains("declared a queue again") && line.contains(queue))
    };
    assert!(warned(".waiting") && warned(".dead-letters") && !warned(".grace"), "{logs}");

    link.channel.exchange_delete(shop.queue(".direct").into(), Default::default()).await?;
    link.channel.queue_delete(shop.queue("").into(), Default::default()).await?;
    for delete_exchange in [false, true] {
        if delete_exchange {
            link.channel
                .exchange_delete(shop.orders_exchange.as_str().into(), Default::default())
                .await?;
        }
        let order = id();
        eventually("Orders' events reach it again", async || {
            shop.send(&Message::approved(order)).await?;
            Ok(shop.entry(order).await?.is_some())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn deleted_replies_exchange_and_its_binding_are_restored() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (token, url) =
        (token(&shop, "shop", "admin").await?, instance.admin_url("/commands/reserve_products")?);
    let send_reserve = async |order_id: &str| {
        let body = json!({ "orderId": order_id, "products": { mug.to_string(): 1 } });
        let request = HTTP.post(&url).bearer_auth(&token).json(&body);
        anyhow::Ok(request.timeout(Duration::from_secs(15)).send().await?.status())
    };
    assert_eq!(send_reserve("A").await?, 200);

    let link = shop.link().await?;
    link.channel.exchange_delete(shop.queue(".replies").into(), Default::default()).await?;
    eventually("replies arrive again", async || Ok(send_reserve("B").await? == 200)).await?;
    assert_eq!(shop.numbers(mug).await?, (3, 2, 0));
    Ok(())
}
