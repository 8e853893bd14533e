//! The admin listener: metrics, and who may see what.

use crate::support::*;

#[tokio::test]
async fn metrics_count_what_happened_and_name_no_order_or_product() -> Result<()> {
    let (shop, instance) = running().await?;
    let (mug, order) = (shop.product(1).await?, id());
    let reserve = Message::reserve(order, &[(mug, 1)]);
    shop.send_all(&[
        reserve.clone(),
        reserve,
        Message::reserve(id(), &[(mug, 1)]),
        Message::raw("products.fulfil_order", "?"),
    ])
    .await?;
    eventually("the gauges have moved", async || {
        Ok(instance.metric("stockroom_dead_letter_messages", &[]).await? == 1.0
            && instance.metric("stockroom_oldest_hold_seconds", &[]).await? > 0.0)
    })
    .await?;
    for (name, labels, expected) in [
        ("commands_total", &[("command", "reserve_products"), ("outcome", "done")][..], 2.0),
        ("commands_total", &[("outcome", "refused"), ("code", "insufficient_stock")], 1.0),
        ("commands_total", &[("outcome", "dead_lettered"), ("code", "invalid_message")], 1.0),
        ("repeats_total", &[], 1.0),
        ("answer_seconds_count", &[], 3.0),
        ("batch_commands_sum", &[], 3.0),
        ("ready", &[], 1.0),
    ] {
        assert_eq!(
            instance.metric(&format!("stockroom_{name}"), labels).await?,
            expected,
            "{name} {labels:?}"
        );
    }

    let exposed = http_get(instance.admin_url("/metrics")?).await?.text().await?;
    assert!(!exposed.contains(&order.to_string()) && !exposed.contains(&mug.to_string()));
    for file in ["config/monitoring/alerts.yml", "config/monitoring/grafana.json"] {
        let text = std::fs::read_to_string(file)?;
        for name in text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("stockroom_"))
        {
            assert!(exposed.contains(&format!("\n{name}")), "{file} uses {name}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn only_probes_metrics_and_docs_are_served_without_a_token() -> Result<()> {
    let (shop, instance) = running().await?;
    let order = id();
    shop.ask(&Message::reserve(order, &[(shop.product(1).await?, 1)])).await?;
    let (base_url, order_path) = (instance.admin_url("")?, format!("/reservations/{order}"));
    let get = |path: &str| HTTP.get(format!("{base_url}{path}"));
    for path in ["/health", "/ready", "/metrics", "/docs", "/docs/openapi.json"] {
        assert_eq!(get(path).send().await?.status(), 200, "{path}");
    }
    assert_eq!(get(&order_path).send().await?.status(), 401, "before any token exists");

    let secret = token(&shop, "auditor", "viewer").await?;
    for path in ["/", "/console/products?q=a", "/products", "/export", "/dead-letters", &order_path]
    {
        for (request, expected) in [
            (get(path), 401),
            (get(path).bearer_auth("wrong"), 401),
            (get(path).bearer_auth(&secret), 200),
            (get(path).basic_auth("", Some(&secret)), 200),
        ] {
            assert_eq!(request.send().await?.status(), expected, "{path}");
        }
    }
    let served: Value = get(&order_path).bearer_auth(&secret).send().await?.json().await?;
    assert_eq!(served, shop.cli_json(&format!("reservation show {order}")).await?);
    Ok(())
}
