//! The ways in which many documents are read.

use futures_util::{Stream, TryStreamExt};
use mongodb::{
    ClientSession,
    bson::{Bson, Document, RawDocumentBuf, doc},
    options::FindOptions,
};

use super::{
    Collection, Result, Store,
    fields::{Fields, guid, queried_id},
};
use crate::domain::{LocationCode, Map, OrderId, ProductId};

pub(super) type Units = Map<ProductId, ByLocation>;

#[derive(Clone, Debug, Default)]
pub struct ByLocation(pub Vec<(LocationCode, i64)>);

impl ByLocation {
    pub fn total(&self) -> i64 {
        self.0.iter().map(|(_, units)| units).sum()
    }

    pub fn at(&self, location: LocationCode) -> i64 {
        self.0.iter().filter(|(code, _)| *code == location).map(|(_, units)| units).sum()
    }
}

pub(super) fn among(ids: impl IntoIterator<Item = impl Into<Bson>>) -> Document {
    doc! { "$in": ids.into_iter().map(Into::into).collect::<Vec<_>>() }
}

pub(super) fn among_orders<'a>(orders: impl IntoIterator<Item = &'a OrderId>) -> Document {
    among(orders.into_iter().map(|order| queried_id(&order.0)))
}

pub(super) fn among_products<'a>(products: impl IntoIterator<Item = &'a ProductId>) -> Document {
    among(products.into_iter().map(|product| guid(product.0)))
}

/// Without a batch size the first reply stops at 101 documents.
pub(super) fn in_one_reply(projection: Option<Document>) -> FindOptions {
    FindOptions::builder().projection(projection).batch_size(100_000).build()
}

impl Store {
    /// All its reads see one moment. Unlike a transaction, no instance waits for it or ends it.
    pub(super) async fn snapshot(&self) -> Result<ClientSession> {
        Ok(self.client.start_session().snapshot(true).await?)
    }

    pub(super) async fn stream(
        &self,
        collection: Collection,
        query: Document,
        options: FindOptions,
    ) -> Result<impl Stream<Item = Result<RawDocumentBuf>> + Unpin + use<>> {
        Ok(self.collection(collection).find(query).with_options(options).await?.err_into())
    }

    pub(super) async fn each(
        &self,
        session: &mut ClientSession,
        collection: Collection,
        filter: Document,
        options: FindOptions,
        mut take: impl FnMut(Fields) -> Result<()>,
    ) -> Result<()> {
        let collection = self.collection(collection);
        let mut cursor =
            collection.find(filter).with_options(options).session(&mut *session).await?;
        while cursor.advance(session).await? {
            take(Fields(cursor.current()))?;
        }
        Ok(())
    }

    /// Adds up the `units` of the documents that the pipeline gives, by their `product` and `location`.
    pub(super) async fn sum_units(
        &self,
        session: &mut ClientSession,
        collection: Collection,
        mut pipeline: Vec<Document>,
    ) -> Result<Units> {
        let key = doc! { "product": "$product", "location": "$location" };
        pipeline.push(doc! { "$group": { "_id": key, "units": { "$sum": "$units" } } });
        let collection = self.collection(collection);
        let aggregate = collection.aggregate(pipeline).with_type::<RawDocumentBuf>();
        let mut cursor = aggregate.allow_disk_use(true).session(&mut *session).await?;
        let mut units = Units::default();
        while cursor.advance(session).await? {
            let fields = Fields(cursor.current());
            let key = fields
                .nested("_id")
                .and_then(|key| Some((ProductId(key.guid("product")?), key.location()?)));
            if let Some(((product, location), sum)) = key.zip(fields.whole("units")) {
                units.entry(product).or_default().0.push((location, sum));
            }
        }
        Ok(units)
    }
}
