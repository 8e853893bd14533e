//! Changes collections, indexes and validators while other instances may be running.

use std::time::Duration;

use mongodb::bson::{Document, doc};

use super::{
    Result, Store, StoreError,
    error::{check_write_concern, code_of},
};

/// Flags a document that was stored before its collection's validator, and that only this flag
/// exempts from it. No build writes the flag into a new or replaced document.
pub const RETAINED: &str = "retained";

/// The collection exists, or an index on the same keys does, with other options or another name.
const ALREADY_EXISTS: [i32; 3] = [48, 85, 86];
const VALIDATION_FAILURE: i32 = 121;

impl Store {
    /// Sets a `validator` that accepts [`RETAINED`], and flags the stored documents that need it.
    /// `mongorestore` silently skips any document that fails its collection's validator.
    pub(super) async fn install_validator(
        &self,
        collection: &str,
        validator: &Document,
    ) -> Result<()> {
        // Flag first, so that a backup taken during the change is valid. That stops at a document
        // which fails the previous validator, and with which no backup was valid before either.
        match self.retain_documents(collection, validator).await {
            Err(error) if code_of(&error) == Some(VALIDATION_FAILURE) => {}
            result => result?,
        }
        let command = doc! {
            "collMod": collection, "validator": validator,
            "validationLevel": "strict", "validationAction": "error",
        };
        self.change_schema(command).await.map_err(|error| match error {
            StoreError::Denied(_) => StoreError::Misconfigured(format!(
                "an upgrade or a hand-back needs the privilege collMod on the database {}, to keep \
                 other instances from writing. Run `stockroom migrate` or `stockroom hand-back` as \
                 a user that has it, as docs/configuration.md describes",
                self.database.name()
            )),
            other => other,
        })?;
        Ok(self.retain_documents(collection, validator).await?)
    }

    /// Runs a schema `command` with majority write concern. An existing target is no error.
    pub(super) async fn change_schema(&self, mut command: Document) -> Result<()> {
        command.insert("writeConcern", doc! { "w": "majority" });
        match self.run_past_dead_transactions(self.database.run_command(command).as_raw()).await {
            Ok(reply) => check_write_concern(&reply),
            Err(error) if code_of(&error).is_some_and(|code| ALREADY_EXISTS.contains(&code)) => {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Flags the documents that fail `validator`.
    async fn retain_documents(
        &self,
        collection: &str,
        validator: &Document,
    ) -> mongodb::error::Result<()> {
        let collection = self.database.collection::<Document>(collection);
        let update = collection
            .update_many(doc! { "$nor": [validator] }, doc! { "$set": { RETAINED: true } });
        self.run_past_dead_transactions(update).await.map(drop)
    }

    /// Awaits an `operation` that open transactions block, and meanwhile ends those of frozen instances.
    async fn run_past_dead_transactions<T>(&self, operation: impl IntoFuture<Output = T>) -> T {
        let end_dead_transactions = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let _ = self.end_dead_transactions().await;
            }
        };
        tokio::select! { output = operation => output, never = end_dead_transactions => never }
    }
}
