//! Bounds on the available quantities that a product has had lately, and that an open form may
//! therefore have read.
//!
//! The bounds leave out the current quantity, which is always included when they are read. So a
//! product that only sells changes them once a day, and its writes stay the same as other products'.

use jiff::Timestamp;

use crate::domain::MAX_UNITS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuantityRange {
    pub min: i64,
    pub max: i64,
}

/// Together they cover 24 to 48 hours. They have a meaning only while `Stock::moved_at` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecentQuantities {
    /// For the UTC day of the last movement.
    pub last_day: QuantityRange,
    pub previous_day: QuantityRange,
}

impl QuantityRange {
    /// For a period of which nothing is on record.
    pub const UNKNOWN: Self = Self { min: 0, max: MAX_UNITS };

    pub fn from_quantity(quantity: i64) -> Self {
        Self { min: quantity, max: quantity }
    }

    fn extend(self, quantity: i64) -> Self {
        Self { min: self.min.min(quantity), max: self.max.max(quantity) }
    }

    fn contains(self, quantity: i64) -> bool {
        (self.min..=self.max).contains(&quantity)
    }
}

impl RecentQuantities {
    pub fn from_range(range: QuantityRange) -> Self {
        Self { last_day: range, previous_day: range }
    }

    /// Whether `quantity` lies within the bounds at `now`, or between them and `current_quantity`.
    pub(super) fn contains(
        &self,
        quantity: i64,
        current_quantity: i64,
        moved_at: Timestamp,
        now: Timestamp,
    ) -> bool {
        self.last_day.extend(current_quantity).contains(quantity)
            || (!is_later_day(now, moved_at) && self.previous_day.contains(quantity))
    }

    /// Records a change from `before` to `after` at `now`. The one before it was at `moved_at`.
    pub(super) fn record_change(
        &mut self,
        before: i64,
        after: i64,
        moved_at: Timestamp,
        now: Timestamp,
    ) {
        if is_later_day(now, moved_at) {
            self.previous_day = self.last_day.extend(before);
            self.last_day = QuantityRange::from_quantity(before);
        } else if !self.last_day.extend(after).contains(before) {
            self.last_day = self.last_day.extend(before);
        }
    }
}

fn is_later_day(time: Timestamp, other: Timestamp) -> bool {
    let get_utc_day = |time: Timestamp| time.as_second().div_euclid(24 * 60 * 60);
    get_utc_day(time) > get_utc_day(other)
}
