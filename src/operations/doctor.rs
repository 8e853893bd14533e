//! Checks the servers, the permissions and the queues.

use std::{fmt::Display, time::Duration};

use serde::Serialize;
use tokio::time::timeout;

use crate::{
    broker::{BrokerError, Link},
    client::Servers,
    cut_over::old_queues,
    domain::State,
    error::{Error, Result},
    operations::marks::is_restored,
    service::{RESTORED, bindings, ownership_problem},
    store::{Store, StoreError},
};

const OLDEST_MONGODB: [u32; 2] = [5, 0];
const OLDEST_RABBITMQ: [u32; 2] = [3, 10];

/// About a second's work.
const LARGE_BACKLOG: u32 = 10_000;

/// The alert rules have the same threshold.
const MAX_JOB_LAG: Duration = Duration::from_secs(60);

#[derive(Serialize, utoipa::ToSchema)]
pub struct Check {
    pub check: &'static str,
    pub ok: bool,
    pub detail: String,
    pub remedy: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Checkup {
    pub checks: Vec<Check>,
    #[serde(skip)]
    pub unreachable: bool,
}

pub async fn doctor(servers: &Servers) -> Checkup {
    let mut checkup = Checkup::default();
    let database = checkup.database(servers).await;
    checkup.stopped_by("MongoDB", database);
    if !checkup.unreachable && is_restored(servers).await.is_ok_and(|restored| restored) {
        checkup.problem("restore", RESTORED);
    }
    checkup.orders(servers).await;
    let broker = timeout(Duration::from_secs(15), checkup.broker(servers)).await;
    let silent = |_| Err(BrokerError::Unavailable("it stopped answering".into()).into());
    checkup.stopped_by("RabbitMQ", broker.unwrap_or_else(silent));
    checkup
}

impl Checkup {
    fn note(&mut self, check: &'static str, detail: impl Display, remedy: Option<&str>) {
        self.checks.push(Check {
            check,
            ok: remedy.is_none(),
            detail: detail.to_string(),
            remedy: remedy.map(Into::into),
        });
    }

    /// For a problem whose last sentence is its remedy.
    fn problem(&mut self, check: &'static str, problem: &str) {
        let (detail, remedy) =
            problem.rsplit_once(". ").unwrap_or((problem, "See docs/configuration.md"));
        self.note(check, detail, Some(remedy));
    }

    fn stopped_by(&mut self, server: &'static str, result: Result<()>) {
        if let Err(error) = result {
            self.unreachable |= matches!(error, Error::Unreachable(_));
            self.problem(server, &error.to_string());
        }
    }

    fn version(&mut self, check: &'static str, version: &str, oldest: [u32; 2]) {
        let numbers: Vec<u32> =
            version.split('.').take(2).filter_map(|number| number.parse().ok()).collect();
        let upgrade = format!("Upgrade it to {}.{} or later", oldest[0], oldest[1]);
        self.note(
            check,
            version,
            (numbers.len() == 2 && numbers[..] < oldest[..]).then_some(&upgrade),
        );
    }

    async fn database(&mut self, Servers { store, config, .. }: &Servers) -> Result<()> {
        self.note("MongoDB", store.hello().await?, None);
        self.version("MongoDB version", &store.server_version().await?, OLDEST_MONGODB);
        self.failover(store).await?;
        match ownership_problem(store.ownership().await?) {
            Some(problem) => self.problem("ownership", problem),
            None => self.note("ownership", "the products are Stockroom's", None),
        }
        let pending = store.pending_migrations().await?;
        if !pending.is_empty() {
            self.note(
                "migrations",
                format!("{} pending", pending.len()),
                Some("Run `stockroom migrate`; `serve` and `adopt` do so too"),
            );
            return Ok(());
        }
        self.note("migrations", "none pending", None);
        store.check_writable().await?;
        self.note("MongoDB permissions", "can write every collection", None);
        match store.oldest_order(&State::PENDING).await? {
            Some(order) => {
                let detail = format!(
                    "order {} is {}: one of its products cannot be written",
                    order.id,
                    order.state()
                );
                self.note(
                    "orders",
                    detail,
                    Some("Run `stockroom reservation show` on it, and see docs/operations.md"),
                );
            }
            None => self.note("orders", "none is waiting for a product", None),
        }
        let hint = "A subscriber's queue may be full. The instances' log has the cause, after \
                      `a background job failed`";
        self.check_job_lag("outbox", store.get_outbox_lag().await?, hint);
        let hint = "Look for `a background job failed` in the instances' log, and for dead letters";
        self.check_job_lag("expiry", store.get_expiry_lag(config.rules()).await?, hint);
        Ok(())
    }

    fn check_job_lag(&mut self, check: &'static str, lag: Duration, hint: &str) {
        let detail = format!("{} s behind", lag.as_secs());
        self.note(check, detail, (lag > MAX_JOB_LAG).then_some(hint));
    }

