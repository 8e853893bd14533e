//! `stockroom serve`: starts every part, and stops them in order.

use std::{sync::Arc, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::Config,
    consul::Consul,
    error::Result,
    http,
    schedule::Schedule,
    service::{self, Service},
    store::{Store, StoreError},
    telemetry::{Part, Telemetry},
};

pub async fn serve(config: Config, telemetry: Arc<Telemetry>) -> Result<()> {
    let stop = CancellationToken::new();
    // Cancelled first: others are told to turn away while the work still goes on.
    let leaving = stop.child_token();
    let overdue = stop_on_signal(config.shutdown.delay, &leaving, &stop, telemetry.clone())?;
    let instance = Uuid::new_v4();
    info!(version = env!("CARGO_PKG_VERSION"), %instance, "starting");

    let broker = Broker::new(&config)?;
    let connecting = leaving.run_until_cancelled(connect(&config, &telemetry));
    let Some(store) = connecting.await.transpose()? else { return Ok(()) };
    let api = http::listen("http", config.http.listen).await?;
    let admin = http::listen("admin", config.admin.listen).await?;
    let consul = Consul::new(&config.consul, api.local_addr()?, instance)?;
    let service = Service::new(config, store, broker, telemetry, instance);

    let (api_routes, config) = (http::api(service.store.clone(), instance), &service.config);
    let _api = http::serve(api, api_routes, config.http.idle_timeout, leaving.clone());
    let admin_routes = http::admin(service.clone());
    let _admin = http::serve(admin, admin_routes, config.admin.idle_timeout, leaving.clone());
    let serving = async {
        let ended = service::supervise(&service, &stop).await;
        stop.cancel();
        ended
    };
    let registered = async {
        if let Some(consul) = consul {
            consul.stay_registered(&leaving).await;
        }
    };
    tokio::select! {
        (ended, ()) = async { tokio::join!(serving, registered) } => ended?,
        _ = overdue => warn!("gave up waiting for RabbitMQ, which will redeliver the rest"),
        never = service::watch(&service) => never,
        never = service::sweep_holds(&service) => never,
        never = service::follow_up(&service) => never,
        never = service.replier.run() => never,
    }
    info!("stopped");
    Ok(())
}

/// Only a `mongodb+srv` URL has anything to wait for here: its DNS records.
async fn connect(config: &Config, telemetry: &Telemetry) -> Result<Store> {
    let mut schedule = Schedule::for_outage();
    loop {
        match Store::connect(config).await {
            Err(outage @ StoreError::Unavailable(_)) => {
                telemetry.health.failing(Part::Database, &outage)
            }
            connected => return Ok(connected?),
        }
        schedule.pause().await;
    }
}

/// The task ends when stopping has taken too long.
fn stop_on_signal(
    delay: Duration,
    leaving: &CancellationToken,
    stop: &CancellationToken,
    telemetry: Arc<Telemetry>,
) -> Result<JoinHandle<()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (leaving, stop) = (leaving.clone(), stop.clone());
    Ok(tokio::spawn(async move {
        // Ctrl-C comes from a person, who is waiting.
        let delay = tokio::select! {
            _ = terminate.recv() => delay,
            _ = interrupt.recv() => Duration::ZERO,
        };
        let signalled = Instant::now();
        info!(delay = %humantime::format_duration(delay), "stopping");
        telemetry.health.leaving();
        leaving.cancel();
        let _ = timeout(delay, interrupt.recv()).await;
        stop.cancel();
        sleep(service::time_to_stop(signalled.elapsed())).await;
    }))
}
