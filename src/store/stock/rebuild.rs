//! Rebuilds a product's `stockroom` field from the ledger and the journal, after another program has
//! erased it.
//!
//! The service takes such a product for a new one, and may have moved it since. Those moves changed
//! the product, the ledger and the journal alike, so the differences between them are what was erased.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use mongodb::{
    ClientSession,
    bson::{RawDocumentBuf, doc},
};

use super::journal::decode_entries;
use crate::{
    domain::{
        EntryKind, JournalEntry, LocationCode, Locations, Map, Place, ProductId, QuantityRange,
        RecentQuantities, Stock,
    },
    store::{
        Collection, Result, Store, StoreError,
        fields::{Fields, guid},
        read::in_one_reply,
    },
};

/// When the service first moved a product that had no `stockroom` field, and its quantity then.
#[derive(Clone, Copy, Debug)]
pub struct FirstMove {
    pub at: Timestamp,
    pub quantity: i64,
}

/// What the `stockroom` field had when it was erased.
#[derive(Clone, Debug)]
pub struct ErasedStock {
    /// `main` is first.
    pub levels: Vec<ErasedLevel>,
    pub backordered_quantity: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct ErasedLevel {
    pub location: LocationCode,
    pub on_hand: i64,
    /// At `main` this includes the backordered quantity.
    pub reserved_quantity: i64,
}

impl FirstMove {
    pub fn decode(product: Fields) -> Option<Self> {
        let fields = product.nested("stockroom")?.nested("firstMove")?;
        Some(Self { at: fields.time("at")?, quantity: fields.whole("quantity")? })
    }
}

impl ErasedStock {
    /// Returns `current` with the erased levels added, and the entries that make the journal agree.
    /// `first_quantity` is the quantity that the other program left.
    pub fn restore_levels(
        &self,
        current: &Stock,
        first_quantity: i64,
        locations: &Locations,
        now: Timestamp,
    ) -> Result<(Stock, Vec<JournalEntry>)> {
        let find_location = |level: &ErasedLevel| {
            locations.find(level.location).map_err(|error| StoreError::Malformed(error.reason))
        };
        let mut erased_balance = 0;
        for level in &self.levels {
            let sellable_quantity = if find_location(level)?.sellable { level.on_hand } else { 0 };
            erased_balance += sellable_quantity - level.reserved_quantity;
        }
        let erased_quantity = erased_balance.max(0);

        let mut stock = Stock {
            in_journal: true,
            unexplained: 0,
            owed: current.owed + self.backordered_quantity,
            moved_at: Some(now),
            recent_quantities: RecentQuantities::from_range(QuantityRange::UNKNOWN),
            ..current.clone()
        };
        let mut entries = Vec::new();
        for level in &self.levels {
            let (location, is_main) = (find_location(level)?, level.location.is_main());
            // A count since then has set on hand outright. Otherwise `main` has stood for all that
            // was available, which the quantity kept.
            let is_counted = current.counts_at(level.location).last().is_some();
            let (on_hand_delta, outside_delta) = match (is_counted, is_main) {
                (true, _) => (0, 0),
                (false, true) => {
                    (level.on_hand - erased_quantity, first_quantity - erased_quantity)
                }
                (false, false) => (level.on_hand, 0),
            };
            stock.shift(location, on_hand_delta, (Place::Outside, Place::Available));
            stock.shift(location, level.reserved_quantity, (Place::Available, Place::Held));

            let unexplained = if is_main { current.unexplained } else { 0 };
            let outside_delta = outside_delta + unexplained;
            let journal_total = level.on_hand + get_journaled_on_hand(current, level.location);
            let on_hand = current.on_hand_at(level.location) + on_hand_delta;
            let build_entry = |kind, units| JournalEntry {
                location: level.location,
                ..JournalEntry::new(kind, units, now)
            };
            entries.push(build_entry(EntryKind::ChangedOutside, outside_delta));
            entries.push(build_entry(EntryKind::Repaired, on_hand - journal_total - outside_delta));
            if is_main {
                let reserved_quantity =
                    self.levels.iter().map(|level| level.reserved_quantity).sum();
                let entry = build_entry(EntryKind::HeldRebuilt, 0);
                entries.push(JournalEntry { stated: Some(reserved_quantity), ..entry });
            }
        }
        Ok((stock, entries))
    }
}

/// What the journal would add up to at `location`, if `stock` had never been erased.
pub fn get_journaled_on_hand(stock: &Stock, location: LocationCode) -> i64 {
    match (stock.in_journal, location.is_main()) {
        (false, _) => 0,
        (true, true) => stock.on_hand_at(location) - stock.unexplained,
        (true, false) => stock.on_hand_at(location),
    }
}

/// Restores when each location was counted and the quantity set. `entries` are oldest first.
pub fn restore_count_times(stock: &mut Stock, entries: &[JournalEntry], locations: &Locations) {
    let stocked_locations: Vec<_> = stock.locations().collect();
    let take_counts = |location| (location, std::mem::take(stock.counts_mut(location)));
    let newer_counts: Vec<_> = stocked_locations.into_iter().map(take_counts).collect();
    for entry in entries {
        if entry.kind == EntryKind::Updated {
            stock.set_at = stock.set_at.max(Some(entry.happened));
        } else if let Ok(location) = locations.find(entry.location) {
            stock.counts_mut(location).add(entry.happened, None);
        }
    }
    for (location, counts) in newer_counts {
        for time in counts.times {
            stock.counts_mut(location).add(time, counts.sent_at);
        }
    }
}

impl Store {
    /// The counts and the updates of the quantity that were applied to `product`, oldest first.
    pub(super) async fn list_count_entries(&self, product: ProductId) -> Result<Vec<JournalEntry>> {
        const KINDS: [EntryKind; 2] = [EntryKind::Counted, EntryKind::Updated];
        let kinds = KINDS.map(<&str>::from).to_vec();
        let filter = doc! { "product": guid(product.0), "entries.kind": { "$in": kinds } };
        let mut documents = self.stream(Collection::Journal, filter, in_one_reply(None)).await?;
        let mut entries = Vec::new();
        while let Some(document) = documents.try_next().await? {
            let decoded = decode_entries(Fields(&document)).into_iter().flatten();
            entries
                .extend(decoded.filter(|one| KINDS.contains(&one.kind) && one.refused.is_none()));
        }
        entries.sort_by_key(|entry| entry.happened);
        Ok(entries)
    }

