//! Readiness. A problem is logged when it begins and when it ends, however often it is reported.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tracing::{info, warn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Database,
    Broker,
    /// Whether transactions commit, which a database that answers may still refuse.
    Commits,
    /// Whether the database has all the orders, which a backup has not.
    Books,
    /// Whether answers are confirmed.
    Answers,
}

#[derive(Default)]
pub struct Health(Mutex<Status>);

#[derive(Default)]
struct Status {
    consuming: bool,
    leaving: bool,
    problems: BTreeMap<Part, String>,
    became_ready: Option<Instant>,
}

impl Status {
    fn is_ready(&self) -> bool {
        self.consuming && self.problems.is_empty()
    }
}

impl Health {
    /// Empty when the service is ready.
    pub fn problems(&self) -> Vec<String> {
        let status = self.status();
        let mut problems: Vec<_> = status.problems.values().cloned().collect();
        problems.dedup();
        if status.leaving {
            problems.push("stopping".into());
        } else if problems.is_empty() && !status.consuming {
            problems.push("not consuming".into());
        }
        problems
    }

    /// `None` while it is not ready.
    pub fn ready_for(&self) -> Option<Duration> {
        let status = self.status();
        status.became_ready.filter(|_| status.is_ready()).map(|since| since.elapsed())
    }

    pub fn failing(&self, part: Part, problem: &impl Display) {
        let mut status = self.status();
        let twin = match part {
            Part::Database => Part::Commits,
            Part::Commits => Part::Database,
            Part::Broker | Part::Books | Part::Answers => part,
        };
        let already_said =
            status.problems.contains_key(&part) || status.problems.contains_key(&twin);
        status.problems.insert(part, problem.to_string());
        if !already_said {
            warn!("not ready: {problem}");
        }
    }

    pub fn is_failing(&self, part: Part) -> bool {
        self.status().problems.contains_key(&part)
    }

    pub fn working(&self, part: Part) {
        self.change(|status| drop(status.problems.remove(&part)));
    }

    /// Opening a session has proved every part. Subscribing anew within one proves nothing.
    pub fn started_consuming(&self) {
        self.change(|status| {
            if !std::mem::replace(&mut status.consuming, true) {
                status.problems.clear();
            }
        });
    }

    pub fn stopped_consuming(&self) {
        self.status().consuming = false;
    }

    /// Fails readiness for good. `ready_for` goes on, since the instance still takes commands.
    pub fn leaving(&self) {
        self.status().leaving = true;
    }

    fn change(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status();
        let was_ready = status.is_ready();
        change(&mut status);
        if status.is_ready() && !was_ready {
            status.became_ready = Some(Instant::now());
            info!("ready");
        }
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subscribing_anew_during_an_outage_does_not_end_it() {
        let health = Health::default();
        health.started_consuming();
        health.failing(Part::Commits, &"away");
        health.started_consuming();
        assert_eq!(health.problems(), ["away"]);
    }
}
