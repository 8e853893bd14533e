//! Putting a backup back, by the commands of docs/backup.md and against them.

use std::{collections::BTreeMap, env, fs, path::Path};

use futures_util::TryStreamExt;
use mongodb::{Client, bson::DateTime};
use xtask::{Mongo, Scratch, tools};

use crate::{
    dshop::Orders,
    support::*,
    upgrade::{add_format_2_validators, load_fixture},
};

const WAITING: &str = "the database is a backup that may lack orders";

/// The first block in that language under a heading of the runbook.
fn block(heading: &str, language: &str) -> Result<String> {
    let page = fs::read_to_string("docs/backup.md")?;
    let (_, section) = page.split_once(&format!("# {heading}\n")).context("no such heading")?;
    let (_, rest) = section.split_once(&format!("```{language}\n")).context("no such block")?;
    Ok(rest.split_once("```").context("the block has no end")?.0.into())
}

/// A shop on a MongoDB of its own, and the empty one to restore it into.
struct Drill {
    shop: Shop,
    /// Has Orders' database, on a third server.
    orders: Shop,
    directory: Scratch,
    old: Mongo,
    new: Mongo,
}

impl Drill {
    async fn new() -> Result<Self> {
        let ((old, new), shared) =
            (tokio::try_join!(Mongo::start(), Mongo::start())?, Endpoints::shared()?);
        let orders = Shop::unmigrated(&shared, PROGRAM).await?;
        let shop = Shop::on(&shared.with_mongo(old.url()), PROGRAM).await?;
        Ok(Self { shop, orders, directory: Scratch::new()?, old, new })
    }

    /// Runs the commands under a heading, and gives what they printed, with the exit status.
    async fn follow(&self, heading: &str) -> Result<(i32, String)> {
        let dump = tools::find("mongodump", "mongo-tools")?;
        let own = [Path::new(PROGRAM), &dump].map(|program| program.with_file_name(""));
        let usual = env::var_os("PATH").unwrap_or_default();
        let has_orders = !self.orders.database.list_collection_names().await?.is_empty();
        let mut shell = tokio::process::Command::new("sh");
        shell.args(["-ec", &block(heading, "sh")?]).current_dir(self.directory.path());
        shell.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&usual)))?);
        shell.envs(self.shop.environment());
        shell.envs([("MONGO_URL", self.old.url()), ("NEW_MONGO_URL", self.new.url())]);
        if has_orders {
            let (url, database) = (&self.orders.endpoints.mongo, &self.orders.name);
            shell.envs([
                ("ORDERS_URL", url),
                ("STOCKROOM__ORDERS__URL", url),
                ("STOCKROOM__ORDERS__DATABASE", database),
            ]);
        }
        let output = shell.output().await?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        Ok((output.status.code().context("killed")?, printed))
    }

    async fn succeed(&self, heading: &str) -> Result<String> {
        let (status, printed) = self.follow(heading).await?;
        assert_eq!(status, 0, "{heading}: {printed}");
        Ok(printed)
    }

    async fn restore(&mut self) -> Result<()> {
        self.succeed("1. Restore").await?;
        self.shop.endpoints.mongo = self.new.url();
        self.shop.database = Client::with_uri_str(self.new.url()).await?.database(&self.shop.name);
        Ok(())
    }
}

async fn waits_for_the_catch_up(instance: &Instance) -> Result<()> {
    let waits = async || Ok(instance.logs().contains(WAITING) && !instance.is_ready().await);
    eventually("the instance has noticed the restore", waits).await
}

async fn next_figures(events: &mut xtask::Listener, product: Uuid) -> Result<Value> {
    loop {
        let figures = events.next().await?.json()["products"].take();
        let mut figures = figures.as_array().into_iter().flatten();
        if let Some(own) = figures.find(|one| one["id"] == json!(product)) {
            return Ok(own.clone());
        }
    }
}

