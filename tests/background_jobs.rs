//! The outbox with bounded subscribers, failures of background jobs, and the periodic `product_updated`.

use std::collections::HashSet;

use lapin::{
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
};
use mongodb::bson::DateTime;
use xtask::Listener;

use crate::{dshop::Orders, support::*};

const EVENT_COUNT: usize = 400;
const QUEUE_CAPACITY: i32 = 125;

async fn declare_bounded_queue(shop: &Shop, routing_key: &str) -> Result<String> {
    let (link, queue) = (shop.link().await?, shop.own_queue(&shop.queue(".bounded")));
    let mut arguments = FieldTable::default();
    arguments.insert("x-max-length".into(), AMQPValue::LongInt(QUEUE_CAPACITY));
    arguments.insert("x-overflow".into(), xtask::amqp::text("reject-publish"));
    let options = QueueDeclareOptions::durable();
    link.channel.queue_declare(queue.as_str().into(), options, arguments).await?;
    link.bind(&queue, &shop.products_exchange, routing_key).await?;
    Ok(queue)
}

/// Reads until there has been an event for each subject, and returns the number of events.
async fn receive_all_subjects(listener: &mut Listener) -> Result<usize> {
    let (mut subjects, mut event_count) = (HashSet::new(), 0);
    eventually("every subject has had an event", async || {
        let events = listener.drain();
        event_count += events.len();
        subjects.extend(events.iter().map(Received::subject));
        Ok(subjects.len() == EVENT_COUNT)
    })
    .await?;
    Ok(event_count)
}

async fn wait_for_failures(instance: &Instance, task: &str, count: f64) -> Result<()> {
    eventually("the job has failed", async || {
        Ok(instance.metric("stockroom_job_failures_total", &[("task", task)]).await? >= count)
    })
    .await?;
    let is_warning = |line: &str| line.contains("WARN") && line.contains(&format!("\"{task}\""));
    eventually("it is logged", async || Ok(instance.logs().lines().any(is_warning))).await
}

async fn wait_for_gauge(instance: &Instance, name: &str, is_positive: bool) -> Result<()> {
    eventually(name, async || Ok((instance.metric(name, &[]).await? > 0.0) == is_positive)).await
}

/// While `bounded_queue` is full, `unbounded` gets each event once, and one probe for each retry.
/// Once it is consumed, it gets every event too.
async fn assert_retries_are_bounded(
    (shop, instance): (&Shop, &Instance),
    task: &str,
    bounded_queue: String,
    mut unbounded: Listener,
) -> Result<()> {
    let mut event_count = receive_all_subjects(&mut unbounded).await?;
    wait_for_failures(instance, task, 2.0).await?;
    wait_for_gauge(instance, "stockroom_outbox_lag_seconds", true).await?;
    event_count += unbounded.drain().len();
    assert!(event_count < EVENT_COUNT + 50, "{event_count} events");

    receive_all_subjects(&mut Listener::start(&shop.endpoints.rabbitmq, bounded_queue)).await?;
    wait_for_gauge(instance, "stockroom_outbox_lag_seconds", false).await?;
    event_count += unbounded.drain().len();
    assert!(event_count < 3 * EVENT_COUNT, "{event_count} events");
    Ok(())
}

#[tokio::test]
async fn bounded_subscriber_gets_every_backorder_filled_without_flooding_others() -> Result<()> {
    let (shop, instance, [kettle]) = shop_with([("kettle", 0)]).await?;
    let settings = json!({ "id": kettle, "backorderLimit": EVENT_COUNT });
    shop.ask(&Message::command("configure_product", settings)).await?;
    let mut replies = shop.listen().await?;
    shop.send_all(&orders_for(kettle, EVENT_COUNT)).await?;
    replies.take(EVENT_COUNT).await?;

    let bounded_queue = declare_bounded_queue(&shop, "products.backorder_filled").await?;
    let unbounded = shop.listen_to(&["products.backorder_filled"]).await?;
    shop.send(&adjust(kettle, "delta", EVENT_COUNT as i64)).await?;
    assert_retries_are_bounded((&shop, &instance), "outbox", bounded_queue, unbounded).await
}

#[tokio::test]
async fn bounded_subscriber_gets_every_status_change_without_flooding_others() -> Result<()> {
    let (shop, instance) = running().await?;
    let products: Vec<_> = (0..EVENT_COUNT).map(|_| Product::new(1)).collect();
    shop.seed(&products).await?;
    let bounded_queue = declare_bounded_queue(&shop, "products.stock_status_changed").await?;
    let unbounded = shop.listen_to(&["products.stock_status_changed"]).await?;
    let lines: Vec<_> = products.iter().map(|product| (product.id, 1)).collect();
    shop.ask(&Message::reserve(id(), &lines)).await?;
    assert_retries_are_bounded((&shop, &instance), "stock_events", bounded_queue, unbounded).await
}

