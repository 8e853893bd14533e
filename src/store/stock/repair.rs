//! Writes the corrections that `verify` has worked out, one product to a transaction.

use std::time::{Duration, Instant};

use mongodb::{
    ClientSession,
    bson::{RawDocumentBuf, doc, raw::cstr, rawdoc},
};
use uuid::Uuid;

use super::{
    audit::Audited,
    document::StoredStock,
    journal,
    rebuild::{FirstMove, restore_count_times},
};
use crate::{
    clock,
    domain::{EntryKind, Fingerprint, JournalEntry, Key, Locations, Status},
    schedule::Schedule,
    store::{
        Collection, Result, Store, StoreError, Topic, Write,
        batch::{abort, commit, writes::Operation},
        catalogue::record::decode_settings,
        fence::build_fence_record,
        fields::{Fields, append_named, guid, id_of},
    },
};

/// How long a repair tries to get in between the transactions that sell a product.
const REPAIR_TIMEOUT: Duration = Duration::from_secs(30);

/// The updates of the product's document, in order, and its journal entries, grouped by location.
type Corrections = (Vec<RawDocumentBuf>, Vec<JournalEntry>);

/// What the rebuild of an erased `stockroom` field reads before its transaction.
struct RebuildInput {
    locations: Locations,
    count_entries: Vec<JournalEntry>,
}

impl Store {
    /// Makes the product, the ledger and the journal agree, and enters the differences. Orders do
    /// not alter a difference, so this is right even for a product that has moved on.
    pub async fn repair(&self, audited: &Audited) -> Result<()> {
        let epoch = audited.epoch.ok_or_else(build_ownership_error)?;
        let mut input = RebuildInput { locations: Locations::default(), count_entries: Vec::new() };
        if audited.erased.is_some() {
            input.locations = self.locations().await?;
            input.count_entries = self.list_count_entries(audited.product).await?;
        }
        let (started_at, mut backoff) =
            (Instant::now(), Schedule::new(Duration::from_millis(2), Duration::from_millis(50)));
        loop {
            let mut session = self.start_transaction().await?;
            let result = match self.write_repair(&mut session, audited, &input, epoch).await {
                Ok(()) => commit(session).await,
                Err(error) => {
                    abort(session).await;
                    Err(error)
                }
            };
            match result {
                Err(StoreError::Conflict) if started_at.elapsed() < REPAIR_TIMEOUT => {
                    backoff.pause().await
                }
                Err(StoreError::AlreadyStored) => return Ok(()),
                Err(StoreError::Refused { collection: Collection::Inbox, .. }) => {
                    return Err(build_ownership_error());
                }
                result => return result,
            }
        }
    }

    /// The product's count of repairs, or else the ids of the entries, make a repeat change nothing.
    async fn write_repair(
        &self,
        session: &mut ClientSession,
        audited: &Audited,
        input: &RebuildInput,
        epoch: i64,
    ) -> Result<()> {
        let (product, now) = (audited.product, clock::now());
        let (mut updates, mut entries) = build_corrections(audited);
        if audited.stock.is_some() {
            let (filter, products) =
                (doc! { "_id": guid(product.0) }, self.collection(Collection::Products));
            let document = products.find_one(filter.clone()).session(&mut *session).await?;
            let Some(fields) = document.as_deref().map(Fields) else { return Ok(()) };
            let stored = StoredStock::decode(fields).filter(|now| now.repairs == audited.repairs);
            let Some(stored) = stored else { return Ok(()) };
            if audited.erased.is_some() {
                (updates, entries) =
                    build_rebuild(audited, &stored, FirstMove::decode(fields), input)?;
            }
            let records = self.collection(Collection::ProductRecords);
            let record = records.find_one(filter).session(&mut *session).await?;
            let settings = record.and_then(|record| decode_settings(Fields(&record)));
            updates
                .push(build_queue_update(audited, settings.map_or(0, |own| own.backorder_limit)));
        } else {
            updates.clear();
        }

        let build_write =
            |collection, operation| Write { key: Key::Product(product), collection, operation };
        // One command applies its updates of a document in no set order.
        for operators in updates {
            let operation = Operation::Change { id: id_of(product.0), operators };
            self.write(session, &[build_write(Collection::Products, operation)]).await?;
        }
        entries.retain(|entry| entry.units != 0 || entry.stated.is_some());
        let journal_documents = entries.chunk_by(|a, b| a.location == b.location).map(|entries| {
            let location = entries[0].location;
            let identity = format!("{product} 0 {location} {:?}", audited.on_hand(Some(location)));
            let id = id_of(Uuid::new_v8(Fingerprint::of([identity]).short()));
            (
                Collection::Journal,
                journal::encode(product, entries, audited.stock.is_none().then_some(id)),
            )
        });
        let backordered = Vec::from_iter(audited.tickets.as_ref().map(|_| product));
        let notes = [
            self.outbox.stock_note([(product, Some(Status::InStock))], now),
            self.outbox.note(Topic::Fillable, &backordered, &[], now),
        ];
        let inserts: Vec<_> = journal_documents
            .chain(notes.into_iter().flatten().map(|note| (Collection::Outbox, note)))
            .chain([(Collection::Inbox, build_fence_record(epoch, now))])
            .map(|(collection, document)| build_write(collection, Operation::Insert(document)))
            .collect();
        self.write(session, &inserts).await
    }
}