#[tokio::test]
async fn the_runbook_with_orders_sells_nothing_twice() -> Result<()> {
    let mut drill = Drill::new().await?;
    let (shop, orders) = (&drill.shop, Orders(&drill.orders));
    let ([mug, pen, cup], pot) = (shop.products([50, 10, 10]).await?, id());
    let [cancelled, sold, completed, of_new_product] = [id(), id(), id(), id()];
    let mut instance = shop.start().await?;
    shop.ask(&Message::reserve(cancelled, &[(pen, 3)])).await?;
    instance.terminate().await?;
    drill.succeed("Back up").await?;

    let (mut instance, mut events) =
        (shop.start().await?, shop.listen_to(&["products.stock_changed"]).await?);
    shop.ask(&create(pot, json!({ "quantity": 10 }))).await?;
    for (order, status, line) in [
        (sold, "Approved", (mug, 40)),
        (completed, "Completed", (mug, 4)),
        (of_new_product, "Approved", (pot, 4)),
        (cancelled, "Canceled", (pen, 3)),
    ] {
        shop.ask(&Message::reserve(order, &[line])).await?;
        orders.store(order, status, line).await?;
    }
    shop.ask(&adjust(cup, "delta", 5)).await?;
    let heard = next_figures(&mut events, cup).await?;
    instance.terminate().await?;
    let (mut saga, late) = (shop.listen().await?, id());
    let waiting = [Message::reserve(late, &[(mug, 10)]), Message::reserve(id(), &[(mug, 6)])];
    orders.store(late, "Created", (mug, 10)).await?;
    shop.send_all(&waiting).await?;

    drill.restore().await?;
    let shop = &drill.shop;
    assert!(shop.cli("doctor").await?.stdout.contains("stockroom catch-up"));
    assert_eq!(
        column(&shop.cli("verify --json").await?.json()?["findings"], "kind"),
        json!(["restored"])
    );
    let instances = [shop.spawn(&[])?, shop.spawn(&[])?];
    for instance in &instances {
        waits_for_the_catch_up(instance).await?;
    }
    let (status, printed) = drill.follow("With DShop's Orders").await?;
    assert!(status == 1 && printed.contains(&format!("4 of {pot}")), "{printed}");
    assert_eq!([shop.numbers(mug).await?, shop.numbers(pen).await?], [(6, 40, 0), (10, 0, 0)]);
    assert_eq!(shop.depth("").await?, 2);

    drill.succeed("3. Resume").await?;
    let mut answers: Vec<_> = saga.take(2).await?.iter().map(Received::outcome).collect();
    answers.sort();
    assert_eq!(answers, ["insufficient_stock", "products_reserved"]);
    let mut now = next_figures(&mut events, cup).await?;
    while now["quantity"] == heard["quantity"] {
        now = next_figures(&mut events, cup).await?;
    }
    assert!(now["quantity"] == 10 && now["version"].as_i64() > heard["version"].as_i64(), "{now}");

    let (status, printed) = drill.follow("4. Verify").await?;
    assert!(status == 1 && printed.contains("sold_without_product"), "{printed}");
    shop.ask(&create(pot, json!({}))).await?;
    let (_, printed) = drill.follow("4. Verify").await?;
    assert!(printed.contains("Repairs made: 1."), "{printed}");
    shop.ask(&adjust(pot, "onHand", 10)).await?;
    assert_eq!(shop.numbers(pot).await?, (6, 4, 0));
    assert!(drill.succeed("4. Verify").await?.contains("The books balance."));
    Ok(())
}

