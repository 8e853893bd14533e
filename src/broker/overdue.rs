//! Gives up on confirms that will never come.
//!
//! When a quorum queue's leader is cut off, the broker can store a message and never confirm it, on
//! a connection that stays healthy. Only under an alarm is waiting longer right.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

use super::{BrokerError, Result};

/// Together, longer than a cluster takes to elect another leader.
const LOOKS: u32 = 20;
pub(super) const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn unless_overdue<T>(
    confirms: impl Future<Output = Result<T>>,
    look_every: Duration,
    is_blocked: impl Fn() -> bool,
) -> Result<T> {
    let (mut confirms, mut looks) = (pin!(confirms), 0);
    while looks < LOOKS {
        if let Ok(confirmed) = timeout(look_every, &mut confirms).await {
            return confirmed;
        }
        looks = if is_blocked() { 0 } else { looks + 1 };
    }
    Err(BrokerError::Unavailable("it does not confirm messages".into()))
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::pending};

    use super::*;

    #[tokio::test]
    async fn a_lost_confirm_is_given_up_and_the_time_under_an_alarm_does_not_count() {
        let looks = Cell::new(0);
        let is_blocked = || looks.replace(looks.get() + 1) < 30;
        let lost = unless_overdue(pending::<Result<()>>(), Duration::from_millis(1), is_blocked);
        assert!(matches!(lost.await, Err(BrokerError::Unavailable(_))));
        assert_eq!(looks.get(), 30 + LOOKS);
    }
}
