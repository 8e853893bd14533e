//! The second stage: commits whatever has arrived in one transaction, and deals with failure.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tracing::{debug, warn};

use super::{
    Service,
    backlog::{Backlog, Batch},
    recovery::{Attempts, Step, hold_deliveries_for},
    set_aside::SetAside,
    timing::STALLED_AFTER,
    transaction::transact,
};
use crate::{
    broker::{Turn, Turns},
    domain::{Books, Code, Command, Key, Map, Obstacle, Outcome, Refusal, Wait},
    schedule::Schedule,
    store::{Aborted, Blocked, Diagnosis, OtherTransactions, Result, StoreError},
    telemetry::Part,
};

pub struct Committer {
    service: Service,
    turns: Turns,
    set_aside: SetAside,
    /// Halved when a batch may have failed for its size, and grown back with each success.
    limit: usize,
    last_duration: Duration,
    /// How often the deliveries have gone back to the queue since the last commit.
    returns: u32,
    warned_of_privilege: bool,
}

/// A run of failed attempts at one batch.
struct Trouble {
    since: Instant,
    schedule: Schedule,
    attempts: Attempts,
    /// What stands in the way of the first command alone, once it has failed by itself.
    own_obstacles: Map<Key, Obstacle>,
    was_refused: bool,
}

impl Committer {
    pub fn new(service: Service, turns: Turns) -> Self {
        Self {
            set_aside: SetAside::new(service.config.retry.attempts.get()),
            limit: service.config.batch.max_commands.get().into(),
            last_duration: Duration::ZERO,
            returns: 0,
            warned_of_privilege: false,
            service,
            turns,
        }
    }

    /// Tries until the front of the backlog is decided. Fails only after a long outage.
    pub async fn commit_next(&mut self, backlog: &mut Backlog) -> Result<Batch> {
        if backlog.first_commands(1).is_empty() {
            return Ok(backlog.take(Vec::new(), SystemTime::now()));
        }
        let mut trouble = Trouble {
            since: Instant::now(),
            schedule: Schedule::new(Duration::from_millis(2), Duration::from_secs(1)),
            attempts: Attempts::default(),
            own_obstacles: Map::default(),
            was_refused: false,
        };
        loop {
            let mut turn = self.take_turn().await;
            let started = SystemTime::now();
            let commands = backlog.first_commands(self.limit);
            let (error, recovered) = match self.attempt(&commands, &trouble).await {
                Ok(outcomes) => {
                    give_back(turn).await;
                    return Ok(backlog.take(outcomes, started));
                }
                Err(aborted) => {
                    debug!(error = %aborted.error, commands = commands.len(), "the transaction failed");
                    (
                        aborted.error.clone(),
                        self.recover(aborted, &commands, &mut turn, &mut trouble).await,
                    )
                }
            };
            give_back(turn).await;
            let health = &self.service.telemetry.health;
            match recovered {
                Ok(step @ (Step::Postpone | Step::DeadLetter)) => {
                    let outcome = self.get_failure_outcome(&commands[0], step, &error);
                    return Ok(backlog.take(vec![outcome], started));
                }
                _ if trouble.since.elapsed()
                    >= hold_deliveries_for(
                        self.service.config.orders.release_grace,
                        self.returns,
                    ) =>
                {
                    self.returns += 1;
                    return Err(recovered.err().unwrap_or(error));
                }
                Err(outage) => {
                    health.failing(Part::Commits, &outage);
                    trouble.schedule.pause().await;
                }
                Ok(step) => {
                    if trouble.since.elapsed() >= STALLED_AFTER {
                        health.failing(Part::Commits, &format!("nothing commits: {error}"));
                    }
                    match step {
                        Step::Halve => self.limit = commands.len().div_ceil(2),
                        Step::Pause => trouble.schedule.pause().await,
                        Step::Yield
                        | Step::Search
                        | Step::CheckDatabase
                        | Step::Postpone
                        | Step::DeadLetter => {}
                    }
                }
            }
        }
    }

