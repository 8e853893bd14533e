//! Reads the documents of format 1, in which a line had one state, a step had a letter for each
//! line, and shipments were in the ledger alone.
//!
//! One that cannot be read is left as it is. Format 1 could not read it either.

use jiff::Timestamp;
use mongodb::bson::{RawDocumentBuf, rawdoc};

use crate::{
    domain::{
        AdjustmentRecord, EntryKind, Fact, JournalEntry, Key, Line, LineMove, LineState, Map, Move,
        Order, Place, ProductId, Row,
    },
    store::{
        Collection, Write,
        batch::writes::Operation,
        fields::{Fields, date, id_of},
        orders::document::decode_with,
        ownership::OWNERSHIP,
        stock::journal,
    },
};

pub fn convert(collection: Collection, documents: &[RawDocumentBuf]) -> Vec<Write> {
    let documents = documents.iter().map(|document| Fields(document));
    if collection == Collection::Ledger {
        convert_orders(&documents.filter_map(order).collect::<Vec<_>>())
    } else {
        documents.filter_map(convert_movement).collect()
    }
}

fn convert_orders(orders: &[Order]) -> Vec<Write> {
    let mut writes: Vec<_> =
        orders.iter().map(|order| Write::order(&order.id, Row::Changed(order))).collect();
    // A document for each day keeps the entries that a count has to read few.
    let mut shipments = Map::<_, Vec<_>>::default();
    for (product, entry) in orders.iter().flat_map(shipments_of) {
        shipments.entry((product, entry.recorded.as_second() / 86_400)).or_default().push(entry);
    }
    writes.extend(shipments.into_iter().map(|((product, _), entries)| {
        let operation = Operation::Insert(journal::encode(product, &entries, None));
        Write { key: Key::Product(product), collection: Collection::Journal, operation }
    }));

    let steps = orders.iter().flat_map(|order| &order.steps);
    if let Some(adopted_at) =
        steps.filter(|step| step.fact == Fact::Adopted).map(|step| step.at).max()
    {
        let operators = rawdoc! { "$max": { "adoptedAt": date(adopted_at) } };
        let operation = Operation::Change { id: OWNERSHIP.into(), operators };
        writes.push(Write { key: Key::Shared, collection: Collection::Shared, operation });
    }
    writes
}

fn shipments_of(order: &Order) -> impl Iterator<Item = (ProductId, JournalEntry)> {
    order.steps.iter().flat_map(move |step| {
        let shipped = step.moves.iter().filter(|moved| {
            moved.made.places().1 == Place::Gone || moved.made == Move::ShipCounted
        });
        shipped.map(move |moved| {
            let happened = order.shipped_at.unwrap_or(step.at);
            let entry = JournalEntry {
                happened,
                order: Some(order.id.clone()),
                seen_by_count: offset(moved.made == Move::ShipCounted, happened),
                ..JournalEntry::new(
                    EntryKind::Shipped,
                    -i64::from(moved.units),
                    step.at.max(happened),
                )
            };
            (order.lines[moved.line].product, entry)
        })
    })
}

/// Format 1 did not keep which count had seen it, so it is offset at its own time.
fn offset(was_seen: bool, happened: Timestamp) -> Option<Timestamp> {
    was_seen.then_some(happened)
}

fn order(fields: Fields) -> Option<Order> {
    let lines = fields.list("lines", |line| {
        let units = line.whole("units")?.try_into().ok()?;
        let free = Line::new(ProductId(line.guid("product")?), units);
        Some(match line.parsed("state")? {
            LineState::Free => free,
            LineState::Held => Line { held: units, ..free },
            LineState::Freed => Line { freed: units, ..free },
            LineState::Shipped => Line { shipped: units, ..free },
            LineState::Void => Line { void: units, ..free },
        })
    })?;
    let moves = |step: Fields| {
        let mut moves = Vec::new();
        for (line, letter) in step.text("moves").unwrap_or_default().chars().enumerate() {
            let made = match letter {
                '-' => Move::Stay,
                't' => Move::Take,
                'r' => Move::Free,
                's' => Move::Ship,
                'S' => Move::TakeAndShip,
                'c' => Move::ShipCounted,
                _ => return None,
            };
            moves.push(LineMove {
                line,
                made,
                location: Default::default(),
                units: lines.get(line)?.wanted,
            });
        }
        // A dash alone means that a line moved and no stock did. Beside others it means nothing.
        if moves.iter().any(|moved| moved.made != Move::Stay) {
            moves.retain(|moved| moved.made != Move::Stay);
        }
        Some(moves)
    };
    decode_with(fields, lines.clone(), moves)
}

fn convert_movement(fields: Fields) -> Option<Write> {
    let (id, product) = (id_of(fields.guid("_id")?), ProductId(fields.guid("product")?));
    let (kind, change, stated) =
        (fields.parsed("cause")?, fields.whole("change")?, fields.whole("reported"));
    let (happened, refusal) = (fields.time("dated")?, fields.refusal()?);
    let seen_delta =
        stated.filter(|delta| kind == EntryKind::Adjusted && refusal.is_none() && *delta != change);
    let entry = JournalEntry {
        happened,
        seen_by_count: offset(seen_delta.is_some(), happened),
        stated: if kind == EntryKind::Deleted { Some(-change) } else { stated },
        reference: fields.content().and(fields.id("_id")),
        refused: refusal.as_ref().map(|refusal| refusal.code),
        note: fields.text("note").map(str::to_owned),
        message_id: fields.text("message").map(str::to_owned),
        ..JournalEntry::new(kind, seen_delta.unwrap_or(change), fields.time("at")?.max(happened))
    };
    let mut update = journal::encode(product, [&entry], Some(id.clone()));
    if let Some(content) = fields.content() {
        journal::append_adjustment(
            &mut update,
            &AdjustmentRecord { content, product, refusal, moved: change != 0 },
        );
    }
    Some(Write {
        key: Key::Product(product),
        collection: Collection::Journal,
        operation: Operation::Upsert { id, update },
    })
}
