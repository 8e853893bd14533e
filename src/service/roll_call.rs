//! Which of the queue's consumers have lately said that they can hear.

use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::timing::{BELIEVED_FOR, SILENT_AFTER};
use crate::clock;

pub struct RollCall {
    /// For how long each of the other instances has not spoken.
    others: Vec<(Uuid, Duration)>,
}

impl RollCall {
    /// `spoke` is when each instance last did. This one is speaking now.
    pub fn new(spoke: Vec<(Uuid, Timestamp)>, this: Uuid) -> Self {
        let others = spoke.into_iter().filter(|(other, _)| *other != this);
        Self { others: others.map(|(other, at)| (other, clock::since(at))).collect() }
    }

    /// Those whose last word is too old to be believed.
    pub fn gone(&self) -> impl Iterator<Item = Uuid> {
        self.others.iter().filter(|(_, since)| *since > BELIEVED_FOR).map(|(other, _)| *other)
    }

    pub fn accounts_for(&self, consumers: u32) -> bool {
        self.heard_within(BELIEVED_FOR) >= consumers as usize
    }

    /// It says so far sooner than it stops accounting for one, since overtaking a healthy instance does no harm.
    pub fn misses_one_of(&self, consumers: u32) -> bool {
        self.heard_within(SILENT_AFTER) < consumers as usize
    }

    fn heard_within(&self, time: Duration) -> usize {
        1 + self.others.iter().filter(|(_, since)| *since <= time).count()
    }
}
