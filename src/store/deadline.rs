//! The deadline that the driver lacks.

use std::{sync::LazyLock, time::Duration};

use tokio::task::JoinHandle;
use tokio_util::task::LocalPoolHandle;

use super::{Result, StoreError};
use crate::domain::Bug;

/// For work that normally takes milliseconds.
pub const DEADLINE: Duration = Duration::from_secs(5);

/// How long work that missed its deadline may go on before it is cut off.
const STRAY_LIFETIME: Duration = Duration::from_secs(10);

/// The driver's futures must not be dropped half-way, so the work runs as a task, and only the
/// wait for it ends. After `TimedOut` the work may still take effect.
pub(super) async fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    wait_for(tokio::spawn(work), deadline).await
}

/// For work that needs many megabytes. The allocator keeps what each thread has once used, so work
/// that moved between threads would take that much for each core.
pub async fn on_one_thread<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    static THREAD: LazyLock<LocalPoolHandle> = LazyLock::new(|| LocalPoolHandle::new(1));
    wait_for(THREAD.spawn_pinned(|| work), DEADLINE).await
}

async fn wait_for<T: Send + 'static>(mut task: JoinHandle<T>, deadline: Duration) -> Result<T> {
    match tokio::time::timeout(deadline, &mut task).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(failure)) if failure.is_panic() => Err(Bug("it panicked".into()).into()),
        Ok(Err(cancelled)) => Err(StoreError::Unavailable(cancelled.to_string())),
        Err(_) => {
            tokio::spawn(async move {
                if tokio::time::timeout(STRAY_LIFETIME, &mut task).await.is_err() {
                    task.abort();
                }
            });
            Err(StoreError::TimedOut)
        }
    }
}