    /// When each product's first journal document was recorded, rejected adjustments aside. It is
    /// empty where no product can have been erased, which saves a scan of the journal.
    pub(super) async fn get_first_journal_times(
        &self,
        session: &mut ClientSession,
    ) -> Result<Map<ProductId, Timestamp>> {
        let is_suspect = doc! { "$or": [
            { "stockroom.quantity": { "$exists": false } }, { "stockroom.firstMove": { "$exists": true } },
        ] };
        if self
            .collection(Collection::Products)
            .find_one(is_suspect)
            .session(&mut *session)
            .await?
            .is_none()
        {
            return Ok(Map::default());
        }
        let pipeline = [
            doc! { "$match": { "refusal": { "$exists": false } } },
            doc! { "$group": { "_id": "$product", "at": { "$min": "$at" } } },
        ];
        let journal = self.collection(Collection::Journal);
        let aggregate = journal.aggregate(pipeline).with_type::<RawDocumentBuf>();
        let mut cursor = aggregate.allow_disk_use(true).session(&mut *session).await?;
        let mut times = Map::default();
        while cursor.advance(session).await? {
            let fields = Fields(cursor.current());
            times.extend(fields.guid("_id").map(ProductId).zip(fields.time("at")));
        }
        Ok(times)
    }
}
