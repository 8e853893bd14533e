//! Traces, sent to the OpenTelemetry Collector's own receiver.
//!
//! That receiver, built into `otel-tui`, shows what it got only on a screen. So the requests pass
//! through a tap, which reads the spans of those that it accepts.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value},
    trace::v1::{Span, status::StatusCode},
};
use prost::Message as _;
use xtask::{Process, Scratch, free_port};

use crate::support::*;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn text<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a str> {
    let value = attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref();
    if let any_value::Value::StringValue(text) = value? { Some(text) } else { None }
}

#[tokio::test]
async fn each_command_has_a_span_in_its_senders_trace_linked_to_its_batch() -> Result<()> {
    let (scratch, port, viewer) =
        (Scratch::new()?, free_port(), xtask::tools::find("otel-tui", "otel-tui")?);
    // It gets a session of its own, where killing our process group would not reach it.
    let line = format!(
        "stty cols 200 rows 50; exec setpriv --pdeathsig KILL '{}' --host 127.0.0.1 \
         --http {port} --grpc {} --disable-internal-metrics",
        viewer.display(),
        free_port()
    );
    let mut terminal = std::process::Command::new("script");
    let receiver = Process::spawn(
        terminal.args(["-qfc", &line, "/dev/null"]).env("TERM", "xterm"),
        &scratch.path().join("screen"),
    )?;
    eventually("the receiver listens", async || {
        Ok(std::net::TcpStream::connect(("127.0.0.1", port)).is_ok())
    })
    .await?;

    let accepted = Arc::new(Mutex::new(Vec::<Span>::new()));
    let services = Arc::new(Mutex::new(Vec::<String>::new()));
    let (spans, names) = (accepted.clone(), services.clone());
    let tap = move |headers: HeaderMap, body: Bytes| async move {
        let request = HTTP
            .post(format!("http://127.0.0.1:{port}/v1/traces"))
            .headers(headers)
            .body(body.clone());
        request.send().await.unwrap().error_for_status().unwrap();
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        for resource in resources.iter().filter_map(|spans| spans.resource.as_ref()) {
            names
                .lock()
                .unwrap()
                .extend(text(&resource.attributes, "service.name").map(Into::into));
        }
        spans.lock().unwrap().extend(
            resources
                .into_iter()
                .flat_map(|resource| resource.scope_spans)
                .flat_map(|scope| scope.spans),
        );
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(tap))).into_future());

    let (shop, mut instance) =
        running_with(&[("traces.url", &url), ("admin.token", "sesame")]).await?;
    let (mug, order) = (shop.product(5).await?, id());
    let w3c = xtask::amqp::text("00-0123456789abcdef0123456789abcdef-1111111111111111-01");
    let reserve = Message::reserve(order, &[(mug, 1)])
        .with_header("traceparent", w3c)
        .with_properties(|properties| properties.with_correlation_id("basket-7".into()));
    shop.ask(&reserve).await?;
    shop.ask(&Message::release(order, &[]).with_context(r#"{"spanContext":"abc123:222:0:1"}"#))
        .await?;
    assert_eq!(shop.outcome(&delete(id())).await?, "product_not_found");
    shop.send(&Message::raw("products.adjust_stock", "?")).await?;
    eventually("eight spans have come", async || Ok(accepted.lock().unwrap().len() == 8)).await?;
    HTTP.post(instance.admin_url("/commands/define_location")?)
        .bearer_auth("sesame")
        .header("traceparent", "00-fedcba9876543210fedcba9876543210-3333333333333333-01")
        .json(&json!({ "code": "north" }))
        .send()
        .await?
        .error_for_status()?;
    eventually("two more have come", async || Ok(accepted.lock().unwrap().len() == 10)).await?;
    eventually("the receiver shows them", async || {
        Ok(receiver.logs().contains("reserve_products"))
    })
    .await?;
    assert!(instance.terminate().await?.success());

    let spans = accepted.lock().unwrap().clone();
    let span = |name: &str| spans.iter().find(|span| span.name == name).context("no such span");
    for (name, trace, parent) in [
        ("reserve_products", "0123456789abcdef0123456789abcdef", "1111111111111111"),
        ("define_location", "fedcba9876543210fedcba9876543210", "3333333333333333"),
        ("release_products", "00000000000000000000000000abc123", "0000000000000222"),
    ] {
        let span = span(name)?;
        assert_eq!([hex(&span.trace_id), hex(&span.parent_span_id)], [trace, parent]);
        assert!(
            spans
                .iter()
                .any(|batch| batch.name == "batch" && batch.span_id == span.links[0].span_id)
        );
    }
    for (key, value) in [
        ("messaging.system", "rabbitmq"),
        ("messaging.operation.name", "process"),
        ("messaging.operation.type", "process"),
        ("messaging.destination.name", &shop.name),
        ("messaging.rabbitmq.destination.routing_key", "products.reserve_products"),
        ("messaging.message.id", reserve.id()),
        ("messaging.message.conversation_id", "basket-7"),
    ] {
        assert_eq!(text(&span("reserve_products")?.attributes, key), Some(value), "{key}");
    }
    for (name, status, error) in [
        ("reserve_products", StatusCode::Unset, None),
        ("delete_product", StatusCode::Unset, None),
        ("adjust_stock", StatusCode::Error, Some("invalid_message")),
    ] {
        let span = span(name)?;
        assert_eq!(span.status.clone().unwrap_or_default().code(), status, "{name}");
        assert_eq!(text(&span.attributes, "error.type"), error);
    }

    assert_eq!(services.lock().unwrap()[0], "stockroom");
    for (variable, value, name) in [
        ("OTEL_SERVICE_NAME", "stock-eu", "stock-eu"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=stock-us", "stock-us"),
    ] {
        let mut command = shop.command(&[("traces.url", &url)]);
        command.env(variable, value);
        let mut instance = Instance::spawn(command)?;
        shop.ask(&delete(id())).await?;
        let is_named = async || Ok(services.lock().unwrap().iter().any(|service| service == name));
        eventually("it goes by that name", is_named).await?;
        instance.terminate().await?;
    }
    Ok(())
}
