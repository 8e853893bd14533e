//! Documents that cannot be written just now, each retried by itself on its own schedule.
//!
//! This is the service's half of retrying one product. However many orders wait for a product,
//! one write tries it; the planner keeps their lines pending until that write gets through.

use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::timing::GIVEN_UP_FOR;
use crate::{
    domain::{Key, Map, Obstacle},
    schedule::Schedule,
    store::{Blocked, Culprit, Diagnosis, Write},
};

pub struct SetAside {
    attempts: u32,
    entries: Map<Key, Entry>,
}

struct Entry {
    writes: Vec<Write>,
    schedule: Schedule,
    due: Instant,
    /// Locks end, so they are not counted.
    refusals: u32,
    given_up_at: Option<Instant>,
}

impl SetAside {
    pub fn new(attempts: u32) -> Self {
        Self { attempts, entries: Map::default() }
    }

    pub fn obstacles(&self) -> Map<Key, Obstacle> {
        let obstacle = |entry: &Entry| {
            if entry.given_up_at.is_none() { Obstacle::SetAside } else { Obstacle::GivenUp }
        };
        self.entries.iter().map(|(key, entry)| (key.clone(), obstacle(entry))).collect()
    }

    pub fn products(&self) -> usize {
        self.entries.keys().filter(|key| matches!(key, Key::Product(_) | Key::Stock(_))).count()
    }

    /// The writes whose time has come to be tried again. One that is given up is tried before every
    /// batch, so that no command fails for a document that has just been mended.
    pub fn due(&mut self) -> Vec<Write> {
        let now = Instant::now();
        self.entries.retain(|_, entry| entry.given_up_at.is_none_or(|at| now < at + GIVEN_UP_FOR));
        let mut writes = Vec::new();
        for entry in self.entries.values_mut() {
            if entry.due <= now || entry.given_up_at.is_some() {
                entry.due = now + entry.schedule.next_pause();
                writes.extend(entry.writes.iter().cloned());
            }
        }
        writes
    }

    /// Says whether it set any new document aside.
    pub fn take_in(&mut self, diagnosis: Diagnosis) -> bool {
        let any_new = diagnosis.culprits.iter().any(|found| !self.entries.contains_key(&found.key));
        for key in diagnosis.cleared {
            if self.entries.remove(&key).is_some() {
                info!("{key} can be written again");
            }
        }
        for Culprit { key, blocked, writes } in diagnosis.culprits {
            let entry = self.entries.entry(key.clone()).or_insert_with(|| {
                match &blocked {
                    Blocked::Locked => warn!("set aside {key}: another transaction holds it"),
                    Blocked::Refused(reason) => warn!("set aside {key}: {reason}"),
                }
                let mut schedule =
                    Schedule::new(Duration::from_millis(200), Duration::from_secs(2));
                Entry {
                    writes,
                    due: Instant::now() + schedule.next_pause(),
                    schedule,
                    refusals: 0,
                    given_up_at: None,
                }
            });
            entry.refusals += u32::from(matches!(blocked, Blocked::Refused(_)));
            if entry.refusals >= self.attempts && entry.given_up_at.is_none() {
                warn!(refusals = entry.refusals, "gave up {key}");
                entry.given_up_at = Some(Instant::now());
            }
        }
        any_new
    }
}
