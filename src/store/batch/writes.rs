//! Sends any number of writes in one round trip, or before MongoDB 8 in one for each collection.
//!
//! These are the raw commands, since the driver's own bulk write would parse every document again.

use std::{borrow::Borrow, sync::atomic::Ordering};

use mongodb::{
    ClientSession,
    bson::{
        RawArrayBuf, RawBson, RawDocumentBuf,
        raw::{CStr, cstr},
        rawdoc,
    },
};
use strum::IntoEnumIterator;

use crate::{
    domain::{Key, Map},
    store::{
        Collection, Result, Store, StoreError,
        error::{DUPLICATE_KEY, check_write_concern, code_of},
        fields::Fields,
    },
};

/// A full batch of ordinary orders fits. The driver copies a command several times over.
const MAX_COMMAND_BYTES: usize = 1_900 << 10;

/// From a server that is older, or that is still kept compatible with older ones.
const NO_SUCH_COMMAND: [i32; 2] = [59, 115];

#[derive(Clone, Debug)]
pub struct Write {
    /// What is set aside if this write keeps failing.
    pub(in crate::store) key: Key,
    pub(in crate::store) collection: Collection,
    pub(in crate::store) operation: Operation,
}

#[derive(Clone, Debug)]
pub(in crate::store) enum Operation {
    Insert(RawDocumentBuf),
    Change {
        id: RawBson,
        operators: RawDocumentBuf,
    },
    /// Stores a whole document, or applies operators, whether or not the id exists.
    Upsert {
        id: RawBson,
        update: RawDocumentBuf,
    },
    Delete {
        id: RawBson,
    },
}

/// What the server is asked to do to one collection.
enum Statement<'a> {
    Delete(RawDocumentBuf),
    Insert(&'a RawDocumentBuf),
    /// Either to every document that the filter finds, or to one that is inserted if need be.
    Update {
        filter: RawDocumentBuf,
        update: &'a RawDocumentBuf,
        is_upsert: bool,
    },
}

impl Store {
    /// Writes in the transaction of `session`, whose commit has the write concern.
    pub(in crate::store) async fn write(
        &self,
        session: &mut ClientSession,
        writes: &[impl Borrow<Write>],
    ) -> Result<()> {
        self.send_writes(session, writes, None).await
    }

    /// Writes without a transaction. Each command waits for a majority, since a later majority write
    /// does not cover an earlier one across a failover.
    pub(in crate::store) async fn write_durably(&self, writes: &[Write]) -> Result<()> {
        let mut session = self.client.start_session().await?;
        self.send_writes(&mut session, writes, Some(&rawdoc! { "w": "majority" })).await
    }

    async fn send_writes(
        &self,
        session: &mut ClientSession,
        writes: &[impl Borrow<Write>],
        write_concern: Option<&RawDocumentBuf>,
    ) -> Result<()> {
        let add_write_concern = |mut command: RawDocumentBuf| {
            if let Some(write_concern) = write_concern {
                command.append(cstr!("writeConcern"), write_concern);
            }
            command
        };
        let bulk_writes = self.bulk_writes.get().filter(|can| can.load(Ordering::Relaxed));
        let statements = statements(writes);
        let mut rest = &statements[..];
        while let Some((collection, first)) = rest.first() {
            let mut list = RawArrayBuf::new();
            let fits = |(next_collection, next): &&(Collection, Statement)| {
                let is_alike = next_collection == collection && next.verb() == first.verb();
                let fits = list.as_bytes().len() < MAX_COMMAND_BYTES
                    && (is_alike || bulk_writes.is_some());
                match (fits, bulk_writes) {
                    (true, Some(_)) => list.push(next.in_bulk(*next_collection)),
                    (true, None) => list.push(next.by_itself()),
                    (false, _) => {}
                }
                fits
            };
            let sent;
            (sent, rest) = rest.split_at(rest.iter().take_while(fits).count());
            let reply = if let Some(can) = bulk_writes {
                let namespace = |collection: Collection| rawdoc! { "ns": format!("{}.{}", self.database.name(), collection.name()) };
                let namespaces: RawArrayBuf = Collection::iter().map(namespace).collect();
                let command = rawdoc! { "bulkWrite": 1, "errorsOnly": true, "nsInfo": namespaces, "ops": list };
                let admin = self.client.database("admin");
                match admin
                    .run_raw_command(add_write_concern(command))
                    .session(&mut *session)
                    .as_raw()
                    .await
                {
                    Err(error)
                        if code_of(&error).is_some_and(|code| NO_SUCH_COMMAND.contains(&code)) =>
                    {
                        can.store(false, Ordering::Relaxed);
                        // It has ended the transaction, if there was one. Then this fails as a conflict.
                        return Box::pin(self.send_writes(session, writes, write_concern)).await;
                    }
                    reply => reply?,
                }
            } else {
                let ((verb, field), mut command) = (first.verb(), RawDocumentBuf::new());
                command.append(verb, collection.name());
                command.append(field, list);
                self.database
                    .run_raw_command(add_write_concern(command))
                    .session(&mut *session)
                    .as_raw()
                    .await?
            };
            check_write_concern(&reply)?;
            check(sent, Fields(&reply))?;
        }
        Ok(())
    }
}