    /// What does no harm until a member or an instance dies.
    async fn failover(&mut self, store: &Store) -> Result<()> {
        let arbiters = store.arbiters_that_can_stall_writes().await?;
        if !arbiters.is_empty() {
            self.note(
                "MongoDB arbiter",
                format!(
                    "{} votes but stores nothing, so no order commits while a secondary is down",
                    arbiters.join(", ")
                ),
                Some("Replace the arbiter with a member that holds data"),
            );
        }
        const CHECK: &str = "dead instances";
        match store.check_may_end_transactions().await {
            Err(StoreError::Denied(why)) => self.note(
                CHECK,
                format!("their locks hold up orders for a minute or more, as MongoDB says: {why}"),
                Some("Use a server or hosting tier that allows $currentOp and killSessions"),
            ),
            allowed => self.note(CHECK, allowed.map(|()| "their transactions can be ended")?, None),
        }
        Ok(())
    }

    async fn orders(&mut self, servers: &Servers) {
        const CHECK: &str = "Orders' database";
        const MISSED: &str = "a cancel that Orders has lost frees stock, and an order whose event \
                              or answer was lost stays held";
        let name = &servers.config.orders.database;
        match servers.orders(None, None).await {
            Ok(Some(_)) => self.note(CHECK, format!("{name} is read"), None),
            Ok(None) if servers.config.asks_orders() => {
                self.note(
                    CHECK,
                    format!("{name} is absent or unreadable. With DShop, {MISSED}"),
                    None,
                );
            }
            Ok(None) => self.note(CHECK, format!("turned off. With DShop, {MISSED}"), None),
            Err(error) => {
                let error = error.to_string();
                let cause = error.rsplit_once(". ").map_or(&*error, |(cause, _)| cause);
                let remedy = "Check orders.url and orders.database, and let the user read it";
                self.note(CHECK, format!("{cause}. So {MISSED}"), Some(remedy));
            }
        }
    }

    async fn broker(&mut self, Servers { broker, .. }: &Servers) -> Result<()> {
        let link = broker.connect("doctor").await?;
        self.version(
            "RabbitMQ version",
            broker.server_version().await.as_deref().unwrap_or("unknown"),
            OLDEST_RABBITMQ,
        );

        let old = old_queues::queues(&link).await?;
        if old.is_empty() {
            self.note("old service", "its queues are gone", None);
        } else {
            let (messages, consumers) = old.iter().fold((0, 0), |sum, queue| {
                (sum.0 + queue.depth.messages, sum.1 + queue.depth.consumers)
            });
            let detail = format!(
                "{} of its queues exist (messages: {messages}, consumers: {consumers})",
                old.len()
            );
            self.note(
                "old service",
                detail,
                Some("Stop the old service and run `stockroom adopt`"),
            );
        }
        self.queues(&link).await?;
        link.close().await;
        Ok(())
    }

    async fn queues(&mut self, link: &Link) -> Result<()> {
        let (names, start) =
            (&link.names, "Start `stockroom serve`, which declares and binds what is missing");
        let Some(queue) = link.depth(&names.queue).await? else {
            self.note("queue", format!("{} does not exist", names.queue), Some(start));
            return Ok(());
        };
        let idle = (queue.consumers == 0).then_some(
            "Start `stockroom serve`. If it is running, its log says why it is not ready",
        );
        self.note("queue", format!("{}, consumers: {}", names.queue, queue.consumers), idle);

        // AMQP cannot list bindings, but a consuming instance makes them anew every few seconds.
        let may_bind = async {
            link.listen(&bindings(|_| true)).await?;
            link.check_may_publish(&names.products).await
        };
        match may_bind.await {
            Err(missing @ BrokerError::NotFound(_)) => self.note("bindings", missing, Some(start)),
            allowed => {
                allowed?;
                self.note("RabbitMQ permissions", "can bind and publish", None);
                let kept = if idle.is_none() {
                    "kept in place by the running instances"
                } else {
                    "no instance is keeping them in place"
                };
                self.note("bindings", kept, idle.and(Some(start)));
            }
        }

        let behind = (queue.messages > LARGE_BACKLOG)
            .then_some("See whether it shrinks. If not, see docs/operations.md");
        self.note("backlog", queue.messages, behind);
        match (link.depth(&names.waiting).await?, link.depth(&names.grace).await?) {
            (Some(short), Some(long)) => {
                self.note("waiting", short.messages.saturating_add(long.messages), None)
            }
            (short, _) => {
                let missing = if short.is_none() { &names.waiting } else { &names.grace };
                self.note("waiting", format!("{missing} does not exist"), Some(start));
            }
        }
        match link.depth(&names.dead_letters).await? {
            Some(dead) => self.note(
                "dead letters",
                dead.messages,
                (dead.messages > 0).then_some("Run `stockroom dead-letters list`"),
            ),
            None => self.note(
                "dead letters",
                format!("{} does not exist", names.dead_letters),
                Some(start),
            ),
        }
        Ok(())
    }
}
