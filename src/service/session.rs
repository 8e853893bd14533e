//! One stretch of consuming, on one pair of connections. Any failure ends it as a whole: the broker
//! then takes back every delivery, and the supervisor starts afresh.

use std::time::{Duration, Instant};

use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::warn;

use super::{
    Service,
    backlog::{Backlog, Batch},
    bindings,
    committer::Committer,
    intake::{Intake, Mode},
    old_service_queue,
    responder::Responder,
    restore_guard::RESTORED,
    timing::{DRAIN_FOR, FLUSH_DEADLINE},
};
use crate::{
    broker::{BrokerError, Link, Publisher},
    domain::Kind,
    store::StoreError,
};

/// How often what we declared is put back, should someone have deleted it.
const REDECLARE_EVERY: Duration = Duration::from_secs(5);

/// Less often, because the broker logs each look for a queue that is not there.
const LOOK_FOR_OLD_SERVICE_EVERY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error(transparent)]
    Broker(#[from] BrokerError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("DShop's own queue {0} exists. Stop the old service and run `stockroom adopt`")]
    OldService(String),
    #[error("{RESTORED}")]
    Restored,
    /// With the remedy. No waiting mends this one.
    #[error("{0}")]
    NotOurs(&'static str),
}

pub struct Session {
    /// Two, because under an alarm the broker stops reading a connection that publishes.
    consuming: Link,
    publishing: Link,
    publisher: Publisher,
}

impl Session {
    /// `has_served` says that the queues have been there before.
    pub async fn open(service: &Service, has_served: bool) -> Result<Self, Ended> {
        let session = Self::connect(service).await?;
        check_old_service_gone(&session.consuming, |_| true).await?;
        declare(&session.consuming, has_served).await?;
        // Deliveries that cannot be answered would only use up their delivery limit.
        let mut unblocked = Box::pin(session.publisher.check_unblocked());
        if let Ok(result) = timeout(Duration::from_secs(2), &mut unblocked).await {
            result?;
        } else {
            service.answers_are_stuck(
                "RabbitMQ takes no messages: it may have a memory or disk alarm",
            );
            (&mut unblocked).await?;
            service.answers_flow();
        }
        drop(unblocked);
        session.check_not_restored(service).await?;
        Ok(session)
    }

    async fn check_not_restored(&self, service: &Service) -> Result<(), Ended> {
        let guard = &service.restore_guard;
        let has_answered = guard.ask_broker(&service.broker).await?;
        if !guard.advance(&service.store).await? {
            tokio::join!(self.consuming.close(), self.publishing.close());
            return Err(Ended::Restored);
        }
        // A safety net that is broken is no reason to stop the shop.
        if !has_answered || self.publishing.write_mark(guard.reached()).await.is_err() {
            warn!(
                queue = service.broker.names.mark,
                "this queue is not working, so a restore may pass unnoticed. If that lasts, keep it \
                 out of policies and delete it: it is declared again"
            );
        }
        Ok(())
    }

    /// Checks and declares nothing, for when a session that did so has only just ended.
    pub async fn connect(Service { broker, .. }: &Service) -> Result<Self, Ended> {
        let (consuming, publishing) =
            tokio::try_join!(broker.connect("commands"), broker.connect("answers"))?;
        Ok(Self { publisher: publishing.publisher().await?, consuming, publishing })
    }

    /// Returns `Ok` only after `stop`, once all that was decided has been answered.
    pub async fn run(
        self,
        service: &Service,
        committer: &mut Committer,
        mode: Mode,
        stop: &CancellationToken,
    ) -> Result<(), Ended> {
        let subscription = self.consuming.subscription().await?;
        let (jobs, arriving) = mpsc::unbounded_channel();
        let (decided, to_answer) = mpsc::channel(1);
        let intake = Intake::start(service.clone(), subscription.clone(), mode, jobs).await?;
        let responder = Responder {
            service: service.clone(),
            publisher: self.publisher.clone(),
            subscription: subscription.clone(),
        };
        let stages = async {
            let (intake, responder) =
                (stage(intake.run(stop.clone())), stage(responder.run(to_answer)));
            let committing = commit_all(committer, Backlog::new(arriving), decided, stop);
            tokio::try_join!(intake, committing, responder).map(drop)
        };
        let ended = tokio::select! {
            ended = stages => ended,
            failure = self.look_after() => Err(failure),
            () = service.restore_guard.keep_marking(&service.store, &self.publishing) => Err(Ended::Restored),
        };
        service.telemetry.health.stopped_consuming();
        if ended.is_ok() {
            // Otherwise the last commands could come back, and be answered again.
            let _ =
                timeout(FLUSH_DEADLINE, subscription.flush_acks(&service.broker.names.queue)).await;
        }
        tokio::join!(self.consuming.close(), self.publishing.close());
        ended
    }

    async fn look_after(&self) -> Ended {
        let mut looked = Instant::now();
        loop {
            sleep(REDECLARE_EVERY).await;
            if !self.publisher.is_alive() {
                return BrokerError::Unavailable("the publishing channel closed".into()).into();
            }
            // A failure that matters also reaches one of the stages.
            let _ = declare(&self.consuming, true).await;
            if looked.elapsed() >= LOOK_FOR_OLD_SERVICE_EVERY {
                looked = Instant::now();
                if let Err(old @ Ended::OldService(_)) =
                    check_old_service_gone(&self.consuming, |kind| kind == Kind::ReserveProducts)
                        .await
                {
                    return old;
                }
            }
        }
    }
}

/// Runs a stage as a task of its own, which ends with the session.
async fn stage(
    stage: impl Future<Output = Result<(), BrokerError>> + Send + 'static,
) -> Result<(), Ended> {
    let finished = AbortOnDropHandle::new(tokio::spawn(stage)).await;
    Ok(finished.map_err(|panic| BrokerError::Poisoned(panic.to_string()))??)
}

async fn commit_all(
    committer: &mut Committer,
    mut backlog: Backlog,
    decided: mpsc::Sender<Batch>,
    stop: &CancellationToken,
) -> Result<(), Ended> {
    let committing = async {
        loop {
            match timeout(Duration::from_secs(1), backlog.wait_for_work()).await {
                Ok(true) => drop(decided.send(committer.commit_next(&mut backlog).await?).await),
                Ok(false) => return Ok(()),
                // An outage while idle is for the watch to report.
                Err(_) => drop(committer.while_idle().await),
            }
        }
    };
    let drained_long_enough = async {
        stop.cancelled().await;
        sleep(DRAIN_FOR).await;
    };
    // A batch that is cut off here is not answered, so its redelivery repeats no event.
    tokio::select! {
        ended = committing => ended,
        () = drained_long_enough => Ok(()),
    }
}

async fn declare(link: &Link, has_served: bool) -> Result<(), BrokerError> {
    let created = |queue: &str| {
        if has_served {
            warn!(
                queue,
                "declared a queue again that had gone, with whatever it held. Check that no policy \
                 sets `expires` on it"
            );
        }
    };
    link.declare(created).await?;
    link.bind(&link.names.queue, &bindings(|_| true)).await
}

async fn check_old_service_gone(link: &Link, wanted: impl Fn(Kind) -> bool) -> Result<(), Ended> {
    old_service_queue(link, wanted).await?.map_or(Ok(()), |queue| Err(Ended::OldService(queue)))
}
