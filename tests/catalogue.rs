//! `create_product`, `update_product` and `delete_product`

use mongodb::bson::{Bson, spec::ElementType};

use crate::support::*;

#[tokio::test]
async fn a_created_product_is_stored_as_dshop_stores_it_and_announced_as_sent() -> Result<()> {
    let (shop, _instance) = running().await?;
    let pot = id();
    let command = create(pot, json!({ "quantity": 4 }));
    let sent = json!({ "id": pot, "name": " Tea Pot ", "description": " Żółty\n1 l ", "vendor": "ACME", "price": 19.5, "quantity": 4 });
    for (command, replay) in
        [(command.clone(), false), (command.clone(), true), (command.anew(), true)]
    {
        let answer = shop.ask(&command).await?;
        assert_eq!(
            (answer.name(), answer.json(), answer.is_replay()),
            ("product_created", sent.clone(), replay)
        );
    }
    shop.ask(&update(pot, json!({ "quantity": 5 }))).await?;

    let stored = shop.collection("Products").find_one(by_id(pot)).await?.context("product")?;
    let types: Vec<_> =
        stored.iter().map(|(name, value)| (name.as_str(), value.element_type())).collect();
    use ElementType::{Binary, DateTime, Decimal128, EmbeddedDocument, Int32, String};
    let names = [
        "_id",
        "createdDate",
        "updatedDate",
        "name",
        "description",
        "vendor",
        "price",
        "quantity",
        "stockroom",
    ];
    let expected =
        [Binary, DateTime, DateTime, String, String, String, Decimal128, Int32, EmbeddedDocument];
    assert_eq!(types, names.into_iter().zip(expected).collect::<Vec<_>>());
    assert_eq!(
        [stored.get_str("name")?, stored.get_str("description")?, stored.get_str("vendor")?],
        ["tea pot", "Żółty\n1 l", "acme"]
    );
    Ok(())
}

#[tokio::test]
async fn invalid_products_get_dshops_codes() -> Result<()> {
    let (shop, _instance) = running().await?;
    for (members, code) in [
        (json!({ "name": " " }), "empty_product_name"),
        (json!({ "vendor": "" }), "empty_product_vendor"),
        (json!({ "description": null }), "empty_product_description"),
        (json!({ "price": null }), "invalid_product_price"),
        (json!({ "quantity": -1 }), "invalid_product_quantity"),
    ] {
        let answer = shop.ask(&create(id(), members)).await?;
        assert_eq!((answer.name(), &*answer.outcome()), ("create_product_rejected", code));
    }
    assert_eq!(
        [shop.outcome(&update(id(), json!({}))).await?, shop.outcome(&delete(id())).await?],
        ["product_not_found"; 2]
    );
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_price_of_28_digits_survives_the_database_and_the_api() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let (pot, price) = (id(), "1234567890123456789.012345678");
    let body =
        format!(r#"{{"id":"{pot}","name":"n","description":"d","vendor":"v","price":{price}}}"#);
    assert!(
        String::from_utf8(shop.ask(&Message::raw("products.create_product", body)).await?.body)?
            .contains(price)
    );
    let stored = shop.collection("Products").find_one(by_id(pot)).await?.context("product")?;
    assert_eq!(stored.get("price"), Some(&Bson::Decimal128(price.parse()?)));
    assert!(
        http_get(instance.http_url(&format!("/products/{pot}")).await?)
            .await?
            .text()
            .await?
            .contains(price)
    );
    Ok(())
}

#[tokio::test]
async fn a_repeated_or_stale_update_does_not_undo_a_sale() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (pot, made) = (shop.product(1).await?, "2020-01-01T00:00:00.0000002Z".parse()?);
    shop.tamper(pot, doc! { "$set": { "colour": "red" } }).await?;
    let restock = update(pot, json!({ "quantity": 10 })).created_at(made);
    shop.send_all(&[restock.clone(), Message::reserve(id(), &[(pot, 3)])]).await?;
    shop.ask(&Message::fulfil(id())).await?;

    for repeat in [restock.clone(), restock.anew()] {
        let answer = shop.ask(&repeat).await?;
        assert_eq!((&answer.json()["quantity"], answer.is_replay()), (&json!(7), true));
    }
    let older =
        update(pot, json!({ "quantity": 99 })).created_at("2020-01-01T00:00:00.0000001Z".parse()?);
    assert_eq!(shop.outcome(&older).await?, "stale_update");
    assert_eq!(shop.ask(&update(pot, json!({ "price": 20 }))).await?.json()["quantity"], 7);
    assert_eq!(shop.numbers(pot).await?, (7, 3, 0));
    assert_eq!(shop.collection("Products").count_documents(doc! { "colour": "red" }).await?, 1);
    Ok(())
}

