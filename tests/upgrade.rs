//! Upgrades, and the fence that keeps out instances which should no longer write.
//!
//! `formats/1.jsonl` was recorded from the binary of commit a6a7f71: the documents that it stored,
//! what its command line printed of them, and how it answered each command's redelivery.
//! `formats/2.jsonl` has the same from the source of commit 3207e63.

use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use lapin::{
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
};
use mongodb::bson::{Bson, DateTime};

use crate::{
    dshop::Orders,
    races::{Attempt, reserve_one},
    support::*,
};

const RELEASED_MIGRATIONS: [&str; 2] = [
    include_str!("../migrations/0001_collections_and_indexes.json"),
    include_str!("../migrations/0002_quantities_and_journal.json"),
];

const TEA: Uuid = uuid::uuid!("00000105-0000-4000-8000-000000000105");

fn recorded(member: &str) -> impl Iterator<Item = Value> {
    read_fixture(1, member)
}

/// The lines of that format's fixture that have `member`.
fn read_fixture(format: usize, member: &str) -> impl Iterator<Item = Value> {
    let text = std::fs::read_to_string(format!("tests/formats/{format}.jsonl")).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.into_iter().filter(move |line| line.get(member).is_some())
}

fn text<'a>(line: &'a Value, member: &str) -> &'a str {
    line[member].as_str().unwrap()
}

fn postpone(value: &mut Bson, by: SignedDuration) {
    match value {
        Bson::DateTime(time) => {
            *time = DateTime::from_millis(time.timestamp_millis() + by.as_millis() as i64);
        }
        Bson::Array(all) => all.iter_mut().for_each(|value| postpone(value, by)),
        Bson::Document(all) => all.iter_mut().for_each(|(_, value)| postpone(value, by)),
        _ => {}
    }
}

async fn shop_of_format_1(later_by: SignedDuration) -> Result<Shop> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    load_fixture(&shop, 1, later_by).await?;
    Ok(shop)
}

/// Stores a database as the release of that `format` created it, so without validators.
pub async fn load_fixture(shop: &Shop, format: usize, time_offset: SignedDuration) -> Result<()> {
    for migration in &RELEASED_MIGRATIONS[..format] {
        for command in serde_json::from_str::<Vec<Document>>(migration)? {
            if !command.contains_key("collMod") {
                shop.database.run_command(command).await?;
            }
        }
    }
    for line in read_fixture(format, "document") {
        let mut document: Document = serde_json::from_str(&line["document"].to_string())?;
        document.iter_mut().for_each(|(_, value)| postpone(value, time_offset));
        shop.collection(text(&line, "collection")).insert_one(document).await?;
    }
    Ok(())
}

/// Adds the validators that 0.2.0 left after an upgrade, and an inbox record that they reject.
pub async fn add_format_2_validators(shop: &Shop) -> Result<()> {
    for collection in ["Inbox", "ProductRecords"] {
        let line = recorded("document").find(|line| line["collection"] == collection);
        let document = line.context("no such document")?["document"].to_string();
        let mut document: Document = serde_json::from_str(&document)?;
        document.extend(by_id(id()));
        shop.collection(collection).insert_one(document).await?;
    }
    for command in serde_json::from_str::<Vec<Document>>(RELEASED_MIGRATIONS[1])? {
        shop.database.run_command(command).await?;
    }
    shop.validate("Inbox", doc! { "format": { "$gte": 2 } }).await
}

async fn create_format_2_shop() -> Result<Shop> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    load_fixture(&shop, 2, SignedDuration::ZERO).await?;
    Ok(shop)
}

async fn read_collection(shop: &Shop, collection: &str) -> Result<Vec<Document>> {
    Ok(shop.collection(collection).find(doc! {}).await?.try_collect().await?)
}

#[tokio::test]
async fn format_2_is_upgraded_without_a_rewrite_and_replays_as_before() -> Result<()> {
    let shop = create_format_2_shop().await?;
    let read_inventory = async || {
        anyhow::Ok([
            read_collection(&shop, "Reservations").await?,
            read_collection(&shop, "Movements").await?,
            read_collection(&shop, "Products").await?,
        ])
    };
    let before = read_inventory().await?;
    let applied = shop.cli_json("migrate").await?;
    assert_eq!(applied["applied"], json!(["0003_restorable_validators_and_sessions"]));
    assert_eq!(read_inventory().await?, before);

    let _instance = shop.start().await?;
    for line in read_fixture(2, "send") {
        let command = Message::raw(text(&line, "send"), text(&line, "body"))
            .with_id(text(&line, "id"))
            .created_at(text(&line, "createdAt").parse()?);
        let reply = shop.ask(&command).await?;
        assert_eq!(reply.routing_key, text(&line, "answer"), "{line}");
        assert_eq!(known_of(&reply.json(), &line["answerBody"]), line["answerBody"]);
    }
    for line in read_fixture(2, "run") {
        let printed = shop.cli_json(text(&line, "run")).await?;
        assert_eq!(known_of(&printed, &line["printed"]), line["printed"], "{}", line["run"]);
    }
    shop.cli("verify").await?.success()?;

    let mut events = shop.listen_to(&["products.backorder_filled"]).await?;
    shop.cli("stock adjust KETTLE 3 --location main").await?.success()?;
    assert_eq!(events.next().await?.json()["orderId"], "backordered");
    Ok(())
}

