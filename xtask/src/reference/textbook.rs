//! The idempotent consumer as it is usually taught: a transaction and an inbox record per message.

use std::time::Duration;

use anyhow::{Context, Result};
use mongodb::{
    ClientSession, Database,
    bson::{DateTime, Document, doc},
    error::{
        Error, ErrorKind, TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT,
        WriteFailure,
    },
    options::{ReadConcern, WriteConcern},
};

use super::{Request, Verdict, guarded_hold};
use crate::guid;

const DUPLICATE_KEY: i32 = 11000;
const LONGEST_BACKOFF_MILLISECONDS: u64 = 64;

pub async fn reserve(database: &Database, request: &Request) -> Result<Verdict> {
    let mut session = database.client().start_session().await?;
    let mut backoff = 1;
    loop {
        match attempt(database, &mut session, request).await {
            Ok(held) => return Ok(request.reserved(held)),
            Err(error) => {
                // It fails where the server has already ended the transaction, which is as good.
                let _ = session.abort_transaction().await;
                if is_duplicate(&error) {
                    return decided_before(database, request).await;
                } else if !error.contains_label(TRANSIENT_TRANSACTION_ERROR) {
                    return Err(error.into());
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=backoff))).await;
        backoff = LONGEST_BACKOFF_MILLISECONDS.min(backoff * 2);
    }
}

/// Returns whether the order holds its stock.
async fn attempt(
    database: &Database,
    session: &mut ClientSession,
    request: &Request,
) -> Result<bool, Error> {
    let collection = |name| database.collection::<Document>(name);
    begin(session).await?;
    let seen = collection("Inbox")
        .find_one(doc! { "_id": &request.message_id })
        .session(&mut *session)
        .await?;
    if let Some(record) = seen {
        commit(session).await?;
        return Ok(record.get_bool("held").unwrap_or_default());
    }

    let mut held = true;
    for &(product, units) in &request.lines {
        let (enough, take) = guarded_hold(product, units);
        let taken = collection("Products").update_one(enough, take).session(&mut *session).await?;
        if taken.matched_count == 0 {
            // Undo the earlier lines, and record the rejection by itself.
            session.abort_transaction().await?;
            begin(session).await?;
            held = false;
            break;
        }
    }
    let entry =
        if held { request.entry("held", "held") } else { request.entry("rejected", "free") };
    collection("Reservations").insert_one(entry).session(&mut *session).await?;
    let record = doc! { "_id": &request.message_id, "held": held, "at": DateTime::now() };
    collection("Inbox").insert_one(record).session(&mut *session).await?;
    commit(session).await?;
    Ok(held)
}

/// The same order under another message id.
async fn decided_before(database: &Database, request: &Request) -> Result<Verdict> {
    let ledger = database.collection::<Document>("Reservations");
    let entry = ledger.find_one(doc! { "_id": guid::to_bson(request.subject) }).await?;
    Ok(request.reserved(entry.context("the entry is gone")?.get_str("state")? == "held"))
}

async fn begin(session: &mut ClientSession) -> Result<(), Error> {
    let transaction = session.start_transaction();
    transaction.read_concern(ReadConcern::snapshot()).write_concern(WriteConcern::majority()).await
}

async fn commit(session: &mut ClientSession) -> Result<(), Error> {
    loop {
        match session.commit_transaction().await {
            Err(error) if error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT) => {}
            outcome => return outcome,
        }
    }
}

fn is_duplicate(error: &Error) -> bool {
    matches!(&*error.kind, ErrorKind::Write(WriteFailure::WriteError(write)) if write.code == DUPLICATE_KEY)
}
