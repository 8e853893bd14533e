//! Looking at the books, verifying them, and orders that the saga forgot.

use mongodb::bson::DateTime;

use crate::{dshop::Orders, support::*};

#[tokio::test]
async fn lists_and_history_tell_what_happened() -> Result<()> {
    let (shop, _instance) = running().await?;
    let ([mug, pen], [old, new, rejected]) = (shop.products([10, 10]).await?, [id(), id(), id()]);
    shop.ask(&Message::reserve(old, &[(mug, 2), (pen, 1)])).await?;
    shop.ask(&Message::reserve(new, &[(mug, 3)])).await?;
    shop.ask(&Message::reserve(rejected, &[(mug, 99)])).await?;
    shop.cli(&format!("stock adjust {mug} -1 --reason broken")).await?.success()?;
    shop.ask(&Message::release(old, &[])).await?;

    for (filter, expected) in [
        ("--all".to_owned(), json!([old, rejected, new])),
        ("--limit 1".into(), json!([old])),
        ("--state held,rejected".into(), json!([rejected, new])),
        (format!("--product {pen}"), json!([old])),
        ("--older-than 1h".into(), json!([])),
        (format!("--product {mug} --state Held --newer-than 1h"), json!([new])),
    ] {
        assert_eq!(
            column(&shop.cli_json(&format!("reservation list {filter}")).await?, "orderId"),
            expected,
            "{filter}"
        );
    }
    let shown = shop.cli_json(&format!("product show {mug}")).await?;
    assert_eq!(
        ["available", "held", "onHand", "shortfall"].map(|name| shown[name].clone()),
        [6, 3, 9, 0].map(Value::from)
    );
    assert_eq!(column(&shown["holders"], "orderId"), json!([new]));
    assert_eq!(column(&shop.cli_json("product list --lowest").await?, "id"), json!([mug, pen]));

    let history = shop.cli_json(&format!("product history {mug}")).await?;
    assert_eq!(
        [column(&history, "change"), column(&history, "orderId")],
        [json!([2, -1, -3, -2]), json!([old, null, new, old])]
    );
    assert_eq!(history[1]["note"], "broken");
    Ok(())
}

#[tokio::test]
async fn a_name_cannot_drive_the_terminal() -> Result<()> {
    let shop = shop().await?;
    shop.seed(&[Product::named("\u{1b}[2jmug", 1)]).await?;
    assert!(shop.cli("product list").await?.success()?.stdout.contains("\\u{1b}[2jmug"));
    Ok(())
}

