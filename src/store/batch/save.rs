//! Turns what has changed in the books into writes.

use jiff::Timestamp;
use mongodb::bson::{RawBson, RawDocumentBuf, rawdoc};
use uuid::Uuid;

use super::{Write, inbox, queries::APPROVALS, writes::Operation};
use crate::{
    domain::{
        AdjustmentId, Books, Bug, Fact, Fingerprint, InboxKey, InboxRecord, Key, Map, Order,
        OrderId, ProductId, Row, Status,
    },
    store::{
        Collection, Result, Store, Topic, catalogue,
        fields::{any_id, id_of},
        orders,
        outbox::Outbox,
        stock::{document::StoredStock, journal, locations},
    },
};

/// What goes into the documents besides the books.
pub struct Stamp {
    pub now: Timestamp,
    pub inbox_expiry: Timestamp,
    pub epoch: i64,
}

impl Operation {
    fn put<V>(
        id: impl FnOnce() -> RawBson,
        row: Row<V>,
        encode: impl FnOnce(&V) -> RawDocumentBuf,
    ) -> Self {
        match row {
            Row::New(value) => Self::Insert(encode(value)),
            Row::Changed(value) => Self::Upsert { id: id(), update: encode(value) },
            Row::Removed => Self::Delete { id: id() },
        }
    }
}

impl Write {
    pub(in crate::store) fn order(id: &OrderId, row: Row<Order>) -> Self {
        let operation = Operation::put(|| any_id(&id.0), row, orders::document::encode);
        Self { key: Key::Order(id.clone()), collection: Collection::Ledger, operation }
    }

    pub(in crate::store) fn note(note: RawDocumentBuf) -> Self {
        Self {
            key: Key::Shared,
            collection: Collection::Outbox,
            operation: Operation::Insert(note),
        }
    }

    /// Any two transactions that write the same shared document conflict.
    fn shared(name: &str) -> Self {
        let operation =
            Operation::Upsert { id: name.into(), update: rawdoc! { "$inc": { "writes": 1_i64 } } };
        Self { key: Key::Shared, collection: Collection::Shared, operation }
    }
}

impl Store {
    /// Stores the entries that differ from what `before` has, for `adopt`. It uses no transaction,
    /// whose locks would outlast an interruption.
    pub async fn save_orders(&self, orders: &[Order], before: &Map<OrderId, Order>) -> Result<()> {
        let write = |order: &Order| match before.get(&order.id) {
            None => Some(Write::order(&order.id, Row::New(order))),
            Some(before) => (before != order).then(|| Write::order(&order.id, Row::Changed(order))),
        };
        let mut writes: Vec<_> = orders.iter().filter_map(write).collect();
        let is_sold =
            |order: &Order| order.facts().has(Fact::Approved) || order.facts().has(Fact::Completed);
        writes.extend(orders.iter().any(is_sold).then(|| Write::shared(APPROVALS)));
        self.write_durably(&writes).await
    }
}

/// What must follow the commit.
pub fn notes(
    books: &Books,
    stored: &Map<ProductId, StoredStock>,
    outbox: &Outbox,
    now: Timestamp,
) -> Vec<(Topic, Write)> {
    let fillable = books.stocks.changes().filter_map(|(product, row)| match row {
        Row::New(stock) | Row::Changed(stock) => stock.has_backorders_to_fill().then_some(*product),
        Row::Removed => None,
    });
    let before = |product: &ProductId| {
        stored.get(product).map(|stored| Status::of(Some(&stored.stock), None))
    };
    let changed = books.stocks.changes().map(|(product, _)| (*product, before(product)));
    let notes = [
        (Topic::Fillable, outbox.note(Topic::Fillable, &fillable.collect::<Vec<_>>(), &[], now)),
        (Topic::Filled, outbox.note(Topic::Filled, &[], &books.filled, now)),
        (Topic::Stock, outbox.stock_note(changed, now)),
    ];
    notes.into_iter().filter_map(|(topic, note)| Some((topic, Write::note(note?)))).collect()
}

