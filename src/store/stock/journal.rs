//! A document of the journal. It has a batch's entries for one product and location, so that a product that
//! sells fast stays cheap to write and to add up. An adjustment has a document of its own, under
//! the adjustment's id.

use jiff::Timestamp;
use mongodb::bson::{RawArrayBuf, RawBson, RawDocumentBuf, oid::ObjectId, raw::cstr, rawdoc};

use crate::{
    domain::{AdjustmentRecord, JournalEntry, LocationCode, OrderId, ProductId},
    store::fields::{
        FORMAT, Fields, any_id, append_content, append_refusal, append_text, append_time, date,
        guid,
    },
};

pub fn encode<'a>(
    product: ProductId,
    entries: impl IntoIterator<Item = &'a JournalEntry, IntoIter: Clone>,
    id: Option<RawBson>,
) -> RawDocumentBuf {
    let entries = entries.into_iter();
    let at = entries.clone().map(|entry| entry.recorded).max().unwrap_or_default();
    let encode_entry = |entry: &JournalEntry| {
        let mut document = rawdoc! {
            "kind": <&str>::from(entry.kind), "units": entry.units, "happened": date(entry.happened)
        };
        append_time(&mut document, cstr!("at"), Some(entry.recorded).filter(|own| *own != at));
        append_time(&mut document, cstr!("seenByCount"), entry.seen_by_count);
        if let Some(period) = &entry.backdated_period {
            document.append(cstr!("backdatedFrom"), date(period.start));
            document.append(cstr!("backdatedUntil"), date(period.end));
        }
        append_text(&mut document, cstr!("refused"), entry.refused.map(Into::into));
        append_text(&mut document, cstr!("note"), entry.note.as_deref());
        append_text(&mut document, cstr!("message"), entry.message_id.as_deref());
        if let Some(stated) = entry.stated {
            document.append(cstr!("stated"), stated);
        }
        append_text(&mut document, cstr!("actor"), entry.actor.as_deref());
        if let Some(id) = &entry.reference {
            document.append(cstr!("id"), any_id(id));
        }
        if let Some(order) = &entry.order {
            document.append(cstr!("order"), any_id(&order.0));
        }
        document
    };
    let location = entries.clone().next().map(|entry| entry.location).unwrap_or_default();
    let get_earliest_time = |entry: &JournalEntry| {
        entry
            .backdated_period
            .as_ref()
            .map_or(entry.happened, |period| period.start.min(entry.happened))
    };
    let mut document = rawdoc! {
        "_id": id.unwrap_or_else(|| ObjectId::new().into()),
        "format": FORMAT,
        "product": guid(product.0),
        // These four follow from the entries. With them, most sums need not read those.
        "at": date(at),
        "from": date(entries.clone().map(get_earliest_time).min().unwrap_or(at)),
        "units": entries.clone().map(JournalEntry::change).sum::<i64>(),
        "goods": entries.clone().map(JournalEntry::goods).sum::<i64>(),
        "entries": entries.map(encode_entry).collect::<RawArrayBuf>(),
    };
    append_text(&mut document, cstr!("location"), location.away());
    document
}

pub fn append_adjustment(document: &mut RawDocumentBuf, record: &AdjustmentRecord) {
    append_content(document, &record.content);
    append_refusal(document, record.refusal.as_ref());
}

pub fn decode_adjustment(fields: Fields) -> Option<AdjustmentRecord> {
    let (content, refusal) = (fields.content()?, fields.refusal()?);
    let (product, moved) = (ProductId(fields.guid("product")?), fields.whole("units")? != 0);
    fields.is_current().then_some(AdjustmentRecord { content, product, refusal, moved })
}

pub fn decode_entries(fields: Fields) -> Option<Vec<JournalEntry>> {
    let (at, location) = (fields.time("at")?, fields.location()?);
    fields.list("entries", |entry| decode_entry(entry, at, location))
}

/// `at` and `location` are its document's.
pub fn decode_entry(entry: Fields, at: Timestamp, location: LocationCode) -> Option<JournalEntry> {
    Some(JournalEntry {
        kind: entry.parsed("kind")?,
        location,
        units: entry.whole("units")?,
        happened: entry.time("happened")?,
        recorded: entry.time("at").unwrap_or(at),
        seen_by_count: entry.time("seenByCount"),
        backdated_period: entry
            .time("backdatedFrom")
            .and_then(|start| Some(start..entry.time("backdatedUntil")?)),
        stated: entry.whole("stated"),
        order: entry.id("order").map(OrderId),
        reference: entry.id("id"),
        actor: entry.text("actor").map(str::to_owned),
        refused: entry.parsed("refused"),
        note: entry.text("note").map(str::to_owned),
        message_id: entry.text("message").map(str::to_owned),
    })
}