#[tokio::test]
async fn the_runbook_without_orders_ends_where_the_shop_was() -> Result<()> {
    let (mut drill, lost) = (Drill::new().await?, block("Without it", "text")?);
    let (shop, mug) = (&drill.shop, id());
    let mut instance = shop.start().await?;
    shop.ask(&create(mug, json!({ "sku": "MUG", "quantity": 50 }))).await?;
    instance.terminate().await?;
    drill.succeed("Back up").await?;
    let mut instance = shop.start().await?;
    for (name, body) in lost.lines().filter_map(|line| line.split_once(' ')) {
        shop.ask(&Message::command(name, serde_json::from_str(body)?)).await?;
    }
    assert_eq!(shop.numbers(mug).await?, (6, 49, 0));
    instance.terminate().await?;

    drill.restore().await?;
    let (shop, file) = (&drill.shop, drill.directory.path().join("lost.txt"));
    let (mut answers, waiting) = (shop.listen().await?, Message::reserve(id(), &[(mug, 10)]));
    shop.send(&waiting).await?;
    assert_eq!(shop.cli("catch-up").await?.code, 1, "it has nothing to go by");
    let _instance = shop.spawn(&[])?;
    let (_, without_the_delivery) = lost.split_once('\n').context("lines")?;
    fs::write(&file, format!("{without_the_delivery}\nreserve {{}}\nconfirm_order {{"))?;
    let partly = shop.run(&["catch-up", "--json", &file.to_string_lossy()]).await?;
    let left_out = &partly.json()?["leftOut"];
    assert_eq!((partly.code, column(left_out, "line")), (1, json!([1, 2, 3, 6, 7])), "{left_out}");

    fs::write(&file, &lost)?;
    for said in ["entered: 4. Already in the books: 1.", "entered: 0. Already in the books: 5."] {
        let printed = drill.succeed("Without it").await?;
        assert!(printed.contains(said), "{printed}");
        assert_eq!(shop.numbers(mug).await?, (6, 49, 0));
    }
    drill.succeed("3. Resume").await?;
    assert_eq!(
        answers.next().await?.outcome(),
        "insufficient_stock",
        "and nothing else was answered"
    );
    assert!(drill.succeed("4. Verify").await?.contains("The books balance."));
    Ok(())
}

#[tokio::test]
async fn an_instance_that_runs_through_a_restore_decides_nothing_on_it() -> Result<()> {
    let shop = shop().await?;
    let (mug, shared) = (shop.product(5).await?, shop.collection("Stockroom"));
    let backup = shared.find_one(doc! { "_id": "schema" }).await?.context("schema")?;
    let (instance, mut answers) = (shop.start().await?, shop.listen().await?);
    // With the broker's copy gone, only the instance knows.
    shop.link().await?.channel.queue_delete(shop.queue(".mark").into(), Default::default()).await?;
    shared.replace_one(doc! { "_id": "schema" }, backup).await?;
    shop.send(&Message::reserve(id(), &[(mug, 2)])).await?;
    waits_for_the_catch_up(&instance).await?;
    eventually("the order is back in the queue", async || Ok(shop.depth("").await? == 1)).await?;
    let ledger: Vec<_> = shop.collection("Reservations").find(doc! {}).await?.try_collect().await?;
    assert_eq!(ledger, []);

    shop.cli("resume").await?.success()?;
    assert_eq!(answers.next().await?.outcome(), "products_reserved");
    becomes_ready(&instance, true).await
}

