//! Orders as a shop without DShop has them, through the queue and the command line.

use std::time::Instant;

use crate::support::*;

fn command(name: &str, order: &str, members: Value) -> Message {
    Message::command(name, members).with_member("orderId", order)
}

async fn shop_with_skus() -> Result<(Shop, Instance, [Uuid; 2])> {
    let (shop, instance, products) = shop_with([("mug", 5), ("desk lamp", 1)]).await?;
    shop.cli("product configure mug --sku MUG-RED --barcode 036000291452").await?.success()?;
    Ok((shop, instance, products))
}

#[tokio::test]
async fn the_recipes_give_what_they_say() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mut answers, mut heard) = (shop.listen().await?, 0);
    for line in std::fs::read_to_string("docs/orders.md")?.lines() {
        let Some((name, body)) =
            line.strip_prefix(['→', '←']).and_then(|rest| rest.trim().split_once(' '))
        else {
            continue;
        };
        let body: Value = serde_json::from_str(body)?;
        if line.starts_with('→') {
            shop.send(&Message::command(name, body)).await?;
            continue;
        }
        let answer = answers.find(|answer| answer.name() != "product_updated").await?;
        assert_eq!(answer.name(), name, "{line}");
        for (member, value) in body.as_object().context("an object")? {
            assert_eq!(answer.json()[member], *value, "{line}");
        }
        heard += 1;
    }
    assert!(heard > 10);
    shop.cli("verify").await?.success()?;
    shop.check_all_is_well().await
}

