//! What DShop's other services, and its documents, need of us.

use lapin::types::AMQPValue;
use mongodb::bson::{Binary, Bson, spec::BinarySubtype};

use crate::support::*;

#[tokio::test]
async fn an_answer_carries_its_commands_context_and_nothing_foreign() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (shop.product(5).await?, id());
    let context = format!(
        r#"{{"$id":"3","id":"{}","name":"","createdAt":"2020-05-06T07:08:09.1234567Z"}}"#,
        id()
    );
    let command = Message::reserve(order, &[(mug, 2)])
        .with_context(&context)
        .with_header("attempt", AMQPValue::LongUInt(1))
        .with_properties(|properties| {
            properties.with_correlation_id("c-1".into()).with_reply_to("elsewhere".into())
        });
    let answer = shop.ask(&command).await?;

    assert_eq!(answer.routing_key, "products.products_reserved");
    assert_eq!(answer.json(), json!({ "orderId": order, "products": { mug.to_string(): 2 } }));
    let properties = &answer.properties;
    assert_eq!(properties.content_type().as_ref().context("type")?.as_str(), "application/json");
    assert_eq!(properties.correlation_id().as_ref().context("correlation")?.as_str(), "c-1");
    assert_eq!((*properties.delivery_mode(), properties.reply_to()), (Some(2), &None));
    assert_eq!(answer.text_header("message_context"), Some(&*context));
    let headers: Vec<_> = properties
        .headers()
        .as_ref()
        .context("headers")?
        .inner()
        .keys()
        .map(|name| name.as_str())
        .collect();
    assert_eq!(headers, ["causation_id", "message_context"]);
    Ok(())
}

#[tokio::test]
async fn a_missing_or_unreadable_context_is_replaced() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, mut answers) = (shop.product(50).await?, shop.listen().await?);
    let reserve = || Message::reserve(id(), &[(mug, 1)]);
    for command in [
        reserve().with_properties(|_| Default::default()),
        reserve().with_context("not json"),
        reserve().with_context(r#"{"id":"not a guid"}"#),
        reserve().with_context(&format!(r#"{{"name":"{}"}}"#, "x".repeat(100_000))),
        reserve().with_header("message_context", AMQPValue::LongUInt(7)),
        reserve()
            .with_header("message_context", AMQPValue::LongString(vec![b'{', 0xff, b'}'].into())),
    ] {
        shop.send(&command).await?;
        let answer = answers.next().await?;
        let context: Value =
            serde_json::from_str(answer.text_header("message_context").context("a long string")?)?;
        assert_eq!(answer.name(), "products_reserved");
        assert!(
            Uuid::parse_str(context["id"].as_str().context("id")?).is_ok()
                && !answer.id().is_empty()
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_observer_and_a_waiting_command_line_take_nothing_from_the_saga() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (shop.product(5).await?, id());
    let (mut saga, mut observer) = (shop.listen().await?, shop.listen().await?);
    assert_eq!(
        shop.cli_json(&format!("reserve {order} {mug}=1")).await?["event"],
        "products_reserved"
    );
    assert_eq!([saga.next().await?.subject(), observer.next().await?.subject()], [Some(order); 2]);
    Ok(())
}

#[tokio::test]
async fn an_answer_that_no_queue_takes_is_counted_and_can_be_had_again() -> Result<()> {
    let (shop, instance) = running().await?;
    let command = Message::reserve(id(), &[(shop.product(5).await?, 1)]);
    shop.send(&command).await?;
    eventually("it is warned about", async || Ok(instance.logs().contains("no queue took")))
        .await?;
    assert_eq!(instance.metric("stockroom_unrouted_answers_total", &[]).await?, 1.0);
    assert!(shop.ask(&command).await?.is_replay());
    Ok(())
}

#[tokio::test]
async fn dshops_documents_are_read_as_they_are_and_keep_their_shape() -> Result<()> {
    let (shop, _instance) = running().await?;
    let products = shop.collection("Products");
    for (last, quantity) in (0..).zip([
        Bson::Int32(10),
        Bson::Int64(10),
        Bson::Double(10.0),
        Bson::Decimal128("10.0".parse()?),
    ]) {
        // .NET stores the first three groups backwards.
        let product = Uuid::from_bytes([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, last]);
        let stored_id = Binary {
            subtype: BinarySubtype::UuidOld,
            bytes: vec![3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, last],
        };
        products
            .insert_one(
                doc! { "_id": &stored_id, "name": "mug", "quantity": quantity, "colour": ["red"] },
            )
            .await?;
        assert_eq!(
            shop.outcome(&Message::reserve(id(), &[(product, 3)])).await?,
            "products_reserved"
        );
        let stored = products.find_one(doc! { "_id": stored_id }).await?.context("product")?;
        assert_eq!(
            (stored.get("quantity"), stored.get_array("colour")?.len()),
            (Some(&Bson::Int32(7)), 1)
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_order_can_be_followed_through_the_log_by_its_id() -> Result<()> {
    let (shop, mut instance) = running_with(&[("log.format", "json")]).await?;
    let order = id();
    shop.send_all(&[
        Message::reserve(order, &[(shop.product(5).await?, 1)]),
        Message::approved(order),
    ])
    .await?;
    shop.ask(&Message::release(order, &[])).await?;
    instance.terminate().await?;
    let lines: Vec<Value> =
        instance.logs().lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let story: Vec<_> = lines
        .iter()
        .filter(|line| line["order"] == json!(order))
        .map(|line| &line["message"])
        .collect();
    assert_eq!(story, ["reserve_products done", "order_approved done", "release_products refused"]);
    Ok(())
}
