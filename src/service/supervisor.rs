//! Keeps a session running, through every outage, until it is told to stop.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{
    Service,
    committer::Committer,
    intake::Mode,
    session::{Ended, Session},
};
use crate::{
    broker::{BrokerError, Turns},
    error::{Error, Result},
    schedule::Schedule,
    store::{Ownership, Progress, StoreError},
    telemetry::{Health, Part},
};

/// A session that has lasted this long ends the trouble before it.
const STEADY_AFTER: Duration = Duration::from_secs(5);

/// How the next session begins, which depends on how the last one ended.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Normal,
    /// With one delivery at a time, since each lost connection counts against all that it had.
    Cautious,
    /// The same, and without the checks at the start. A message that the AMQP client cannot decode
    /// ends every session until the broker dead-letters it, at its fiftieth delivery.
    Hurried,
}

/// Fails only where an operator must act before the service can work at all.
pub async fn supervise(service: &Service, stop: &CancellationToken) -> Result<()> {
    let turns = Turns::new(&service.broker);
    let committer = Committer::new(service.clone(), turns.clone());
    tokio::select! {
        ended = run_sessions(service, committer, &turns, stop) => ended,
        never = turns.keep_listening(&service.broker) => never,
    }
}

/// What stands in the way of serving this database, with the remedy.
pub fn ownership_problem(ownership: Ownership) -> Option<&'static str> {
    match ownership {
        Ownership::Ours => None,
        Ownership::Foreign => Some(
            "the database has products but was never adopted. Stop the old service and run \
             `stockroom adopt`",
        ),
        Ownership::Adopting { .. } => {
            Some("the adoption of the database is not finished. Run `stockroom adopt` again")
        }
        Ownership::HandingBack { .. } => {
            Some("the hand-back of the database is not finished. Run `stockroom hand-back` again")
        }
        Ownership::HandedBack => {
            Some("the database was handed back. Stop the old service and run `stockroom adopt`")
        }
    }
}

async fn run_sessions(
    service: &Service,
    mut committer: Committer,
    turns: &Turns,
    stop: &CancellationToken,
) -> Result<()> {
    let (mut schedule, mut start, mut has_served) = (Schedule::for_outage(), Start::Normal, false);
    while let Some(opened) = stop.run_until_cancelled(open(service, start, has_served)).await {
        let started = Instant::now();
        let ended = match opened {
            Ok(session) => {
                has_served = true;
                let mode = if start == Start::Normal { Mode::Full } else { Mode::OneAtATime };
                let Err(ended) = session.run(service, &mut committer, mode, stop).await else {
                    break;
                };
                turns.replace_lost_token().await;
                ended
            }
            Err(ended) => ended,
        };
        let health = &service.telemetry.health;
        report(health, &ended, has_served)?;
        if matches!(ended, Ended::Broker(BrokerError::Poisoned(_))) {
            start = Start::Hurried;
            continue;
        }
        if matches!(ended, Ended::Broker(BrokerError::Unavailable(_))) {
            service.broker.prefer_next_node();
        }
        if started.elapsed() > STEADY_AFTER {
            (schedule, start) = (Schedule::for_outage(), Start::Normal);
        }
        // With answers stuck we stop reading, and the broker may end the connection for that.
        if start == Start::Hurried || service.has_stuck_answers() {
            start = Start::Cautious;
        }
        stop.run_until_cancelled(schedule.pause()).await;
    }
    Ok(())
}

/// Subscribes only where a transaction could commit. Otherwise each attempt would count against
/// the delivery limit of good commands.
async fn open(service: &Service, start: Start, has_served: bool) -> Result<Session, Ended> {
    if start == Start::Hurried {
        return Session::connect(service).await;
    }
    let store = &service.store;
    store.hello().await?;
    if let Some(problem) = ownership_problem(store.ownership().await?) {
        return Err(Ended::NotOurs(problem));
    }
    let last_said = Cell::new(None::<Instant>);
    let report = |Progress { collection, done, total }| {
        if last_said.get().is_none_or(|said| said.elapsed() > Duration::from_secs(5)) {
            info!(collection = collection.name(), done, total, "upgrading the stored data");
            last_said.set(Some(Instant::now()));
        }
    };
    for migration in store.migrate(report).await? {
        info!(migration, "migrated");
    }
    store.check_writable().await?;
    // Before any command, so that the first cancel is checked and the first release has its clock.
    service.orders.look(&service.config).await?;
    service.grace_clock.tick(store, service.instance, None).await?;
    Session::open(service, has_served).await
}

/// Fails where it is no outage, and trying again would not help.
fn report(health: &Health, ended: &Ended, has_served: bool) -> Result<()> {
    match ended {
        Ended::NotOurs(_) => return Err(Error::Usage(ended.to_string())),
        // Later on, a refused login is an outage like any other: someone is changing passwords.
        Ended::Store(StoreError::Misconfigured(_))
        | Ended::Broker(BrokerError::Misconfigured(_))
            if !has_served =>
        {
            return Err(Error::Usage(ended.to_string()));
        }
        Ended::Store(_) => health.failing(Part::Commits, ended),
        Ended::Restored => {
            health.failing(Part::Books, ended);
            health.working(Part::Commits);
        }
        Ended::Broker(_) | Ended::OldService(_) => {
            health.working(Part::Commits);
            health.failing(Part::Broker, ended);
        }
    }
    Ok(())
}
