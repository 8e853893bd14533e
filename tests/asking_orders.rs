//! Orders' database settles what its events cannot.

use crate::{dshop::Orders, support::*};

async fn asking(settings: Settings<'_>) -> Result<(Shop, Instance)> {
    let shop = shop().await?;
    let instance =
        shop.start_with(&[&[("orders.database", &*shop.name)], settings].concat()).await?;
    Ok((shop, instance))
}

#[tokio::test]
async fn a_cancel_that_orders_has_lost_frees_nothing_and_a_real_one_does() -> Result<()> {
    let (shop, instance) = asking(&[]).await?;
    let (mug, order, orders) = (shop.product(1).await?, id(), Orders(&shop));
    let mut answers = shop.listen().await?;
    orders.set(order, "Created", (mug, 1)).await?;
    orders.store(order, "Canceled", (mug, 1)).await?;
    let release = Message::release(order, &[]);
    shop.send_all(&[Message::canceled(order), release.clone()]).await?;
    orders.set(order, "Approved", (mug, 1)).await?;
    assert_eq!(answers.answer_to(&release).await?.outcome(), "order_approved");
    let cancels = [("command", "order_canceled"), ("outcome", "done")];
    eventually("the cancel is decided", async || {
        Ok(instance.metric("stockroom_commands_total", &cancels).await? == 1.0)
    })
    .await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "insufficient_stock");

    orders.set(order, "Canceled", (mug, 1)).await?;
    let released = answers.find(|answer| answer.name() == "products_released").await?;
    assert_eq!((released.lines(), shop.numbers(mug).await?), (vec![(mug, 1)], (1, 0, 0)));
    Ok(())
}

#[tokio::test]
async fn the_very_first_order_has_its_grace() -> Result<()> {
    let (shop, _instance) = asking(&[]).await?;
    let (mug, order, mut answers) = (shop.product(1).await?, id(), shop.listen().await?);
    let stray = Message::release(order, &[]);
    Orders(&shop).set(order, "Created", (mug, 1)).await?;
    shop.send(&stray).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "insufficient_stock");
    shop.send(&Message::approved(order)).await?;
    assert_eq!(answers.answer_to(&stray).await?.outcome(), "order_approved");
    Ok(())
}

#[tokio::test]
async fn held_orders_get_the_verdict_that_they_missed_or_one_more_answer() -> Result<()> {
    let shop = shop().await?;
    let _instances = shop.start_many(3, &[("orders.database", &shop.name)]).await?;
    let (mug, orders, mut saga) = (shop.product(10).await?, Orders(&shop), shop.listen().await?);
    let [forgotten, late] = [id(), id()];
    let missed = [("Approved", "approved"), ("Canceled", "released"), ("Completed", "fulfilled")]
        .map(|(status, state)| (id(), status, state));
    for (order, status, _) in missed.into_iter().chain([(forgotten, "Created", "")]) {
        orders.set(order, "Created", (mug, 1)).await?;
        orders.store(order, status, (mug, 1)).await?;
    }
    shop.send(&Message::reserve(late, &[(mug, 1)])).await?;
    saga.take(5).await?;
    for (order, _, state) in missed {
        shop.await_state(order, state).await?;
    }
    let again = saga.next().await?;
    assert_eq!((again.subject(), again.name()), (Some(forgotten), "products_reserved"));

    // Later sweeps find this one, and leave the forgotten one alone.
    orders.store(late, "Revoked", (mug, 1)).await?;
    shop.await_state(late, "released").await?;
    assert!(saga.next_within(2 * SILENCE).await.is_none());
    assert_eq!(shop.numbers(mug).await?, (7, 2, 0));
    Ok(())
}

