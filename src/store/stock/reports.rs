//! Reads the journal by when things happened.

use futures_util::{Stream, StreamExt, TryStreamExt, future::ready};
use jiff::Timestamp;
use mongodb::{
    bson::{Document, RawDocumentBuf, doc},
    options::FindOptions,
};

use super::{
    document::{StoredStock, numbers},
    journal::decode_entry,
};
use crate::{
    domain::{EntryKind, JournalEntry, LocationCode, Map, ProductId, Set},
    store::{
        Collection, Result, Store, StoreError,
        fields::{Fields, date, guid},
        read::{among_products, in_one_reply},
    },
};

const PRODUCTS_AT_A_TIME: usize = 2_000;

/// The entries that happened after `from`, up to and including `to`.
#[derive(Clone, Debug, Default)]
pub struct MovementFilter {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub product: Option<ProductId>,
    pub location: Option<LocationCode>,
    /// Empty means all.
    pub kinds: Vec<EntryKind>,
}

pub struct Movement {
    pub product: ProductId,
    pub entry: JournalEntry,
}

/// A document's entries, each followed by the `counted` entry that offsets it, if a count had seen it.
fn with_offsets() -> Document {
    let offset = doc! { "$mergeObjects": ["$$this", {
        "kind": "counted", "units": { "$subtract": [0, "$$this.units"] }, "happened": "$$this.seenByCount"
    }] };
    let seen = doc! { "$filter": { "input": "$entries", "cond": "$$this.seenByCount" } };
    doc! { "$concatArrays": ["$entries", { "$map": { "input": seen, "in": offset } }] }
}

impl Store {
    /// Oldest first. Refused adjustments and corrections of the held count moved nothing, and are left out.
    pub async fn movements(
        &self,
        filter: &MovementFilter,
    ) -> Result<impl Stream<Item = Result<Movement>> + Unpin + use<>> {
        let (from, to) = (
            date(filter.from.unwrap_or(Timestamp::MIN)),
            date(filter.to.unwrap_or(Timestamp::MAX)),
        );
        let mut documents = doc! { "at": { "$gt": from }, "from": { "$lte": to } };
        documents.extend(filter.product.map(|product| ("product".into(), guid(product.0).into())));
        documents.extend(filter.location.map(|code| ("location".into(), code.away().into())));
        let mut kinds = doc! { "$ne": <&str>::from(EntryKind::HeldRebuilt) };
        if !filter.kinds.is_empty() {
            kinds.insert("$in", filter.kinds.iter().map(<&str>::from).collect::<Vec<_>>());
        }
        let pipeline = [
            doc! { "$match": documents },
            doc! { "$project": { "product": 1, "location": 1, "at": 1, "entry": with_offsets() } },
            doc! { "$unwind": { "path": "$entry", "includeArrayIndex": "place" } },
            doc! { "$match": { "entry.happened": { "$gt": from, "$lte": to }, "entry.kind": kinds, "entry.refused": null } },
            doc! { "$sort": { "entry.happened": 1, "at": 1, "place": 1 } },
        ];
        let journal = self.collection(Collection::Journal);
        let rows = journal.aggregate(pipeline).with_type::<RawDocumentBuf>();
        let read = |row: Fields| {
            let entry = decode_entry(row.nested("entry")?, row.time("at")?, row.location()?)?;
            Some(Movement { product: ProductId(row.guid("product")?), entry })
        };
        let malformed = || StoreError::Malformed("an entry of the journal".into());
        Ok(rows
            .allow_disk_use(true)
            .batch_size(5_000)
            .await?
            .map(move |row| read(Fields(&row?)).ok_or_else(malformed)))
    }

    /// What these products had on hand, `main` first. It works back from now, so a recent time is quick.
    pub async fn on_hand_at(
        &self,
        products: &[ProductId],
        time: Timestamp,
    ) -> Result<Map<ProductId, Vec<(LocationCode, i64)>>> {
        let (mut session, ids, time) =
            (self.snapshot().await?, among_products(products), date(time));
        let later = doc! { "$filter": { "input": with_offsets(), "cond": { "$gt": ["$$this.happened", time] } } };
        let of_later = doc! { "$sum": { "$map": { "input": later, "in": "$$this.units" } } };
        let pipeline = vec![
            doc! { "$match": { "product": &ids, "at": { "$gt": time } } },
            doc! { "$project": { "product": 1, "location": 1, "units": { "$cond": [{ "$gt": ["$from", time] }, "$units", of_later] } } },
        ];
        let since = self.sum_units(&mut session, Collection::Journal, pipeline).await?;
        let mut on_hand = Map::<_, Vec<_>>::default();
        let now = |fields: Fields| {
            if let Some((id, StoredStock { stock, .. })) =
                fields.guid("_id").zip(StoredStock::decode(fields))
            {
                let unexplained =
                    |code: LocationCode| if code.is_main() { stock.unexplained } else { 0 };
                let shelves = stock
                    .locations()
                    .map(|at| (at.code, stock.on_hand_at(at.code) - unexplained(at.code)));
                on_hand.insert(ProductId(id), shelves.collect());
            }
            Ok(())
        };
        self.each(
            &mut session,
            Collection::Products,
            doc! { "_id": ids },
            in_one_reply(Some(numbers())),
            now,
        )
        .await?;
        for (product, since) in since {
            let shelves = on_hand.entry(product).or_default();
            for (location, units) in since.0 {
                match shelves.iter_mut().find(|(code, _)| *code == location) {
                    Some((_, then)) => *then -= units,
                    None => shelves.push((location, -units)),
                }
            }
        }
        Ok(on_hand)
    }

