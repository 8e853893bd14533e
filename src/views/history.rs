//! A product's history: its orders' moves from the ledger, merged with the rest of its journal.

use std::{cmp::Reverse, collections::BTreeMap, mem::replace};

use futures_util::{Stream, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    contract::Name,
    domain::{EntryKind, JournalEntry, Location, Locations, Move, Order, ProductId, Stock},
    store::{OrderFilter, Result, Store},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When it was recorded.
    pub at: Timestamp,
    pub happened_at: Timestamp,
    pub location: String,
    /// To what is available, or below zero, to the shortfall.
    pub change: i64,
    pub on_hand_change: i64,
    pub cause: &'static str,
    pub who: Option<String>,
    pub order_id: Option<Name>,
    pub message_id: Option<String>,
    pub note: Option<String>,
}

impl HistoryEntry {
    /// When it happened. Most things are recorded as they happen, and only the others should stand out.
    pub fn if_late(&self) -> Option<Timestamp> {
        Some(self.happened_at).filter(|happened| self.at.duration_since(*happened).as_secs() > 1)
    }
}

/// Newest first. It reads only as far back as it is polled.
pub async fn history(
    store: &Store,
    product: ProductId,
) -> Result<impl Stream<Item = Result<HistoryEntry>> + use<>> {
    let filter = OrderFilter { product: Some(product), moved_only: true, ..OrderFilter::default() };
    let (mut orders, mut journal) = (store.orders(&filter).await?, store.journal(product).await?);
    let merge = Merge {
        product,
        locations: store.locations().await?,
        order: orders.try_next().await?,
        orders,
        recorded: journal.try_next().await?,
        journal,
        kept: BTreeMap::new(),
        read: 0,
    };
    Ok(stream::try_unfold(merge, async |mut merge| {
        Ok(merge.next().await?.map(|entry| (entry, merge)))
    }))
}

/// Entries of the journal, none of them recorded later than that time.
type Recorded = (Timestamp, Vec<JournalEntry>);

/// Two streams, newest first, each with the item that is next.
struct Merge<O, M> {
    product: ProductId,
    locations: Locations,
    orders: O,
    order: Option<Order>,
    journal: M,
    recorded: Option<Recorded>,
    /// Orders come by their last move, so an earlier move is kept until nothing unread can be
    /// later. The key is the time, and then the order of reading and of the steps.
    kept: BTreeMap<(Timestamp, Reverse<u64>, usize), HistoryEntry>,
    read: u64,
}

impl<O, M> Merge<O, M>
where
    O: Stream<Item = Result<Order>> + Unpin,
    M: Stream<Item = Result<Recorded>> + Unpin,
{
    async fn next(&mut self) -> Result<Option<HistoryEntry>> {
        loop {
            let order_at = self.order.as_ref().map(Order::since);
            let recorded_at = self.recorded.as_ref().map(|(at, _)| *at);
            if self.kept.last_key_value().map(|((at, ..), _)| *at) >= order_at.max(recorded_at) {
                return Ok(self.kept.pop_last().map(|(_, entry)| entry));
            }
            let entries = if order_at > recorded_at {
                let order = replace(&mut self.order, self.orders.try_next().await?);
                order.map(|order| moves_of(&order, self.product, &self.locations))
            } else {
                let recorded = replace(&mut self.recorded, self.journal.try_next().await?);
                let row = |entry| row_of(entry, &self.locations);
                recorded.map(|(_, entries)| entries.into_iter().filter_map(row).collect())
            };
            self.read += 1;
            for (step, entry) in entries.into_iter().flatten().enumerate() {
                self.kept.insert((entry.at, Reverse(self.read), step), entry);
            }
        }
    }
}

fn moves_of(order: &Order, product: ProductId, locations: &Locations) -> Vec<HistoryEntry> {
    let line = order.lines.iter().position(|line| line.product == product);
    let moves =
        order.steps.iter().flat_map(|step| step.moves.iter().map(move |moved| (step, moved)));
    moves
        .filter(|(_, moved)| Some(moved.line) == line && moved.made != Move::Stay)
        .map(|(step, moved)| {
            let (mut change, location) = (Stock::default(), locations.find(moved.location));
            change.shift(
                location.unwrap_or(Location::MAIN),
                moved.units.into(),
                moved.made.places(),
            );
            let remark = [
                (Move::ShipCounted, "a count had already seen it leave".into()),
                (Move::TakeBack, format!("{} came back, and none was added", moved.units)),
            ];
            let remark =
                remark.into_iter().find(|(made, _)| *made == moved.made).map(|found| found.1);
            HistoryEntry {
                at: step.at,
                happened_at: step.happened.unwrap_or(step.at),
                location: moved.location.to_string(),
                who: step.actor.clone(),
                change: change.balance,
                on_hand_change: change.on_hand(),
                cause: step.fact.into(),
                order_id: Some(Name(order.id.0.clone())),
                message_id: step.message_id.clone(),
                note: with_remark(step.instruction.as_ref().map(|one| one.id.to_string()), remark),
            }
        })
        .collect()
}

/// `None` for stock that was only found to be there, or to be gone.
fn row_of(entry: JournalEntry, locations: &Locations) -> Option<HistoryEntry> {
    let JournalEntry { units, happened, stated, .. } = entry;
    let (change, remark) = match entry.kind {
        EntryKind::Opening => return None,
        EntryKind::Deleted => (-stated?, None),
        EntryKind::Counted => {
            (units, stated.map(|count| format!("{count} on the shelf at {happened}")))
        }
        EntryKind::HeldRebuilt => {
            (units, stated.map(|held| format!("held count {held:+}, to agree with the ledger")))
        }
        EntryKind::Repaired => (units, Some("to make the journal add up".into())),
        EntryKind::Received
        | EntryKind::Damaged
        | EntryKind::Lost
        | EntryKind::Found
        | EntryKind::Transferred
        | EntryKind::Adjusted
        | EntryKind::Shipped
        | EntryKind::Returned
        | EntryKind::Created
        | EntryKind::Updated
        | EntryKind::ChangedOutside => {
            let was_seen = units != entry.change();
            (entry.change(), was_seen.then(|| format!("{units:+}, which a count had already seen")))
        }
    };
    let remark = entry.refused.map(|code| format!("refused: {code}")).or(remark);
    let is_sellable = locations.find(entry.location).is_ok_and(|location| location.sellable);
    let transfer = entry.reference.as_ref().filter(|_| entry.kind == EntryKind::Transferred);
    let note = entry.note.clone().or(transfer.map(|id| format!("transfer {id}")));
    Some(HistoryEntry {
        at: entry.recorded,
        happened_at: happened,
        location: entry.location.to_string(),
        change: if is_sellable { change } else { 0 },
        on_hand_change: entry.change(),
        cause: entry.kind.into(),
        who: entry.actor,
        order_id: None,
        message_id: entry.message_id,
        note: with_remark(note, remark),
    })
}

pub(super) fn with_remark(note: Option<String>, remark: Option<String>) -> Option<String> {
    note.into_iter().chain(remark).reduce(|note, remark| format!("{note} ({remark})"))
}
