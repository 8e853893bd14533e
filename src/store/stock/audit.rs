//! What `verify` reads.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use mongodb::{bson::doc, options::FindOptions};

use super::{
    document::{StoredStock, numbers},
    rebuild::{ErasedLevel, ErasedStock, FirstMove, get_journaled_on_hand},
};
use crate::{
    domain::{LocationCode, Map, ProductId, Stock},
    store::{Collection, Ownership, Result, Store, fields::Fields, read::ByLocation},
};

/// A product beside what the ledger and the journal say of it, all from one snapshot.
#[derive(Clone, Debug)]
pub struct Audited {
    pub product: ProductId,
    /// `None` for a product that only the journal knows.
    pub stock: Option<Stock>,
    held: ByLocation,
    pub owed_by_ledger: i64,
    journal: ByLocation,
    /// The range of the tickets that the ledger's backorders have.
    pub tickets: Option<Range<i64>>,
    /// The setting in the product's record.
    pub backorder_limit: i64,
    /// Set where another program has erased the `stockroom` field.
    pub erased: Option<ErasedStock>,
    pub(super) repairs: i64,
    /// `None` where the products were not Stockroom's.
    pub(super) epoch: Option<i64>,
}

impl Audited {
    /// The locations other than `main` that any of the three books has it at.
    pub fn other_locations(&self) -> BTreeSet<LocationCode> {
        let in_stock =
            self.stock.iter().flat_map(|stock| &stock.shelves).map(|shelf| shelf.location);
        let in_books = self.held.0.iter().chain(&self.journal.0).map(|(code, _)| *code);
        in_stock.chain(in_books).filter(|code| !code.is_main()).collect()
    }

    /// By the product, and by the ledger. Here and below, `None` is all locations together.
    pub fn held(&self, location: Option<LocationCode>) -> Option<[i64; 2]> {
        let own = self
            .stock
            .as_ref()
            .map(|stock| location.map_or(stock.held, |code| stock.held_at(code)));
        Some([own?, self.held.at(location.unwrap_or_default())])
    }

    /// What the journal should add up to, and what it does.
    pub fn on_hand(&self, location: Option<LocationCode>) -> [i64; 2] {
        let [held, by_ledger] = self.held(location).unwrap_or_default();
        let should = self.stock.as_ref().map_or(0, |stock| match location {
            Some(code) => stock.on_hand_at(code),
            None if stock.in_journal => stock.journal_total() - held + by_ledger,
            None => 0,
        });
        [should, location.map_or(self.journal.total(), |code| self.journal.at(code))]
    }

    /// How much more the ledger has reserved than the product says.
    pub(super) fn get_reserved_delta(&self, location: Option<LocationCode>) -> i64 {
        self.held(location).map_or(0, |[own, by_ledger]| by_ledger - own)
    }

    /// A product without the field may also be one that another program has just created. Only an
    /// erased one has journal entries or reservations that its document does not account for.
    fn detect_erasure(
        &self,
        first_move: Option<FirstMove>,
        first_journal_time: Option<Timestamp>,
    ) -> Option<ErasedStock> {
        let stock =
            self.stock.as_ref().filter(|stock| !stock.in_journal || first_move.is_some())?;
        let build_level = |location| ErasedLevel {
            location,
            on_hand: self.journal.at(location) - get_journaled_on_hand(stock, location),
            reserved_quantity: self.get_reserved_delta(Some(location)),
        };
        let others: Vec<_> = self.other_locations().into_iter().map(build_level).collect();
        let reserved_elsewhere: i64 = others.iter().map(|level| level.reserved_quantity).sum();
        let reserved_quantity = self.get_reserved_delta(None);
        let main = ErasedLevel {
            reserved_quantity: reserved_quantity - reserved_elsewhere,
            ..build_level(LocationCode::MAIN)
        };
        let has_earlier_entries =
            first_journal_time.is_some_and(|time| first_move.is_none_or(|first| time < first.at));
        (has_earlier_entries || (main.on_hand == 0 && reserved_quantity > 0)).then(|| ErasedStock {
            levels: [main].into_iter().chain(others).collect(),
            backordered_quantity: self.owed_by_ledger - stock.owed,
        })
    }
}

impl Store {
    /// Goes through every product. `Err` is one whose stored numbers cannot be read.
    pub async fn audit(&self, mut take: impl FnMut(Result<Audited, ProductId>)) -> Result<()> {
        // In this order, a hand-back in between shows in the ownership.
        let (epoch, ownership) = (self.stored_epoch().await?, self.ownership().await?);
        let epoch = (ownership == Ownership::Ours).then_some(epoch);
        let mut session = self.snapshot().await?;
        let mut held = self.held_units(&mut session).await?;
        let owed = self.owed_units(&mut session).await?;
        let mut tickets = self.get_ticket_ranges(&mut session).await?;
        let mut totals = self.journal_totals(&mut session).await?;
        let first_journal_times = self.get_first_journal_times(&mut session).await?;
        let (mut limits, has_limit) = (Map::default(), doc! { "backorderLimit": { "$gt": 0 } });
        let add_limit = |record: Fields| {
            limits.extend(record.guid("_id").map(ProductId).zip(record.whole("backorderLimit")));
            Ok(())
        };
        self.each(
            &mut session,
            Collection::ProductRecords,
            has_limit,
            Default::default(),
            add_limit,
        )
        .await?;

        let build_audit = |product, journal| Audited {
            product,
            stock: None,
            held: ByLocation::default(),
            owed_by_ledger: 0,
            journal,
            tickets: None,
            backorder_limit: 0,
            erased: None,
            repairs: 0,
            epoch,
        };
        let options = FindOptions::builder().projection(numbers()).batch_size(5_000);
        self.each(&mut session, Collection::Products, doc! {}, options.build(), |fields| {
            let Some(product) = fields.guid("_id").map(ProductId) else { return Ok(()) };
            let journal = totals.remove(&product).unwrap_or_default();
            take(StoredStock::decode(fields).ok_or(product).map(|stored| {
                let audited = Audited {
                    stock: Some(stored.stock),
                    held: held.remove(&product).unwrap_or_default(),
                    owed_by_ledger: owed.get(&product).map_or(0, ByLocation::total),
                    tickets: tickets.remove(&product),
                    backorder_limit: limits.get(&product).copied().unwrap_or(0),
                    repairs: stored.repairs,
                    ..build_audit(product, journal)
                };
                let first_journal_time = first_journal_times.get(&product).copied();
                let erased = audited.detect_erasure(FirstMove::decode(fields), first_journal_time);
                Audited { erased, ..audited }
            }));
            Ok(())
        })
        .await?;
        totals.into_iter().for_each(|(product, journal)| take(Ok(build_audit(product, journal))));
        Ok(())
    }
}
