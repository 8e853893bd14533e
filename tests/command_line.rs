//! Sending commands, configuration and exit statuses.

use xtask::{Mongo, MongoOptions, Scratch};

use crate::support::*;

#[tokio::test]
async fn an_order_is_reserved_shown_and_fulfilled_by_product_name() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (Product::named("mug", 5), id());
    shop.seed(std::slice::from_ref(&mug)).await?;
    let expected = json!({ "event": "products_reserved", "replay": false, "orderId": order, "products": { mug.id.to_string(): 3 } });
    assert_eq!(shop.cli_json(&format!("reserve {order} Mug=2 {}=1", mug.id)).await?, expected);
    shop.cli(&format!("fulfil {order}")).await?.success()?;

    let shown = shop.cli_json(&format!("reservation show {order}")).await?;
    assert_eq!((&shown["state"], &shown["lines"][0]["name"]), (&json!("fulfilled"), &json!("mug")));
    let steps = shown["timeline"].as_array().context("timeline")?;
    assert_eq!(
        steps.iter().map(|step| &step["moves"][0]["move"]).collect::<Vec<_>>(),
        ["take", "ship"]
    );
    assert!(steps.iter().all(|step| step["messageId"].is_string()));

    for (line, code, said) in [
        (format!("release {order}"), 1, "order_already_fulfilled"),
        ("reserve new mug=9".into(), 1, "9 wanted, 2 available"),
        ("reserve new cup=1".into(), 1, "no product"),
        (format!("reservation show {}", id()), 1, "not in the ledger"),
        ("reserve new mug".into(), 2, "PRODUCT=UNITS"),
    ] {
        let output = shop.cli(&line).await?;
        assert!(output.code == code && output.stderr.contains(said), "{line}: {}", output.stderr);
    }
    Ok(())
}

#[tokio::test]
async fn a_command_that_takes_long_says_why() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let order = id();
    shop.send(&Message::approved(id())).await?;
    shop.ask(&Message::reserve(order, &[(shop.product(1).await?, 1)])).await?;
    let release = format!("release {order} --timeout 1s");
    let in_grace = shop.cli(&release).await?;
    assert!(in_grace.code == 3 && in_grace.stderr.contains("--force"), "{}", in_grace.stderr);
    instance.terminate().await?;
    let unattended = shop.cli(&release).await?;
    assert!(
        unattended.code == 3 && unattended.stderr.contains("no instance"),
        "{}",
        unattended.stderr
    );
    Ok(())
}

#[tokio::test]
async fn the_environment_overrides_the_file_which_overrides_the_defaults() -> Result<()> {
    let (shop, scratch) = (shop().await?, Scratch::new()?);
    let file = scratch.path().join("settings.conf");
    std::fs::write(
        &file,
        "\u{feff}[retry]\r\nattempts = 9\r\n[batch]\r\nmax_commands = 8\r\n[admin]\r\ntoken = 'hunter2'\r\n",
    )?;
    let settings = [("batch.max_commands", "7"), ("mongo.url", "mongodb://app:hunter2@db")];
    let output = shop
        .run_with(&["config", "--json", "--config", file.to_str().context("path")?], &settings)
        .await?
        .success()?;
    let config = output.json()?;
    assert_eq!(
        [
            &config["retry"]["attempts"],
            &config["batch"]["max_commands"],
            &config["orders"]["release_grace"]
        ],
        [&json!(9), &json!(7), &json!("30s")]
    );
    assert!(!output.stdout.contains("hunter2"));

    std::fs::write(&file, "[mongo]\nurl = \"mongodb://app:hunter2@db\n")?;
    let broken = shop.run(&["config", "--config", file.to_str().context("path")?]).await?;
    assert!(
        broken.code == 2 && broken.stderr.contains("line 2") && !broken.stderr.contains("hunter2"),
        "{}",
        broken.stderr
    );
    Ok(())
}

