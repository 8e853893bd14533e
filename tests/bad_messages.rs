//! Whatever the broker carries, it is dealt with and holds up no good message.

use lapin::types::{AMQPValue, FieldArray};

use crate::support::*;

#[tokio::test]
async fn faulty_messages_are_answered_where_possible_and_dead_lettered_intact() -> Result<()> {
    let (shop, instance) = running().await?;
    let (mug, order, mut answers) = (shop.product(10).await?, id(), shop.listen().await?);
    let first = Message::reserve(order, &[(mug, 1)]);
    shop.send(&first).await?;
    answers.next().await?;

    let reserve = |body: Vec<u8>| Message::raw("products.reserve_products", body);
    let faulty = [
        (reserve(b"\xff\x00 secret".into()), "invalid_message", false),
        (reserve(Vec::new()), "invalid_message", false),
        (reserve("[".repeat(500_000).into()), "invalid_message", false),
        (Message::raw("orders.order_approved", "{}"), "invalid_message", false),
        (
            reserve(format!(r#"{{"orderId":"{}","products":{{"secret\tkey":1}}}}"#, id()).into()),
            "invalid_message",
            true,
        ),
        (Message::reserve(order, &[(mug, 2)]), "order_conflict", true),
        (Message::reserve(id(), &[(mug, 1)]).with_id(first.id()), "message_conflict", true),
        (
            Message::reserve(id(), &[(mug, 1)]).with_member("padding", "secret".repeat(200_000)),
            "message_too_large",
            true,
        ),
        (
            Message::reserve(id(), &(0..5_001).map(|_| (id(), 1)).collect::<Vec<_>>()),
            "message_too_large",
            true,
        ),
    ];
    shop.send_all(&faulty.iter().map(|case| case.0.clone()).collect::<Vec<_>>()).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");

    let dead = shop.take_dead_letters(faulty.len()).await?;
    assert_eq!(dead.len(), faulty.len());
    for ((message, code, answered), letter) in faulty.iter().zip(dead) {
        assert!(letter.body == message.body && letter.id() == message.id());
        assert_eq!(
            [letter.text_header("code"), letter.text_header("original_routing_key")],
            [Some(*code), Some(&*message.routing_key)]
        );
        assert!(!letter.text_header("reason").context("reason")?.contains("secret"));
        letter.text_header("dead_lettered_at").context("time")?.parse::<jiff::Timestamp>()?;
        if *answered {
            assert_eq!(answers.next().await?.outcome(), *code);
        }
    }
    assert_eq!(shop.available(mug).await?, 8);
    assert!(!instance.logs().contains("secret"));
    Ok(())
}

#[tokio::test]
async fn a_refusal_that_records_nothing_can_be_corrected() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order) = (shop.product(10).await?, id());
    for (lines, outcome) in [
        (&[(mug, -5)][..], "invalid_product_quantity"),
        (&[], "no_products"),
        (&[(mug, 5)], "products_reserved"),
    ] {
        assert_eq!(
            shop.outcome(&Message::reserve(order, lines).with_id("the same id")).await?,
            outcome
        );
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn an_order_of_5000_lines_is_within_the_limit() -> Result<()> {
    let (shop, _instance) = running().await?;
    let products: Vec<_> = (0..5_000).map(|_| Product::new(1)).collect();
    shop.seed(&products).await?;
    let (order, lines) = (id(), products.iter().map(|product| (product.id, 1)).collect::<Vec<_>>());
    assert_eq!(shop.ask(&Message::reserve(order, &lines)).await?.lines().len(), 5_000);
    assert_eq!(shop.ask(&Message::release(order, &[])).await?.lines().len(), 5_000);
    shop.check_all_is_well().await
}

#[tokio::test]
async fn odd_properties_neither_break_an_answer_nor_lose_a_dead_letter() -> Result<()> {
    let (shop, instance) = running().await?;
    let mug = shop.product(10).await?;
    let odd = |message: Message| {
        message
            .with_id(&"é".repeat(127))
            .with_header("padding", xtask::amqp::text(&"x".repeat(120_000)))
            .with_header(
                "CC",
                AMQPValue::FieldArray(FieldArray::from(vec![xtask::amqp::text("nowhere")])),
            )
            .with_header("waited_ms", AMQPValue::LongLongInt(i64::MAX))
            .with_properties(|properties| {
                properties.with_expiration("600000".into()).with_user_id("guest".into())
            })
    };
    assert_eq!(shop.outcome(&odd(Message::reserve(id(), &[(mug, 1)]))).await?, "products_reserved");
    shop.send(&odd(Message::raw("products.release_products", "?"))).await?;
    let letter = shop.take_dead_letters(1).await?.remove(0);
    assert_eq!((letter.properties.expiration(), letter.header("CC")), (&None, None));
    assert!(!instance.logs().contains("not ready"));
    Ok(())
}

#[tokio::test]
async fn a_message_that_the_client_cannot_decode_goes_to_the_dead_letters_alone() -> Result<()> {
    let (shop, mut stopped) = running().await?;
    stopped.terminate().await?;
    let (mug, mut answers) = (shop.product(100).await?, shop.listen().await?);
    shop.send_all(&orders_for(mug, 10)).await?;
    shop.send_undecodable(&Message::reserve(id(), &[(mug, 50)])).await?;
    shop.send_all(&orders_for(mug, 10)).await?;
    let _instances = [shop.spawn(&[])?, shop.spawn(&[])?];

    eventually("it has gone", async || {
        Ok(shop.depth(".dead-letters").await? == 1 && shop.available(mug).await? == 80)
    })
    .await?;
    assert_eq!(count_of("products_reserved", &answers.take(20).await?), 20);

    // Nor does it hide the dead letters behind it.
    shop.send(&Message::raw("products.reserve_products", "?")).await?;
    eventually("there are two", async || Ok(shop.depth(".dead-letters").await? == 2)).await?;
    let listed = shop.cli("dead-letters list --json").await?.success()?;
    assert_eq!(listed.json()?[0]["code"], "invalid_message");
    assert!(listed.stderr.contains("cannot be decoded: 1"), "{}", listed.stderr);
    eventually("both are back", async || Ok(shop.depth(".dead-letters").await? == 2)).await
}

#[tokio::test]
async fn a_flood_of_huge_messages_is_refused_in_little_memory() -> Result<()> {
    const FLOOD: u32 = 200;
    let (shop, mut stopped) = running().await?;
    stopped.terminate().await?;
    let huge = Message::raw("products.reserve_products", vec![b' '; 2 << 20]);
    for _ in 0..FLOOD {
        shop.send(&huge).await?;
    }
    // The cap is on the data segment, and is well below the size of the flood.
    let mut capped = std::process::Command::new("sh");
    capped.args(["-c", "ulimit -d 300000 && exec \"$0\" serve", PROGRAM]).envs(shop.environment());
    capped
        .envs(["HTTP", "ADMIN"].map(|name| (format!("STOCKROOM__{name}__LISTEN"), "127.0.0.1:0")));
    let scratch = xtask::Scratch::new()?;
    let instance = xtask::Process::spawn(&mut capped, &scratch.path().join("log"))?;

    assert_eq!(
        shop.outcome(&Message::reserve(id(), &[(shop.product(1).await?, 1)])).await?,
        "products_reserved"
    );
    eventually("all are dead-lettered", async || Ok(shop.depth(".dead-letters").await? == FLOOD))
        .await?;
    let peak = instance.peak_resident_bytes()? >> 20;
    assert!(peak < 160, "{peak} MiB");
    Ok(())
}
