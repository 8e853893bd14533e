//! Holds the docs to the code.

use std::{collections::BTreeSet, fs::read_to_string};

use crate::support::*;

#[test]
fn every_code_alert_and_setting_is_explained() -> Result<()> {
    let codes = read_to_string("src/domain/refusal.rs")?;
    let codes = codes
        .split("pub enum Code {")
        .nth(1)
        .and_then(|rest| rest.split('}').next())
        .context("codes")?;
    let messages = read_to_string("docs/messages.md")?.replace('_', "");
    for code in codes.split_whitespace() {
        assert!(
            messages.contains(&format!("`{}`", code.trim_end_matches(',').to_lowercase())),
            "{code}"
        );
    }
    let operations = read_to_string("docs/operations.md")?;
    for alert in read_to_string("config/monitoring/alerts.yml")?
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        assert!(operations.contains(&format!("`{alert}`")), "{alert}");
    }
    let defaults = read_to_string("config/default.toml")?;
    for (before, line) in defaults
        .lines()
        .zip(defaults.lines().skip(1))
        .filter(|(_, line)| line.contains(" = ") && !line.starts_with('#'))
    {
        assert!(before.starts_with('#'), "{line}");
    }
    Ok(())
}

#[tokio::test]
async fn the_asyncapi_description_fits_every_real_message() -> Result<()> {
    let mut description = xtask::asyncapi::AsyncApi::read("docs/asyncapi.json")?;
    let mut unseen: BTreeSet<_> = description.routing_keys().map(str::to_owned).collect();
    let mut check = |routing_key: &str, body: &[u8], headers: Option<Value>| {
        unseen.remove(routing_key);
        description.check(routing_key, "payload", &serde_json::from_slice(body)?)?;
        headers.map_or(Ok(()), |headers| description.check(routing_key, "headers", &headers))
    };

    let (shop, _instance) = running().await?;
    let [pot, kept, returned, nothing] = [id(), id(), id(), id()];
    let own = |name, order: &str, units: i64| {
        let body = json!({ "orderId": order, "products": { "POT": units }, "revision": units, "shipmentId": "1", "returnId": "1" });
        Message::command(name, body)
    };
    let configure = |product| {
        Message::command(
            "configure_product",
            json!({ "id": product, "sku": "POT", "backorderLimit": 9 }),
        )
    };
    let define = |sellable: bool| {
        Message::command("define_location", json!({ "code": "north", "sellable": sellable }))
    };
    let transfer = |to| {
        Message::command(
            "transfer_stock",
            json!({ "transferId": to, "from": "main", "to": to, "products": { "POT": 1 } }),
        )
    };
    let unasked =
        ["products.backorder_filled", "products.stock_changed", "products.stock_status_changed"];
    let mut events = shop.listen_to(&unasked).await?;
    for message in [
        create(pot, json!({ "quantity": 5 })),
        create(nothing, json!({})),
        update(pot, json!({ "quantity": 6 })),
        update(nothing, json!({})),
        adjust(pot, "delta", 1),
        adjust(nothing, "onHand", 1),
        Message::reserve(kept, &[(pot, 1)]),
        Message::reserve(kept, &[(pot, 1)]),
        Message::reserve(returned, &[(pot, 99)]),
        Message::fulfil(kept),
        Message::fulfil(nothing),
        Message::release(returned, &[(pot, 99)]),
        Message::release(kept, &[]),
        configure(pot),
        configure(nothing),
        define(true),
        define(false),
        transfer("north"),
        transfer("south"),
        adjust(pot, "delta", 1).with_member("location", "north").with_member("kind", "found"),
        own("reserve_products", "A", 9).with_member("expiresIn", 60),
        own("amend_order", "A", 99),
        own("amend_order", "A", 1),
        own("confirm_order", "A", 1),
        own("confirm_order", "B", 1),
        own("ship_products", "A", 1),
        own("ship_products", "B", 1),
        own("return_products", "A", 1),
        own("return_products", "B", 1),
        delete(pot),
        delete(nothing),
    ] {
        check(&message.routing_key, &message.body, None)?;
        let answer = shop.ask(&message).await?;
        let headers = answer.properties.headers().as_ref().context("headers")?.inner().iter();
        let headers = headers.map(|(name, value)| {
            (
                name.to_string(),
                value.as_bool().map_or(json!(answer.text_header(name.as_str())), Value::from),
            )
        });
        check(&answer.routing_key, &answer.body, Some(Value::Object(headers.collect())))?;
    }
    for key in unasked {
        let event = events.find(|event| event.routing_key == key).await?;
        check(&event.routing_key, &event.body, None)?;
    }
    for (verdict, state) in [
        (Message::approved as fn(_) -> _, "approved"),
        (Message::canceled, "released"),
        (Message::revoked, "released"),
        (Message::completed, "fulfilled"),
    ] {
        let order = id();
        let message = verdict(order);
        check(&message.routing_key, &message.body, None)?;
        shop.send(&message).await?;
        shop.await_state(order, state).await?;
    }
    assert_eq!(unseen, BTreeSet::new());
    Ok(())
}

#[tokio::test]
async fn the_python_example_reserves_and_hears_its_answer() -> Result<()> {
    let (shop, _instance) = running().await?;
    let mug = shop.product(3).await?.to_string();
    for (status, said) in [(0, "products.products_reserved"), (1, "insufficient_stock")] {
        let mut example = tokio::process::Command::new(xtask::tools::pinned("python", "pika")?);
        let output = example
            .args(["docs/examples/reserve.py", &mug, "2"])
            .envs(shop.environment())
            .output()
            .await?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert!(output.status.code() == Some(status) && printed.contains(said), "{printed}");
    }
    Ok(())
}