fn build_ownership_error() -> StoreError {
    StoreError::Misconfigured(
        "the products were not Stockroom's throughout this run, so the repair was not made. Run \
         `stockroom doctor`, and then `stockroom verify` again"
            .into(),
    )
}

/// Keeps the quantity, and corrects the rest by the differences that were found.
fn build_corrections(audited: &Audited) -> Corrections {
    let get_journal_delta = |location| {
        let [expected, actual] = audited.on_hand(location);
        expected - actual
    };
    let (outside_delta, backordered_delta) = audited
        .stock
        .as_ref()
        .map_or((0, 0), |stock| (stock.unexplained, audited.owed_by_ledger - stock.owed));
    let build_entry = |kind, units| JournalEntry::new(kind, units, clock::now());
    let reserved_delta = audited.get_reserved_delta(None);
    let mut deltas = vec![
        ("stockroom.quantity".into(), outside_delta),
        ("stockroom.owed".into(), backordered_delta),
    ];
    let (mut entries, mut main_delta) = (Vec::new(), get_journal_delta(None));
    for location in audited.other_locations() {
        let units = get_journal_delta(Some(location));
        entries.push(JournalEntry { location, ..build_entry(EntryKind::Repaired, units) });
        let field = format!("stockroom.locations.{location}.held");
        deltas.push((field, audited.get_reserved_delta(Some(location))));
        main_delta -= units;
    }
    let stated = Some(reserved_delta).filter(|delta| *delta != 0);
    entries.extend([
        build_entry(EntryKind::ChangedOutside, outside_delta),
        JournalEntry { stated, ..build_entry(EntryKind::HeldRebuilt, 0) },
        build_entry(EntryKind::Repaired, main_delta),
    ]);
    let mut increments = rawdoc! { "stockroom.held": reserved_delta };
    for (field, delta) in deltas.into_iter().filter(|(_, delta)| *delta != 0) {
        append_named(&mut increments, &field, delta);
    }
    (vec![rawdoc! { "$inc": increments }], entries)
}

fn build_rebuild(
    audited: &Audited,
    stored: &StoredStock,
    first_move: Option<FirstMove>,
    RebuildInput { locations, count_entries }: &RebuildInput,
) -> Result<Corrections> {
    let Some(erased) = &audited.erased else { return Ok(Corrections::default()) };
    let (first_quantity, now) =
        (first_move.map_or(stored.stock.available(), |first| first.quantity), clock::now());
    let (mut stock, entries) =
        erased.restore_levels(&stored.stock, first_quantity, locations, now)?;
    restore_count_times(&mut stock, count_entries, locations);
    let clear_first_move =
        rawdoc! { "$unset": { "stockroom.firstMove": 1, "stockroom.openedAt": 1 } };
    Ok((vec![stored.change_to(&stock, now), clear_first_move], entries))
}

/// Counts the repair, copies the `backorder_limit`, and widens the range of tickets to the ledger's.
fn build_queue_update(audited: &Audited, backorder_limit: u32) -> RawDocumentBuf {
    let mut update = rawdoc! {
        "$inc": { "stockroom.repairs": 1_i64 },
        "$set": { "stockroom.backorderLimit": i64::from(backorder_limit) },
    };
    if let Some(tickets) = &audited.tickets {
        update.append(cstr!("$min"), rawdoc! { "stockroom.oldestTicket": tickets.start });
        update.append(cstr!("$max"), rawdoc! { "stockroom.nextTicket": tickets.end });
    }
    update
}
