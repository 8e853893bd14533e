//! Reads the catalogue, for people and the HTTP API.

use futures_util::{Stream, TryStreamExt, future::ready, stream};
use mongodb::{
    bson::{Document, doc},
    options::FindOptions,
};

use super::{document, record::decode_settings};
use crate::{
    domain::{Barcode, Details, Map, Product, ProductId, ProductRecord, Settings, Sku},
    store::{
        Collection, Result, Store,
        fields::{Fields, guid},
        read::{among_products, in_one_reply},
    },
};

const PRODUCTS_AT_A_TIME: usize = 2_000;

impl Store {
    /// Good enough for a progress bar.
    pub async fn estimate_products(&self) -> Result<u64> {
        Ok(self.collection(Collection::Products).estimated_document_count().await?)
    }

    async fn products(
        &self,
        query: Document,
        options: FindOptions,
    ) -> Result<impl Stream<Item = Result<Product>> + Unpin + use<>> {
        let documents = self.stream(Collection::Products, query, options).await?;
        let products =
            documents.try_filter_map(|stored| ready(Ok(document::decode(Fields(&stored)))));
        let store = self.clone();
        let with_settings = move |mut products: Vec<Product>| {
            let store = store.clone();
            async move {
                let ids = among_products(products.iter().map(|product| &product.id));
                let mut settings = store.settings(doc! { "_id": ids }).await?;
                for product in &mut products {
                    product.settings = settings.remove(&product.id).unwrap_or_default();
                }
                Ok(stream::iter(products.into_iter().map(Ok)))
            }
        };
        let chunks = products.try_chunks(PRODUCTS_AT_A_TIME).map_err(|error| error.1);
        Ok(Box::pin(chunks.and_then(with_settings).try_flatten()))
    }

    /// Of the records that the query finds.
    pub(in crate::store) async fn settings(
        &self,
        query: Document,
    ) -> Result<Map<ProductId, Settings>> {
        let records = self.stream(Collection::ProductRecords, query, in_one_reply(None)).await?;
        let read =
            |fields: Fields| Some((ProductId(fields.guid("_id")?), decode_settings(fields)?));
        records.try_filter_map(|record| ready(Ok(read(Fields(&record))))).try_collect().await
    }

    pub async fn product(&self, id: ProductId) -> Result<Option<Product>> {
        Ok(self.products_by_id(&[id]).await?.pop())
    }

    pub async fn bearer_of_sku(&self, sku: &Sku) -> Result<Option<ProductId>> {
        Ok(self.settings(doc! { "skuAlias": guid(sku.alias().0) }).await?.into_keys().next())
    }

    pub async fn bearer_of_barcode(&self, barcode: &Barcode) -> Result<Option<ProductId>> {
        Ok(self
            .settings(doc! { "barcodeAliases": guid(barcode.alias().0) })
            .await?
            .into_keys()
            .next())
    }

    /// As DShop knows it, in one read.
    pub async fn product_without_settings(&self, id: ProductId) -> Result<Option<Product>> {
        let document =
            self.collection(Collection::Products).find_one(doc! { "_id": guid(id.0) }).await?;
        Ok(document.and_then(|stored| document::decode(Fields(&stored))))
    }

    pub async fn products_by_id(&self, ids: &[ProductId]) -> Result<Vec<Product>> {
        self.products(doc! { "_id": among_products(ids) }, FindOptions::default())
            .await?
            .try_collect()
            .await
    }

    pub async fn product_map(&self, ids: &[ProductId]) -> Result<Map<ProductId, Product>> {
        Ok(self.products_by_id(ids).await?.into_iter().map(|one| (one.id, one)).collect())
    }

    /// Each with the name that it had, where that is known.
    pub async fn deleted_among(&self, ids: &[ProductId]) -> Result<Map<ProductId, Option<String>>> {
        // Reads no other field, so that a record with a damaged one still counts as deleted.
        self.decode_deleted(ids, |fields| Some(fields.text("formerName").map(Into::into))).await
    }

    /// The records of those of `ids` that have been deleted.
    pub async fn find_deleted_records(
        &self,
        ids: &[ProductId],
    ) -> Result<Map<ProductId, ProductRecord>> {
        self.decode_deleted(ids, super::record::decode).await
    }

    /// Omits each record for which `decode` returns `None`.
    async fn decode_deleted<T>(
        &self,
        ids: &[ProductId],
        decode: fn(Fields) -> Option<T>,
    ) -> Result<Map<ProductId, T>> {
        let query = doc! { "_id": among_products(ids), "deleted": true };
        let records = self.stream(Collection::ProductRecords, query, in_one_reply(None)).await?;
        let decode_entry = |fields: Fields| Some((ProductId(fields.guid("_id")?), decode(fields)?));
        records
            .try_filter_map(|record| ready(Ok(decode_entry(Fields(&record)))))
            .try_collect()
            .await
    }

    /// Some at a time, in no order.
    pub async fn with_reorder_points(
        &self,
    ) -> Result<impl Stream<Item = Result<Vec<ProductId>>> + Unpin + use<>> {
        let (query, ids) = (doc! { "reorderPoint": { "$exists": true } }, Some(doc! { "_id": 1 }));
        let records = self.stream(Collection::ProductRecords, query, in_one_reply(ids)).await?;
        let ids =
            records.try_filter_map(|record| ready(Ok(Fields(&record).guid("_id").map(ProductId))));
        Ok(ids.try_chunks(PRODUCTS_AT_A_TIME).map_err(|error| error.1))
    }

    /// Names as people type them. Old data may have several products of one name.
    pub async fn products_named(&self, name: &str) -> Result<Vec<Product>> {
        let names = [name.to_owned(), Details::normalise(name)].to_vec();
        self.products(doc! { "name": { "$in": names } }, FindOptions::default())
            .await?
            .try_collect()
            .await
    }

    /// By name, of those whose name begins with `prefix`.
    pub async fn products_by_name(
        &self,
        prefix: &str,
        limit: Option<u32>,
    ) -> Result<impl Stream<Item = Result<Product>> + Unpin + use<>> {
        let prefix = Details::normalise(prefix);
        let query = if prefix.is_empty() {
            doc! {}
        } else {
            doc! { "name": { "$gte": &prefix, "$lt": format!("{prefix}{}", char::MAX) } }
        };
        let options = FindOptions::builder()
            .sort(doc! { "name": 1 })
            .limit(limit.map(i64::from))
            .batch_size(2_000)
            .build();
        self.products(query, options).await
    }

    /// By name, of those whose name has each of these words in it. It may read every name.
    pub async fn products_with_words(
        &self,
        text: &str,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<Product>> {
        let text = Details::normalise(text);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let has = |word| doc! { "name": { "$regex": regex_syntax::escape(word) } };
        let all: Vec<_> = words.filter(|word| !word.is_empty()).map(has).collect();
        let query = if all.is_empty() {
            doc! {}
        } else {
            doc! { "$and": all }
        };
        let options =
            FindOptions::builder().sort(doc! { "name": 1 }).skip(skip).limit(i64::from(limit));
        self.products(query, options.batch_size(limit).build()).await?.try_collect().await
    }

    /// Reads every product: an index on the quantity would slow every order.
    pub async fn lowest_in_stock(
        &self,
        limit: Option<u32>,
    ) -> Result<impl Stream<Item = Result<Product>> + Unpin + use<>> {
        let order = doc! { "quantity": 1, "stockroom.shortfall": -1, "name": 1 };
        let options = FindOptions::builder()
            .sort(order)
            .limit(limit.map(i64::from))
            .allow_disk_use(true)
            .build();
        self.products(doc! {}, options).await
    }
}