#[tokio::test]
async fn status_changes_that_a_crash_left_unsent_do_not_wait_for_a_full_subscriber() -> Result<()> {
    let shop = shop().await?;
    let products: Vec<_> = (0..EVENT_COUNT).map(|_| Product::new(0)).collect();
    shop.seed(&products).await?;
    let build_unsent = |product: &Product| {
        doc! {
            "_id": guid::to_bson(product.id), "status": "out_of_stock", "previous": "in_stock",
            "version": 1, "owesStatus": true, "due": DateTime::now(),
        }
    };
    shop.collection("Announced").insert_many(products.iter().map(build_unsent)).await?;
    shop.full_subscriber_of("products.stock_status_changed").await?;
    let mut unbounded = shop.listen_to(&["products.stock_status_changed"]).await?;
    let _instance = shop.start().await?;
    receive_all_subjects(&mut unbounded).await.map(drop)
}

async fn list_failed_checks(shop: &Shop) -> Result<Value> {
    let checks = shop.cli("doctor --json").await?.json()?;
    let failed = checks.as_array().context("no checks")?.iter().filter(|check| check["ok"] != true);
    Ok(column(&failed.cloned().collect(), "check"))
}

#[tokio::test]
async fn failing_expiry_is_logged_counted_and_found_by_doctor() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    let order = id();
    shop.ask(&Message::reserve(order, &[(mug, 1)]).with_member("expiresIn", 900)).await?;
    shop.validate("Reservations", doc! { "claims": { "$exists": false } }).await?;
    let expired_at = DateTime::from_millis(minutes_ago(10).as_millisecond());
    let update = doc! { "$set": { "expiresAt": expired_at } };
    shop.collection("Reservations").update_one(by_id(order), update).await?;

    wait_for_failures(&instance, "expiry", 1.0).await?;
    wait_for_gauge(&instance, "stockroom_expiry_lag_seconds", true).await?;
    assert_eq!(list_failed_checks(&shop).await?, json!(["expiry"]));

    shop.validate("Reservations", doc! {}).await?;
    shop.await_state(order, "released").await?;
    assert_eq!(list_failed_checks(&shop).await?, json!([]));
    Ok(())
}

#[tokio::test]
async fn doctor_finds_a_stalled_outbox() -> Result<()> {
    let (shop, _instance, [kettle]) = shop_with([("kettle", 0)]).await?;
    let settings = json!({ "id": kettle, "backorderLimit": 1 });
    shop.ask(&Message::command("configure_product", settings)).await?;
    shop.ask(&Message::reserve(id(), &[(kettle, 1)])).await?;
    shop.full_subscriber_of("products.backorder_filled").await?;
    shop.send(&adjust(kettle, "delta", 1)).await?;

    let created_at = DateTime::from_millis(minutes_ago(10).as_millisecond());
    eventually("doctor reports the outbox", async || {
        shop.collection("Outbox")
            .update_many(doc! {}, doc! { "$set": { "at": created_at } })
            .await?;
        Ok(list_failed_checks(&shop).await? == json!(["outbox"]))
    })
    .await
}

/// Reserves 2 and then 3 of the 10 mugs, and expects one `product_updated` for both.
async fn assert_refreshed_once(shop: &Shop, mug: Uuid) -> Result<()> {
    let mut events = shop.listen_to(&["products.product_updated"]).await?;
    let settings = json!({ "id": mug, "sku": "MUG" });
    shop.ask(&Message::command("configure_product", settings)).await?;
    for quantity in [2, 3] {
        shop.ask(&Message::reserve(id(), &[(mug, quantity)])).await?;
    }
    let event = events.next().await?.json();
    assert_eq!(
        [&event["id"], &event["sku"], &event["quantity"]],
        [&json!(mug), &json!("MUG"), &json!(5)]
    );
    eventually("no refresh is pending", async || Ok(count_refreshes(shop).await? == 0)).await?;
    assert!(events.next_within(SILENCE).await.is_none());
    Ok(())
}

async fn count_refreshes(shop: &Shop) -> Result<u64> {
    Ok(shop
        .collection("Announced")
        .count_documents(doc! { "refresh": { "$exists": true } })
        .await?)
}

#[tokio::test]
async fn adopted_product_gets_one_product_updated_from_several_instances() -> Result<()> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    let mug = shop.product(10).await?;
    shop.cli("adopt --no-open-orders").await?.success()?;
    let _instances = shop.start_many(2, &[]).await?;
    assert_refreshed_once(&shop, mug).await
}

#[tokio::test]
async fn product_is_refreshed_where_orders_is_read_even_without_stock_events() -> Result<()> {
    let shop = shop().await?;
    let mug = shop.product(10).await?;
    Orders(&shop).store(id(), "Canceled", (mug, 1)).await?;
    let settings = [("orders.database", &*shop.name), ("products.announce_stock", "false")];
    let _instance = shop.start_with(&settings).await?;
    assert_refreshed_once(&shop, mug).await
}

#[tokio::test]
async fn shop_without_dshop_schedules_no_refresh() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 10)]).await?;
    shop.ask(&Message::reserve(id(), &[(mug, 2)])).await?;
    let outbox = shop.collection("Outbox");
    eventually("the outbox is empty", async || Ok(outbox.count_documents(doc! {}).await? == 0))
        .await?;
    assert_eq!(count_refreshes(&shop).await?, 0);
    Ok(())
}