#[tokio::test]
async fn format_2_instance_cannot_commit_after_the_upgrade() -> Result<()> {
    let shop = create_format_2_shop().await?;
    let mut record = shop.collection("Inbox").find_one(doc! {}).await?.context("empty inbox")?;
    shop.cli("migrate").await?.success()?;

    // Each of its transactions that writes inserts such a record.
    record.extend(by_id(id()));
    let error = shop.collection("Inbox").insert_one(record).await.unwrap_err();
    assert!(error.to_string().contains("failed validation"), "{error}");
    Ok(())
}

#[tokio::test]
async fn blocked_migration_times_out_and_resumes() -> Result<()> {
    let shop = create_format_2_shop().await?;
    let mut transaction = shop.database.client().start_session().await?;
    transaction.start_transaction().await?;
    shop.collection("Inbox").insert_one(by_id(id())).session(&mut transaction).await?;

    let output = shop.cli("migrate").await?;
    assert!(output.code == 3 && output.stderr.contains("no progress"), "{output:?}");

    transaction.abort_transaction().await?;
    shop.cli("migrate").await?.success()?;
    shop.cli("verify").await?.success().map(drop)
}

/// The recorded shop has sold more pens than it has, and one product that it never had.
async fn check_books_agree(shop: &Shop) -> Result<()> {
    let found = shop.cli("verify --json").await?.json()?;
    assert_eq!(
        column(&found["findings"], "kind"),
        json!(["shortfall", "sold_without_product"]),
        "{found}"
    );
    Ok(())
}

#[tokio::test]
async fn everything_of_format_1_reads_and_replays_as_before() -> Result<()> {
    let shop = shop_of_format_1(SignedDuration::ZERO).await?;
    let too_early = shop.cli("reservation list").await?;
    assert!(too_early.code == 2 && too_early.stderr.contains("stockroom migrate"), "{too_early:?}");

    let _instance = shop.start().await?;
    for line in recorded("send") {
        let command = Message::raw(text(&line, "send"), text(&line, "body"))
            .with_id(text(&line, "id"))
            .created_at(text(&line, "createdAt").parse()?);
        let answer = shop.ask(&command).await?;
        assert_eq!(
            (&*answer.routing_key, &answer.json()),
            (text(&line, "answer"), &line["answerBody"])
        );
    }
    for line in recorded("run") {
        let printed = shop.cli_json(text(&line, "run")).await?;
        assert_eq!(known_of(&printed, &line["printed"]), line["printed"], "{}", line["run"]);
    }
    check_books_agree(&shop).await
}

/// The broker refuses a declaration whose arguments differ from the queue's.
#[tokio::test]
async fn the_queue_of_the_first_release_is_used_as_it_is_with_its_backlog() -> Result<()> {
    let shop = shop_of_format_1(SignedDuration::ZERO).await?;
    let (link, mut answers) = (shop.link().await?, shop.listen().await?);
    let mut arguments = FieldTable::default();
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(50));
    for (name, value) in [
        ("x-queue-type", "quorum"),
        ("x-dead-letter-exchange", &shop.queue(".dead-letters")),
        ("x-dead-letter-strategy", "at-least-once"),
        ("x-overflow", "reject-publish"),
    ] {
        arguments.insert(name.into(), xtask::amqp::text(value));
    }
    let durable = QueueDeclareOptions::durable();
    link.channel.queue_declare(shop.name.as_str().into(), durable, arguments).await?;
    link.bind(&shop.name, &shop.products_exchange, "products.reserve_products").await?;
    shop.send(&Message::reserve(id(), &[(TEA, 1)])).await?;

    let _instance = shop.start().await?;
    assert_eq!(answers.next().await?.name(), "products_reserved");
    Ok(())
}

#[tokio::test]
async fn a_count_is_brought_forward_across_the_upgrade() -> Result<()> {
    let line = recorded("teaCountedAt").next().context("the count's time")?;
    let then: Timestamp = text(&line, "teaCountedAt").parse()?;
    let counted_at = minutes_ago(10);
    let shop = shop_of_format_1(counted_at.duration_since(then)).await?;
    let _instance = shop.start().await?;
    // Since then 5 have come, 2 have been shipped, and 7 are held.
    shop.ask(&adjust(TEA, "onHand", 50).with_member("countedAt", counted_at.to_string())).await?;
    assert_eq!(shop.numbers(TEA).await?, (46, 7, 0));
    check_books_agree(&shop).await
}

