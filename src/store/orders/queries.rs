//! Reads the ledger for people and jobs. Lists are streams, so their memory does not grow.

use std::ops::Range;

use futures_util::{Stream, StreamExt, TryStreamExt};
use jiff::Timestamp;
use mongodb::{
    ClientSession,
    bson::{Document, RawDocumentBuf, doc},
    options::{FindOptions, Hint},
};
use strum::IntoEnumIterator;

use super::document;
use crate::{
    domain::{Doubt, Map, Order, OrderId, ProductId, State},
    store::{
        Collection, Result, Store, StoreError,
        fields::{Fields, date, guid, queried_id},
        read::{Units, among_orders, in_one_reply},
    },
};

/// Ledger entries, by when their lines last moved.
#[derive(Clone, Debug, Default)]
pub struct OrderFilter {
    /// Empty means all.
    pub states: Vec<State>,
    pub product: Option<ProductId>,
    pub before: Option<Timestamp>,
    pub after: Option<Timestamp>,
    pub undecided_only: bool,
    /// With `product`: leaves out those that never moved any stock.
    pub moved_only: bool,
    pub oldest_first: bool,
    pub skip: u64,
    pub limit: Option<u32>,
}

impl OrderFilter {
    pub fn in_states(states: impl Into<Vec<State>>) -> Self {
        Self { states: states.into(), ..Self::default() }
    }

    pub(super) fn query(&self) -> (Document, Hint) {
        // Naming every state lets the server merge their index ranges instead of sorting.
        let wanted = |state: &State| self.states.is_empty() || self.states.contains(state);
        let states: Vec<&str> = State::iter().filter(wanted).map(Into::into).collect();
        let (from, to) =
            (self.after.unwrap_or(Timestamp::MIN), self.before.unwrap_or(Timestamp::MAX));
        let mut query =
            doc! { "state": { "$in": states }, "since": { "$gte": date(from), "$lte": date(to) } };
        let mut index = "by_state";
        if let Some(product) = self.product {
            query.insert("lines.product", guid(product.0));
            query.insert("moved", doc! { "$in": [true, self.moved_only] });
            index = "by_product";
        }
        if self.undecided_only {
            query.insert(
                "doubt",
                doc! { "$in": [<&str>::from(Doubt::Undecided), <&str>::from(Doubt::Interrupted)] },
            );
            index = "by_doubt";
        }
        (query, Hint::Name(index.into()))
    }
}

fn read_order(fields: Fields) -> Result<Order> {
    document::decode(fields).ok_or_else(|| {
        let id = fields.id("_id").map(|id| id.to_string()).unwrap_or_default();
        StoreError::Malformed(format!("the ledger entry of order {id}"))
    })
}

impl Store {
    pub async fn order(&self, id: &OrderId) -> Result<Option<Order>> {
        let document =
            self.collection(Collection::Ledger).find_one(doc! { "_id": queried_id(&id.0) }).await?;
        document.map(|document| read_order(Fields(&document))).transpose()
    }

    pub async fn orders(
        &self,
        filter: &OrderFilter,
    ) -> Result<impl Stream<Item = Result<Order>> + Unpin + use<>> {
        let (query, index) = filter.query();
        let options = FindOptions::builder()
            .sort(doc! { "since": if filter.oldest_first { 1 } else { -1 } })
            .hint(index)
            .skip(filter.skip)
            .limit(filter.limit.map(i64::from))
            .batch_size(filter.limit.unwrap_or(u32::MAX).clamp(1, 500))
            .build();
        Ok(self
            .stream(Collection::Ledger, query, options)
            .await?
            .map(|document| read_order(Fields(&document?))))
    }

    /// The one that has been in one of these states for longest.
    pub async fn oldest_order(&self, states: &[State]) -> Result<Option<Order>> {
        let filter =
            OrderFilter { oldest_first: true, limit: Some(1), ..OrderFilter::in_states(states) };
        self.orders(&filter).await?.try_next().await
    }

    /// Sold orders that have no lines, or void units. It reads the whole ledger, since an index for
    /// so rare a thing would cost each reserve.
    pub async fn sold_without_stock(
        &self,
    ) -> Result<impl Stream<Item = Result<Order>> + Unpin + use<>> {
        let sold = [State::Approved, State::Fulfilled].map(<&str>::from).to_vec();
        let query = doc! {
            "state": { "$in": sold },
            "$or": [{ "lines": { "$size": 0 } }, { "lines.void": { "$gt": 0 } }],
        };
        let in_stored_order =
            FindOptions::builder().hint(Hint::Keys(doc! { "$natural": 1 })).build();
        let documents = self.stream(Collection::Ledger, query, in_stored_order).await?;
        Ok(documents.map(|document| read_order(Fields(&document?))))
    }

    /// The entries that exist among these orders.
    pub async fn orders_by_id(&self, ids: &[OrderId]) -> Result<Map<OrderId, Order>> {
        let query = doc! { "_id": among_orders(ids) };
        let documents = self.stream(Collection::Ledger, query, in_one_reply(None)).await?;
        let orders = documents.map(|document| read_order(Fields(&document?)));
        orders.map_ok(|order| (order.id.clone(), order)).try_collect().await
    }

    /// What the ledger says of each product. Its `main` has all that is held anywhere.
    pub(in crate::store) async fn held_units(&self, session: &mut ClientSession) -> Result<Units> {
        let all = [doc! { "held": "$lines.held" }].to_vec();
        let pipeline = vec![
            doc! { "$match": { "state": { "$in": State::HOLDING.map(<&str>::from).to_vec() } } },
            doc! { "$unwind": "$lines" },
            doc! { "$match": { "lines.held": { "$gt": 0 } } },
            doc! { "$project": {
                "product": "$lines.product", "share": { "$concatArrays": [all, { "$ifNull": ["$lines.away", []] }] }
            } },
            doc! { "$unwind": "$share" },
            doc! { "$project": { "product": 1, "location": "$share.location", "units": "$share.held" } },
        ];
        self.sum_units(session, Collection::Ledger, pipeline).await
    }

    /// The range in which the tickets of each product's backorders lie.
    pub(in crate::store) async fn get_ticket_ranges(
        &self,
        session: &mut ClientSession,
    ) -> Result<Map<ProductId, Range<i64>>> {
        let pipeline = [
            doc! { "$match": { "backorders.product": { "$exists": true } } },
            doc! { "$unwind": "$backorders" },
            doc! { "$replaceWith": "$backorders" },
            doc! { "$group": { "_id": "$product", "min": { "$min": "$ticket" }, "max": { "$max": "$ticket" } } },
        ];
        let ledger = self.collection(Collection::Ledger);
        let aggregate = ledger.aggregate(pipeline).with_type::<RawDocumentBuf>();
        let mut cursor = aggregate.allow_disk_use(true).session(&mut *session).await?;
        let decode = |fields: Fields| {
            Some((ProductId(fields.guid("_id")?), fields.whole("min")?..fields.whole("max")? + 1))
        };
        let mut ranges = Map::default();
        while cursor.advance(session).await? {
            ranges.extend(decode(Fields(cursor.current())));
        }
        Ok(ranges)
    }

    pub(in crate::store) async fn owed_units(&self, session: &mut ClientSession) -> Result<Units> {
        let pipeline = vec![
            doc! { "$match": { "backorders.product": { "$exists": true } } },
            doc! { "$unwind": "$backorders" },
            doc! { "$replaceWith": "$backorders" },
        ];
        self.sum_units(session, Collection::Ledger, pipeline).await
    }
}