#[tokio::test]
async fn verify_raises_no_false_alarm_on_a_busy_shop() -> Result<()> {
    let shop = shop().await?;
    let _instances = shop.start_many(2, &[("rabbitmq.prefetch", "10")]).await?;
    let mug = shop.product(1_000_000).await?;
    let selling = async {
        loop {
            shop.send_all(&orders_for(mug, 5)).await?;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let verifying = async {
        for _ in 0..15 {
            assert_eq!(shop.cli_json("verify").await?["findings"], json!([]));
        }
        Ok(())
    };
    tokio::select! { failure = selling => failure, verified = verifying => verified }
}

#[tokio::test]
async fn verify_finds_changes_made_behind_its_back_and_repairs_on_record() -> Result<()> {
    let (shop, _instance) = running().await?;
    let mug = shop.product(10).await?;
    shop.ask(&Message::reserve(id(), &[(mug, 2)])).await?;
    shop.tamper(mug, doc! { "$inc": { "quantity": 5, "stockroom.held": 1 } }).await?;
    // Later orders must not paper over the difference.
    shop.ask(&Message::reserve(id(), &[(mug, 1)])).await?;

    for unconfirmed in ["verify --json", "verify --json --repair"] {
        let output = shop.cli(unconfirmed).await?;
        assert_eq!(
            (output.code, column(&output.json()?["findings"], "kind")),
            (1, json!(["held_count_wrong", "quantity_changed_outside"]))
        );
    }
    shop.cli("verify --repair --yes").await?.success()?;
    shop.cli("verify").await?.success()?;
    assert_eq!(shop.numbers(mug).await?, (12, 3, 0));
    let history = shop.cli_json(&format!("product history {mug}")).await?;
    let outside: Vec<_> = history
        .as_array()
        .context("list")?
        .iter()
        .filter(|entry| entry["cause"] == "changed_outside")
        .collect();
    assert_eq!((outside.len(), &outside[0]["change"]), (1, &json!(5)));
    Ok(())
}

#[tokio::test]
async fn verify_compares_with_orders_and_sees_half_held_orders_through() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let ([mug, pen], orders) = (shop.products([10, 10]).await?, Orders(&shop));
    let [cancelled, forgotten, unreserved, half_held, sound] = [id(), id(), id(), id(), id()];
    for (order, status) in [(cancelled, "Canceled"), (forgotten, "Created"), (sound, "Approved")] {
        shop.ask(&Message::reserve(order, &[(mug, 1)])).await?;
        orders.store(order, status, (mug, 1)).await?;
    }
    orders.store(unreserved, "Approved", (mug, 2)).await?;
    let mut lock = shop.lock("Products", pen).await?;
    shop.send_all(&[Message::approved(sound), Message::reserve(half_held, &[(mug, 1), (pen, 1)])])
        .await?;
    shop.await_state(half_held, "reserving").await?;
    instance.terminate().await?;
    eventually("its delivery is back", async || Ok(shop.depth("").await? == 1)).await?;
    shop.link().await?.channel.queue_purge(shop.queue("").into(), Default::default()).await?;
    lock.abort_transaction().await?;
    let (_instance, mut saga) = (shop.start().await?, shop.listen().await?);

    let verify = format!("verify {} --repair --yes", orders.arguments());
    let approving = async {
        assert!(saga.find(|answer| answer.subject() == Some(forgotten)).await?.is_replay());
        orders.set(forgotten, "Approved", (mug, 1)).await
    };
    let (report, ()) = tokio::try_join!(shop.cli_json(&verify), approving)?;
    let mut found: Vec<_> = report["findings"]
        .as_array()
        .context("list")?
        .iter()
        .map(|f| (f["kind"].as_str(), f["subject"].clone()))
        .collect();
    found.sort_by_key(|finding| finding.0);
    let expected = [
        ("approved_but_holding_nothing", unreserved),
        ("half_held", half_held),
        ("held_but_cancelled", cancelled),
        ("held_but_created", forgotten),
    ];
    assert_eq!(found, expected.map(|(kind, order)| (Some(kind), json!(order))));
    for (order, state) in [(cancelled, "released"), (unreserved, "approved"), (half_held, "held")] {
        shop.await_state(order, state).await?;
    }
    assert_eq!([shop.numbers(mug).await?, shop.numbers(pen).await?], [(5, 5, 0), (9, 1, 0)]);
    Ok(())
}

#[tokio::test]
async fn a_repaired_completion_is_not_deducted_from_a_count_that_saw_it() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order, orders) = (shop.product(12).await?, id(), Orders(&shop));
    shop.ask(&Message::reserve(order, &[(mug, 5)])).await?;
    let mut completed = Orders::document(order, "Completed", (mug, 5));
    completed
        .extend(doc! { "createdDate": DateTime::from_millis(0), "updatedDate": DateTime::now() });
    shop.collection("Orders").insert_one(completed).await?;
    shop.cli(&format!("stock adjust {mug} --on-hand 7")).await?.success()?;
    shop.cli(&format!("verify {} --repair --yes", orders.arguments())).await?.success()?;
    shop.await_state(order, "fulfilled").await?;
    assert_eq!(shop.numbers(mug).await?, (7, 0, 0));
    Ok(())
}

#[tokio::test]
async fn an_undated_completion_puts_only_a_later_count_in_doubt() -> Result<()> {
    let (shop, _instance) = running().await?;
    let ([before, after], orders) = (shop.products([12, 12]).await?, Orders(&shop));
    shop.cli(&format!("stock adjust {before} --on-hand 12")).await?.success()?;
    for product in [before, after] {
        let order = id();
        shop.ask(&Message::reserve(order, &[(product, 5)])).await?;
        let mut completed = Orders::document(order, "Completed", (product, 5));
        completed.extend(doc! { "createdDate": DateTime::now(), "updatedDate": DateTime::now() });
        shop.collection("Orders").insert_one(completed).await?;
    }
    shop.cli(&format!("stock adjust {after} --on-hand 7")).await?.success()?;
    let verified =
        shop.cli(&format!("verify {} --repair --yes --json", orders.arguments())).await?;
    let findings = &verified.json()?["findings"];
    assert_eq!(
        column(findings, "kind"),
        json!(["held_but_completed", "held_but_completed", "count_in_doubt"])
    );
    assert_eq!((&findings[2]["subject"], verified.code), (&json!(after), 1));
    Ok(())
}