#[tokio::test]
async fn a_cancel_waits_out_a_grace_while_orders_cannot_be_read() -> Result<()> {
    let shop = shop().await?;
    let (mug, order, orders) = (shop.product(1).await?, id(), Orders(&shop));
    orders.store(order, "Approved", (mug, 1)).await?;
    let link = Proxy::to(&shop.endpoints.mongo).await?;
    let settings = [
        ("orders.database", &*shop.name),
        ("orders.url", link.url()),
        ("orders.release_grace", "4s"),
    ];
    let instance = shop.start_with(&settings).await?;
    shop.ask(&Message::reserve(order, &[(mug, 1)])).await?;
    link.refuse();
    shop.send(&Message::canceled(order)).await?;
    shop.await_state(order, "released").await?;
    assert!(instance.metric("stockroom_commands_total", &[("code", "grace")]).await? >= 1.0);
    assert!(instance.is_ready().await);
    Ok(())
}

#[tokio::test]
async fn doctor_minds_a_missing_orders_database_only_where_it_was_named() -> Result<()> {
    let (shop, _instance) = running().await?;
    for (settings, code) in
        [(&[][..], 0), (&[("orders.database", "")], 0), (&[("orders.database", "typo")], 1)]
    {
        let checkup = shop.run_with(&["doctor"], settings).await?;
        assert!(checkup.code == code && checkup.stdout.contains("has lost"), "{checkup:?}");
    }
    Ok(())
}

#[tokio::test]
async fn verify_undoes_a_lost_cancel_and_claims_no_repair_that_did_not_help() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, orders) = (shop.product(10).await?, Orders(&shop));
    let [lost, forgotten, unreserved, undecided] = [id(), id(), id(), id()];
    for status in ["Created", "Canceled", "Approved"] {
        orders.set(lost, status, (mug, 6)).await?;
    }
    orders.set(forgotten, "Created", (mug, 1)).await?;
    orders.store(unreserved, "Created", (mug, 1)).await?;
    orders.store(undecided, "Created", (mug, 1)).await?;
    let adopted = doc! { "_id": guid::to_bson(undecided), "format": 2, "state": "open", "lines": [], "steps": [], "doubt": "undecided" };
    shop.collection("Reservations").insert_one(adopted).await?;
    shop.await_state(forgotten, "held").await?;

    let verify = ["verify", "--repair", "--yes", "--json"];
    let output = shop.run_with(&verify, &[("orders.database", &shop.name)]).await?;
    let report = output.json()?;
    let kind_of = |order: Uuid| {
        let findings = report["findings"].as_array()?;
        findings.iter().find(|found| found["subject"] == json!(order))?["kind"].as_str()
    };
    assert_eq!(
        [lost, forgotten, unreserved, undecided].map(kind_of),
        [
            Some("approved_but_holding_nothing"),
            Some("held_but_created"),
            Some("created_but_never_reserved"),
            None
        ]
    );
    assert_eq!((&report["ordersUndecided"], output.code), (&json!(1), 1));
    let said = &output.stderr;
    assert!(said.contains("Repairs made: 1.") && said.contains("approve_order"), "{said}");
    assert_eq!(shop.numbers(mug).await?, (3, 7, 0));

    shop.send(&Message::canceled(lost)).await?;
    shop.await_state(lost, "released").await
}

#[tokio::test]
async fn an_instance_that_cannot_read_orders_leaves_the_work_to_one_that_can() -> Result<()> {
    let (shop, older) = asking(&[]).await?;
    let (mug, link) = (shop.product(1_000).await?, Proxy::to(&shop.endpoints.mongo).await?);
    link.refuse();
    let newer =
        shop.start_with(&[("orders.database", &shop.name), ("orders.url", link.url())]).await?;
    let answers_by = async |instance: &Instance| {
        shop.ask(&Message::reserve(id(), &[(mug, 1)])).await?;
        instance.metric("stockroom_answers_total", &[]).await
    };
    eventually("the older answers", async || Ok(answers_by(&older).await? >= 5.0)).await?;
    assert_eq!(answers_by(&newer).await?, 0.0);
    link.heal();
    eventually("the newer goes ahead", async || Ok(answers_by(&newer).await? > 0.0)).await
}
