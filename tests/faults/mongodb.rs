use xtask::{Mongo, Rabbit, RabbitOptions};

use super::last_unit_survives;
use crate::support::*;

#[tokio::test]
async fn a_restart_delays_orders_and_is_logged_once() -> Result<()> {
    let mut mongo = Mongo::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let (instance, mug) = (shop.start().await?, shop.product(1).await?);
    mongo.kill();
    last_unit_survives(&shop, &instance, mug, async || mongo.revive().await).await?;
    assert_eq!(instance.logs().matches("not ready").count(), 1, "{}", instance.logs());
    Ok(())
}

#[tokio::test]
async fn the_total_of_a_page_is_right_after_a_crash() -> Result<()> {
    let mut mongo = Mongo::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    // MongoDB's own count goes back to the last checkpoint, which has only the first seven.
    shop.products([1; 7]).await?;
    mongo.admin(0, doc! { "fsync": 1 }).await?;
    shop.products([1; 29]).await?;
    mongo.kill();
    mongo.revive().await?;
    let mut instance = shop.start().await?;
    for _ in 0..2 {
        let page: Value = http_get(instance.http_url("/products").await?).await?.json().await?;
        assert_eq!(page["totalResults"], 36);
    }
    Ok(())
}

#[tokio::test]
async fn a_step_down_and_a_killed_primary_lose_nothing() -> Result<()> {
    let mut mongo = Mongo::cluster().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let _instance = shop.start_with(&[("batch.max_commands", "10")]).await?;
    let (mug, mut answers) = (shop.product(600).await?, shop.listen().await?);
    for kill in [false, true] {
        let primary = mongo.primary().await?;
        shop.send_all(&orders_for(mug, 300)).await?;
        if kill {
            mongo.member(primary).kill()
        } else {
            mongo.step_down().await?
        }
        assert_eq!(count_of("products_reserved", &answers.take(300).await?), 300);
    }
    assert_eq!(shop.numbers(mug).await?, (0, 600, 0));
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_lost_reply_to_a_commit_neither_rejects_nor_repeats() -> Result<()> {
    let shop = shop().await?;
    let link = Proxy::to(&shop.endpoints.mongo).await?;
    let mut answers = shop.listen_to(&["products.product_updated"]).await?;
    let instance = shop.start_with(&[("mongo.url", link.url()), ("log.level", "debug")]).await?;
    let mug = shop.product(1).await?;
    let trap = link.lose_next_commit_reply();
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    trap.sprung().await?;

    // Here the retry of the commit fails too, and a message with no id cannot lean on its own.
    let trap = link.stall_after_next_commit();
    let restock = update(mug, json!({ "quantity": 5, "keepQuantity": false }))
        .with_properties(|_| Default::default());
    shop.send(&restock).await?;
    trap.sprung().await?;
    eventually("it has committed", async || Ok(shop.available(mug).await? == 5)).await?;
    let failures = || instance.logs().matches("the transaction failed").count();
    let before = failures();
    link.refuse();
    shop.tamper(mug, doc! { "$inc": { "quantity": -1 } }).await?;
    eventually("it has given that commit up", async || Ok(failures() > before)).await?;
    link.heal();
    assert_eq!(answers.next().await?.json()["quantity"], 4);
    Ok(())
}

#[tokio::test]
async fn update_without_a_message_id_is_applied_once_although_its_commit_times_out() -> Result<()> {
    let shop = shop().await?;
    let (_instance, proxy) = behind_proxy(&shop, "mongo.url").await?;
    let mug = shop.product(1).await?;
    let mut replies = shop.listen_to(&["products.product_updated"]).await?;
    let stall = proxy.stall_after_next_commit();
    let restock = update(mug, json!({ "quantity": 5, "keepQuantity": false }));
    shop.send(&restock.with_properties(|_| Default::default())).await?;
    stall.sprung().await?;
    eventually("it has committed", async || Ok(shop.available(mug).await? == 5)).await?;
    shop.tamper(mug, doc! { "$inc": { "quantity": -1 } }).await?;
    assert_eq!(replies.next().await?.json()["quantity"], 4);
    Ok(())
}

#[tokio::test]
async fn sockets_that_go_silent_are_given_up() -> Result<()> {
    let shop = shop().await?;
    let (instance, link) = behind_proxy(&shop, "mongo.url").await?;
    let mug = shop.product(1).await?;
    link.go_silent();
    let forget_the_open_ones = async || {
        link.strand();
        link.heal();
        Ok(())
    };
    last_unit_survives(&shop, &instance, mug, forget_the_open_ones).await
}

#[tokio::test]
async fn an_outage_longer_than_the_consumer_timeout_costs_one_delivery() -> Result<()> {
    let rabbit = Rabbit::start_with(RabbitOptions {
        config: "consumer_timeout = 2000".into(),
        ..RabbitOptions::default()
    })
    .await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let (instance, link) = behind_proxy(&shop, "mongo.url").await?;
    let mug = shop.product(1).await?;
    link.refuse();
    let heal = async || {
        eventually("the broker takes it back", async || Ok(shop.depth("").await? == 1)).await?;
        let subscribed = eventually_within(Duration::from_secs(4), "it subscribes", async || {
            Ok(shop.consumers().await? > 0)
        })
        .await;
        assert!(subscribed.is_err(), "subscribing now would use up the delivery limit");
        link.heal();
        Ok(())
    };
    last_unit_survives(&shop, &instance, mug, heal).await
}

#[tokio::test]
async fn a_collection_that_refuses_every_write_is_an_outage_and_rejects_no_order() -> Result<()> {
    let (shop, instance) = running_with(&[("retry.attempts", "1")]).await?;
    for collection in ["Products", "Reservations", "Inbox"] {
        let mug = shop.product(1).await?;
        shop.validate(collection, doc! { "never": true }).await?;
        last_unit_survives(&shop, &instance, mug, async || {
            shop.validate(collection, doc! {}).await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn refusals_that_end_at_any_point_of_the_search_for_their_cause_reject_no_order() -> Result<()>
{
    let shop = shop().await?;
    let link = Proxy::to(&shop.endpoints.mongo).await?;
    let _instance = shop.start_with(&[("mongo.url", link.url()), ("retry.attempts", "1")]).await?;
    let mut answers = shop.listen().await?;
    for collection in ["Products", "Reservations", "Inbox"] {
        for trials in 0..8 {
            let mug = shop.product(1).await?;
            shop.validate(collection, doc! { "never": true }).await?;
            let trap = link.stall_after_abort(trials);
            shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
            trap.sprung().await?;
            shop.validate(collection, doc! {}).await?;
            link.heal();
            assert_eq!(
                answers.next().await?.outcome(),
                "products_reserved",
                "{collection} {trials}"
            );
        }
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_product_that_is_malformed_or_refused_is_unavailable_and_harms_no_other() -> Result<()> {
    let (shop, _instance) = running_with(&[("retry.attempts", "2")]).await?;
    let ([mug, malformed, refused], held) = (shop.products([10; 3]).await?, id());
    shop.ask(&Message::reserve(held, &[(mug, 1), (refused, 1)])).await?;
    shop.tamper(malformed, doc! { "$set": { "quantity": "plenty" } }).await?;
    shop.validate(
        "Products",
        doc! { "$or": [{ "_id": { "$ne": guid::to_bson(refused) } }, { "quantity": 9 }] },
    )
    .await?;

    for bad in [malformed, refused] {
        assert_eq!(
            shop.outcome(&Message::reserve(id(), &[(mug, 1), (bad, 1)])).await?,
            "product_unavailable"
        );
    }
    shop.send(&Message::release(held, &[])).await?;
    eventually("the release is given up", async || Ok(shop.depth(".dead-letters").await? == 1))
        .await?;
    assert_eq!(shop.cli_json("dead-letters list").await?[0]["code"], "product_unavailable");
    assert_eq!(shop.available(mug).await?, 10);

    shop.validate("Products", doc! {}).await?;
    shop.tamper(malformed, doc! { "$set": { "quantity": 10 } }).await?;
    shop.cli("dead-letters redrive --all").await?.success()?;
    shop.await_state(held, "released").await?;
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_refused_update_rejects_no_order_for_its_product() -> Result<()> {
    let (shop, _instance) = running_with(&[("retry.attempts", "1")]).await?;
    let mug = shop.product(5).await?;
    shop.validate("Products", doc! { "name": { "$ne": "forbidden" } }).await?;
    shop.send(&update(mug, json!({ "name": "forbidden", "quantity": 9 }))).await?;
    assert_eq!(
        shop.take_dead_letters(1).await?[0].text_header("code"),
        Some("product_unavailable")
    );
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert_eq!(shop.numbers(mug).await?, (4, 1, 0));
    Ok(())
}

#[tokio::test]
async fn an_instance_without_its_database_gives_an_approval_up_within_the_grace() -> Result<()> {
    let shop = shop().await?;
    let (grace, link) = (("orders.release_grace", "12s"), Proxy::to(&shop.endpoints.mongo).await?);
    let cut_off = shop.start_with(&[grace, ("mongo.url", link.url())]).await?;
    let (mug, order) = (shop.product(1).await?, id());
    shop.send(&Message::approved(id())).await?;
    shop.ask(&Message::reserve(order, &[(mug, 1)])).await?;
    link.refuse();
    shop.send(&Message::approved(order)).await?;
    becomes_ready(&cut_off, false).await?;
    let _healthy = shop.start_with(&[grace]).await?;
    for release in [Message::release(order, &[]), Message::release(order, &[])] {
        assert_eq!(shop.outcome(&release).await?, "order_approved");
    }
    Ok(())
}

#[tokio::test]
async fn a_malformed_ledger_entry_fails_its_own_command_alone() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (shop.product(5).await?, id());
    shop.collection("Reservations")
        .insert_one(doc! { "_id": guid::to_bson(order), "format": 2, "lines": 7 })
        .await?;
    shop.send(&Message::reserve(order, &[(mug, 1)])).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert_eq!(shop.take_dead_letters(1).await?[0].text_header("code"), Some("command_failed"));
    Ok(())
}

#[tokio::test]
async fn an_outage_does_not_use_up_a_releases_grace() -> Result<()> {
    let shop = shop().await?;
    let grace = [("orders.release_grace", "8s")];
    let (mut instance, mut answers) = (shop.start_with(&grace).await?, shop.listen().await?);
    let (mug, order) = (shop.product(1).await?, id());
    let stray = Message::release(order, &[]);
    shop.send_all(&[Message::approved(id()), Message::reserve(order, &[(mug, 1)]), stray.clone()])
        .await?;
    eventually("it sits out its grace", async || Ok(shop.depth(".grace").await? == 1)).await?;
    instance.terminate().await?;
    eventually("the time is up", async || Ok(shop.depth("").await? == 1)).await?;
    shop.send(&Message::approved(order)).await?;
    let _instance = shop.start_with(&grace).await?;
    assert_eq!(answers.answer_to(&stray).await?.outcome(), "order_approved");
    Ok(())
}

#[tokio::test]
async fn a_refused_change_fails_its_own_command_and_no_other_for_that_product() -> Result<()> {
    let (shop, _instance) = running_with(&[("retry.attempts", "2")]).await?;
    let (mug, mut answers) = (shop.product(50).await?, shop.listen().await?);
    shop.validate("Products", doc! { "name": { "$ne": "forbidden" }, "quantity": { "$gte": 1 } })
        .await?;
    let bad_update = update(mug, json!({ "name": "forbidden" }));
    let restocks = || (0..8).map(|_| adjust(mug, "delta", 1)).collect::<Vec<_>>();
    shop.send_all(&[vec![bad_update.clone()], restocks()].concat()).await?;
    assert_eq!(shop.take_dead_letters(1).await?[0].id(), bad_update.id());
    shop.send_all(&restocks()).await?;
    assert_eq!(count_of("stock_adjusted", &answers.take(32).await?), 16);

    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 66)])).await?, "product_unavailable");
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 65)])).await?, "products_reserved");
    assert_eq!((shop.numbers(mug).await?, shop.depth(".dead-letters").await?), ((1, 65, 0), 0));
    Ok(())
}