    /// The outcome of a command that fails alone on a working database. A lock always ends, so only
    /// other failures count toward `retry.attempts`.
    fn get_failure_outcome(&self, command: &Command, step: Step, error: &StoreError) -> Outcome {
        let is_last_attempt = !error.is_conflict()
            && command.refusals + 1 >= self.service.config.retry.attempts.get();
        if step == Step::DeadLetter || is_last_attempt {
            self.service.telemetry.health.working(Part::Commits);
            let reason = format!("The command fails by itself: {error}.");
            return Outcome::Failed(Refusal::new(Code::CommandFailed, reason));
        }
        warn!(%error, subject = %command.action.subject(), "set a command aside that keeps failing");
        Outcome::Wait(if error.is_conflict() { Wait::SetAside } else { Wait::Refused })
    }

    async fn take_turn(&self) -> Option<Turn> {
        let patience =
            (16 * self.last_duration).clamp(Duration::from_secs(2), Duration::from_secs(4));
        let turn = self.turns.take(patience).await?;
        self.service.telemetry.metrics.turns.inc();
        Some(turn)
    }

    async fn attempt(
        &mut self,
        commands: &[Arc<Command>],
        trouble: &Trouble,
    ) -> Result<Vec<Outcome>, Aborted> {
        self.retry_set_aside().await?;
        let Service { config, store, telemetry, orders, restore_guard, .. } = &self.service;
        let to_look_up: Vec<_> = commands
            .iter()
            .filter_map(|command| command.action.asks_orders_about().cloned())
            .collect();
        let orders_word = orders.look_up(&to_look_up, !store.has_seen_an_approval()).await;
        let mut obstacles = self.set_aside.obstacles();
        obstacles.extend(trouble.own_obstacles.clone());

        let started = Instant::now();
        let books = Books { obstacles, orders_word, ..Books::default() };
        let reached = Some(restore_guard.reached());
        let mut outcomes =
            transact(store, commands.to_vec(), books, config.rules(), reached).await?;
        if trouble.was_refused && outcomes == [Outcome::Wait(Wait::SetAside)] {
            outcomes = vec![Outcome::Wait(Wait::Refused)];
        }
        (self.last_duration, self.returns) = (started.elapsed(), 0);
        self.limit = (self.limit + self.limit / 4 + 1).min(config.batch.max_commands.get().into());
        telemetry.health.working(Part::Commits);
        telemetry.metrics.batch_commands.observe(commands.len() as f64);
        telemetry.metrics.transaction_seconds.observe(self.last_duration.as_secs_f64());
        debug!(commands = commands.len(), took = ?self.last_duration, "committed");
        Ok(outcomes)
    }

    /// Takes the steps that look for a cause, and gives the last one. An error means an outage.
    async fn recover(
        &mut self,
        Aborted { error, writes }: Aborted,
        commands: &[Arc<Command>],
        turn: &mut Option<Turn>,
        trouble: &mut Trouble,
    ) -> Result<Step> {
        let is_conflict = error.is_conflict();
        self.service.telemetry.metrics.conflicts.inc_by(is_conflict.into());
        let elapsed = trouble.since.elapsed();
        match trouble.attempts.after(&error, commands.len(), elapsed) {
            Step::Yield => {
                self.turns.announce_conflict(turn.take()).await;
                let saw_any =
                    self.wait_for_others(Instant::now() + trouble.attempts.patience(elapsed)).await;
                trouble.attempts.after_yielding(saw_any);
                Ok(Step::Yield)
            }
            Step::Search => {
                // Still in our turn, so that live instances' locks are not taken for the cause.
                let diagnosis = self.service.store.diagnose(writes).await;
                if is_conflict {
                    self.turns.announce_conflict(turn.take()).await;
                }
                let diagnosis = diagnosis?;
                if diagnosis.is_empty() {
                    return Ok(trouble.attempts.after_finding_nothing(&error, commands.len()));
                }
                Ok(self.take_in(diagnosis, commands, trouble))
            }
            Step::CheckDatabase => {
                self.service.telemetry.health.failing(Part::Commits, &error);
                give_back(turn.take()).await;
                self.service.store.check_writable().await?;
                Ok(trouble.attempts.after_finding_nothing(&error, commands.len()))
            }
            Step::Pause => Err(error),
            step @ (Step::Halve | Step::Postpone | Step::DeadLetter) => Ok(step),
        }
    }