#[tokio::test]
async fn of_concurrent_creates_of_one_name_exactly_one_wins() -> Result<()> {
    let shop = shop().await?;
    shop.seed(&[Product::named("twin", 1), Product::named("twin", 1)]).await?;
    let _instances = shop.start_many(2, &[("rabbitmq.prefetch", "1")]).await?;
    let mut answers = shop.listen().await?;
    let rivals = (0..30).flat_map(|number| {
        ["pot", "POT"].map(|name| create(id(), json!({ "name": format!("{name} {number}") })))
    });
    shop.send_all(&rivals.chain([create(id(), json!({ "name": "Twin" }))]).collect::<Vec<_>>())
        .await?;
    let answers = answers.take(61).await?;
    assert_eq!(
        (count_of("product_created", &answers), count_of("product_already_exists", &answers)),
        (30, 31)
    );
    assert_eq!(shop.collection("Products").count_documents(doc! {}).await?, 32);
    Ok(())
}

#[tokio::test]
async fn a_product_deleted_while_it_is_held_stays_deleted() -> Result<()> {
    let (shop, _instance) = running().await?;
    let ([pot, mug], order) = (shop.products([5, 5]).await?, id());
    for (command, outcome) in [
        (Message::reserve(order, &[(pot, 2), (mug, 2)]), "products_reserved"),
        (delete(pot), "product_deleted"),
        (delete(pot), "product_deleted"),
        (Message::release(order, &[]), "products_released"),
    ] {
        assert_eq!(shop.outcome(&command).await?, outcome);
    }
    let again = shop.ask(&create(pot, json!({}))).await?;
    assert_eq!((again.name(), &*again.outcome()), ("create_product_rejected", "product_deleted"));
    assert_eq!(
        (shop.collection("Products").count_documents(doc! {}).await?, shop.available(mug).await?),
        (1, 5)
    );
    Ok(())
}

#[tokio::test]
async fn an_edit_form_neither_brings_a_sale_back_nor_empties_the_shelf() -> Result<()> {
    let (shop, _instance) = running().await?;
    let pot = id();
    shop.ask(&create(pot, json!({ "quantity": 10 }))).await?;
    shop.ask(&Message::reserve(id(), &[(pot, 7)])).await?;
    for (members, outcome, available) in [
        (json!({ "price": 20, "quantity": 10 }), "quantity_changed", 3),
        (json!({ "price": 20 }), "product_updated", 3),
        (json!({ "price": 20 }), "product_updated", 3),
        (json!({ "price": 21, "quantity": 10 }), "quantity_changed", 3),
        (json!({ "price": 21, "quantity": 10, "expectedQuantity": 3 }), "product_updated", 10),
        (json!({ "price": 22, "quantity": 11 }), "product_updated", 11),
        (json!({ "price": 22, "$id": null }), "product_updated", 11),
        (json!({ "price": 22 }), "product_updated", 0),
    ] {
        let answer = shop.outcome(&update(pot, members.clone())).await?;
        assert_eq!((&*answer, shop.available(pot).await?), (outcome, available), "{members}");
    }
    Ok(())
}
