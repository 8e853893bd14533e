//! The times that depend on one another. The compiler checks the relations at the end.

use std::time::Duration;

use crate::{
    broker::HEARTBEAT_SECONDS,
    domain::ORDERS_SETTLE_IN,
    store::{DEAD_AFTER, DEADLINE},
};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// How long the waiting queue keeps a command.
const WAITING_PASS: Duration = seconds(1);

/// How long other instances' transactions are waited for before their documents are set aside.
pub const WAIT_FOR_OTHERS: Duration = Duration::from_millis(3_500);

/// An instance that has committed nothing for this long, with commands in hand, is not ready.
pub const STALLED_AFTER: Duration = seconds(8);

/// How long a document stays given up. After that it gets a new chance.
pub const GIVEN_UP_FOR: Duration = seconds(10);

/// How long deliveries are kept while nothing commits. An approval among them should reach another
/// instance well within a grace.
pub fn hold_at_first(release_grace: Duration) -> Duration {
    (release_grace / 3).clamp(DEADLINE, seconds(60))
}

/// The broker itself takes deliveries back after 30 minutes.
pub const HOLD_AT_MOST: Duration = seconds(20 * 60);

/// Orders' word nearly always comes within this long, so until then a release comes round every
/// second. After that it sits out the rest of its grace in one pass.
pub const SHORT_PASSES_FOR: Duration = seconds(3);

/// How often an instance says that it can hear Orders' word, and for how long that is believed.
pub const GRACE_TICK: Duration = seconds(1);
pub const BELIEVED_FOR: Duration = seconds(5);

/// An instance that has not said so for this long is overtaken, and as often as this.
pub const SILENT_AFTER: Duration = seconds(2);
pub const OVERTAKE_EVERY: Duration = seconds(10);

/// How long the grace clock stands still for an approval that has gone to the waiting queue.
pub const HELD_UP_FOR: Duration = seconds(3);

/// How long an order may be `held` before Orders is asked about it.
pub const ASK_AFTER: Duration = seconds(10);

/// At shutdown no batch is begun after `DRAIN_FOR`. The deadline counts from the signal, and leaves
/// time to flush the logs and traces within the ten seconds that orchestrators allow.
pub const DRAIN_FOR: Duration = seconds(4);
pub const FLUSH_DEADLINE: Duration = seconds(1);
const SHUTDOWN_DEADLINE: Duration = seconds(8);
const LEAST_TO_STOP: Duration = seconds(6);

/// How long stopping may take, once `delayed` has been spent working on after the signal.
pub fn time_to_stop(delayed: Duration) -> Duration {
    SHUTDOWN_DEADLINE.saturating_sub(delayed).max(LEAST_TO_STOP)
}

const _: () = {
    const fn longer(long: Duration, short: Duration) {
        assert!(long.as_millis() > short.as_millis());
    }
    // A dead instance's transaction is ended before its documents are taken for locked.
    longer(WAIT_FOR_OTHERS, DEAD_AFTER);
    // Waiting for that, or for one slow transaction, does not make an instance unready.
    longer(STALLED_AFTER, WAIT_FOR_OTHERS.saturating_add(DEAD_AFTER));
    longer(STALLED_AFTER, DEADLINE);
    // Every waiting command comes round to be told, and a waiting approval to stop the clock again.
    longer(GIVEN_UP_FOR, WAITING_PASS);
    longer(HELD_UP_FOR, WAITING_PASS.saturating_add(GRACE_TICK));
    // A release is still making short passes when the cancel that it follows is decided.
    longer(SHORT_PASSES_FOR, ORDERS_SETTLE_IN);
    // A frozen instance stops the grace clock before the broker misses two heartbeats.
    longer(BELIEVED_FOR, SILENT_AFTER);
    longer(SILENT_AFTER, GRACE_TICK);
    longer(seconds(2 * HEARTBEAT_SECONDS as u64), BELIEVED_FOR);
    longer(LEAST_TO_STOP, DRAIN_FOR.saturating_add(FLUSH_DEADLINE));
};
