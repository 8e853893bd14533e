//! The main flow on the other kinds of server that the docs promise.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use xtask::{
    Mongo, MongoOptions, Rabbit, RabbitOptions, Scratch, amqp::QueueKind, free_port,
    servers::ShardedMongo,
};

use crate::support::*;

async fn main_flow(shop: &Shop, settings: Settings<'_>) -> Result<()> {
    let instances = shop.start_many(2, settings).await?;
    let ([mug, pen], pot, order) = (shop.products([50, 5]).await?, id(), id());
    let mut answers = shop.listen().await?;
    shop.send_all(
        &orders_for(mug, 100)
            .into_iter()
            .flat_map(|order| [order.clone(), order])
            .collect::<Vec<_>>(),
    )
    .await?;
    assert_eq!(count_of("products_reserved", &answers.take(200).await?), 100);

    let create_pot = create(pot, json!({ "quantity": 2 })).created_at(minutes_ago(120));
    assert_eq!(shop.outcome(&create_pot).await?, "product_created");
    let mut lock = shop.lock("Products", pen).await?;
    shop.send(&Message::reserve(order, &[(pot, 1), (pen, 1)])).await?;
    shop.await_state(order, "reserving").await?;
    lock.abort_transaction().await?;
    shop.await_state(order, "held").await?;
    assert_eq!(shop.outcome(&Message::fulfil(order)).await?, "order_fulfilled");
    assert_eq!(
        shop.ask(&adjust(pot, "onHand", 9).with_member("countedAt", minutes_ago(60).to_string()))
            .await?
            .json()["quantity"],
        8
    );

    shop.send(&Message::raw("products.reserve_products", "?")).await?;
    eventually("it is dead", async || Ok(shop.depth(".dead-letters").await? == 1)).await?;
    for line in [
        "dead-letters list",
        "dead-letters discard --all",
        "verify",
        "doctor",
        "reserve new tea pot=1",
        &format!("product history {mug}"),
    ] {
        let words: Vec<_> = line.splitn(3, ' ').collect();
        shop.run_with(&words, settings).await?.success()?;
    }
    shop.check_books().await?;
    crate::warehouse::count_after_a_long_history(shop).await?;
    // Killed, they would leave their last commands to be answered again by the next instance.
    for mut instance in instances {
        instance.terminate().await?;
    }
    Ok(())
}

#[tokio::test]
async fn on_a_sharded_mongodb() -> Result<()> {
    let mongo = ShardedMongo::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url(0)), PROGRAM).await?;
    for collection in ["Reservations", "Inbox"] {
        mongo.shard(&shop.name, collection).await?;
    }
    main_flow(&shop, &[]).await?;
    dead_transaction_is_ended(&shop).await?;

    // The second router has not heard of what was written through the first.
    let _instance = shop.start_with(&[("mongo.url", &mongo.url(1))]).await?;
    for _ in 0..10 {
        let reserve = Message::reserve(id(), &[(shop.product(1).await?, 1)]);
        assert_eq!(shop.outcome(&reserve).await?, "products_reserved");
    }
    Ok(())
}

async fn dead_transaction_is_ended(shop: &Shop) -> Result<()> {
    let (mug, mut answers) = (shop.product(1).await?, shop.listen().await?);
    let (mut victim, link) = behind_proxy(shop, "mongo.url").await?;
    let stall = link.stall_before_next_commit();
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    stall.sprung().await?;
    victim.kill();
    link.cut();
    let heir = shop.start().await?;
    assert_eq!(answers.next().await?.name(), "products_reserved");
    assert!(heir.metric("stockroom_dead_transactions_total", &[]).await? > 0.0, "{}", heir.logs());
    Ok(())
}

#[tokio::test]
async fn on_a_broker_whose_queues_are_quorum_by_default() -> Result<()> {
    let config = "default_queue_type = quorum\n".into();
    let rabbit = Rabbit::start_with(RabbitOptions { config, ..RabbitOptions::default() }).await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let mug = shop.product(1).await?;
    shop.start().await?.terminate().await?;
    shop.cli("hand-back").await?.success()?;
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    assert_eq!(shop.cli_json("adopt --no-open-orders").await?["commandsMoved"], 1);
    let _instance = shop.start().await?;
    eventually("it is reserved", async || Ok(shop.available(mug).await? == 0)).await?;
    // A quorum queue would drop the token after twenty turns.
    shop.link().await?.declare_queue(&shop.queue(".turn"), QueueKind::Classic).await
}

