//! Work that takes longer than a page may. The page shows its progress, and then its result.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar};
use jiff::Timestamp;
use maud::{Html, html};
use tokio::{sync::watch, time::timeout};

use crate::{
    client::watched,
    clock,
    error::{Error, Result},
    http::reads::operations::apart,
};

/// A page waits this long, so that quick work shows no progress.
const A_MOMENT: Duration = Duration::from_millis(100);

const GIVE_UP_AFTER: Duration = Duration::from_secs(30 * 60);

/// A result is kept for this many times as long as it took, which bounds the load of open pages.
const KEEP_FOR: u32 = 30;

pub struct Job<T> {
    bar: ProgressBar,
    ended: watch::Receiver<Option<Arc<Ended<T>>>>,
}

pub struct Ended<T> {
    pub result: Result<T>,
    pub began: Timestamp,
    fresh_until: Instant,
}

/// What several requests share.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

/// Some costly reading, which all visitors share.
pub struct Latest<T>(Shared<LastAndNext<T>>);

type LastAndNext<T> = (Option<Arc<Ended<T>>>, Option<Job<T>>);

impl<T: Send + Sync + 'static> Job<T> {
    pub fn start(work: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Self {
        let (bar, (tell, ended)) = (ProgressBar::hidden(), watch::channel(None));
        let (watcher, began, started) = (bar.clone(), clock::now(), Instant::now());
        let bounded = async move || {
            let late = |_| Error::Unreachable("it took too long, and was stopped".into());
            timeout(GIVE_UP_AFTER, watched(watcher, work())).await.map_err(late)?
        };
        tokio::spawn(async move {
            let result = apart(bounded).await;
            let fresh_until = Instant::now() + KEEP_FOR * started.elapsed();
            tell.send_replace(Some(Arc::new(Ended { result, began, fresh_until })));
        });
        Self { bar, ended }
    }

    pub fn ended(&self) -> Option<Arc<Ended<T>>> {
        self.ended.borrow().clone()
    }

    /// Or else its progress, which the script keeps current until the result takes its place.
    pub async fn soon(mut self) -> Result<Arc<Ended<T>>, Html> {
        let _ = timeout(A_MOMENT, self.ended.wait_for(Option::is_some)).await;
        self.ended().ok_or_else(|| self.progress())
    }

    fn progress(&self) -> Html {
        let (doing, done) = (self.bar.message(), self.bar.position());
        let total = self.bar.length().filter(|total| *total > 0);
        html! {
            section #progress .card data-live="1" role="status" {
                noscript { meta http-equiv="refresh" content="2"; }
                p {
                    @if doing.is_empty() { "Working…" } @else { (doing) }
                    @if let Some(total) = total { span.faint { " " (HumanCount(done)) " of " (HumanCount(total)) } }
                }
                progress max=[total] value=[total.map(|_| done)] {}
            }
        }
    }
}

impl<T: Send + Sync + 'static> Latest<T> {
    /// Begins `work` unless the last result is fresh, and gives that one if the new is slow to come.
    pub async fn get(
        &self,
        work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Arc<Ended<T>>, Html> {
        let (last, job) = {
            let (last, running) = &mut *self.0.lock();
            if let Some(ended) = running.as_ref().and_then(Job::ended) {
                (*last, *running) = (Some(ended), None);
            }
            let is_fresh =
                |last: &Arc<Ended<T>>| last.result.is_ok() && Instant::now() < last.fresh_until;
            if let Some(fresh) = last.clone().filter(is_fresh) {
                return Ok(fresh);
            }
            (last.clone(), running.get_or_insert_with(|| Job::start(work)).clone())
        };
        job.soon().await.or_else(|progress| last.ok_or(progress))
    }
}

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// Deriving these would ask the same of `T`.

impl<T> Clone for Job<T> {
    fn clone(&self) -> Self {
        Self { bar: self.bar.clone(), ended: self.ended.clone() }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self(Shared::default())
    }
}
