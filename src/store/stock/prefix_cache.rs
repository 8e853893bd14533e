//! Keeps sums over the older part of long journal ranges, until their commands are decided.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::domain::{JournalRange, JournalSum, Map, Set};

/// How long a prefix stays cached. A sum that has not finished by then is started again.
const PREFIX_TTL: Duration = Duration::from_secs(300);

/// The sum over those documents of `range` that were recorded before `recorded_until`.
#[derive(Clone, Copy)]
pub(super) struct PartialSum {
    pub range: JournalRange,
    pub recorded_until: Timestamp,
    pub sum: JournalSum,
}

#[derive(Default)]
pub struct PrefixCache(Mutex<Map<JournalRange, CacheEntry>>);

#[derive(Clone, Copy)]
struct CacheEntry {
    /// `None` while it is being computed.
    prefix: Option<PartialSum>,
    inserted_at: Instant,
}

impl PartialSum {
    /// Nothing is recorded before it has happened, so no earlier document belongs to `range`.
    fn new(range: JournalRange) -> Self {
        Self { range, recorded_until: range.from, sum: JournalSum::default() }
    }
}

impl PrefixCache {
    fn lock(&self) -> MutexGuard<'_, Map<JournalRange, CacheEntry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is known of each range, leaving out those whose prefix is being computed.
    pub(super) fn get_prefixes(&self, ranges: &Set<JournalRange>) -> Vec<PartialSum> {
        let mut entries = self.lock();
        entries.retain(|_, entry| entry.inserted_at.elapsed() < PREFIX_TTL);
        let get_prefix = |range: &JournalRange| {
            entries.get(range).map_or(Some(PartialSum::new(*range)), |entry| entry.prefix)
        };
        ranges.iter().filter_map(get_prefix).collect()
    }

    pub(super) fn insert(&self, sums: &[PartialSum], is_complete: bool) {
        let inserted_at = Instant::now();
        self.lock().extend(sums.iter().map(|sum| {
            (sum.range, CacheEntry { prefix: is_complete.then_some(*sum), inserted_at })
        }));
    }
}
