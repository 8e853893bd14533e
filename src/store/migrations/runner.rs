//! Applies the files of `migrations/`. Each is a list of database commands that can safely run
//! twice, or from two instances at once, so no lock is needed.
//!
//! The ledger's validator lets a document with no `steps` through, which no format takes for an order.
//! It refuses `expiry`, the claim with which format 1 would send releases for converted orders.

use std::collections::BTreeMap;

use mongodb::bson::{Document, doc};

use super::{
    convert::{CONVERTED_FORMAT, Progress, SCHEMA},
    watchdog::Watchdog,
};
use crate::store::{Collection, Result, Store, StoreError, fence::WRITER_FORMAT};

const MIGRATIONS: [(&str, &str); WRITER_FORMAT as usize] = [
    (
        "0001_collections_and_indexes",
        include_str!("../../../migrations/0001_collections_and_indexes.json"),
    ),
    (
        "0002_quantities_and_journal",
        include_str!("../../../migrations/0002_quantities_and_journal.json"),
    ),
    (
        "0003_restorable_validators_and_sessions",
        include_str!("../../../migrations/0003_restorable_validators_and_sessions.json"),
    ),
];

impl Store {
    pub async fn pending_migrations(&self) -> Result<Vec<&'static str>> {
        Ok(names_from(self.finished_migrations().await?))
    }

    pub async fn is_unmigrated(&self) -> Result<bool> {
        Ok(self.finished_migrations().await? == 0)
    }

    /// Fails where the books are of an earlier format, which would be misread.
    pub async fn check_upgraded(&self) -> Result<()> {
        if (1..MIGRATIONS.len()).contains(&self.finished_migrations().await?) {
            return Err(StoreError::Misconfigured(
                "the database is of an earlier version, or is being upgraded. Run `stockroom migrate`".into(),
            ));
        }
        Ok(())
    }

    /// Returns the names of the migrations that it applied. Fails if it stalls.
    pub async fn migrate(&self, progress: impl Fn(Progress)) -> Result<Vec<&'static str>> {
        let watchdog = Watchdog::new();
        tokio::select! {
            applied = Box::pin(self.apply_migrations(&watchdog, progress)) => applied,
            error = watchdog.wait_for_stall(self) => Err(error),
        }
    }

    /// Creates the collections and indexes that a restore has left out.
    pub async fn create_missing_indexes(&self) -> Result<()> {
        for command in parse_commands(0).filter(|command| !command.contains_key("collMod")) {
            self.change_schema(command).await?;
        }
        Ok(())
    }

    async fn apply_migrations(
        &self,
        watchdog: &Watchdog,
        progress: impl Fn(Progress),
    ) -> Result<Vec<&'static str>> {
        // Read before the version. Otherwise another instance could migrate a new database and take
        // an order in between, and that order would pass for one of an earlier format.
        let look = |store: Self| async move {
            Ok(store.has_any(Collection::Ledger).await?
                || store.has_any(Collection::Journal).await?)
        };
        let has_books = self.promptly(look).await?;
        let finished = self.finished_migrations().await?;
        if finished == MIGRATIONS.len() {
            return Ok(Vec::new());
        }
        if finished == 0 {
            self.claim_if_empty().await?;
        }
        // A later validator replaces an earlier one, which is therefore never installed.
        let mut validators = BTreeMap::new();
        for command in parse_commands(finished) {
            match (command.get_str("collMod"), command.get_document("validator")) {
                (Ok(collection), Ok(validator)) => {
                    validators.insert(collection.to_owned(), validator.clone());
                }
                _ => self.change_schema(command).await?,
            }
            watchdog.record_progress();
        }
        // A new database has no earlier build to keep out, so it does not ask for that privilege.
        if finished > 0 || has_books {
            for (collection, validator) in &validators {
                self.install_validator(collection, validator).await?;
                watchdog.record_progress();
            }
            self.fence(self.stored_epoch().await?).await?;
            if finished < CONVERTED_FORMAT {
                self.begin_conversion().await?;
                self.raise_version().await?;
                self.convert(|step| {
                    watchdog.record_progress();
                    progress(step);
                })
                .await?;
            }
        }
        self.raise_version().await?;
        Ok(names_from(finished))
    }

    async fn raise_version(&self) -> Result<()> {
        let update = doc! { "$max": { "version": WRITER_FORMAT } };
        self.shared().update_one(doc! { "_id": SCHEMA }, update).upsert(true).await?;
        Ok(())
    }

    /// The stored version goes up as a conversion begins, so that earlier builds refuse to start.
    async fn finished_migrations(&self) -> Result<usize> {
        let read =
            |store: Self| async move { Ok(store.shared().find_one(doc! { "_id": SCHEMA }).await?) };
        let schema = self.promptly(read).await?.unwrap_or_default();
        let version = schema.get_i32("version").unwrap_or(0).unsigned_abs() as usize;
        if version > MIGRATIONS.len() {
            return Err(StoreError::Misconfigured(format!(
                "the database is at migration {version}, and this version of Stockroom knows {}. \
                 Run a newer one",
                MIGRATIONS.len()
            )));
        }
        Ok(if schema.contains_key("converting") { CONVERTED_FORMAT - 1 } else { version })
    }
}

/// The commands of all migrations but the first `finished_count`.
fn parse_commands(finished_count: usize) -> impl Iterator<Item = Document> {
    MIGRATIONS[finished_count..].iter().flat_map(|(_, json)| {
        serde_json::from_str::<Vec<Document>>(json).expect("embedded migrations are valid JSON")
    })
}

fn names_from(finished: usize) -> Vec<&'static str> {
    MIGRATIONS[finished..].iter().map(|(name, _)| *name).collect()
}
