//! The jobs that have arrived and are not yet decided.

use std::{collections::VecDeque, sync::Arc, time::SystemTime};

use tokio::sync::mpsc::UnboundedReceiver;

use super::inbound::{Job, Work};
use crate::{
    broker::Receipt,
    domain::{Command, Outcome},
};

/// Bounds a transaction's size and time where orders are long.
const MAX_BATCH_LINES: usize = 20_000;

/// Jobs in order of arrival, each with its durable outcome.
pub struct Batch {
    pub decided: Vec<(Job, Outcome)>,
    pub receipts: Vec<Receipt>,
    pub started: SystemTime,
    pub committed: SystemTime,
}

pub struct Backlog {
    arriving: UnboundedReceiver<(Job, Receipt)>,
    jobs: VecDeque<(Job, Receipt)>,
}

impl Backlog {
    pub fn new(arriving: UnboundedReceiver<(Job, Receipt)>) -> Self {
        Self { arriving, jobs: VecDeque::new() }
    }

    /// `false` once there are none and none will come.
    pub async fn wait_for_work(&mut self) -> bool {
        if self.jobs.is_empty() {
            self.jobs.extend(self.arriving.recv().await);
        }
        !self.jobs.is_empty()
    }

    /// The first commands, up to `limit`, those that have only just arrived included.
    pub fn first_commands(&mut self, limit: usize) -> Vec<Arc<Command>> {
        while let Ok(job) = self.arriving.try_recv() {
            self.jobs.push_back(job);
        }
        let mut lines = 0;
        let fits = |command: &&Arc<Command>| {
            lines += command.action.line_count();
            lines <= MAX_BATCH_LINES
        };
        self.jobs
            .iter()
            .filter_map(|(job, _)| job.command())
            .take(limit)
            .take_while(fits)
            .cloned()
            .collect()
    }

    /// Takes the jobs that these outcomes are for, and those among and after them that needed none.
    pub fn take(&mut self, outcomes: Vec<Outcome>, started: SystemTime) -> Batch {
        let (decided, receipts) =
            (Vec::with_capacity(outcomes.len()), Vec::with_capacity(outcomes.len()));
        let mut batch = Batch { decided, receipts, started, committed: SystemTime::now() };
        let mut outcomes = outcomes.into_iter();
        while let Some(outcome) = self.jobs.front().and_then(|(job, _)| match &job.work {
            Work::ToDecide(_) => outcomes.next(),
            Work::Decided(outcome) => Some(outcome.clone()),
        }) && let Some((job, receipt)) = self.jobs.pop_front()
        {
            batch.decided.push((job, outcome));
            batch.receipts.push(receipt);
        }
        batch
    }
}
