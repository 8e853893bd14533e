//! One transaction: it loads books, and stores what has changed in them.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use mongodb::{
    ClientSession,
    bson::doc,
    error::UNKNOWN_TRANSACTION_COMMIT_RESULT,
    options::{ReadConcern, WriteConcern},
};

use super::{
    Write,
    load::{Limits, Loader},
    save::{self, Stamp},
};
use crate::{
    domain::{Books, Command, Map, ReadSet},
    store::{Collection, Mark, Result, Store, StoreError},
};

pub struct Transaction {
    loader: Loader,
    /// Taken at the start, so that a transaction that is frozen half-way cannot pick up a later one.
    epoch: i64,
}

/// A transaction that did not commit, or whose outcome is unknown.
#[derive(Debug)]
pub struct Aborted {
    pub error: StoreError,
    /// What it wanted to write, to look for the cause among.
    pub writes: Vec<Write>,
}

impl<E: Into<StoreError>> From<E> for Aborted {
    fn from(error: E) -> Self {
        Self { error: error.into(), writes: Vec::new() }
    }
}

impl Store {
    /// For a batch of so many commands. One of several that loads too much fails as `TooLarge`.
    pub async fn begin(&self, commands: usize) -> Result<Transaction> {
        let limits = if commands > 1 { Limits::BATCH } else { Limits::ONE_COMMAND };
        let mut transaction =
            self.transaction(self.epoch(), self.start_transaction().await?, limits);
        // Before MongoDB 8 a transaction cannot join a collection that is sharded.
        transaction.loader.joins = !self.sharded.load(Ordering::Relaxed);
        Ok(transaction)
    }

    /// For one command whose documents together pass the 16 MiB of a joined read.
    pub async fn begin_without_joins(&self) -> Result<Transaction> {
        Ok(self.transaction(self.epoch(), self.start_transaction().await?, Limits::ONE_COMMAND))
    }

    /// Loads from a snapshot that holds up no one. It cannot commit.
    pub async fn begin_reading(&self) -> Result<Transaction> {
        Ok(self.transaction(self.epoch(), self.snapshot().await?, Limits::NONE))
    }

    fn transaction(&self, epoch: i64, session: ClientSession, limits: Limits) -> Transaction {
        Transaction {
            loader: Loader {
                store: self.clone(),
                session,
                joins: false,
                limits,
                stored: Map::default(),
                mark: None,
            },
            epoch,
        }
    }

    /// Whether a transaction has shown that the shop approves orders.
    pub fn has_seen_an_approval(&self) -> bool {
        self.approved_before.load(Ordering::Relaxed)
    }

    pub(in crate::store) async fn start_transaction(&self) -> Result<ClientSession> {
        let mut session = self.client.start_session().await?;
        if self.sharded.load(Ordering::Relaxed) {
            // A router takes the snapshot at the last time that it has heard of, which may be before
            // a restock through another router. Any read of the products brings it up to date.
            let products = self.collection(Collection::Products);
            products.find_one(doc! { "name": "" }).session(&mut session).await?;
        }
        session
            .start_transaction()
            .read_concern(ReadConcern::snapshot())
            .write_concern(WriteConcern::majority())
            .await?;
        Ok(session)
    }
}

impl Transaction {
    pub async fn load(&mut self, wanted: &ReadSet, books: &mut Books) -> Result<()> {
        self.loader.load(wanted, books).await
    }

    /// Loads all that it takes to plan these commands.
    pub async fn load_for(
        &mut self,
        commands: &[&Command],
        books: &mut Books,
        now: Timestamp,
    ) -> Result<()> {
        self.load(&ReadSet::first(commands), books).await?;
        while let Some(mut wanted) = ReadSet::next(commands, books, now) {
            let Loader { store, session, .. } = &mut self.loader;
            store.narrow_ticket_ranges(session, &mut wanted.backorders).await?;
            self.load(&wanted, books).await?;
        }
        Ok(())
    }

    /// `None` behind `mongos`, where reading it would take a trip of its own.
    pub fn mark(&self) -> Option<Mark> {
        self.loader.mark
    }

    /// Returns once a majority has stored the books' changes.
    pub async fn commit(self, books: Books, now: Timestamp) -> Result<(), Aborted> {
        let Loader { store, mut session, stored, .. } = self.loader;
        let inbox_expiry = now.checked_add(store.inbox_retention).unwrap_or(Timestamp::MAX);
        let mut writes =
            save::writes(&books, &stored, &Stamp { now, inbox_expiry, epoch: self.epoch })?;
        let (topics, notes): (Vec<_>, Vec<_>) =
            save::notes(&books, &stored, &store.outbox, now).into_iter().unzip();
        writes.extend(notes);
        let approves = books.approves().unwrap_or(false);
        drop((books, stored));
        if let Err(error) = store.write(&mut session, &writes).await {
            abort(session).await;
            return Err(Aborted { error, writes });
        }
        drop(writes);
        // Even with nothing written: until the commit, what was read can be rolled back.
        commit(session).await?;
        store.approved_before.fetch_or(approves, Ordering::Relaxed);
        topics.into_iter().for_each(|topic| store.outbox.was_written(topic));
        Ok(())
    }
}

/// Where the outcome stays unknown the caller starts again, and what is stored tells.
pub async fn commit(mut session: ClientSession) -> Result<()> {
    match session.commit_transaction().await {
        Err(error) if error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT) => {
            Ok(session.commit_transaction().await?)
        }
        result => Ok(result?),
    }
}

/// Dropping the session would abort too, but in the background, where its locks could meet our
/// next attempt. A failure to abort is cleared up like a dead instance's transaction.
pub async fn abort(mut session: ClientSession) {
    let _ = session.abort_transaction().await;
}