#[tokio::test]
async fn an_order_lives_its_life_on_the_command_line() -> Result<()> {
    let (shop, mut instance, [mug, lamp]) = shop_with_skus().await?;
    let said = async |line: &str| {
        let output = shop.cli(line).await?;
        anyhow::Ok(format!("{} {}{}", output.code, output.stdout, output.stderr))
    };
    for (line, expected) in [
        ("reserve SO-7 mug-red=2 --expires-in 1h", "It expires at"),
        (&format!("amend SO-7 0036000291452=9 {lamp}=2"), "2 wanted, 1 available"),
        ("amend SO-7 MUG-RED=3", "0 Order SO-7: order amended"),
        ("amend SO-8 MUG-RED=3", "1 stockroom: order SO-8 is not in the ledger"),
        ("confirm SO-7", "0 Order SO-7: order confirmed"),
        ("ship SO-7 mug=2 --id P1", "Still to ship: 1 of MUG-RED."),
        ("ship SO-7 mug=2 --id P1", "decided before"),
        ("ship SO-7 MUG-RED=2", "holds 1 of product MUG-RED"),
        ("return SO-7 MUG-RED=3", "1 stockroom: refused (more_than_shipped)"),
        ("return SO-7 MUG-RED=1 --id RMA-1", "0 Order SO-7: products returned"),
        ("reservation show SO-7", "amended (revision 2)"),
        ("reservation show SO-7", "ship 2 MUG-RED"),
        ("product history MUG-RED", "return RMA-1"),
        ("product show 36000291452", "SKU MUG-RED, barcodes 036000291452"),
        (
            &format!("product configure {lamp} --sku mug-red"),
            r#"Product "mug" already has the SKU"#,
        ),
    ] {
        let said = said(line).await?;
        assert!(said.contains(expected), "{line}: {said}");
    }
    assert_eq!(shop.numbers(mug).await?, (3, 1, 0));
    let found: Value =
        http_get(instance.http_url("/products/Mug-Red").await?).await?.json().await?;
    assert_eq!((&found["id"], &found["quantity"]), (&json!(mug), &json!(3)));
    let request = HTTP.get(instance.admin_url("/reservations/SO-7")?);
    let order: Value =
        request.bearer_auth(token(&shop, "auditor", "viewer").await?).send().await?.json().await?;
    assert_eq!(column(&order["lines"], "returned"), json!([1]));
    shop.note_supply(mug, 1);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_return_is_announced_to_the_carts_by_id() -> Result<()> {
    let (shop, _instance, [mug, lamp]) = shop_with_skus().await?;
    let products = json!({ "products": { "mug-red": 1, lamp.to_string(): 1 }, "returnId": "R" });
    shop.ask(&command("reserve_products", "A", products.clone())).await?;
    shop.ask(&command("fulfil_order", "A", json!({}))).await?;
    let mut answers = shop.listen().await?;
    shop.send(&command("return_products", "A", products)).await?;
    let heard = answers.take(3).await?;
    assert_eq!(heard[0].json()["products"], json!({ "mug-red": 1, lamp.to_string(): 1 }));
    let mut updates: Vec<_> =
        heard[1..].iter().map(|one| (one.json()["quantity"].as_i64(), one.subject())).collect();
    updates.sort();
    assert_eq!(updates, [(Some(1), Some(lamp)), (Some(5), Some(mug))]);
    assert_ne!(heard[1].id(), heard[2].id());
    Ok(())
}

#[tokio::test]
async fn only_the_holds_whose_time_is_up_expire_and_each_once() -> Result<()> {
    let shop = shop().await?;
    let _instances = shop.start_many(2, &[("orders.hold_for", "1s")]).await?;
    let (mug, mut answers) = (shop.product(9).await?, shop.listen().await?);
    let lines = |expires_in: Option<u32>| json!({ "products": { mug.to_string(): 1 }, "expiresIn": expires_in, "revision": 1 });
    shop.send_all(&[
        command("reserve_products", "long", lines(Some(600))),
        command("reserve_products", "extended", lines(Some(2))),
        command("amend_order", "extended", lines(Some(600))),
        command("reserve_products", "by default", lines(None)),
        command("reserve_products", "own", lines(Some(3))),
    ])
    .await?;
    let started = Instant::now();
    assert!(answers.take(5).await?.iter().all(|answer| answer.json()["expiresAt"].is_string()));
    let expired: Vec<_> =
        answers.take(2).await?.iter().map(|one| one.json()["orderId"].clone()).collect();
    assert_eq!(expired, ["by default", "own"]);
    assert!(started.elapsed() > Duration::from_secs(2));
    assert!(answers.next_within(SILENCE).await.is_none());
    assert_eq!(shop.numbers(mug).await?, (7, 2, 0));
    Ok(())
}

#[tokio::test]
async fn a_backorder_is_told_though_the_instance_that_filled_it_died() -> Result<()> {
    let (shop, mut instance, [mug, _]) = shop_with_skus().await?;
    shop.cli("product configure mug --backorder-limit 9").await?.success()?;
    let reserved = shop
        .ask(&command("reserve_products", "A", json!({ "products": { "MUG-RED": 7 } })))
        .await?;
    assert_eq!(reserved.json()["backordered"], json!({ "MUG-RED": 2 }));
    shop.cli("verify").await?.success()?;

    // While this queue refuses the event, its note stays in the outbox.
    let full = shop.full_subscriber_of("products.backorder_filled").await?;
    shop.ask(&adjust(mug, "delta", 2)).await?;
    let note = doc! { "topic": "filled" };
    eventually("it is filled", async || {
        Ok(shop.collection("Outbox").find_one(note.clone()).await?.is_some())
    })
    .await?;
    instance.kill();
    shop.link().await?.channel.queue_delete(full.into(), Default::default()).await?;
    let (mut answers, _heir) = (shop.listen().await?, shop.start().await?);
    let filled = answers.find(|answer| answer.name() == "backorder_filled").await?;
    assert_eq!(filled.json(), json!({ "orderId": "A" }));
    eventually("its note has gone", async || {
        Ok(shop.collection("Outbox").find_one(note.clone()).await?.is_none())
    })
    .await
}

#[tokio::test]
async fn a_hand_back_names_the_orders_in_its_way_and_loses_no_setting() -> Result<()> {
    let (shop, mut instance, [mug, lamp]) = shop_with_skus().await?;
    let amended = id();
    for line in [
        "product configure mug --backorder-limit 9",
        &format!("product configure {lamp} --sku LAMP"),
        &format!("reserve {amended} mug=1"),
        &format!("amend {amended} mug=2"),
        "reserve SO-1 mug=1",
    ] {
        shop.cli(line).await?.success()?;
    }
    instance.terminate().await?;
    shop.old_queues();
    let refused = shop.cli("hand-back").await?;
    let names_both = refused.stderr.contains(&format!("{amended} was amended"))
        && refused.stderr.contains("SO-1 has an id");
    assert!(refused.code == 1 && names_both, "{refused:?}");

    let mut instance = shop.start().await?;
    for line in ["fulfil SO-1", &format!("fulfil {amended}")] {
        shop.cli(line).await?.success()?;
    }
    instance.terminate().await?;
    shop.cli("hand-back").await?.success()?;
    // As the old service would.
    shop.tamper(mug, doc! { "$unset": { "stockroom": 1 } }).await?;
    shop.collection("Products").delete_one(by_id(lamp)).await?;
    shop.cli("adopt --no-open-orders").await?.success()?;
    let _instance = shop.start().await?;
    assert_eq!(
        shop.cli_json("reserve SO-2 MUG-RED=3").await?["backordered"],
        json!({ "MUG-RED": 1 })
    );
    shop.cli("product configure mug --sku LAMP").await?.success().map(drop)
}

#[tokio::test]
async fn an_expiry_that_was_claimed_and_never_sent_is_soon_claimed_again() -> Result<()> {
    let shop = shop().await?;
    let (mug, order, mut answers) = (shop.product(1).await?, id(), shop.listen().await?);
    let (mut victim, link) = behind_proxy(&shop, "rabbitmq.url").await?;
    shop.ask(&Message::reserve(order, &[(mug, 1)]).with_member("expiresIn", 4)).await?;
    let is_done = async || Ok(victim.metric("stockroom_commands_total", &[]).await? > 0.0);
    eventually("its answer is confirmed", is_done).await?;
    link.go_silent();
    let claimed = doc! { "claims.expiry": { "$exists": true } };
    let ledger = shop.collection("Reservations");
    eventually("it is claimed", async || Ok(ledger.find_one(claimed.clone()).await?.is_some()))
        .await?;
    victim.kill();
    link.cut();
    let _heir = shop.start().await?;
    answers.find(|answer| answer.json()["expired"] == true).await.map(drop)
}
