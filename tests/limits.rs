//! Careless neighbours: a log that nobody reads, idle and slow clients, and untidy settings.

use std::process::{Command, Stdio};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use xtask::{Program, free_port};

use crate::support::*;

async fn connect(url: &str) -> Result<TcpStream> {
    Ok(TcpStream::connect(url.trim_start_matches("http://")).await?)
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_neither_answers_nor_the_shutdown() -> Result<()> {
    const ORDERS: usize = 18_000;
    let shop = shop().await?;
    let (mug, mut answers) = (shop.product(100_000).await?, shop.listen().await?);
    let admin = format!("127.0.0.1:{}", free_port());
    let mut instance = tokio::process::Command::from(shop.command(&[("admin.listen", &admin)]))
        .arg("serve")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    eventually("it consumes", async || Ok(shop.consumers().await? == 1)).await?;
    shop.send_all(&orders_for(mug, ORDERS)).await?;
    answers.take(ORDERS).await?;
    eventually("it counts the lines that it drops", async || {
        let metrics = http_get(format!("http://{admin}/metrics")).await?.text().await?;
        let sample = metrics.lines().find(|line| line.starts_with("stockroom_dropped_log_lines"));
        Ok(!sample.context("no such metric")?.ends_with(" 0"))
    })
    .await?;

    Command::new("kill").arg(instance.id().context("it has ended")?.to_string()).status()?;
    assert!(tokio::time::timeout(Duration::from_secs(10), instance.wait()).await??.success());
    Ok(())
}

#[tokio::test]
async fn idle_connections_past_the_limit_on_files_keep_nobody_out_and_are_closed() -> Result<()> {
    let limited = ["-c", r#"ulimit -n 760 && exec "$0" "$@""#, PROGRAM];
    let shop = Shop::open(Program::from("sh").with_arguments(&limited)).await?;
    let link = Proxy::to(&shop.endpoints.rabbitmq).await?;
    let settings = [("rabbitmq.url", link.url()), ("http.idle_timeout", "10s")];
    let mut instance = shop.start_with(&settings).await?;
    let mut idle = Vec::new();
    for url in [instance.admin_url("")?, instance.http_url("").await?] {
        for _ in 0..400 {
            idle.push(connect(&url).await?);
        }
    }
    assert_eq!(HTTP.get(instance.admin_url("/health")?).send().await?.status(), 200);
    assert_eq!(HTTP.get(instance.http_url("/ping").await?).send().await?.status(), 200);
    link.cut();
    let order = Message::reserve(id(), &[(shop.product(1).await?, 1)]);
    assert_eq!(shop.outcome(&order).await?, "products_reserved");

    let mut newest = idle.pop().context("one")?;
    tokio::time::timeout(xtask::PATIENCE, newest.read_to_end(&mut Vec::new())).await??;
    Ok(())
}

#[tokio::test]
async fn idle_connections_are_evicted_before_an_older_busy_one() -> Result<()> {
    let (_shop, mut instance) = running().await?;
    let (url, body) = (instance.http_url("").await?, r#"{"products":{"MUG":1}}"#);
    let mut busy = connect(&url).await?;
    let head = format!(
        "POST /availability HTTP/1.1\r\nhost: shop\r\nconnection: close\r\n\
         expect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    busy.write_all(head.as_bytes()).await?;
    // The interim response shows that the handler is waiting for the body.
    busy.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await?;
    let mut idle = Vec::new();
    for _ in 0..330 {
        idle.push(connect(&url).await?);
    }
    tokio::time::timeout(xtask::PATIENCE, idle[0].read_to_end(&mut Vec::new())).await??;

    busy.write_all(body.as_bytes()).await?;
    let mut response = String::new();
    busy.read_to_string(&mut response).await?;
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    Ok(())
}

#[tokio::test]
async fn idle_timeout_is_configurable_and_defaults_to_75_seconds() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.idle_timeout", "1s")]).await?;
    let mut idle = connect(&instance.admin_url("")?).await?;
    tokio::time::timeout(xtask::PATIENCE, idle.read_to_end(&mut Vec::new())).await??;
    let config = shop.cli("config").await?.success()?.stdout;
    assert_eq!(config.matches("idle_timeout = \"1m 15s\"").count(), 2, "{config}");
    for value in ["0s", "999999999y"] {
        let output = shop.run_with(&["config"], &[("http.idle_timeout", value)]).await?;
        assert!(output.code == 2 && output.stderr.contains("http.idle_timeout"), "{output:?}");
    }
    Ok(())
}

#[tokio::test]
async fn order_id_cannot_forge_a_text_log_line_or_field() -> Result<()> {
    let (shop, instance) = running_with(&[("log.format", "text")]).await?;
    let order_id = "A code=x\r\nERROR forged\u{1b}[2J\u{2028}B";
    let body = json!({ "orderId": order_id, "products": { "MUG": 1 } });
    shop.ask(&Message::command("reserve_products", body)).await?;
    eventually("it is logged", async || Ok(instance.logs().contains("forged"))).await?;
    let logs = instance.logs();
    assert!(logs.contains(&format!(" order={order_id:?} ")), "{logs}");
    assert!(
        !logs.contains(['\r', '\u{1b}', '\u{2028}']) && !logs.contains("\nERROR forged"),
        "{logs}"
    );
    Ok(())
}

#[tokio::test]
async fn slow_readers_of_a_page_of_huge_products_cost_little_and_it_comes_whole() -> Result<()> {
    let (shop, mut instance) = running().await?;
    let sized = |bytes| Product { description: "d".repeat(bytes), ..Product::new(1) };
    let mut products: Vec<_> = (0..120).map(|n| sized([1 << 20, 10, 5_000][n % 3])).collect();
    shop.seed(&products).await?;
    let before = instance.peak_resident_bytes()?;
    let mut slow = Vec::new();
    for _ in 0..6 {
        let mut reader = connect(&instance.http_url("").await?).await?;
        reader.write_all(b"GET /products?results=1000 HTTP/1.1\r\nHost: shop\r\n\r\n").await?;
        reader.read_exact(&mut [0; 1_000]).await?;
        slow.push(reader);
    }

    let whole = HTTP.get(instance.http_url("/products?results=1000").await?);
    let page: Value = whole.timeout(xtask::PATIENCE).send().await?.json().await?;
    products.sort_by_key(|product| product.id.to_bytes_le());
    let descriptions: Value = products.iter().map(|product| &*product.description).collect();
    assert!(column(&page["items"], "description") == descriptions);
    let grown = (instance.peak_resident_bytes()? - before) >> 20;
    assert!(grown < 80, "{grown} MiB");
    Ok(())
}

#[tokio::test]
async fn a_products_text_is_bounded() -> Result<()> {
    let (shop, _instance) = running().await?;
    for (field, limit) in [("name", 1_000), ("vendor", 1_000), ("description", 65_536)] {
        for (length, outcome) in [(limit + 1, "message_too_large"), (limit, "product_created")] {
            let command = create(id(), json!({ "name": field }));
            let command = command.with_member(field, "ż".repeat(length));
            assert_eq!(shop.outcome(&command).await?, outcome);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_missing_product_is_a_404_with_no_body_for_the_gateway_to_misread() -> Result<()> {
    let (_shop, mut instance) = running().await?;
    let response = http_get(instance.http_url(&format!("/products/{}", id())).await?).await?;
    assert_eq!((response.status().as_u16(), response.text().await?), (404, String::new()));
    Ok(())
}

#[tokio::test]
async fn space_around_a_setting_is_dropped_and_a_second_line_is_refused() -> Result<()> {
    let shop = shop().await?;
    let (mug, database) = (shop.product(1).await?, format!("{}\n", shop.name));
    let untidy =
        [("mongo.database", &*database), ("admin.token", " secret\r\n"), ("retry.attempts", "3\n")];
    let instance = shop.start_with(&untidy).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert_eq!(
        HTTP.get(instance.admin_url("/")?).bearer_auth("secret").send().await?.status(),
        200
    );

    let refused = shop.run_with(&["config"], &[("admin.token", "one\ntwo")]).await?;
    assert!(refused.code == 2 && refused.stderr.contains("admin.token must"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn control_and_direction_characters_reach_no_output_raw() -> Result<()> {
    let (name, shop) = ("a\u{9b}2j\u{202e}b\u{2066}", shop().await?);
    let instance = shop.start().await?;
    shop.ask(&create(id(), json!({ "name": name })).with_id(name)).await?;
    eventually("it is logged", async || Ok(instance.logs().contains("create_product"))).await?;
    let (table, json) = (shop.cli("product list").await?, shop.cli("product list --json").await?);
    assert_eq!(json.json()?[0]["name"], name);
    for output in [table.stdout, json.stdout, instance.logs()] {
        assert!(
            !output.contains(['\u{9b}', '\u{202e}', '\u{2066}']) && output.contains("202e"),
            "{output}"
        );
    }
    Ok(())
}