    /// The latest changes of what a product has on hand, newest first: when each was recorded, and by how much.
    pub async fn latest_changes(
        &self,
        product: ProductId,
        limit: u32,
    ) -> Result<Vec<(Timestamp, i64)>> {
        let options = FindOptions::builder()
            .projection(doc! { "at": 1, "units": 1 })
            .sort(doc! { "at": -1 })
            .limit(i64::from(limit))
            .batch_size(limit);
        let query = doc! { "product": guid(product.0) };
        let documents = self.stream(Collection::Journal, query, options.build()).await?;
        let read = |fields: Fields| fields.time("at").zip(fields.whole("units"));
        documents.try_filter_map(|document| ready(Ok(read(Fields(&document))))).try_collect().await
    }

    /// The products that the journal has and the catalogue does not, some at a time.
    pub async fn products_gone(
        &self,
    ) -> Result<impl Stream<Item = Result<Vec<ProductId>>> + Unpin + use<>> {
        let each_once =
            [doc! { "$sort": { "product": 1 } }, doc! { "$group": { "_id": "$product" } }];
        let journal = self.collection(Collection::Journal);
        let all = journal.aggregate(each_once).with_type::<RawDocumentBuf>();
        let id_of =
            |document: RawDocumentBuf| ready(Ok(Fields(&document).guid("_id").map(ProductId)));
        let all = all
            .allow_disk_use(true)
            .batch_size(20_000)
            .await?
            .err_into::<StoreError>()
            .try_filter_map(id_of);
        let store = self.clone();
        let gone = move |mut ids: Vec<ProductId>| {
            let store = store.clone();
            async move {
                let (query, only_id) =
                    (doc! { "_id": among_products(&ids) }, in_one_reply(Some(doc! { "_id": 1 })));
                let there: Set<_> = store
                    .stream(Collection::Products, query, only_id)
                    .await?
                    .try_filter_map(id_of)
                    .try_collect()
                    .await?;
                ids.retain(|id| !there.contains(id));
                Ok(ids)
            }
        };
        Ok(Box::pin(all.try_chunks(PRODUCTS_AT_A_TIME).map_err(|error| error.1).and_then(gone)))
    }

    /// The units of each of these products that have shipped since then.
    pub async fn shipped_since(
        &self,
        products: &[ProductId],
        time: Timestamp,
    ) -> Result<Map<ProductId, i64>> {
        let pipeline = vec![
            doc! { "$match": { "product": among_products(products), "at": { "$gt": date(time) } } },
            doc! { "$unwind": "$entries" },
            doc! { "$match": { "entries.kind": "shipped", "entries.happened": { "$gt": date(time) } } },
            doc! { "$project": { "product": 1, "units": "$entries.units" } },
        ];
        let shipped = self
            .sum_units(&mut self.client.start_session().await?, Collection::Journal, pipeline)
            .await?;
        Ok(shipped.into_iter().map(|(product, units)| (product, -units.total())).collect())
    }

    /// Some of those that have stock or holds at a location other than `main`.
    pub async fn products_away_from_main(&self, limit: i64) -> Result<Vec<String>> {
        let shelves = doc! { "$objectToArray": "$stockroom.locations" };
        let in_use = doc! { "$map": { "input": shelves, "in": { "$or": ["$$this.v.onHand", "$$this.v.held"] } } };
        let query = doc! { "stockroom.locations": { "$exists": true }, "$expr": { "$anyElementTrue": [{ "$ifNull": [in_use, []] }] } };
        let found = self.collection(Collection::Products).find(query).limit(limit).await?;
        Ok(found
            .map_ok(|one| Fields(&one).text("name").unwrap_or_default().to_owned())
            .try_collect()
            .await?)
    }
}
