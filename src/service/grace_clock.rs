//! The clock by which a grace is measured. All instances share it, and it runs only while Orders'
//! word could get through.
//!
//! It stops when no instance is working, and when the queue has a consumer that has not lately
//! said that it can hear. That one may be frozen, cut off or on a frozen broker node, with an
//! approval among its deliveries.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tracing::warn;
use uuid::Uuid;

use super::{
    roll_call::RollCall,
    timing::{BELIEVED_FOR, HELD_UP_FOR},
};
use crate::{
    clock,
    store::{GraceReading, Result, Store},
};

const WARN_AFTER: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct GraceClock(Mutex<State>);

#[derive(Default)]
struct State {
    reading: Option<GraceReading>,
    was_hearing: bool,
    held_up_until: Option<Instant>,
    last_ran: Option<Instant>,
    /// At how many ticks in a row some consumer had gone silent.
    silent_ticks: u32,
}

impl GraceClock {
    /// `None` until it has first been read from the database.
    pub fn read(&self) -> Option<Duration> {
        self.state().reading.map(|reading| elapsed(reading, clock::now()))
    }

    /// One tick does not tell: an instance that has just subscribed has yet to speak.
    pub fn sees_a_silent_consumer(&self) -> bool {
        self.state().silent_ticks >= 2
    }

    /// For when an approval has come, and has to wait for a document.
    pub fn hold_up(&self) {
        self.state().held_up_until = Some(Instant::now() + HELD_UP_FOR);
    }

    /// `consumers` is how many the queue has, or `None` if this instance is not working.
    pub async fn tick(&self, store: &Store, instance: Uuid, consumers: Option<u32>) -> Result<()> {
        let (was_hearing, consumers) = {
            let mut state = self.state();
            let held_up = state.held_up_until.is_some_and(|until| Instant::now() < until);
            (std::mem::take(&mut state.was_hearing), consumers.filter(|_| !held_up))
        };
        let ticking = move |store: Store| async move {
            let (stored, spoke) = store.read_grace_clock().await?;
            if consumers.is_none() && !was_hearing {
                return Ok((stored, false));
            }
            let now = clock::now();
            let roll = RollCall::new(spoke, instance);
            let gone: Vec<_> = roll.gone().chain(consumers.is_none().then_some(instance)).collect();
            let reading = GraceReading {
                // Otherwise this instance cannot vouch for the time since the last tick.
                elapsed: if was_hearing { elapsed(stored, now) } else { stored.elapsed },
                at: now,
                running: consumers.is_some_and(|consumers| roll.accounts_for(consumers)),
            };
            store.write_grace_clock(reading, consumers.map(|_| instance), &gone).await?;
            Ok((reading, consumers.is_some_and(|consumers| roll.misses_one_of(consumers))))
        };
        let ticked = store.promptly(ticking).await;

        let mut state = self.state();
        state.silent_ticks =
            if matches!(ticked, Ok((_, true))) { state.silent_ticks.saturating_add(1) } else { 0 };
        let (reading, _) = ticked?;
        (state.reading, state.was_hearing) = (Some(reading), consumers.is_some());
        if reading.running || consumers.is_none() {
            state.last_ran = Some(Instant::now());
        } else if state.last_ran.take_if(|ran| ran.elapsed() > WARN_AFTER).is_some() {
            warn!(
                consumers,
                "releases are waiting, since some consumer of the queue is not getting through its \
                 deliveries, and may have an approval among them"
            );
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn elapsed(reading: GraceReading, now: Timestamp) -> Duration {
    let since = now.duration_since(reading.at).try_into().unwrap_or_default();
    reading.elapsed + if reading.running && since <= BELIEVED_FOR { since } else { Duration::ZERO }
}
