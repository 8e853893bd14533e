//! Commands over HTTP, their tokens, availability, and `reply_to`.

use futures_util::{StreamExt, future::try_join_all};
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};

use crate::support::*;

async fn post(
    instance: &Instance,
    token: &str,
    command: &str,
    key: &str,
    body: Value,
) -> Result<(u16, Value)> {
    let request =
        HTTP.post(instance.admin_url(&format!("/commands/{command}"))?).bearer_auth(token);
    let response = request.header("Idempotency-Key", key).json(&body).send().await?;
    Ok((response.status().as_u16(), response.json().await?))
}

#[tokio::test]
async fn a_command_over_http_is_applied_once_and_its_status_tells_the_outcome() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 50)]).await?;
    let token = token(&shop, "checkout", "orders").await?;
    let reserve = async |key: &str, order: &str, units: i64| {
        post(
            &instance,
            &token,
            "reserve_products",
            key,
            json!({ "orderId": order, "products": { mug.to_string(): units } }),
        )
        .await
    };
    let keys: Vec<_> = (0..60).map(|number| format!("SO-{}", number / 2)).collect();
    let answers = try_join_all(keys.iter().map(|key| reserve(key, key, 1))).await?;
    for (key, (status, body)) in keys.iter().zip(answers) {
        assert_eq!((status, body["orderId"].as_str()), (200, Some(&**key)));
    }
    let (status, body) = reserve("big", "SO-big", 21).await?;
    assert_eq!((status, &body["shortages"][0]["available"]), (409, &json!(20)));
    assert_eq!(instance.metric("stockroom_unrouted_answers_total", &[]).await?, 0.0);
    assert_eq!(post(&instance, &token, "reserve_products", "odd", json!([])).await?.0, 400);
    assert_eq!(shop.cli_json("dead-letters list").await?, json!([]));
    assert_eq!(reserve("SO-1", "SO-other", 1).await?.0, 422);
    assert_eq!(
        post(&instance, &token, "order_approved", "x", json!({ "id": "SO-1" })).await?.0,
        404
    );
    let large = json!({ "orderId": "x".repeat(1 << 20) });
    // The listener may close before the client has sent it all.
    assert!(
        !post(&instance, &token, "reserve_products", "x", large)
            .await
            .is_ok_and(|(status, _)| status != 413)
    );
    assert_eq!(shop.available(mug).await?, 20);
    Ok(())
}

#[tokio::test]
async fn a_change_needs_a_token_of_the_right_role_and_is_recorded_under_its_name() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    let delivery = || json!({ "id": mug, "adjustmentId": id(), "delta": 1 });
    let adjust = async |token: &str| {
        anyhow::Ok(post(&instance, token, "adjust_stock", &id().to_string(), delivery()).await?.0)
    };
    assert_eq!(adjust("guess").await?, 401);
    for (name, role, status) in
        [("till", "viewer", 403), ("shop", "orders", 403), ("root", "admin", 200)]
    {
        assert_eq!(adjust(&token(&shop, name, role).await?).await?, status, "{role}");
    }
    let dock = token(&shop, "dock", "warehouse").await?;
    assert_eq!(adjust(&dock).await?, 200);
    assert_eq!(
        post(&instance, &dock, "define_location", "n", json!({ "code": "north" })).await?.0,
        403
    );
    let as_password =
        HTTP.post(instance.admin_url("/commands/adjust_stock")?).basic_auth("", Some(&dock));
    assert_eq!(as_password.json(&delivery()).send().await?.status(), 401);
    assert_eq!(shop.cli_json("product history mug").await?[0]["who"], "dock");

    let stored = shop.collection("Tokens").find_one(doc! { "_id": "dock" }).await?;
    assert!(!format!("{stored:?}").contains(&dock));
    assert_eq!(shop.cli("token create dock --role admin").await?.code, 1);
    shop.cli("token revoke dock").await?.success()?;
    eventually("it is revoked", async || Ok(adjust(&dock).await? == 401)).await?;
    assert_eq!(
        column(&shop.cli_json("token list").await?, "name"),
        json!(["root", "shop", "till"])
    );
    Ok(())
}