#[tokio::test]
async fn an_upgrade_resumes_after_a_kill_and_competing_instances_convert_each_order_once()
-> Result<()> {
    const COPIES: i64 = 30_000;
    let shop = shop_of_format_1(SignedDuration::ZERO).await?;
    let ledger = shop.collection("Reservations");
    let shipped = doc! { "lines.product": guid::to_bson(TEA), "lines.units": 3 };
    let shipped = ledger.find_one(shipped).await?.context("no shipped order")?;
    let copy = |_| shipped.clone().into_iter().chain(by_id(id())).collect::<Document>();
    ledger.insert_many((0..COPIES).map(copy)).await?;

    let mut first = shop.spawn(&[])?;
    let converted = async |yes| ledger.count_documents(doc! { "format": { "$exists": yes } }).await;
    eventually("it has begun", async || Ok(converted(true).await? > 0)).await?;
    first.kill();
    assert!(converted(false).await? > 0, "it was killed too late");
    assert!(first.logs().contains("upgrading"), "{}", first.logs());

    let _instances = shop.start_many(2, &[]).await?;
    assert_eq!(converted(false).await?, 0);
    let sum = doc! { "$group": { "_id": null, "goods": { "$sum": "$goods" } } };
    let of_tea = doc! { "$match": { "product": guid::to_bson(TEA) } };
    let mut sums = shop.collection("Movements").aggregate([of_tea, sum]).await?;
    sums.advance().await?;
    assert_eq!(sums.current().get_i64("goods")?, 10 - 3 + 5 - 2 - 3 * COPIES);
    check_books_agree(&shop).await
}

#[tokio::test]
async fn an_earlier_build_can_write_nothing_once_the_upgrade_has_begun() -> Result<()> {
    let shop = shop_of_format_1(SignedDuration::ZERO).await?;
    let mut options = mongodb::options::ClientOptions::parse(&shop.endpoints.mongo).await?;
    options.app_name = Some(format!("stockroom/{}", shop.name));
    let client = mongodb::Client::with_options(options)?;
    let (theirs, mut frozen) = (client.database(&shop.name), client.start_session().await?);
    frozen.start_transaction().await?;
    theirs.collection("Inbox").insert_one(by_id(id())).session(&mut frozen).await?;

    shop.cli("migrate").await?.success()?;
    assert!(frozen.commit_transaction().await.is_err());
    for collection in ["Inbox", "Reservations", "Movements", "ProductRecords"] {
        let mut of_format_1 = recorded("document").filter(|line| line["collection"] == collection);
        let stored = of_format_1.next().context("a document")?["document"].to_string();
        let mut document: Document = serde_json::from_str(&stored)?;
        document.extend(by_id(id()));
        let refusal = theirs.collection(collection).insert_one(document).await.unwrap_err();
        assert!(refusal.to_string().contains("failed validation"), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn no_transaction_that_began_before_a_hand_back_commits_after_it() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let mug = shop.product(5).await?;
    instance.terminate().await?;
    let (store, orders) = (store_of(&shop).await?, Orders(&shop));
    orders.store(id(), "Canceled", (mug, 1)).await?;
    let reserve = async |transaction| {
        anyhow::Ok(
            Attempt::read(transaction, reserve_one(id(), mug)).await?.write().await.is_some(),
        )
    };
    assert!(reserve(store.begin(1).await?).await?);

    let (frozen, frozen_longer) = (store.begin(1).await?, store.begin(1).await?);
    shop.cli("hand-back").await?.success()?;
    assert!(!reserve(frozen).await?);
    shop.cli(&format!("adopt {}", orders.arguments())).await?.success()?;
    assert!(!reserve(frozen_longer).await?);
    assert_eq!(shop.available(mug).await?, 4);

    let _instance = shop.start().await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    Ok(())
}

#[tokio::test]
async fn an_instance_that_froze_as_it_committed_changes_nothing_after_a_hand_back() -> Result<()> {
    let shop = shop().await?;
    let (mug, Endpoints { mongo, rabbitmq }) = (shop.product(5).await?, &shop.endpoints);
    let (mongo, rabbitmq) = (Proxy::to(mongo).await?, Proxy::to(rabbitmq).await?);
    let settings = [("mongo.url", mongo.url()), ("rabbitmq.url", rabbitmq.url())];
    let mut instance = shop.start_with(&settings).await?;
    let stall = mongo.stall_before_next_commit();
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    stall.sprung().await?;
    instance.freeze();
    rabbitmq.cut();
    eventually("its delivery is back", async || Ok(shop.depth("").await? == 1)).await?;

    assert_eq!(shop.cli_json("hand-back").await?["forwarded"], 1);
    mongo.heal();
    instance.thaw();
    eventually("it has stopped", async || Ok(instance.exit_status().is_some())).await?;
    assert_eq!(shop.available(mug).await?, 5);
    Ok(())
}

/// Leaves out the members that `then` does not have.
fn known_of(now: &Value, then: &Value) -> Value {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => now
            .iter()
            .filter_map(|(name, now)| Some((name.clone(), known_of(now, then.get(name)?))))
            .collect(),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).map(|(now, then)| known_of(now, then)).collect()
        }
        _ => now.clone(),
    }
}
