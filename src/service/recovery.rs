//! What to do after a transaction has failed. It follows from the failures so far, and does no I/O.

use std::time::Duration;

use super::timing::{HOLD_AT_MOST, WAIT_FOR_OTHERS, hold_at_first};
use crate::store::StoreError;

/// A conflict or two with no other instance in sight may be with one that has just committed.
const CONFLICTS_BEFORE_SEARCH: u32 = 2;

/// How often a command must fail by itself, on a database that works, to be taken for the cause.
const FAILURES_ALONE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Take turns, and let the other instances' transactions end.
    Yield,
    /// Look among the batch's writes for a document that is locked or refused.
    Search,
    /// Find out whether the database takes any write at all.
    CheckDatabase,
    /// Try half as many commands.
    Halve,
    /// Try the same again, after a pause.
    Pause,
    /// Send the one command to the waiting queue, so that others get past it.
    Postpone,
    DeadLetter,
}

/// A run of failed attempts at the front of the backlog.
#[derive(Debug, Default)]
pub struct Attempts {
    /// Since the last failure of another kind, and how far into the run they began.
    conflicts: u32,
    conflicts_from: Duration,
    /// Those for which no other instance's transaction was found.
    conflicts_with_no_one: u32,
    outages: u32,
    alone: u32,
}

impl Attempts {
    /// `elapsed` is how long the run has lasted.
    pub fn after(&mut self, error: &StoreError, commands: usize, elapsed: Duration) -> Step {
        if !error.is_conflict() {
            (self.conflicts, self.conflicts_with_no_one) = (0, 0);
        }
        match error {
            StoreError::TooLarge | StoreError::Bug(_) if commands == 1 => Step::DeadLetter,
            StoreError::TooLarge | StoreError::Bug(_) => Step::Halve,
            StoreError::Refused { .. } => Step::Search,
            StoreError::TimedOut => Step::CheckDatabase,
            StoreError::Conflict | StoreError::AlreadyStored => self.after_conflict(elapsed),
            StoreError::Unavailable(_)
            | StoreError::Denied(_)
            | StoreError::Misconfigured(_)
            | StoreError::Malformed(_) => {
                self.outages += 1;
                if self.outages < 3 { Step::Pause } else { Step::CheckDatabase }
            }
        }
    }

    fn after_conflict(&mut self, elapsed: Duration) -> Step {
        if self.conflicts == 0 {
            self.conflicts_from = elapsed;
        }
        self.conflicts += 1;
        let waited_long =
            self.conflicts > CONFLICTS_BEFORE_SEARCH && self.patience(elapsed).is_zero();
        if waited_long || self.conflicts_with_no_one >= CONFLICTS_BEFORE_SEARCH {
            Step::Search
        } else {
            Step::Yield
        }
    }

    /// How much longer other instances' transactions are worth waiting for.
    pub fn patience(&self, elapsed: Duration) -> Duration {
        (self.conflicts_from + WAIT_FOR_OTHERS).saturating_sub(elapsed)
    }

    pub fn after_yielding(&mut self, saw_another_instance: bool) {
        self.conflicts_with_no_one += u32::from(!saw_another_instance);
    }

    /// For when the database works and no document is to blame. That leaves the commands.
    pub fn after_finding_nothing(&mut self, error: &StoreError, commands: usize) -> Step {
        if commands > 1 {
            return Step::Halve;
        }
        self.alone += 1;
        // Each timeout blocks all other commands for the whole deadline, so it gets no second try here.
        if self.alone < FAILURES_ALONE && !matches!(error, StoreError::TimedOut) {
            Step::Pause
        } else if matches!(error, StoreError::AlreadyStored) {
            // Something is stored under one of its ids that it cannot read. That will not pass.
            Step::DeadLetter
        } else {
            Step::Postpone
        }
    }
}

/// How long deliveries are kept while nothing commits, before they go back to the queue for another
/// instance to try. Each return counts against their delivery limit, so returns grow rarer.
pub fn hold_deliveries_for(release_grace: Duration, returns_so_far: u32) -> Duration {
    hold_at_first(release_grace)
        .saturating_mul(2_u32.saturating_pow(returns_so_far))
        .min(HOLD_AT_MOST)
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    const AT_ONCE: Duration = Duration::ZERO;

    #[test]
    fn conflicts_with_other_instances_are_waited_out_but_not_for_ever() {
        let mut attempts = Attempts::default();
        for _ in 0..10 {
            assert_eq!(attempts.after(&StoreError::Conflict, 9, AT_ONCE), Yield);
            attempts.after_yielding(true);
        }
        assert_eq!(attempts.after(&StoreError::Conflict, 9, WAIT_FOR_OTHERS), Search);
    }

    #[test]
    fn deliveries_go_back_ever_more_rarely_but_before_the_broker_takes_them() {
        let held = [0, 1, 2, 40]
            .map(|returns| hold_deliveries_for(Duration::from_secs(30), returns).as_secs());
        assert_eq!(held, [10, 20, 40, 1_200]);
    }

    #[test]
    fn conflicts_with_no_one_are_searched_for_soon() {
        let mut attempts = Attempts::default();
        let steps = [(); 3].map(|()| {
            let step = attempts.after(&StoreError::Conflict, 9, AT_ONCE);
            attempts.after_yielding(false);
            step
        });
        assert_eq!(steps, [Yield, Yield, Search]);
    }

    #[test]
    fn an_outage_is_waited_out_and_then_checked_and_never_blamed_on_a_command() {
        let (mut attempts, outage) = (Attempts::default(), StoreError::Unavailable("down".into()));
        let steps = [(); 5].map(|()| attempts.after(&outage, 1, AT_ONCE));
        assert_eq!(steps, [Pause, Pause, CheckDatabase, CheckDatabase, CheckDatabase]);
    }

    #[test]
    fn a_batch_that_is_too_large_or_meets_a_bug_is_halved_down_to_its_cause() {
        for error in [StoreError::TooLarge, StoreError::Bug(crate::domain::Bug(String::new()))] {
            let mut attempts = Attempts::default();
            assert_eq!(
                [2, 1].map(|size| attempts.after(&error, size, AT_ONCE)),
                [Halve, DeadLetter]
            );
        }
    }

    #[test]
    fn command_that_times_out_alone_is_postponed_at_once() {
        assert_eq!(Attempts::default().after_finding_nothing(&StoreError::TimedOut, 1), Postpone);
    }

    #[test]
    fn whatever_the_error_a_command_that_fails_on_a_working_database_gets_out_of_the_way() {
        for (error, last) in [
            (StoreError::AlreadyStored, DeadLetter),
            (StoreError::Conflict, Postpone),
            (StoreError::Unavailable("BadValue".into()), Postpone),
        ] {
            let mut attempts = Attempts::default();
            let steps = [2, 1, 1, 1, 1].map(|size| attempts.after_finding_nothing(&error, size));
            assert_eq!(steps, [Halve, Pause, Pause, Pause, last]);
        }
    }
}
