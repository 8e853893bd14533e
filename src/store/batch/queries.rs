//! The queries for a read set, and how to ask them all in one round trip.
//!
//! A transaction runs one command at a time, so its reads cannot go side by side. But one
//! aggregation can join them all, and they still see the transaction's own snapshot.

use mongodb::{
    ClientSession,
    bson::{Document, RawArrayBuf, RawBson, RawDocument, RawDocumentBuf, doc, rawdoc},
};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::backorders::build_backorder_filter;
use crate::{
    domain::{Books, ReadSet},
    store::{
        Collection, Mark, Result, Store, StoreError,
        fields::{Fields, any_id, bytes, guid},
        migrations::SCHEMA,
        ownership::OWNERSHIP,
        stock::{document::numbers, locations::LOCATIONS},
    },
};

pub const APPROVALS: &str = "approvals";

#[derive(Clone, Copy, PartialEq, EnumIter, IntoStaticStr)]
pub enum Part {
    Inbox,
    Orders,
    /// Those whose lines are likely to move, and the stock of those lines.
    MovingOrders,
    StocksOfOrders,
    Stocks,
    Products,
    Records,
    Names,
    Skus,
    Barcodes,
    Backorders,
    Adjustments,
    Transfers,
    Locations,
    Approval,
    Ownership,
}

pub struct Query {
    pub part: Part,
    pub collection: Collection,
    pub filter: RawDocumentBuf,
    pub projection: Option<Document>,
}

/// `guess` adds what the next read would most likely want, to save its round trip.
pub fn queries(wanted: &ReadSet, books: &Books, guess: bool) -> Vec<Query> {
    fn among(ids: impl Iterator<Item = impl Into<RawBson>>) -> Option<RawDocumentBuf> {
        let ids: RawArrayBuf = ids.map(Into::into).collect();
        (!ids.is_empty()).then(|| rawdoc! { "$in": ids })
    }
    fn by_id(ids: impl Iterator<Item = impl Into<RawBson>>) -> Option<RawDocumentBuf> {
        among(ids).map(|ids| rawdoc! { "_id": ids })
    }
    let orders = |moving| {
        let chosen = |id: &&_| (guess && wanted.likely_moving.contains(*id)) == moving;
        by_id(wanted.orders.iter().filter(chosen).map(|id| any_id(&id.0)))
    };
    let likely = wanted.likely_stocks.iter().filter(|_| guess);
    let stocks = by_id(wanted.stocks.iter().chain(likely).map(|id| guid(id.0)));
    let products = by_id(wanted.products.iter().map(|id| guid(id.0)));
    let inbox = by_id(wanted.inbox.iter().map(|key| bytes(&key.0)));
    let records = products.clone();
    let adjustments = by_id(wanted.adjustments.iter().map(|id| any_id(&id.0)));
    let names = among(wanted.names.iter().map(String::as_str)).map(|all| rawdoc! { "name": all });
    let [skus, barcodes] =
        [&wanted.skus, &wanted.barcodes].map(|all| among(all.iter().map(|alias| guid(alias.0))));
    let skus = skus.map(|all| rawdoc! { "skuAlias": all });
    let barcodes = barcodes.map(|all| rawdoc! { "barcodeAliases": all });
    let backorders = build_backorder_filter(&wanted.backorders);
    let approval =
        (wanted.approval && books.approves() == Ok(false)).then(|| rawdoc! { "_id": APPROVALS });
    let ownership = wanted.adoption.then(|| rawdoc! { "_id": OWNERSHIP });
    let all = [
        (Part::Inbox, Collection::Inbox, inbox, None),
        (Part::Orders, Collection::Ledger, orders(false), None),
        (Part::MovingOrders, Collection::Ledger, orders(true), None),
        (Part::Stocks, Collection::Products, stocks, Some(numbers())),
        (Part::Products, Collection::Products, products, None),
        (Part::Records, Collection::ProductRecords, records, None),
        (Part::Names, Collection::Products, names, Some(doc! { "name": 1 })),
        (Part::Skus, Collection::ProductRecords, skus, Some(doc! { "skuAlias": 1 })),
        (Part::Barcodes, Collection::ProductRecords, barcodes, Some(doc! { "barcodeAliases": 1 })),
        (Part::Backorders, Collection::Ledger, backorders, None),
        (Part::Adjustments, Collection::Journal, adjustments, None),
        (Part::Transfers, Collection::Transfers, by_id(wanted.transfers.iter().map(any_id)), None),
        (
            Part::Locations,
            Collection::Shared,
            wanted.locations.then(|| rawdoc! { "_id": LOCATIONS }),
            None,
        ),
        (Part::Approval, Collection::Shared, approval, None),
        (Part::Ownership, Collection::Shared, ownership, None),
    ];
    let query = |(part, collection, filter, projection): (_, _, Option<_>, _)| {
        Some(Query { part, collection, filter: filter?, projection })
    };
    all.into_iter().filter_map(query).collect()
}

impl Store {
    /// Its reply is one document, with an array for each part. Past 16 MiB it fails as `TooLarge`.
    pub(super) async fn find_joined(
        &self,
        session: &mut ClientSession,
        queries: Vec<Query>,
    ) -> Result<Option<RawDocumentBuf>> {
        if queries.is_empty() {
            return Ok(None);
        }
        let project = |fields: &Document| {
            RawDocumentBuf::try_from(&doc! { "$project": fields })
                .map_err(mongodb::error::Error::from)
        };
        let mut pipeline = RawArrayBuf::new();
        pipeline.push(rawdoc! { "$match": { "_id": SCHEMA } });
        for Query { part, collection, filter, projection } in queries {
            let (name, mut own) = (<&str>::from(part), RawArrayBuf::new());
            own.push(rawdoc! { "$match": filter });
            if let Some(projection) = projection {
                own.push(project(&projection)?);
            }
            pipeline.push(
                rawdoc! { "$lookup": { "from": collection.name(), "pipeline": own, "as": name } },
            );
            if part == Part::MovingOrders {
                pipeline.push(rawdoc! { "$lookup": {
                    "from": Collection::Products.name(),
                    "localField": format!("{name}.lines.product"),
                    "foreignField": "_id",
                    "pipeline": [project(&numbers())?],
                    "as": <&str>::from(Part::StocksOfOrders),
                } });
            }
        }
        // Raw, since the driver would copy each of thousands of ids several times.
        let command =
            rawdoc! { "aggregate": Collection::Shared.name(), "pipeline": pipeline, "cursor": {} };
        Ok(Some(self.database.run_raw_command(command).session(session).as_raw().await?))
    }
}

/// The mark, and each document in the reply of `find_joined`.
pub fn parts(reply: &RawDocument) -> Result<(Mark, Vec<(Part, Fields<'_>)>)> {
    let found = Fields(reply).nested("cursor").and_then(|cursor| cursor.list("firstBatch", Some));
    let Some(&[joined]) = found.as_deref() else {
        return Err(StoreError::Unavailable(
            "the database has lost its schema version. Run `stockroom migrate`".into(),
        ));
    };
    let of_part = |part: Part| joined.list(part.into(), |fields| Some((part, fields)));
    Ok((Mark::decode(joined), Part::iter().filter_map(of_part).flatten().collect()))
}
