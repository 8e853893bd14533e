//! Keeps looking at the servers: for readiness while idle, for the gauges, and for the clocks.

use std::time::Duration;

use tokio::time::sleep;

use super::{Service, timing::GRACE_TICK};
use crate::{
    broker, clock,
    domain::State,
    store::{self, Store},
    telemetry::Part,
};

const EVERY: Duration = Duration::from_secs(2);
const JOB_LAG_INTERVAL: Duration = Duration::from_secs(5);
const MAX_BLIND_TICKS: u32 = 5;

pub async fn watch(service: &Service) -> ! {
    let telemetry = &service.telemetry;
    let database = async {
        loop {
            sleep(EVERY).await;
            match service.store.promptly(oldest_hold).await {
                Ok(age) => {
                    telemetry.metrics.oldest_hold_seconds.set(age.as_secs().cast_signed());
                    telemetry.health.working(Part::Database);
                }
                // The session reports these, if they matter.
                Err(store::StoreError::Malformed(_) | store::StoreError::Misconfigured(_)) => {
                    telemetry.health.working(Part::Database)
                }
                Err(outage) => telemetry.health.failing(Part::Database, &outage),
            }
        }
    };
    let job_lag = async {
        loop {
            sleep(JOB_LAG_INTERVAL).await;
            let rules = service.config.rules();
            let read_lag = |store: Store| async move {
                Ok((store.get_outbox_lag().await?, store.get_expiry_lag(rules).await?))
            };
            // An outage is reported above.
            if let Ok((outbox, expiry)) = service.store.promptly(read_lag).await {
                telemetry.metrics.outbox_lag_seconds.set(outbox.as_secs().cast_signed());
                telemetry.metrics.expiry_lag_seconds.set(expiry.as_secs().cast_signed());
            }
        }
    };
    let queues = async {
        loop {
            // The session reports a broker that is away.
            let _ = watch_queues(service).await;
            sleep(EVERY).await;
        }
    };
    tokio::select! {
        never = database => never,
        never = job_lag => never,
        never = queues => never,
        never = service.orders.keep_looking(&service.config) => never,
    }
}

async fn oldest_hold(store: Store) -> store::Result<Duration> {
    store.hello().await?;
    let oldest = store.oldest_order(&[State::Held]).await?;
    Ok(oldest.map_or(Duration::ZERO, |order| clock::since(order.since())))
}

async fn watch_queues(service: &Service) -> broker::Result<()> {
    let Service { store, broker, telemetry, grace_clock, instance, .. } = service;
    let (link, names, metrics) =
        (broker.connect("watch").await?, &broker.names, &telemetry.metrics);
    let depth = async |queue: &str| link.depth(queue).await.map(Option::unwrap_or_default);
    let gauges = async {
        loop {
            sleep(EVERY).await;
            metrics.backlog.set(depth(&names.queue).await?.messages.into());
            let waiting = [depth(&names.waiting).await?, depth(&names.grace).await?];
            metrics.waiting.set(waiting.iter().map(|depth| i64::from(depth.messages)).sum());
            metrics.dead_letters.set(depth(&names.dead_letters).await?.messages.into());
        }
    };
    let grace = async {
        let mut blind_ticks = 0;
        loop {
            sleep(GRACE_TICK).await;
            let consumers = depth(&names.queue).await?.consumers;
            let is_working = telemetry.health.ready_for().is_some();
            // A busy queue can report no consumers, which says nothing.
            if consumers > 0 || !is_working {
                // An outage stops the clock, and is reported elsewhere.
                let _ = grace_clock.tick(store, *instance, is_working.then_some(consumers)).await;
                blind_ticks = 0;
            } else if blind_ticks == MAX_BLIND_TICKS {
                // So does a node that is cut off, which the session has left by now.
                return Ok(());
            } else {
                blind_ticks += 1;
            }
        }
    };
    tokio::select! { failed = gauges => failed, failed = grace => failed }
}
