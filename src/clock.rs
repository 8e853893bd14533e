//! The time by MongoDB's clock, so that all instances agree on it. It is as precise as MongoDB
//! keeps it, so that it compares the same once stored.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;

/// Time is counted from here on the monotonic clock, which setting this machine's clock leaves alone.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static START_MICROS: LazyLock<AtomicI64> =
    LazyLock::new(|| AtomicI64::new(Timestamp::now().as_microsecond() - micros(START.elapsed())));
static IS_SET: AtomicBool = AtomicBool::new(false);

fn micros(duration: Duration) -> i64 {
    duration.as_micros() as i64
}

fn now_micros() -> i64 {
    START_MICROS.load(Relaxed) + micros(START.elapsed())
}

/// This machine's own time, until [`set`] has been called.
pub fn now() -> Timestamp {
    Timestamp::from_millisecond(now_micros().div_euclid(1_000)).unwrap_or_default()
}

/// Takes in the time that the server has just given, to a request that was sent at `asked`. The
/// clock moves only if that proves it wrong, so a slow reply does not disturb it.
pub fn set(server: Timestamp, asked: Instant) {
    let (earliest, ours) = (server.as_microsecond(), now_micros());
    if !(earliest..=earliest + 1_000 + micros(asked.elapsed())).contains(&ours) {
        START_MICROS.store(earliest - micros(START.elapsed()), Relaxed);
    }
    IS_SET.store(true, Relaxed);
}

pub fn is_set() -> bool {
    IS_SET.load(Relaxed)
}

pub fn ago(duration: Duration) -> Timestamp {
    now().checked_sub(duration).unwrap_or(Timestamp::MIN)
}

pub fn from_now(time: Duration) -> Timestamp {
    now().checked_add(time).unwrap_or(Timestamp::MAX)
}

/// Zero for a time in the future.
pub fn since(time: Timestamp) -> Duration {
    (now_micros() - time.as_microsecond()).try_into().map_or(Duration::ZERO, Duration::from_micros)
}

/// A number that grows with the time. Chance within the millisecond keeps two instances from
/// choosing the same one.
pub fn unique_moment() -> i64 {
    now().as_microsecond() + i64::from(uuid::Uuid::new_v4().as_fields().1 % 1_000)
}
