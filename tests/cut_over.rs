//! `adopt`, `hand-back` and the guards that keep the two services apart.

use crate::{
    dshop::{OldService, Orders},
    support::*,
};

async fn foreign_shop() -> Result<Shop> {
    Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await
}

async fn refuses_to_serve(shop: &Shop, remedy: &str) -> Result<()> {
    let output = shop.cli("serve").await?;
    assert!(output.code == 2 && output.stderr.contains(remedy), "{}", output.stderr);
    Ok(())
}

const STAGES: usize = 7;

/// An order of 3 from 10, for a product of its own, and the stages at which things happen to it.
struct Life {
    order: Uuid,
    product: Uuid,
    placed: usize,
    /// As soon as a service has answered.
    approved: bool,
    cancelled: Option<usize>,
}

/// The stages are: old, down, new, down, old, down, new.
async fn live_through(stage: usize, orders: &Orders<'_>, lives: &[Life]) -> Result<()> {
    let shop = orders.0;
    let running = stage.is_multiple_of(2);
    let settles_at = async |life: &Life, left| {
        eventually("the stock moves", async || Ok(shop.available(life.product).await? == left))
            .await
    };
    for life in lives {
        let line = (life.product, 3);
        if life.placed == stage {
            orders.set(life.order, "Created", line).await?;
        }
        let answered_now = running
            && life.placed.next_multiple_of(2) == stage
            && life.cancelled.is_none_or(|at| at >= stage);
        if answered_now {
            settles_at(life, 7).await?;
            if life.approved {
                orders.set(life.order, "Approved", line).await?;
            }
        }
        if life.cancelled == Some(stage) {
            orders.set(life.order, "Canceled", line).await?;
        }
    }
    let is_ours = stage % 4 == 2;
    for life in lives.iter().filter(|_| is_ours) {
        if life.cancelled.is_some_and(|at| at == stage || at + 1 == stage) {
            shop.await_state(life.order, "released").await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_order_ends_right_or_undecided_through_two_cut_overs_and_a_rollback() -> Result<()> {
    let shop = foreign_shop().await?;
    let (orders, mut lives) = (Orders(&shop), Vec::new());
    for placed in 0..STAGES {
        for cancelled in (placed..STAGES).map(Some).chain([None]) {
            for approved in [true, false] {
                lives.push(Life {
                    order: id(),
                    product: shop.product(10).await?,
                    placed,
                    approved,
                    cancelled,
                });
            }
        }
    }
    let adopt = format!("adopt {}", orders.arguments());
    let mut undecided = String::new();
    for stage in [0, 4] {
        let old = OldService::start(&shop).await?;
        live_through(stage, &orders, &lives).await?;
        assert_eq!(shop.cli(&adopt).await?.code, 1, "the old service is running");
        old.stop().await?;
        live_through(stage + 1, &orders, &lives).await?;
        refuses_to_serve(&shop, "stockroom adopt").await?;
        undecided += &shop.cli_json(&adopt).await?["undecided"].to_string();

        let mut new = shop.start().await?;
        live_through(stage + 2, &orders, &lives).await?;
        assert_eq!(shop.cli("hand-back").await?.code, 1, "Stockroom is running");
        shop.cli("verify").await?.success()?;
        new.terminate().await?;
        if stage == 0 {
            live_through(3, &orders, &lives).await?;
            shop.cli("hand-back").await?.success()?;
        }
    }

    for life in &lives {
        let (left, right) =
            (shop.available(life.product).await?, if life.cancelled.is_some() { 10 } else { 7 });
        let story = (life.placed, life.approved, life.cancelled);
        let listed = undecided.contains(&life.order.to_string());
        assert!(left == right || (listed && left < right), "{story:?} left {left}");
        let under_the_old_service =
            |stage: usize| stage.next_multiple_of(2).is_multiple_of(4) && stage != 5;
        let in_doubt = (!life.approved && under_the_old_service(life.placed))
            || matches!(life.cancelled, Some(1 | 5));
        assert!(in_doubt || !listed, "{story:?} need not be undecided");
    }
    Ok(())
}

#[tokio::test]
async fn adopt_can_be_previewed_and_killed_half_way() -> Result<()> {
    const OPEN: i64 = 20_000;
    let shop = foreign_shop().await?;
    let (orders, mug) = (Orders(&shop), shop.product(100).await?);
    OldService::start(&shop).await?.stop().await?;
    let open: Vec<_> = (0..OPEN).map(|_| id()).collect();
    shop.collection("Orders")
        .insert_many(open.iter().map(|order| Orders::document(*order, "Approved", (mug, 1))))
        .await?;
    orders.set(id(), "Created", (mug, 5)).await?;
    let adopt = format!("adopt {}", orders.arguments());

    let preview = shop.cli_json(&format!("{adopt} --dry-run")).await?;
    assert_eq!(
        (&preview["orders"], &preview["commandsMoved"]),
        (&json!({ "Approved": OPEN, "Created": 1 }), &json!(1))
    );
    assert_eq!(shop.database.list_collection_names().await?.len(), 2, "a dry run writes nothing");

    let mut interrupted = tokio::process::Command::from(shop.command(&[]))
        .args(adopt.split(' '))
        .kill_on_drop(true)
        .spawn()?;
    eventually("it has begun", async || Ok(shop.entry(open[0]).await?.is_some())).await?;
    interrupted.kill().await?;
    refuses_to_serve(&shop, "not finished").await?;
    orders.set(open[0], "Canceled", (mug, 1)).await?;

    assert_eq!(shop.cli_json(&adopt).await?["undecided"], json!([]));
    assert_eq!(shop.cli_json(&adopt).await?["alreadyAdopted"], true);
    let _instance = shop.start().await?;
    eventually("the waiting commands are done", async || {
        Ok(shop.numbers(mug).await? == (96, OPEN + 4, 0))
    })
    .await
}

#[tokio::test]
async fn hand_back_gives_the_old_service_each_effect_once_and_nothing_that_it_would_misread()
-> Result<()> {
    let (shop, mut instance) = running().await?;
    let (mug, held, waiting) = (shop.product(10).await?, id(), id());
    shop.send_all(&[Message::reserve(held, &[(mug, 1)]), Message::approved(held)]).await?;
    shop.await_state(held, "approved").await?;
    instance.terminate().await?;
    shop.send_all(&[
        Message::reserve(held, &[(mug, 1)]),
        Message::release(held, &[(mug, 1)]),
        Message::release(id(), &[(mug, 4)]),
        Message::reserve(waiting, &[(mug, 2)]),
        Message::reserve(waiting, &[(mug, 2)]),
        update(mug, json!({ "keepQuantity": true })),
    ])
    .await?;
    assert_eq!(
        shop.cli_json("hand-back").await?,
        json!({ "waiting": 6, "forwarded": 1, "dropped": 4, "rejected": 0, "deadLettered": 1, "oldBacklog": 1 })
    );
    refuses_to_serve(&shop, "handed back").await?;
    assert_eq!(shop.cli("adopt --no-open-orders").await?.code, 1, "the ledger knows better");

    // A second run must not take back what is meant for the old service.
    shop.send_all(&[Message::canceled(held), Message::release(held, &[(mug, 1)])]).await?;
    shop.cli("hand-back").await?.success()?;
    let _old = OldService::start(&shop).await?;
    eventually("it has caught up", async || Ok(shop.available(mug).await? == 8)).await
}

#[tokio::test]
async fn hand_back_does_not_forward_an_update_that_has_had_its_effect() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let restock = update(shop.product(1).await?, json!({ "quantity": 9 }));
    shop.ask(&restock).await?;
    instance.terminate().await?;
    shop.send_all(&[restock.clone(), restock.anew()]).await?;
    let report = shop.cli_json("hand-back").await?;
    assert_eq!([&report["dropped"], &report["forwarded"]], [1, 1]);
    OldService::start(&shop).await?.stop().await
}

#[tokio::test]
async fn hand_back_after_an_interrupted_adopt_returns_every_command() -> Result<()> {
    let shop = foreign_shop().await?;
    let mug = shop.product(10).await?;
    OldService::start(&shop).await?.stop().await?;
    Orders(&shop).set(id(), "Canceled", (mug, 3)).await?;
    let begun =
        doc! { "_id": "ownership", "state": "adopting", "began": mongodb::bson::DateTime::now() };
    shop.collection("Stockroom").insert_one(begun).await?;
    assert_eq!(shop.cli_json("hand-back").await?["forwarded"], 1);
    let _old = OldService::start(&shop).await?;
    eventually("it returns the stock", async || Ok(shop.available(mug).await? == 13)).await
}

#[tokio::test]
async fn serve_neither_binds_nor_consumes_while_an_old_queue_exists() -> Result<()> {
    let shop = shop().await?;
    let link = shop.link().await?;
    link.declare_queue(&shop.old_queue("update_product"), xtask::amqp::QueueKind::Classic).await?;
    let mut instance = shop.spawn(&[])?;
    eventually("it says why it waits", async || Ok(instance.logs().contains("stockroom adopt")))
        .await?;
    assert!(!instance.is_ready().await && shop.depth("").await.is_err());

    let checkup = shop.cli("doctor").await?;
    assert!(checkup.code == 1 && checkup.stdout.contains("stockroom adopt"), "{}", checkup.stdout);
    link.channel.queue_delete(shop.old_queue("update_product").into(), Default::default()).await?;
    instance.ready().await?;
    shop.cli("doctor").await?.success().map(drop)
}

#[tokio::test]
async fn what_hand_back_has_forwarded_is_gone_from_our_queues() -> Result<()> {
    let (shop, mut instance) = running_with(&[("orders.release_grace", "50s")]).await?;
    let (mug, order) = (shop.product(1).await?, id());
    shop.send_all(&[
        Message::approved(id()),
        Message::reserve(order, &[(mug, 1)]),
        Message::release(order, &[]),
    ])
    .await?;
    eventually("it sits out its grace", async || Ok(shop.depth(".grace").await? == 1)).await?;
    instance.terminate().await?;
    let updates = |count| {
        (0..count).map(|units| update(mug, json!({ "quantity": units }))).collect::<Vec<_>>()
    };
    shop.send_all(&updates(400)).await?;
    let (expiring, waiting) = (updates(4_000), shop.queue(".waiting"));
    let to_waiting = expiring.iter().map(|message| xtask::amqp::Outgoing::to(&waiting, message));
    shop.link().await?.publish(to_waiting).await?;

    let report = shop.cli_json("hand-back").await?;
    assert_eq!([&report["forwarded"], &report["deadLettered"]], [4_400, 1]);
    // In the order in which a message would pass through them.
    for queue in [".grace", ".waiting", ""] {
        assert_eq!(shop.depth(queue).await?, 0, "{queue}");
    }
    OldService::start(&shop).await?.stop().await
}

#[tokio::test]
async fn hand_back_publishes_a_rejection_that_may_never_have_been_heard() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let mug = shop.product(1).await?;
    let too_many = Message::reserve(id(), &[(mug, 2)]);
    shop.ask(&too_many).await?;
    instance.terminate().await?;
    let mut saga = shop.listen().await?;
    shop.send_all(&[vec![too_many.clone()], orders_for(mug, 30)].concat()).await?;
    let said = shop.cli("hand-back").await?.success()?.stdout;
    assert!(
        said.contains("more orders than there is stock") && said.contains("now: 30."),
        "{said}"
    );
    assert_eq!(saga.answer_to(&too_many).await?.outcome(), "insufficient_stock");
    OldService::start(&shop).await?.stop().await
}

#[tokio::test]
async fn a_count_from_before_the_adoption_is_stale() -> Result<()> {
    let shop = foreign_shop().await?;
    let mug = shop.product(10).await?;
    shop.cli("adopt --no-open-orders").await?.success()?;
    let _instance = shop.start().await?;
    for (at, outcome) in [
        ("0001-01-01T00:00:00Z".parse()?, "invalid_count_time"),
        (minutes_ago(1), "stale_count"),
        (minutes_ago(0), "stock_adjusted"),
    ] {
        let count = adjust(mug, "onHand", 30).with_member("countedAt", at.to_string());
        assert_eq!(shop.outcome(&count).await?, outcome);
    }
    Ok(())
}