pub fn writes(
    books: &Books,
    stored: &Map<ProductId, StoredStock>,
    stamp: &Stamp,
) -> Result<Vec<Write>, Bug> {
    let mut writes: Vec<_> =
        books.ledger.changes().map(|(id, row)| Write::order(id, row)).collect();
    writes.extend(books.approval.changes().map(|_| Write::shared(APPROVALS)));
    // Snapshots alone would let two products both find one name, SKU or barcode free.
    if books.details.changes().any(|(_, row)| matches!(row, Row::New(_)))
        || books.aliases.changes().next().is_some()
    {
        writes.push(Write::shared("names"));
    }
    if books.locations_are_changed {
        let update = locations::encode(&books.locations);
        let operation = Operation::Upsert { id: locations::LOCATIONS.into(), update };
        writes.push(Write { key: Key::Shared, collection: Collection::Shared, operation });
    }
    for (id, row) in books.transfers.changes() {
        let operation =
            Operation::put(|| any_id(id), row, |record| locations::encode_transfer(id, record));
        writes.push(Write {
            key: Key::Transfer(id.clone()),
            collection: Collection::Transfers,
            operation,
        });
    }
    product_writes(books, stored, stamp.now, &mut writes)?;

    let record = |key: InboxKey, record: &InboxRecord, expiry| {
        let operation = Operation::Insert(inbox::encode(key, record, expiry, stamp.epoch));
        Write { key: Key::Message(key), collection: Collection::Inbox, operation }
    };
    let without_inbox = writes.len();
    for (key, row) in books.inbox.changes() {
        if let Row::New(new) = row {
            writes.push(record(*key, new, stamp.inbox_expiry));
        }
    }
    // The inbox's validator is what stops an instance that should no longer be writing, so every
    // transaction that writes must meet it.
    if without_inbox > 0 && writes.len() == without_inbox {
        let nothing = InboxRecord::of(Fingerprint([0; 32]));
        writes.push(record(InboxKey(Uuid::new_v4().into_bytes()), &nothing, stamp.now));
    }
    Ok(writes)
}

fn product_writes(
    books: &Books,
    stored: &Map<ProductId, StoredStock>,
    now: Timestamp,
    writes: &mut Vec<Write>,
) -> Result<(), Bug> {
    let mut add = |product, collection, operation| {
        writes.push(Write { key: Key::Product(product), collection, operation });
    };
    let change =
        |product: ProductId, operators| Operation::Change { id: id_of(product.0), operators };
    for (&product, row) in books.stocks.changes() {
        let lacking = || Bug(format!("product {product} was neither loaded nor created"));
        let operation = match row {
            Row::Changed(stock) => {
                change(product, stored.get(&product).ok_or_else(lacking)?.change_to(stock, now))
            }
            Row::New(stock) => {
                let details = books.details.get(&product)?.ok_or_else(lacking)?;
                Operation::Insert(catalogue::document::encode(product, details, stock, now))
            }
            Row::Removed => Operation::Delete { id: id_of(product.0) },
        };
        add(product, Collection::Products, operation);
    }
    for (&product, row) in books.details.changes() {
        if let Row::Changed(details) = row {
            add(
                product,
                Collection::Products,
                change(product, catalogue::document::change_details(details, now)),
            );
        }
    }
    for (&product, row) in books.records.changes() {
        let operation = Operation::put(
            || id_of(product.0),
            row,
            |record| catalogue::record::encode(product, record),
        );
        add(product, Collection::ProductRecords, operation);
    }
    for (&product, entries) in &books.journal {
        let (adjustments, mut others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.kind.is_of_an_adjustment());
        others.sort_by_key(|entry| entry.location);
        for together in others.chunk_by(|a, b| a.location == b.location) {
            let document = journal::encode(product, together.iter().copied(), None);
            add(product, Collection::Journal, Operation::Insert(document));
        }
        for entry in adjustments {
            let id = &AdjustmentId(
                entry.reference.clone().ok_or_else(|| Bug("an adjustment has no id".into()))?,
            );
            let mut document = journal::encode(product, [entry], Some(any_id(&id.0)));
            let record = books
                .adjustments
                .get(id)?
                .ok_or_else(|| Bug(format!("adjustment {id} has no record")))?;
            journal::append_adjustment(&mut document, record);
            add(product, Collection::Journal, Operation::Insert(document));
        }
    }
    Ok(())
}