impl Statement<'_> {
    /// Its own command, and the member that lists such statements.
    fn verb(&self) -> (&'static CStr, &'static CStr) {
        match self {
            Self::Delete(_) => (cstr!("delete"), cstr!("deletes")),
            Self::Insert(_) => (cstr!("insert"), cstr!("documents")),
            Self::Update { .. } => (cstr!("update"), cstr!("updates")),
        }
    }

    fn by_itself(&self) -> RawDocumentBuf {
        match self {
            Self::Delete(filter) => rawdoc! { "q": filter.clone(), "limit": 1 },
            Self::Insert(document) => (*document).clone(),
            Self::Update { filter, update, is_upsert } => {
                rawdoc! { "q": filter.clone(), "u": (*update).clone(), "upsert": *is_upsert, "multi": !is_upsert }
            }
        }
    }

    fn in_bulk(&self, collection: Collection) -> RawDocumentBuf {
        let namespace = collection as i32;
        match self {
            Self::Delete(filter) => rawdoc! { "delete": namespace, "filter": filter.clone() },
            Self::Insert(document) => {
                rawdoc! { "insert": namespace, "document": (*document).clone() }
            }
            Self::Update { filter, update, is_upsert } => rawdoc! {
                "update": namespace, "filter": filter.clone(), "updateMods": (*update).clone(),
                "upsert": *is_upsert, "multi": !is_upsert
            },
        }
    }
}

/// By collection, and within each the deletes, the inserts and the updates.
fn statements(writes: &[impl Borrow<Write>]) -> Vec<(Collection, Statement<'_>)> {
    let (mut statements, mut alike) = (Vec::new(), Map::<_, (_, RawArrayBuf)>::default());
    for Write { collection, operation, .. } in writes.iter().map(Borrow::borrow) {
        let statement = match operation {
            Operation::Insert(document) => Statement::Insert(document),
            Operation::Change { id, operators } => {
                let key = (*collection, operators.as_bytes());
                alike.entry(key).or_insert_with(|| (operators, RawArrayBuf::new())).1.push(id);
                continue;
            }
            Operation::Upsert { id, update } => {
                Statement::Update { filter: rawdoc! { "_id": id.clone() }, update, is_upsert: true }
            }
            Operation::Delete { id } => Statement::Delete(rawdoc! { "_id": id.clone() }),
        };
        statements.push((*collection, statement));
    }
    // A statement costs the server more than a document does.
    statements.extend(alike.into_iter().map(|((collection, _), (update, ids))| {
        (
            collection,
            Statement::Update {
                filter: rawdoc! { "_id": { "$in": ids } },
                update,
                is_upsert: false,
            },
        )
    }));
    statements
        .sort_by_key(|(collection, statement)| (*collection as u8, statement.verb().0.as_str()));
    statements
}

/// A raw command succeeds even where its writes did not.
fn check(sent: &[(Collection, Statement)], reply: Fields) -> Result<()> {
    let errors = match reply.nested("cursor") {
        Some(cursor) => cursor.list("firstBatch", Some),
        None => reply.list("writeErrors", Some),
    };
    let Some(error) = errors.unwrap_or_default().into_iter().next() else {
        return Ok(());
    };
    let place = error.whole("idx").and_then(|place| usize::try_from(place).ok()).unwrap_or(0);
    let collection = sent.get(place).map_or(Collection::Shared, |(collection, _)| *collection);
    let code = error.0.get_i32("code").unwrap_or_default();
    // What follows "dup key" is the document's own content.
    let reason =
        error.text("errmsg").and_then(|text| text.split(" dup key").next()).unwrap_or_default();
    if code == DUPLICATE_KEY && reason.ends_with("_id_") {
        return Err(StoreError::AlreadyStored);
    }
    Err(StoreError::of_write(collection, code, reason))
}
