//! Sums over one product's journal at one location, from some time until now.

use std::ops::AddAssign;

use jiff::Timestamp;

use super::{JournalEntry, LocationCode};
use crate::domain::ProductId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JournalRange {
    pub product: ProductId,
    pub location: LocationCode,
    /// Inclusive, and compared with the time at which things happened.
    pub from: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JournalSum {
    /// The goods that came or went. A count at the start of the range must add this.
    pub physical_delta: i64,
    /// The whole change of on hand, corrections included.
    pub on_hand_delta: i64,
}

impl JournalRange {
    /// `entries` are of this range's product, at any location and time.
    pub fn sum_entries<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a JournalEntry>,
    ) -> JournalSum {
        let mut sum = JournalSum::default();
        for entry in entries.into_iter().filter(|entry| entry.location == self.location) {
            if entry.happened >= self.from {
                let is_excluded = entry
                    .backdated_period
                    .as_ref()
                    .is_some_and(|period| period.start < self.from && self.from <= period.end);
                let physical_delta = if is_excluded { 0 } else { entry.goods() };
                sum += JournalSum { physical_delta, on_hand_delta: entry.units };
            }
            // A count that had already seen the entry offsets it at the count's own time.
            if entry.seen_by_count >= Some(self.from) {
                sum.on_hand_delta -= entry.units;
            }
        }
        sum
    }
}

impl AddAssign for JournalSum {
    fn add_assign(&mut self, other: Self) {
        self.physical_delta += other.physical_delta;
        self.on_hand_delta += other.on_hand_delta;
    }
}