#[tokio::test]
async fn a_wrong_setting_stops_start_up_by_name_and_leaks_no_secret() -> Result<()> {
    let shop = shop().await?;
    let wrong_login = shop
        .endpoints
        .rabbitmq
        .rsplit('@')
        .next()
        .map(|host| format!("amqp://nobody:hunter2@{host}"))
        .context("host")?;
    for (key, value) in [
        ("rabbitmq.prefech", "1"),
        ("mongodb.url", "mongodb://app:hunter2@db"),
        ("rabbitmq.prefetch", "0"),
        ("rabbitmq.prefetch", "70000"),
        ("rabbitmq.queue", ""),
        ("orders.release_grace", "soon"),
        ("admin.listen", "9464"),
        ("log.level", "loud"),
        ("mongo.url", "mongo://app:hunter2@db"),
        ("rabbitmq.url", "http://app:hunter2@mq"),
        ("rabbitmq.url", &wrong_login),
    ] {
        let output = shop.run_with(&["serve"], &[(key, value)]).await?;
        // Of a section that does not exist, only the section is named.
        let named =
            key.trim_end_matches(".url").split('.').all(|part| output.stderr.contains(part));
        assert!(
            output.code == 2 && named && !output.stderr.contains("hunter2"),
            "{key}: {}",
            output.stderr
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_standalone_mongodb_is_an_error_and_an_absent_one_is_unreachable() -> Result<()> {
    let mut standalone =
        Mongo::start_with(MongoOptions { replica_set: None, ..MongoOptions::default() }).await?;
    let (shop, url) = (shop().await?, standalone.url());
    let refused = shop.run_with(&["serve"], &[("mongo.url", &url)]).await?;
    assert!(refused.code == 2 && refused.stderr.contains("--replSet"), "{}", refused.stderr);
    standalone.kill();
    for command in ["migrate", "doctor"] {
        assert_eq!(shop.run_with(&[command], &[("mongo.url", &url)]).await?.code, 3);
    }
    Ok(())
}

#[tokio::test]
async fn migrations_can_be_previewed_and_repeated_and_a_newer_database_is_refused() -> Result<()> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    let pending = shop.cli_json("migrate --dry-run").await?["pending"].take();
    assert!(shop.database.list_collection_names().await?.is_empty());
    assert_eq!(
        pending.as_array().context("names")?.len(),
        std::fs::read_dir("migrations")?.count()
    );
    assert_eq!(
        [shop.cli_json("migrate").await?, shop.cli_json("migrate").await?],
        [json!({ "applied": pending }), json!({ "applied": [] })]
    );
    shop.collection("Stockroom")
        .update_one(doc! { "_id": "schema" }, doc! { "$inc": { "version": 1 } })
        .await?;
    assert_eq!(shop.cli("serve").await?.code, 2);
    Ok(())
}

#[tokio::test]
async fn ordinary_mistakes_are_told_their_remedy() -> Result<()> {
    let (shop, _instance, _) = shop_with([("mug", 1)]).await?;
    let (unknown, closed) = (id(), xtask::free_port());
    let (mongo, rabbitmq) =
        (format!("mongodb://127.0.0.1:{closed}"), format!("amqp://127.0.0.1:{closed}"));
    for (line, setting, code, said) in [
        ("reserve new mug=9", None, 1, "\"mug\": 9 wanted, 1 available. Ask for less"),
        ("stock adjust mug -9", None, 1, "count the shelf instead"),
        ("stock adjust mug", None, 2, "--on-hand"),
        ("product show desk lamp", None, 2, "in quotes"),
        (&format!("product history {unknown}"), None, 1, "`stockroom product list`"),
        ("verify", Some(("mongo.database", "typo")), 2, "Check mongo.database"),
        ("config", Some(("log.level", "verbose")), 2, "log.level must be"),
        ("reserve new mug=1", Some(("rabbitmq.exchange", "typo")), 3, "Check rabbitmq.exchange"),
        ("product list", Some(("mongo.url", &*mongo)), 3, "Start it"),
        ("dead-letters list", Some(("rabbitmq.url", &*rabbitmq)), 3, "Start it"),
    ] {
        let output =
            shop.run_with(&line.split(' ').collect::<Vec<_>>(), setting.as_slice()).await?;
        assert!(output.code == code && output.stderr.contains(said), "{line}: {output:?}");
    }
    let misspelt =
        shop.command(&[]).env("STOCKROOM_ORDERS_HOLD_FOR", "1h").arg("config").output()?;
    assert!(String::from_utf8(misspelt.stderr)?.contains("STOCKROOM__ORDERS__HOLD_FOR"));
    Ok(())
}
