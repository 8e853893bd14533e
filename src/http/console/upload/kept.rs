//! The uploads that this instance has, each with its file and its latest check.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{
    options::Options,
    run::{Report, run},
};
use crate::{
    client::{Servers, tell},
    clock,
    domain::Fingerprint,
    error::Result,
    http::{
        console::job::{Job, Shared},
        problem::Problem,
    },
    sheets::headings,
};

const MAX_UPLOADS: usize = 20;
const KEEP_FOR: SignedDuration = SignedDuration::from_hours(12);

/// A large file takes a hundred megabytes or more while it is read.
static READERS: Semaphore = Semaphore::const_new(1);

/// Oldest first.
#[derive(Clone, Default)]
pub struct Uploads(Shared<Vec<Upload>>);

#[derive(Clone)]
pub struct Upload {
    pub id: Uuid,
    pub owner: String,
    pub name: String,
    pub at: Timestamp,
    pub file: Arc<NamedTempFile>,
    pub pass: Pass,
}

/// One check of the file, or its application.
#[derive(Clone)]
pub struct Pass {
    /// A form names the pass that it showed, and counts only while that is the latest.
    pub key: Uuid,
    pub options: Options,
    /// `None` for a dry run.
    pub confirmed_plan: Option<Fingerprint>,
    pub job: Job<Passed>,
}

pub struct Passed {
    pub report: Result<Report>,
    /// To choose columns from.
    pub headings: Vec<String>,
}

impl Pass {
    pub fn start(
        servers: Servers,
        file: Arc<NamedTempFile>,
        options: Options,
        confirmed_plan: Option<Fingerprint>,
    ) -> Self {
        let own = options.clone();
        let job = Job::start(async move || {
            tell("Waiting for another file…".into());
            let _turn = READERS.acquire().await;
            tell("Reading the file…".into());
            let headings = headings(file.path(), &own.choices).unwrap_or_default();
            Ok(Passed { report: run(&servers, file.path(), own, confirmed_plan).await, headings })
        });
        Self { key: Uuid::new_v4(), options, confirmed_plan, job }
    }

    /// `None` while it runs, and after an error.
    pub fn get_plan(&self) -> Option<Fingerprint> {
        self.job.ended()?.result.as_ref().ok()?.report.as_ref().ok()?.plan
    }

    /// Whether it was confirmed, but not applied because the file would now make other changes.
    pub fn is_outdated(&self) -> bool {
        self.confirmed_plan.zip(self.get_plan()).is_some_and(|(confirmed, plan)| confirmed != plan)
    }
}

impl Uploads {
    /// The oldest that is not being worked on makes room.
    pub fn add(&self, upload: impl FnOnce() -> Upload) -> Result<Uuid, Problem> {
        let mut all = self.0.lock();
        if all.len() >= MAX_UPLOADS {
            let idle = all.iter().position(|one| one.pass.job.ended().is_some());
            all.remove(idle.ok_or_else(Problem::busy)?);
        }
        Ok(all.push_mut(upload()).id)
    }

    /// Newest first.
    pub fn of(&self, owner: &str) -> Vec<Upload> {
        let mut all = self.0.lock();
        all.retain(|one| clock::now().duration_since(one.at) < KEEP_FOR);
        all.iter().rev().filter(|one| one.owner == owner).cloned().collect()
    }

    /// Does nothing unless the pass with this key is the latest, and has ended.
    pub fn go_on(&self, id: Uuid, key: Uuid, next: impl FnOnce() -> Pass) {
        let mut all = self.0.lock();
        let is_it = |one: &&mut Upload| {
            one.id == id && one.pass.key == key && one.pass.job.ended().is_some()
        };
        if let Some(upload) = all.iter_mut().find(is_it) {
            upload.pass = next();
        }
    }
}