#[tokio::test]
async fn availability_is_the_most_that_a_reserve_would_get() -> Result<()> {
    let (shop, mut instance, _) = shop_with([("mug", 5)]).await?;
    for line in [
        "location add north",
        "product configure mug --sku M-1 --backorder-limit 3",
        "stock transfer --from main --to north mug=2",
    ] {
        shop.cli(line).await?.success()?;
    }
    let url = instance.http_url("/availability").await?;
    let ask = async |body: Value| {
        anyhow::Ok(HTTP.post(&url).json(&body).send().await?.json::<Value>().await?)
    };
    assert_eq!(
        ask(json!({ "products": { "lamp": 1 } })).await?,
        json!({ "available": false, "products": [{ "product": "lamp", "wanted": 1, "available": 0 }] })
    );
    assert_eq!(
        ask(json!({ "products": { "M-1": 1 }, "location": "west" })).await?["code"],
        "location_not_found"
    );
    let many: serde_json::Map<_, _> =
        (0..=1_000).map(|number| (format!("S-{number}"), json!(1))).collect();
    assert_eq!(ask(json!({ "products": many })).await?["code"], "invalid_parameter");

    for (location, most) in [(json!("north"), 2), (json!(null), 6)] {
        for (units, outcome) in [(most + 1, "insufficient_stock"), (most, "products_reserved")] {
            let mut body = json!({ "products": { "m-1": units }, "location": location });
            let cart = ask(body.clone()).await?;
            body["orderId"] = json!(id());
            assert_eq!(
                (&cart["available"], &cart["products"][0]["available"]),
                (&json!(units == most), &json!(most))
            );
            assert_eq!(
                shop.ask(&Message::command("reserve_products", body)).await?.outcome(),
                outcome
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_command_is_also_answered_on_its_reply_queue_and_a_bad_one_harms_nothing() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 9)]).await?;
    let reserve = |queue: &str| {
        Message::reserve(id(), &[(mug, 1)])
            .with_properties(|all| all.with_reply_to(queue.into()).with_correlation_id("7".into()))
    };
    for queue in ["no-such-queue", &shop.queue(""), &shop.queue(".dead-letters")] {
        assert_eq!(shop.ask(&reserve(queue)).await?.outcome(), "products_reserved");
    }
    eventually("they are counted", async || {
        Ok(instance.metric("stockroom_lost_replies_total", &[]).await? == 3.0)
    })
    .await?;
    assert_eq!(shop.cli_json("dead-letters list").await?, json!([]));

    let channel = shop.link().await?.spare_channel().await?;
    let own = channel
        .queue_declare("".into(), QueueDeclareOptions::exclusive(), Default::default())
        .await?;
    for queue in [own.name().as_str(), "amq.rabbitmq.reply-to"] {
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut replies =
            channel.basic_consume(queue.into(), "".into(), options, Default::default()).await?;
        let Message { routing_key, body, properties, .. } = reserve(queue);
        channel
            .basic_publish(
                shop.products_exchange.as_str().into(),
                routing_key.into(),
                Default::default(),
                &body,
                properties,
            )
            .await?;
        let reply =
            tokio::time::timeout(xtask::PATIENCE, replies.next()).await?.context("a reply")??;
        let said = [reply.properties.kind(), reply.properties.correlation_id()]
            .map(|one| one.as_ref().map(|text| text.as_str()));
        assert_eq!(said, [Some("products.products_reserved"), Some("7")]);
    }
    Ok(())
}

#[tokio::test]
async fn a_setting_can_be_read_from_a_file() -> Result<()> {
    let (shop, scratch) = (shop().await?, xtask::Scratch::new()?);
    let file = crate::spreadsheets::file(&scratch, " 45m\n")?;
    let config = |path: &str| {
        shop.command(&[]).env("STOCKROOM__ORDERS__HOLD_FOR_FILE", path).arg("config").output()
    };
    assert!(String::from_utf8(config(&file)?.stdout)?.contains("hold_for = \"45m\""));
    let missing = String::from_utf8(config("sesame")?.stderr)?;
    assert!(missing.contains("HOLD_FOR_FILE") && !missing.contains("sesame"), "{missing}");
    Ok(())
}

#[tokio::test]
async fn command_without_a_reply_gets_504_and_excess_requests_get_503() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (token, url) = (
        token(&shop, "checkout", "orders").await?,
        instance.admin_url("/commands/reserve_products")?,
    );
    let reserve = async |padding: usize| {
        let body = json!({ "orderId": "SO-1", "products": { mug.to_string(): 2 } }).to_string()
            + &" ".repeat(padding);
        let request =
            HTTP.post(&url).bearer_auth(&token).header("Idempotency-Key", "one").body(body);
        // A connection may close before a body that is turned away has been sent.
        request
            .timeout(xtask::PATIENCE)
            .send()
            .await
            .map_or(503, |response| response.status().as_u16())
    };
    let mut lock = shop.lock("Products", mug).await?;
    let mut statuses = futures_util::future::join_all([1_000_000; 12].map(reserve)).await;
    statuses.sort_unstable();
    statuses.dedup();
    assert_eq!(statuses, [503, 504]);
    let body = json!({ "orderId": "SO-1", "products": { mug.to_string(): 2 } });
    let response = HTTP.post(&url).bearer_auth(&token).json(&body).send().await?;
    assert_eq!(response.status(), 504);
    assert_eq!(response.headers()["retry-after"], "1");
    assert_eq!(response.json::<Value>().await?["code"], "pending");
    lock.abort_transaction().await?;
    eventually("it is answered", async || Ok(reserve(0).await == 200)).await?;
    assert_eq!(shop.numbers(mug).await?, (3, 2, 0));
    Ok(())
}

