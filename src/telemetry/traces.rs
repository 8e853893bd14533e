//! Traces over OTLP: one span for each command, in its sender's trace, linked to its batch.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use opentelemetry::{
    Context, Key, KeyValue, SpanId, TraceFlags, TraceId,
    propagation::TextMapPropagator,
    trace::{
        Link, Span, SpanContext, SpanKind, Status, TraceContextExt, TraceState, Tracer,
        TracerProvider,
    },
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    resource::{ResourceDetector, SdkProvidedResourceDetector},
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider},
};

use super::CommandLabels;

pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

pub struct CommandSpan<'a> {
    pub labels: &'a CommandLabels,
    pub subject: Option<String>,
    pub replay: bool,
    pub routing_key: &'a str,
    pub message_id: Option<&'a str>,
    pub correlation_id: Option<&'a str>,
    /// Why it was dead-lettered. A refusal is an ordinary answer, and no error.
    pub failure: Option<&'a str>,
    pub received: SystemTime,
    pub traceparent: Option<&'a str>,
    pub jaeger: Option<&'a str>,
}

impl CommandSpan<'_> {
    fn attributes(&self) -> impl Iterator<Item = KeyValue> {
        let always = [
            KeyValue::new("messaging.operation.name", "process"),
            KeyValue::new("messaging.operation.type", "process"),
            KeyValue::new("stockroom.subject", self.subject.clone().unwrap_or_default()),
            KeyValue::new("stockroom.outcome", self.labels.outcome),
            KeyValue::new("stockroom.code", self.labels.code),
            KeyValue::new("stockroom.replay", self.replay),
        ];
        let where_known = [
            ("messaging.rabbitmq.destination.routing_key", Some(self.routing_key)),
            ("messaging.message.id", self.message_id),
            ("messaging.message.conversation_id", self.correlation_id),
            ("error.type", self.failure.map(|_| self.labels.code)),
        ];
        let known = |(key, value): (_, Option<&str>)| Some(KeyValue::new(key, value?.to_owned()));
        always.into_iter().chain(where_known.into_iter().filter_map(known))
    }
}

impl Traces {
    /// Call outside the async runtime: the exporter has a blocking client on a thread of its own.
    pub fn start(url: &str) -> Result<Self, String> {
        let base = url.trim_end_matches('/').trim_end_matches("/v1/traces");
        let exporter =
            SpanExporter::builder().with_http().with_endpoint(format!("{base}/v1/traces")).build();
        let exporter =
            exporter.map_err(|_| "traces.url is not the URL of an OTLP/HTTP receiver")?;
        // A whole batch of commands ends at once, and must fit.
        let batching = BatchConfigBuilder::default()
            .with_max_queue_size(16_384)
            .with_scheduled_delay(Duration::from_secs(1));
        let provider = SdkTracerProvider::builder()
            .with_span_processor(
                BatchSpanProcessor::builder(exporter).with_batch_config(batching.build()).build(),
            )
            .with_resource(resource())
            .build();
        Ok(Self { tracer: provider.tracer("stockroom"), provider })
    }

    pub fn batch<'a>(
        &self,
        queue: &str,
        started: SystemTime,
        committed: SystemTime,
        commands: impl ExactSizeIterator<Item = CommandSpan<'a>>,
    ) {
        let messaging = [
            KeyValue::new("messaging.system", "rabbitmq"),
            KeyValue::new("messaging.destination.name", Arc::<str>::from(queue)),
        ];
        let size = KeyValue::new("messaging.batch.message_count", commands.len() as i64);
        let mut batch = self
            .tracer
            .span_builder("batch")
            .with_start_time(started)
            .with_attributes(messaging.iter().cloned().chain([size]))
            .start(&self.tracer);
        for command in commands {
            let parent = command
                .traceparent
                .and_then(w3c_parent)
                .or_else(|| command.jaeger.and_then(jaeger_parent));
            let parent = parent
                .map(|parent| Context::new().with_remote_span_context(parent))
                .unwrap_or_default();
            let span = self
                .tracer
                .span_builder(command.labels.command)
                .with_kind(SpanKind::Consumer)
                .with_start_time(command.received);
            let span = span
                .with_links(vec![Link::with_context(batch.span_context().clone())])
                .with_attributes(messaging.iter().cloned().chain(command.attributes()));
            let mut span = span.start_with_context(&self.tracer, &parent);
            if let Some(reason) = command.failure {
                span.set_status(Status::error(reason.to_owned()));
            }
            span.end();
        }
        batch.end_with_timestamp(committed);
    }

    /// Sends what is left, unless the receiver is away: that must not hold up the exit.
    pub fn finish(&self) {
        let _ = self.provider.shutdown_with_timeout(Duration::from_secs(1));
    }
}

/// The SDK reads `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES`. Ours is only the fallback.
fn resource() -> Resource {
    let key = Key::from_static_str("service.name");
    let given = SdkProvidedResourceDetector.detect().get(&key);
    let given = given.filter(|name| !name.as_str().starts_with("unknown_service"));
    Resource::builder().with_service_name(given.unwrap_or("stockroom".into())).build()
}

fn w3c_parent(header: &str) -> Option<SpanContext> {
    let headers = HashMap::from([("traceparent".to_owned(), header.to_owned())]);
    let context = TraceContextPropagator::new().extract(&headers);
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}

fn jaeger_parent(context: &str) -> Option<SpanContext> {
    let [trace, span, _parent, flags] =
        context.split(':').take(4).collect::<Vec<_>>().try_into().ok()?;
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
    let context = SpanContext::new(
        TraceId::from_hex(trace).ok()?,
        SpanId::from_hex(span).ok()?,
        flags,
        true,
        TraceState::NONE,
    );
    context.is_valid().then_some(context)
}