    /// A document that takes no write is set aside. A change that it does not take is traced to its
    /// command by halving, so that no other command is blamed for it.
    fn take_in(
        &mut self,
        mut diagnosis: Diagnosis,
        commands: &[Arc<Command>],
        trouble: &mut Trouble,
    ) -> Step {
        let bad_changes = std::mem::take(&mut diagnosis.bad_changes);
        if self.set_aside.take_in(diagnosis) || bad_changes.is_empty() {
            return Step::Search;
        }
        let [command] = commands else { return Step::Halve };
        self.limit = 1;
        for (product, blocked) in bad_changes {
            let mut obstacle = Obstacle::SetAside;
            if let Blocked::Refused(reason) = blocked {
                warn!(%product, reason, "the database refused a change to a product");
                trouble.was_refused = true;
                if command.refusals + 1 >= self.service.config.retry.attempts.get() {
                    obstacle = Obstacle::GivenUp;
                }
            }
            trouble.own_obstacles.insert(Key::Product(product), obstacle);
        }
        Step::Search
    }

    /// Waits until the transactions that other instances have open are over, since an attempt
    /// before that would be wasted. Says whether there were any.
    async fn wait_for_others(&mut self, deadline: Instant) -> bool {
        let (started, mut any) = (Instant::now(), false);
        let mut schedule = Schedule::new(Duration::from_millis(2), Duration::from_millis(40));
        loop {
            let waited = started.elapsed();
            let others = self.end_dead_transactions().await;
            let still_open = others.oldest_alive.is_some_and(|open_for| open_for > waited);
            any |= still_open || others.ended > 0;
            if !still_open || Instant::now() >= deadline {
                return any;
            }
            schedule.pause().await;
        }
    }

    /// An outage is left for the next attempt to meet.
    async fn end_dead_transactions(&mut self) -> OtherTransactions {
        let others = self.service.store.end_dead_transactions().await;
        if let (Err(error @ StoreError::Denied(_)), false) = (&others, self.warned_of_privilege) {
            warn!(%error, "cannot end dead instances' transactions, so their locks must expire");
            self.warned_of_privilege = true;
        }
        let others = others.unwrap_or_default();
        if others.ended > 0 {
            warn!(count = others.ended, "ended the transactions of dead or frozen instances");
            self.service.telemetry.metrics.dead_transactions.inc_by(others.ended as u64);
        }
        others
    }

    /// Keeps readiness and the metrics true in an instance that may get no further command.
    pub async fn while_idle(&mut self) -> Result<()> {
        let Service { store, telemetry, .. } = &self.service;
        if telemetry.health.is_failing(Part::Commits) {
            store.check_writable().await?;
            telemetry.health.working(Part::Commits);
        }
        self.retry_set_aside().await
    }

    async fn retry_set_aside(&mut self) -> Result<()> {
        let due = self.set_aside.due();
        if !due.is_empty() {
            let diagnosis = self.service.store.diagnose(due).await?;
            let any_left = !diagnosis.culprits.is_empty();
            self.set_aside.take_in(diagnosis);
            if any_left {
                self.end_dead_transactions().await;
            }
        }
        self.service.telemetry.metrics.products_set_aside.set(self.set_aside.products() as i64);
        Ok(())
    }
}

async fn give_back(turn: Option<Turn>) {
    if let Some(turn) = turn {
        turn.give_back().await;
    }
}