#[tokio::test]
async fn the_queue_frees_a_lost_nodes_deliveries_soon_and_every_policy_key_is_explained()
-> Result<()> {
    // Pinned, so that a new release's keys fail nobody's tests.
    let package = Some("rabbitmq-server=4.2");
    let rabbit = Rabbit::start_with(RabbitOptions { package, ..RabbitOptions::default() }).await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let _instance = shop.start().await?;
    let queues = rabbit.ctl(&["list_queues", "name", "arguments"]).await?;
    let ours = queues.lines().find(|line| line.starts_with(&shop.queue("\t"))).context("queue")?;
    assert!(ours.contains(r#"{"x-consumer-disconnected-timeout",5000}"#), "{ours}");

    let docs = std::fs::read_to_string("docs/configuration.md")?;
    let list = r#"[io:format("~s~n", [Key]) || {Key, _} <- rabbit_registry:lookup_all(policy_validator)], ok."#;
    let keys = rabbit.ctl(&["eval", list]).await?;
    assert!(keys.contains("message-ttl"), "{keys}");
    for key in keys.lines().filter(|key| *key != "ok") {
        assert!(docs.contains(&format!("`{key}`")), "{key} of {keys}");
    }
    Ok(())
}

#[tokio::test]
async fn doctor_notices_an_arbiter_and_a_server_that_will_not_end_sessions() -> Result<()> {
    let mongo = Mongo::start_with(MongoOptions { members: 2, ..MongoOptions::default() }).await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let _instance = shop.start().await?;
    let admin = shop.database.client().database("admin");
    let finds = async |problems: Value| {
        eventually(&format!("doctor finds {problems}"), async || {
            let checks = shop.cli("doctor --json").await?.json()?;
            let failed =
                checks.as_array().context("checks")?.iter().filter(|one| one["ok"] != true);
            anyhow::ensure!(column(&failed.cloned().collect(), "check") == problems, "{checks}");
            Ok(true)
        })
        .await
    };

    let mut bystander = shop.lock("Products", shop.product(1).await?).await?;
    finds(json!([])).await?;
    bystander.commit_transaction().await.context("doctor ended a session of the same user")?;

    // The code is the one with which Atlas withholds a command.
    let data = doc! { "failCommands": ["killSessions"], "errorCode": 8000 };
    for member in 0..2 {
        let refuse =
            doc! { "configureFailPoint": "failCommand", "mode": "alwaysOn", "data": &data };
        mongo.admin(member, refuse).await?;
    }
    finds(json!(["dead instances"])).await?;

    // MongoDB takes an arbiter only once the default write concern has been chosen.
    admin.run_command(doc! { "setDefaultRWConcern": 1, "defaultWriteConcern": { "w": 1 } }).await?;
    let host = format!("127.0.0.1:{}", free_port());
    eventually("the set has an arbiter, which need not be up", async || {
        let reply = admin.run_command(doc! { "replSetGetConfig": 1 }).await?;
        let mut set = reply.get_document("config")?.clone();
        set.insert("version", set.get_i32("version")? + 1);
        set.remove("term");
        let members = set.get_array_mut("members")?;
        members.truncate(2);
        members.push(doc! { "_id": 2, "host": &host, "arbiterOnly": true }.into());
        Ok(admin.run_command(doc! { "replSetReconfig": set }).await.map(|_| true)?)
    })
    .await?;
    finds(json!(["MongoDB arbiter", "dead instances"])).await
}

#[tokio::test]
async fn on_the_oldest_servers() -> Result<()> {
    let mongo =
        Mongo::start_with(MongoOptions { package: Some("mongodb=5.0"), ..MongoOptions::default() })
            .await?;
    let rabbit = Rabbit::start_with(RabbitOptions {
        package: Some("rabbitmq-server=3.10"),
        ..RabbitOptions::default()
    })
    .await?;
    let shop = Shop::on(&Endpoints { mongo: mongo.url(), rabbitmq: rabbit.url() }, PROGRAM).await?;
    main_flow(&shop, &[]).await?;
    dead_transaction_is_ended(&shop).await
}

/// Writes a private authority's certificate, and a server's with its key. Gives their paths.
fn certificates(scratch: &Scratch) -> Result<[String; 2]> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let (authority, key) =
        (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
    let server = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
    let paths =
        ["ca.pem", "server.pem"].map(|name| scratch.path().join(name).display().to_string());
    std::fs::write(&paths[0], authority.pem())?;
    std::fs::write(&paths[1], server.pem() + &key.serialize_pem())?;
    Ok(paths)
}

/// The grants are read from the docs, so that those are the ones that are tested.
#[tokio::test]
async fn over_tls_with_the_least_privileges_and_through_their_loss() -> Result<()> {
    let docs = std::fs::read_to_string("docs/configuration.md")?;
    let scratch = Scratch::new()?;
    let ([ca, server], key_file) = (certificates(&scratch)?, scratch.path().join("key"));
    std::fs::write(&key_file, "membersecret")?;
    std::fs::set_permissions(&key_file, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    let arguments = format!(
        "--keyFile {} --tlsMode allowTLS --tlsCAFile {ca} --tlsCertificateKeyFile {server} \
         --tlsAllowConnectionsWithoutCertificates",
        key_file.display()
    );
    let mongo = Mongo::start_with(MongoOptions {
        arguments: arguments.split(' ').map(Into::into).collect(),
        ..MongoOptions::default()
    })
    .await?;
    mongo.admin(0, doc! { "createUser": "root", "pwd": "root", "roles": ["root"] }).await?;
    let port = free_port();
    let config = format!(
        "listeners.ssl.1 = 127.0.0.1:{port}\nssl_options.certfile = {server}\nssl_options.keyfile = {server}\nssl_options.cacertfile = {ca}"
    );
    let rabbit = Rabbit::start_with(RabbitOptions { config, ..RabbitOptions::default() }).await?;
    let shop = Shop::on(
        &Endpoints { mongo: mongo.url().replace("://", "://root:root@"), rabbitmq: rabbit.url() },
        PROGRAM,
    )
    .await?;
    shop.database.drop().await?;

    let actions: Vec<String> = serde_json::from_str(
        docs.split("actions: ").nth(1).and_then(|rest| rest.lines().next()).context("actions")?,
    )?;
    shop.database.run_command(doc! { "createRole": "stockroom", "roles": [], "privileges": [{ "resource": { "db": &shop.name, "collection": "" }, "actions": actions }] }).await?;
    shop.database
        .run_command(doc! { "createUser": "stockroom", "pwd": "hunter2", "roles": ["stockroom"] })
        .await?;
    let patterns = docs
        .split("set_permissions")
        .nth(1)
        .context("permissions")?
        .split('\'')
        .skip(1)
        .step_by(2)
        .take(3);
    let ours = |pattern: &str| {
        pattern
            .replace("products-service", "QUEUE")
            .replace("products", &shop.products_exchange)
            .replace("orders", &shop.orders_exchange)
            .replace("QUEUE", &shop.name)
    };
    let patterns: Vec<_> = patterns.map(ours).collect();
    rabbit.ctl(&["add_user", "stockroom", "hunter2"]).await?;
    rabbit.ctl(&["set_permissions", "stockroom", &patterns[0], &patterns[1], &patterns[2]]).await?;
    shop.link().await?;

    let mongo_url = format!(
        "{}&tls=true&tlsCAFile={ca}&authSource={}",
        mongo.url().replace("://", "://stockroom:hunter2@"),
        shop.name
    );
    let rabbitmq_url = format!("amqps://stockroom:hunter2@127.0.0.1:{port}/%2f");
    let settings =
        [("mongo.url", &*mongo_url), ("rabbitmq.url", &rabbitmq_url), ("rabbitmq.ca_file", &ca)];
    main_flow(&shop, &settings).await?;
    assert_eq!(
        shop.run_with(&["doctor"], &settings[..2]).await?.code,
        3,
        "the broker's certificate is checked"
    );
    let without_file = mongo_url.replace(&format!("&tlsCAFile={ca}"), "");
    let mut doctor = shop.command(&[("mongo.url", &without_file), settings[1]]);
    doctor.arg("doctor").env("SSL_CERT_FILE", &ca);
    let said = String::from_utf8(tokio::process::Command::from(doctor).output().await?.stdout)?;
    assert!(
        said.contains("MongoDB is unavailable") && said.contains("can bind and publish"),
        "the system's trust store serves RabbitMQ alone: {said}"
    );
    let refused = shop
        .run_with(&["serve"], &[("mongo.url", &mongo_url.replace("hunter2", "hunter3"))])
        .await?;
    assert!(
        refused.code == 2 && refused.stderr.contains("login") && !refused.stderr.contains("hunter"),
        "{}",
        refused.stderr
    );

    let (shared, schema) = (shop.collection("Stockroom"), doc! { "_id": "schema" });
    let version = |by: i32| shared.update_one(schema.clone(), doc! { "$inc": { "version": by } });
    version(-1).await?;
    let upgrade = shop.run_with(&["migrate"], &settings).await?;
    assert!(upgrade.code == 2 && upgrade.stderr.contains("collMod"), "{upgrade:?}");
    version(1).await?;

    let (instance, mug) = (shop.start_with(&settings).await?, shop.product(1).await?);
    // This user may not write to the default exchange, through which replies go.
    for _ in 0..2 {
        let asking = Message::reserve(id(), &[(shop.product(1).await?, 1)]);
        let asking = asking.with_properties(|all| all.with_reply_to("elsewhere".into()));
        assert_eq!(shop.ask(&asking).await?.outcome(), "products_reserved");
    }
    eventually("both replies are counted as lost", async || {
        Ok(instance.metric("stockroom_lost_replies_total", &[]).await? == 2.0)
    })
    .await?;

    let role =
        |verb: &str| shop.database.run_command(doc! { verb: "stockroom", "roles": ["stockroom"] });
    role("revokeRolesFromUser").await?;
    crate::faults::last_unit_survives(&shop, &instance, mug, async || {
        Ok(role("grantRolesToUser").await.map(drop)?)
    })
    .await
}
