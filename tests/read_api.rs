//! DShop's read API.

use crate::support::*;

async fn get(instance: &mut Instance, path: &str) -> Result<(u16, Value)> {
    let response = http_get(instance.http_url(path).await?).await?;
    let (status, text) = (response.status().as_u16(), response.text().await?);
    Ok((status, serde_json::from_str(&text).unwrap_or(Value::String(text))))
}

#[tokio::test]
async fn a_product_is_served_with_its_true_quantity() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let mug = Product { price: "2.5".into(), ..Product::named("mug", 10) };
    shop.seed(std::slice::from_ref(&mug)).await?;
    shop.ask(&Message::reserve(id(), &[(mug.id, 3)])).await?;
    let body = json!({ "id": mug.id, "name": "mug", "description": mug.description, "vendor": mug.vendor, "price": 2.5, "quantity": 7 });
    assert_eq!(
        get(&mut instance, &format!("/products/{}/", mug.id).to_uppercase()).await?,
        (200, body)
    );
    assert_eq!(get(&mut instance, &format!("/products/{}", id())).await?.0, 404);
    assert_eq!(get(&mut instance, "/").await?, (200, json!("DShop Products Service")));
    assert_eq!(
        [get(&mut instance, "/Ping").await?.0, get(&mut instance, "/id").await?.0],
        [200; 2]
    );
    assert_eq!(get(&mut instance, "/docs/openapi.json").await?.1["openapi"], "3.1.0");
    for (path, name) in [
        ("/products/%09", "id"),
        ("/products?page=x", "page"),
        ("/products?results=1.5", "results"),
        ("/products?priceTo=1,5", "priceTo"),
    ] {
        let (status, problem) = get(&mut instance, path).await?;
        assert!(
            status == 400
                && problem["message"].as_str().is_some_and(|reason| reason.contains(name)),
            "{path}: {problem}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn pages_are_counted_as_dshop_counts_them_and_miss_nothing() -> Result<()> {
    let (shop, mut instance) = running().await?;
    shop.seed(
        &(1..=1_005)
            .map(|price| Product { price: price.to_string(), ..Product::new(1) })
            .collect::<Vec<_>>(),
    )
    .await?;
    for (query, items, expected) in [
        ("", 10, [1, 10, 101, 1_005]),
        ("page=-1&results=0&orderBy=name&sortOrder=desc&priceFrom=", 10, [1, 10, 101, 1_005]),
        ("PAGE=2&Results=5000", 5, [2, 1_000, 2, 1_005]),
        ("page=2147483647&results=1000", 0, [2, 1_000, 2, 1_005]),
        ("pricefrom=10&priceTo=12.5", 3, [1, 10, 1, 3]),
        ("priceFrom=2000", 0, [0; 4]),
    ] {
        let (_, page) = get(&mut instance, &format!("/products?{query}")).await?;
        assert_eq!(
            ["currentPage", "resultsPerPage", "totalPages", "totalResults"]
                .map(|name| page[name].clone()),
            expected.map(Value::from),
            "{query}"
        );
        assert_eq!(
            (
                page["items"].as_array().context("items")?.len(),
                &page["isEmpty"],
                &page["isNotEmpty"]
            ),
            (items, &json!(items == 0), &json!(items > 0))
        );
    }
    let mut seen = std::collections::HashSet::new();
    for page in 1..=3 {
        let (_, page) = get(&mut instance, &format!("/products?results=400&page={page}")).await?;
        seen.extend(
            page["items"].as_array().context("items")?.iter().map(|item| item["id"].to_string()),
        );
    }
    assert_eq!(seen.len(), 1_005);
    Ok(())
}

#[tokio::test]
async fn it_serves_without_rabbitmq_and_says_503_without_mongodb() -> Result<()> {
    let shop = shop().await?;
    let path = format!("/products/{}", shop.product(1).await?);
    let (database, broker) =
        (Proxy::to(&shop.endpoints.mongo).await?, Proxy::to(&shop.endpoints.rabbitmq).await?);
    broker.refuse();
    let mut instance =
        shop.spawn(&[("mongo.url", database.url()), ("rabbitmq.url", broker.url())])?;
    assert_eq!(get(&mut instance, &path).await?.0, 200);
    for fault in [Proxy::go_silent, Proxy::refuse] {
        fault(&database);
        assert_eq!(
            [get(&mut instance, &path).await?.0, get(&mut instance, "/ping").await?.0],
            [503, 200]
        );
    }
    Ok(())
}
