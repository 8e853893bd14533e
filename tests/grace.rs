//! Only waiting for Orders' word uses a release's grace up, and it takes few passes.

use futures_util::StreamExt;
use xtask::{Rabbit, amqp::Link};

use crate::support::*;

const GRACE: (&str, &str) = ("orders.release_grace", "4s");

/// The last unit of a product, held by an order, in a shop that approves orders.
async fn last_unit_held(shop: &Shop) -> Result<(Uuid, Uuid)> {
    let (mug, order) = (shop.product(1).await?, id());
    shop.send(&Message::approved(id())).await?;
    shop.ask(&Message::reserve(order, &[(mug, 1)])).await?;
    Ok((mug, order))
}

async fn passes(instance: &Instance) -> Result<f64> {
    let waiting = [("command", "release_products"), ("outcome", "waiting")];
    instance.metric("stockroom_commands_total", &waiting).await
}

#[tokio::test]
async fn a_lock_on_the_ledger_entry_uses_no_grace_up() -> Result<()> {
    let (shop, instance) = running_with(&[GRACE]).await?;
    let ((mug, order), mut answers) = (last_unit_held(&shop).await?, shop.listen().await?);
    let mut lock = shop.lock("Reservations", order).await?;
    let strays = [(); 5].map(|()| Message::release(order, &[]));
    shop.send_all(&[&strays[..], &[Message::approved(order)]].concat()).await?;
    eventually("a grace has gone by", async || Ok(passes(&instance).await? >= 35.0)).await?;
    lock.abort_transaction().await?;
    assert_eq!(count_of("order_approved", &answers.take(5).await?), 5);
    assert_eq!(shop.numbers(mug).await?, (0, 1, 0));
    Ok(())
}

/// As an instance does that is frozen, or is connected to a frozen node.
#[tokio::test]
async fn a_consumer_that_sits_on_an_approval_uses_no_grace_up() -> Result<()> {
    let shop = shop().await?;
    let mut first = shop.start().await?;
    let ((_, order), mut answers) = (last_unit_held(&shop).await?, shop.listen().await?);
    first.terminate().await?;
    let silent = Link::open(&shop.endpoints.rabbitmq).await?;
    let mut hidden = silent.consume(&shop.name, 1).await?;
    shop.send(&Message::approved(order)).await?;
    hidden.next().await.context("the approval")??;

    let (instance, stray) = (shop.start_with(&[GRACE]).await?, Message::release(order, &[]));
    shop.send(&stray).await?;
    eventually("two graces have gone by", async || Ok(passes(&instance).await? >= 6.0)).await?;
    silent.channel.close(200, "back".into()).await?;
    assert_eq!(answers.answer_to(&stray).await?.outcome(), "order_approved");
    Ok(())
}

#[tokio::test]
async fn releases_sit_their_grace_out_in_a_few_passes() -> Result<()> {
    const RELEASES: usize = 500;
    let (shop, instance) = running_with(&[("orders.release_grace", "15s")]).await?;
    let (mug, mut answers) = (shop.product(1_000).await?, shop.listen().await?);
    let orders: Vec<_> = (0..RELEASES).map(|_| id()).collect();
    let reserves = orders.iter().map(|order| Message::reserve(*order, &[(mug, 1)]));
    let releases = orders.iter().map(|order| Message::release(*order, &[]));
    let all: Vec<_> =
        [Message::approved(id())].into_iter().chain(reserves).chain(releases).collect();
    let sent = std::time::Instant::now();
    shop.send_all(&all).await?;
    let answers = answers.take(2 * RELEASES).await?;
    assert_eq!(count_of("products_released", &answers), RELEASES);
    assert!(answers[RELEASES].arrived - sent >= Duration::from_secs(15), "the grace was cut short");
    assert!(passes(&instance).await? <= 6.0 * RELEASES as f64);
    Ok(())
}

#[tokio::test]
async fn a_policys_routing_key_does_not_garble_what_waits_or_dies() -> Result<()> {
    let rabbit = Rabbit::start().await?;
    let policy = r#"{"dead-letter-routing-key":"dead"}"#;
    rabbit.ctl(&["set_policy", "--apply-to", "queues", "all", ".*", policy]).await?;
    let shop = Shop::on(&Endpoints::shared()?.with_rabbitmq(rabbit.url()), PROGRAM).await?;
    let mut instance = shop.start_with(&[("orders.release_grace", "8s")]).await?;
    let (mug, order) = last_unit_held(&shop).await?;

    let (link, copies) = (shop.link().await?, shop.own_queue(&shop.queue(".copies")));
    link.declare_queue(&copies, xtask::amqp::QueueKind::Classic).await?;
    link.bind(&copies, &shop.queue(".waiting"), "").await?;
    let urgent = Message::release(order, &[]).with_properties(|sent| sent.with_priority(7));
    assert_eq!(shop.outcome(&urgent).await?, "products_released");
    let copy = xtask::Listener::start(&rabbit.url(), copies).next().await?;
    assert_eq!(*copy.properties.priority(), Some(7));

    instance.terminate().await?;
    shop.send(&Message::reserve(order, &[(mug, 1)])).await?;
    let letter = link.channel.basic_get(shop.queue("").into(), Default::default()).await?;
    letter.context("the reserve")?.reject(Default::default()).await?;
    eventually("it is dead", async || Ok(shop.depth(".dead-letters").await? == 1)).await?;
    let listed = shop.cli_json("dead-letters list").await?;
    assert_eq!(listed[0]["routingKey"], "products.reserve_products");
    Ok(())
}