#[tokio::test]
async fn resend_publishes_the_answer_that_is_true_now() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, [held, rejected, released]) = (shop.product(5).await?, [id(), id(), id()]);
    shop.send_all(&[
        Message::reserve(held, &[(mug, 1)]),
        Message::reserve(rejected, &[(mug, 9)]),
        Message::reserve(released, &[(mug, 1)]),
    ])
    .await?;
    shop.ask(&Message::release(released, &[])).await?;
    let mut saga = shop.listen().await?;
    for (order, outcome) in [
        (held, "products_reserved"),
        (rejected, "insufficient_stock"),
        (released, "products_released"),
    ] {
        shop.cli(&format!("reservation resend {order}")).await?.success()?;
        let answer = saga.next().await?;
        assert_eq!(
            (answer.subject(), &*answer.outcome(), answer.is_replay()),
            (Some(order), outcome, true)
        );
    }
    assert_eq!(shop.available(mug).await?, 4);
    Ok(())
}

#[tokio::test]
async fn unapproved_holds_expire_once_however_many_instances_run() -> Result<()> {
    let shop = shop().await?;
    let _instances =
        shop.start_many(3, &[("orders.hold_for", "2s"), ("orders.release_grace", "2s")]).await?;
    let (mug, approved, mut answers) = (shop.product(100).await?, id(), shop.listen().await?);
    shop.send_all(
        &[
            vec![Message::approved(approved), Message::reserve(approved, &[(mug, 5)])],
            orders_for(mug, 30),
        ]
        .concat(),
    )
    .await?;
    assert_eq!(count_of("products_released", &answers.take(61).await?), 30);
    assert!(answers.next_within(2 * SILENCE).await.is_none());
    assert_eq!(shop.numbers(mug).await?, (95, 5, 0));
    Ok(())
}

#[tokio::test]
async fn verify_holds_the_journal_to_the_stock_whether_or_not_the_product_is_deleted() -> Result<()>
{
    let (shop, _instance, [mug, pen]) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let order = id();
    for command in [Message::reserve(order, &[(mug, 2), (pen, 2)]), delete(pen)] {
        shop.ask(&command).await?;
    }
    shop.cli("verify").await?.success()?;
    shop.ask(&Message::fulfil(order)).await?;
    shop.cli("verify").await?.success()?;

    shop.collection("Movements")
        .delete_many(doc! { "entries.kind": { "$in": ["shipped", "deleted"] } })
        .await?;
    let found = shop.cli("verify --json").await?;
    assert_eq!(
        (found.code, column(&found.json()?["findings"], "kind")),
        (1, json!(["journal_wrong", "journal_wrong"]))
    );
    shop.cli("verify --repair --yes").await?.success()?;
    assert_eq!(shop.numbers(mug).await?, (3, 0, 0));
    shop.cli("verify").await?.success().map(drop)
}

#[tokio::test]
async fn past_reports_keep_the_sku_of_a_deleted_product() -> Result<()> {
    let ((shop, _instance), mug) = (running().await?, id());
    let create = create(mug, json!({ "sku": "MUG", "quantity": 5 }));
    shop.ask(&create).await?;
    let as_of = jiff::Timestamp::now();
    shop.ask(&delete(mug).created_at(as_of + Duration::from_secs(1))).await?;

    let report = shop.cli_json(&format!("stock report --as-of {as_of}")).await?;
    assert_eq!([column(&report, "sku"), column(&report, "onHand")], [json!(["MUG"]), json!([5])]);
    assert_eq!(column(&shop.cli_json("stock movements").await?, "sku"), json!(["MUG", "MUG"]));
    Ok(())
}