#[tokio::test]
async fn an_adjustment_whose_record_is_damaged_fails_alone() -> Result<()> {
    let (shop, _instance) = running().await?;
    let mug = shop.product(5).await?;
    for damage in [doc! { "$unset": { "fingerprint": 1 } }, doc! { "$set": { "refusal": 7 } }] {
        let delivery = adjust(mug, "delta", 1);
        shop.ask(&delivery).await?;
        shop.collection("Movements").update_many(doc! {}, damage).await?;
        shop.send(&delivery.anew()).await?;
        assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
        assert_eq!(shop.take_dead_letters(1).await?[0].text_header("code"), Some("command_failed"));
    }
    assert_eq!(shop.numbers(mug).await?, (5, 2, 0));
    Ok(())
}

#[tokio::test]
async fn a_command_that_keeps_failing_for_no_known_reason_holds_up_no_other() -> Result<()> {
    let mongo = Mongo::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let (instance, mug, mut answers) =
        (shop.start().await?, shop.product(5).await?, shop.listen().await?);
    let journal = format!("{}.Movements", shop.name);
    let data = doc! { "failCommands": ["find"], "errorCode": 2, "namespace": journal };
    let fail_point =
        |mode| doc! { "configureFailPoint": "failCommand", "mode": mode, "data": &data };
    mongo.admin(0, fail_point("alwaysOn")).await?;
    let stuck = adjust(mug, "onHand", 9).with_member("countedAt", minutes_ago(1).to_string());
    shop.send(&stuck).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert!(instance.logs().contains("set a command aside"));
    mongo.admin(0, fail_point("off")).await?;
    assert_eq!(answers.answer_to(&stuck).await?.name(), "stock_adjusted");

    // As when it goes on to another instance: no later commit shows that this one is well.
    mongo.admin(0, fail_point("alwaysOn")).await?;
    shop.send(&stuck.with_member("adjustmentId", id().to_string()).anew()).await?;
    becomes_ready(&instance, false).await?;
    let link = shop.link().await?;
    eventually("it is taken away", async || {
        Ok(link.channel.queue_purge(shop.queue(".waiting").into(), Default::default()).await? == 1)
    })
    .await?;
    becomes_ready(&instance, true).await
}

#[tokio::test]
async fn adopt_fails_when_a_majority_does_not_acknowledge_its_writes() -> Result<()> {
    let mongo = Mongo::start().await?;
    let shop = Shop::unmigrated(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let (mug, order, orders) = (shop.product(5).await?, id(), crate::dshop::Orders(&shop));
    orders.store(order, "Approved", (mug, 2)).await?;
    let error = doc! { "code": 189, "errmsg": "primary stepped down" };
    let data = doc! { "failCommands": ["bulkWrite"], "writeConcernError": error };
    let build_failpoint =
        |mode| doc! { "configureFailPoint": "failCommand", "mode": mode, "data": &data };
    let adopt = format!("adopt {}", orders.arguments());

    mongo.admin(0, build_failpoint("alwaysOn")).await?;
    let output = shop.cli(&adopt).await?;
    assert!(output.code == 3 && output.stderr.contains("primary stepped down"), "{output:?}");

    mongo.admin(0, build_failpoint("off")).await?;
    shop.cli(&adopt).await?.success()?;
    assert_eq!(shop.numbers(mug).await?, (5, 2, 0));
    Ok(())
}
