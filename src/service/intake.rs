//! The first stage: decodes deliveries as they arrive.

use std::time::{Duration, Instant};

use tokio::{
    sync::mpsc::UnboundedSender,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use tracing::info;

use super::{Service, inbound::Job, timing::OVERTAKE_EVERY};
use crate::broker::{BrokerError, Deliveries, Rank, Receipt, Result, Subscription};

/// A message that the AMQP client cannot decode ends the connection. If none has for this long, it
/// has been dead-lettered, or is with another instance.
const CALM: Duration = Duration::from_secs(1);

/// New deliveries also come while another instance has such a message, so they prove nothing sooner.
const FEW_FOR: Duration = Duration::from_secs(5);

/// With no delivery for this long, another consumer may be getting them all.
const IDLE: Duration = Duration::from_millis(250);

const SETTLE_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Unbounded, since the prefetch window and the connection's backpressure bound it.
pub type Jobs = UnboundedSender<(Job, Receipt)>;

/// How many deliveries are taken at once. A lost connection counts against the delivery limit of
/// all that it had, so after one is lost to a bad message or to stuck answers, the window reopens
/// in steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    OneAtATime,
    /// Works off returned messages quickly, yet takes few back if the bad one is among them.
    Few,
    Full,
}

impl Mode {
    fn window(self, prefetch: u16) -> u16 {
        match self {
            Self::OneAtATime => 1,
            Self::Few => prefetch.min(32),
            Self::Full => prefetch,
        }
    }
}

pub struct Intake {
    service: Service,
    subscription: Subscription,
    deliveries: Deliveries,
    mode: Mode,
    rank: Rank,
    jobs: Jobs,
}

impl Intake {
    pub async fn start(
        service: Service,
        subscription: Subscription,
        mode: Mode,
        jobs: Jobs,
    ) -> Result<Self> {
        let (deliveries, rank) = subscribe(&service, &subscription, mode).await?;
        Ok(Self { service, subscription, deliveries, mode, rank, jobs })
    }

    /// Returns `Ok` once `stop` is cancelled and all that was under way has been passed on.
    pub async fn run(mut self, stop: CancellationToken) -> Result<()> {
        let Some(ended) = stop.run_until_cancelled(self.take_in()).await else {
            return self.drain().await;
        };
        ended
    }

    async fn take_in(&mut self) -> Result<()> {
        // Whether answers are still stuck is for the first delivery to show.
        self.service.answers_flow();
        let mut overtook = None;
        loop {
            if self.mode != Mode::OneAtATime {
                self.service.telemetry.health.started_consuming();
            }
            let wider = match self.mode {
                Mode::OneAtATime => self.pass_on_for(CALM).await.map(|()| Mode::Few)?,
                Mode::Few => self.pass_on_returned().await.map(|()| Mode::Full)?,
                Mode::Full => {
                    self.pass_on_until_overtaking(&mut overtook).await.map(|()| Mode::Full)?
                }
            };
            while self.service.has_stuck_answers() {
                self.pass_on_for(CALM).await?;
            }
            self.drain().await?;
            // A slow commit or confirm can outlast `CALM`, before the broker has rejected anything.
            while self.mode == Mode::OneAtATime && self.service.has_unsettled_deliveries() {
                sleep(SETTLE_POLL_INTERVAL).await;
            }
            (self.deliveries, self.rank) =
                subscribe(&self.service, &self.subscription, wider).await?;
            self.mode = wider;
        }
    }

    /// The broker favours the newest subscription. If that one is frozen or cut off, it would be
    /// sent every command until its heartbeats are missed, so then this one subscribes anew. It
    /// also does when its own rank has changed.
    async fn pass_on_until_overtaking(&mut self, overtook: &mut Option<Instant>) -> Result<()> {
        while self.rank == self.service.rank() {
            if let Ok(passed) = timeout(IDLE, self.pass_on_one()).await {
                passed?.ok_or_else(cancelled)?;
            } else if self.service.grace_clock.sees_a_silent_consumer()
                && overtook.is_none_or(|then| then.elapsed() > OVERTAKE_EVERY)
            {
                info!("going ahead of a consumer that has fallen silent");
                *overtook = Some(Instant::now());
                break;
            }
        }
        Ok(())
    }

    /// The broker sends returned messages first, in the order of their return, so the bad one may
    /// be far back. A delivery that is new, or none at all, means that it has gone.
    async fn pass_on_returned(&mut self) -> Result<()> {
        self.pass_on_for(FEW_FOR).await?;
        while let Ok(passed) = timeout(CALM, self.pass_on_one()).await
            && passed?.ok_or_else(cancelled)?
        {}
        Ok(())
    }

    async fn pass_on_for(&mut self, time: Duration) -> Result<()> {
        timeout(time, self.pass_on_all()).await.unwrap_or(Ok(()))
    }

    async fn pass_on_all(&mut self) -> Result<()> {
        while self.pass_on_one().await?.is_some() {}
        Err(cancelled())
    }

    async fn drain(&mut self) -> Result<()> {
        let cancel = self.deliveries.cancel();
        let rest = async {
            while self.pass_on_one().await?.is_some() {}
            Ok(())
        };
        tokio::try_join!(cancel, rest).map(drop)
    }

    /// Says whether it was a redelivery. `None` once the subscription is cancelled.
    async fn pass_on_one(&mut self) -> Result<Option<bool>> {
        let Some(delivery) = self.deliveries.next().await? else {
            return Ok(None);
        };
        let redelivered = delivery.message.redelivered;
        // If the next stage has gone, so has the session, and the broker redelivers.
        let _ = self.jobs.send(Job::new(delivery, &self.service));
        Ok(Some(redelivered))
    }
}

async fn subscribe(
    service: &Service,
    subscription: &Subscription,
    mode: Mode,
) -> Result<(Deliveries, Rank)> {
    let (window, rank) = (mode.window(service.config.rabbitmq.prefetch.get()), service.rank());
    Ok((subscription.consume(&service.broker.names.queue, window, rank).await?, rank))
}

fn cancelled() -> BrokerError {
    BrokerError::Unavailable("it cancelled our subscription".into())
}