#[tokio::test]
async fn idempotency_key_is_scoped_by_token_name() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 9)]).await?;
    let long_key = "k".repeat(255);
    for (index, (token_name, key)) in
        [("web", "1"), ("till", "1"), ("a/b", "c"), ("a", "b/c"), ("app", &long_key)]
            .iter()
            .enumerate()
    {
        let secret = token(&shop, token_name, "orders").await?;
        for (quantity, expected) in [(1, 200), (1, 200), (2, 422)] {
            let body = json!({ "orderId": format!("SO-{index}"), "products": { mug.to_string(): quantity } });
            let (status, reply) = post(&instance, &secret, "reserve_products", key, body).await?;
            assert_eq!(status, expected, "{token_name}: {reply}");
        }
    }
    assert_eq!(shop.available(mug).await?, 4);
    Ok(())
}

#[tokio::test]
async fn unknown_body_field_gets_400_with_the_nearest_known_name() -> Result<()> {
    let (shop, mut instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (secret, products) = (token(&shop, "root", "admin").await?, json!({ mug.to_string(): 1 }));
    let reserve_url = instance.admin_url("/commands/reserve_products")?;
    let release_url = instance.admin_url("/commands/release_products")?;
    let availability_url = instance.http_url("/availability").await?;
    let order = json!({ "orderId": "SO-1", "products": products });
    for (url, mut body, name, nearest) in [
        (&reserve_url, order.clone(), "expires_in", "expiresIn"),
        (&reserve_url, json!({ "products": products }), "order_id", "orderId"),
        // It is a field of another command.
        (&release_url, order.clone(), "reason", "revision"),
        (&availability_url, json!({ "products": products }), "locaton", "location"),
    ] {
        body[name] = json!(60);
        let response = HTTP.post(url).bearer_auth(&secret).json(&body).send().await?;
        assert_eq!(response.status(), 400, "{name}");
        let problem: Value = response.json().await?;
        assert_eq!(problem["code"], "unknown_parameter");
        assert_eq!([&problem["parameter"], &problem["nearest"]], [name, nearest]);
    }
    for url in [&reserve_url, &availability_url] {
        let request = HTTP.post(format!("{url}?location=north")).bearer_auth(&secret).json(&order);
        assert_eq!(request.send().await?.json::<Value>().await?["parameter"], "location");
    }
    assert_eq!(shop.available(mug).await?, 5);

    let dotnet_body = json!({ "$id": "1", "OrderId": "SO-1", "Products": products });
    assert_eq!(post(&instance, &secret, "reserve_products", "1", dotnet_body).await?.0, 200);
    let over_amqp = Message::reserve(id(), &[(mug, 1)]).with_member("expires_in", 60);
    assert_eq!(shop.outcome(&over_amqp).await?, "products_reserved");
    Ok(())
}

#[tokio::test]
async fn rejection_that_the_caller_receives_is_not_dead_lettered() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 9)]).await?;
    let secret = token(&shop, "root", "admin").await?;
    let order =
        |quantity: u32| json!({ "orderId": "SO-1", "products": { mug.to_string(): quantity } });
    let adjustment = |delta: u32| json!({ "id": mug, "adjustmentId": "A-1", "delta": delta });
    let long_reason =
        json!({ "id": mug, "adjustmentId": "A-2", "delta": 1, "reason": "r".repeat(1_001) });
    for (command, key, body, expected_status, expected_code) in [
        ("reserve_products", "1", order(1), 200, None),
        ("reserve_products", "1", order(2), 422, Some("message_conflict")),
        ("reserve_products", "2", order(2), 409, Some("order_conflict")),
        ("adjust_stock", "3", adjustment(1), 200, None),
        ("adjust_stock", "4", adjustment(2), 409, Some("adjustment_conflict")),
        ("adjust_stock", "5", long_reason, 413, Some("message_too_large")),
    ] {
        let (status, reply) = post(&instance, &secret, command, key, body).await?;
        assert_eq!((status, reply["code"].as_str()), (expected_status, expected_code));
    }
    // The same mistake over AMQP is dead-lettered, after any of the above would have been.
    let over_amqp = Message::command("reserve_products", order(2));
    shop.ask(&over_amqp).await?;
    eventually("it is dead-lettered", async || Ok(shop.depth(".dead-letters").await? > 0)).await?;
    assert_eq!(
        column(&shop.cli_json("dead-letters list").await?, "messageId"),
        json!([over_amqp.id()])
    );
    Ok(())
}
