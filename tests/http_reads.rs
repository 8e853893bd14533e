//! What the command line can read is on the admin listener too.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

async fn get(instance: &Instance, path: &str) -> Result<reqwest::Response> {
    Ok(HTTP
        .get(instance.admin_url(path)?)
        .bearer_auth("sesame")
        .timeout(xtask::PATIENCE)
        .send()
        .await?)
}

async fn get_json(instance: &Instance, path: &str) -> Result<Value> {
    Ok(get(instance, path).await?.error_for_status()?.json().await?)
}

#[tokio::test]
async fn each_list_is_the_command_lines_a_page_at_a_time() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    shop.seed(&[
        Product::named("desk lamp", 9),
        Product::named("=mug", 5),
        Product::named("pen", 7),
    ])
    .await?;
    for line in [
        "product configure pen --sku PEN --reorder-point 9",
        "location add north",
        "stock transfer --from main --to north PEN=2",
        "reserve A PEN=1",
        "reserve B PEN=2",
        "reserve C PEN=1",
        "fulfil B",
        "token create checkout --role orders",
    ] {
        shop.cli(line).await?.success()?;
    }
    shop.send(&Message::raw("products.fulfil_order", "?")).await?;
    eventually("it is a dead letter", async || Ok(shop.depth(".dead-letters").await? == 1)).await?;

    for (path, line) in [
        ("/products?", "product list"),
        ("/products?lowest=true", "product list --lowest"),
        ("/products?q=LAMP+desk", "product list desk"),
        ("/products/pen/history?", "product history PEN"),
        ("/reservations?state=", "reservation list"),
        ("/reservations?state=held,approved&product=PEN", "reservation list --state held"),
        ("/locations?", "location list"),
        ("/stock/report?", "stock report"),
        ("/stock/movements?kind=shipped,transferred", "stock movements --kind shipped,transferred"),
        ("/stock/reorder?days=7", "stock reorder --days 7"),
        ("/dead-letters?", "dead-letters list"),
        ("/tokens?", "token list"),
    ] {
        let mut items = Vec::new();
        for page in 1.. {
            let page = get_json(&instance, &format!("{path}&results=2&page={page}")).await?;
            items.extend(page["items"].as_array().context("items")?.clone());
            if page["more"] == false {
                break;
            }
        }
        assert!(!items.is_empty(), "{path}");
        assert_eq!(json!(items), shop.cli_json(line).await?, "{path}");
    }
    for (path, line) in [("/products/PEN", "product show PEN"), ("/verify", "verify")] {
        assert_eq!(get_json(&instance, path).await?, shop.cli_json(line).await?);
    }
    for (path, line) in [
        ("/stock/report?csv=true&location=north", "stock report --csv --location north"),
        ("/stock/movements?csv=true", "stock movements --csv"),
        ("/export", "product export"),
    ] {
        assert_eq!(
            get(&instance, path).await?.bytes().await?,
            shop.cli(line).await?.stdout,
            "{path}"
        );
    }
    assert!(
        get_json(&instance, "/doctor").await?.as_array().is_some_and(|checks| checks.len() > 5)
    );

    for pattern in [".*", "(", "\\E", "%5B%00"] {
        assert_eq!(
            get_json(&instance, &format!("/products?q={pattern}")).await?["items"],
            json!([])
        );
    }
    for (path, status) in [
        ("/products/none", 404),
        ("/products?page=0", 400),
        ("/reservations?state=lost", 400),
        ("/stock/report?location=south", 400),
        ("/stock/report?asOf=soon", 400),
        ("/stock/movements?zone=Mars", 400),
    ] {
        assert_eq!(get(&instance, path).await?.status(), status, "{path}");
    }
    let viewer = token(&shop, "auditor", "viewer").await?;
    assert_eq!(
        HTTP.get(instance.admin_url("/tokens")?).bearer_auth(viewer).send().await?.status(),
        403
    );
    Ok(())
}

#[tokio::test]
async fn unknown_query_parameter_gets_400_with_the_nearest_known_name() -> Result<()> {
    let (_shop, mut instance) = running_with(&[("admin.token", "sesame")]).await?;
    for (path, name, nearest) in [
        ("/stock/report", "as_of", json!("asOf")),
        ("/stock/movements", "kinds", json!("kind")),
        ("/reservations", "State", json!("state")),
        ("/products/mug/history", "result", json!("results")),
        ("/products/mug", "product", json!(null)),
        ("/metrics", "format", json!(null)),
    ] {
        let response = get(&instance, &format!("{path}?{name}=1")).await?;
        assert_eq!(response.status(), 400, "{path}");
        let problem: Value = response.json().await?;
        assert_eq!(problem["code"], "unknown_parameter");
        assert_eq!((&problem["parameter"], &problem["nearest"]), (&json!(name), &nearest));
    }
    let page = get(&instance, "/console/orders?stat=held").await?;
    assert_eq!(page.status(), 400);
    assert!(page.text().await?.contains("The nearest known name is 'state'"));
    assert_eq!(http_get(instance.http_url("/products?unknown=1").await?).await?.status(), 200);
    Ok(())
}

#[tokio::test]
async fn movements_csv_has_times_in_the_requested_zone() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let delivery = adjust(shop.product(0).await?, "delta", 3);
    shop.ask(&delivery.with_member("happenedAt", "2026-12-31T20:00:00Z")).await?;
    for (zone, expected) in [
        ("Asia/Tokyo", "2027-01-01T05:00:00+09:00"),
        ("America/New_York", "2026-12-31T15:00:00-05:00"),
    ] {
        let path = format!("/stock/movements?csv=true&zone={zone}");
        let csv = get(&instance, &path).await?.text().await?;
        assert!(csv.contains(expected), "{csv}");
    }
    Ok(())
}

#[tokio::test]
async fn csv_over_http_10_has_a_content_length_or_an_error_status() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    shop.ask(&adjust(shop.product(0).await?, "delta", 3)).await?;
    let path = "/stock/movements?csv=true";
    let download = async || {
        let mut socket = TcpStream::connect(instance.admin_url("")?.replace("http://", "")).await?;
        let request = format!("GET {path} HTTP/1.0\r\nauthorization: Bearer sesame\r\n\r\n");
        socket.write_all(request.as_bytes()).await?;
        let mut response = String::new();
        tokio::time::timeout(xtask::PATIENCE, socket.read_to_string(&mut response)).await??;
        anyhow::Ok(response)
    };
    let (expected, response) = (get(&instance, path).await?.bytes().await?, download().await?);
    let (head, body) = response.split_once("\r\n\r\n").context("no response head")?;
    assert!(head.contains(&format!("content-length: {}", expected.len())), "{head}");
    assert_eq!(body, expected);

    // The stream fails at the malformed document, after the CSV's header row.
    let movements = shop.collection("Movements");
    let corrupt = movements.update_many(doc! {}, doc! { "$set": { "product": 7 } });
    corrupt.bypass_document_validation(true).await?;
    let response = download().await?;
    assert!(response.starts_with("HTTP/1.0 503"), "{response}");
    Ok(())
}
