//! One product at one location.

use jiff::Timestamp;

use super::LocationCode;

/// A late entry is offset at the first count after it. Before these, it is at the oldest that is kept.
const COUNTS_KEPT: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shelf {
    pub location: LocationCode,
    pub sellable: bool,
    pub on_hand: i64,
    pub held: i64,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// When the shelf was counted, oldest first.
    pub times: Vec<Timestamp>,
    /// When the last count was sent, which puts corrections for one time in order.
    pub sent_at: Option<Timestamp>,
}

impl Counts {
    pub fn last(&self) -> Option<Timestamp> {
        self.times.last().copied()
    }

    /// The first count that already includes what happened at `time`.
    pub(crate) fn that_saw(&self, time: Timestamp) -> Option<Timestamp> {
        self.times.iter().copied().find(|counted_at| time < *counted_at)
    }

    pub(crate) fn add(&mut self, time: Timestamp, sent_at: Option<Timestamp>) {
        self.times.extend((self.last() < Some(time)).then_some(time));
        self.times.drain(..self.times.len().saturating_sub(COUNTS_KEPT));
        self.sent_at = sent_at.or(self.sent_at);
    }
}