#[tokio::test]
async fn the_rest_of_an_order_waits_for_its_line_that_was_left_out() -> Result<()> {
    let (shop, files) = (shop().await?, Scratch::new()?);
    let (mug, file) = (shop.product(5).await?, files.path().join("lost.txt"));
    let order = format!(
        r#"reserve_products {{"orderId": "A", "products": {{"{mug}": 8}}}}
        ship_products {{"orderId": "A", "shipmentId": "1", "products": {{"{mug}": 6}}}}
        release_products {{"orderId": "A", "force": true}}"#
    );
    let delivery = format!(r#"adjust_stock {{"id": "{mug}", "adjustmentId": "1", "delta": 5}}"#);
    for (lost, left_out, available) in
        [(order.clone(), json!([1, 2, 3]), 5), (format!("{delivery}\n{order}"), json!([]), 4)]
    {
        fs::write(&file, lost)?;
        let report = shop.run(&["catch-up", "--json", &file.to_string_lossy()]).await?.json()?;
        assert_eq!(column(&report["leftOut"], "line"), left_out);
        assert_eq!(shop.available(mug).await?, available);
    }
    Ok(())
}

#[tokio::test]
async fn resume_says_when_versions_would_fall() -> Result<()> {
    let shop = shop().await?;
    let ahead = DateTime::from_millis(minutes_ago(-60).as_millisecond());
    let mark = |at| doc! { "$set": { "mark": at } };
    let shared = shop.collection("Stockroom");
    shared.update_one(doc! { "_id": "schema" }, mark(ahead)).await?;
    shop.start().await?.terminate().await?;
    shared.update_one(doc! { "_id": "schema" }, mark(DateTime::now())).await?;

    let resumed = shop.cli_json("resume").await?;
    assert!(resumed["wasWaiting"] == true && resumed["clockBehindUntil"].is_string(), "{resumed}");
    shop.start().await.map(drop)
}

#[tokio::test]
async fn a_repair_that_meets_a_missing_product_does_not_balance_the_books() -> Result<()> {
    let (shop, _instance, [mug, pen]) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let ([of_missing, of_deleted, without_lines], orders) = ([id(), id(), id()], Orders(&shop));
    shop.ask(&delete(pen)).await?;
    orders.store(of_missing, "Completed", (id(), 2)).await?;
    orders.store(of_deleted, "Approved", (pen, 2)).await?;
    shop.send(&Message::approved(without_lines)).await?;
    shop.await_state(without_lines, "approved").await?;

    let repaired = shop.cli(&format!("verify {} --repair --yes", orders.arguments())).await?;
    let after = format!("Found after the repairs: sold_without_product {of_missing}");
    assert!(repaired.stdout.contains("sold_without_lines"), "{repaired:?}");
    assert!(
        repaired.stderr.contains(&after) && repaired.stderr.contains("left: 2"),
        "{repaired:?}"
    );

    shop.ask(&Message::reserve(without_lines, &[(mug, 1)])).await?;
    let found = shop.cli("verify --json").await?.json()?;
    assert_eq!(column(&found["findings"], "subject"), json!([of_missing]));
    assert_eq!(shop.numbers(mug).await?, (4, 1, 0));
    Ok(())
}

/// The documents of each collection, in the order of their ids.
async fn read_database(shop: &Shop) -> Result<BTreeMap<String, Vec<Document>>> {
    let mut collections = BTreeMap::new();
    for name in shop.database.list_collection_names().await? {
        let documents = shop.collection(&name).find(doc! {}).sort(doc! { "_id": 1 }).await?;
        collections.insert(name, documents.try_collect().await?);
    }
    Ok(collections)
}

/// Dumps the shop's database, restores it as another with `flags`, and compares the two.
async fn assert_restores_completely(shop: &Shop, flags: &[&str]) -> Result<Shop> {
    let (directory, copy) = (Scratch::new()?, Shop::unmigrated(&shop.endpoints, PROGRAM).await?);
    let archive = format!("--archive={}", directory.path().join("backup").display());
    let (from, to) = (format!("--nsFrom={}.*", shop.name), format!("--nsTo={}.*", copy.name));
    for (program, arguments) in [
        ("mongodump", vec!["--db", &shop.name]),
        ("mongorestore", [&[&*from, &*to], flags].concat()),
    ] {
        let mut command = tokio::process::Command::new(tools::find(program, "mongo-tools")?);
        command.args(["--uri", &shop.endpoints.mongo, &archive]).args(arguments);
        let output = command.output().await?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(read_database(&copy).await?, read_database(shop).await?);
    Ok(copy)
}

#[tokio::test]
async fn plain_restore_of_an_upgraded_database_has_every_document() -> Result<()> {
    for format in [1, 2] {
        let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
        load_fixture(&shop, format, jiff::SignedDuration::ZERO).await?;
        // No conversion can read these two.
        let unreadable = doc! { "steps": "damaged", "expiry": 1 };
        for collection in ["Reservations", "Movements"] {
            shop.collection(collection).insert_one(&unreadable).await?;
        }
        if format == 2 {
            add_format_2_validators(&shop).await?;
        }
        shop.cli("migrate").await?.success()?;
        assert_restores_completely(&shop, &[]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn restore_after_a_hand_back_has_every_document_and_resume_creates_the_indexes() -> Result<()>
{
    let (shop, mut instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (order, orders) = (id(), Orders(&shop));
    shop.ask(&Message::reserve(order, &[(mug, 2)])).await?;
    orders.store(order, "Approved", (mug, 2)).await?;
    instance.terminate().await?;
    shop.cli("hand-back").await?.success()?;
    assert_restores_completely(&shop, &[]).await?;

    shop.cli(&format!("adopt {}", orders.arguments())).await?.success()?;
    let copy = assert_restores_completely(&shop, &["--noIndexRestore"]).await?;
    copy.cli("resume").await?.success()?;
    assert_eq!(column(&copy.cli_json("reservation list").await?, "orderId"), json!([order]));
    Ok(())
}
