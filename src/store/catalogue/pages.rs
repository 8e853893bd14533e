//! Pages of the catalogue. Another program may have stored products of any size, so large ones are
//! only listed at first, and read a few at a time.

use futures_util::TryStreamExt;
use mongodb::{
    bson::{Document, doc},
    options::FindOptions,
};
use rust_decimal::Decimal;

use super::document;
use crate::{
    domain::{Product, ProductId},
    store::{Collection, Result, Store, fields::Fields},
};

const SMALL_PRODUCT_BYTES: i64 = 2 << 10;
const PART_BYTES: i64 = 512 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct PriceRange {
    pub from: Option<Decimal>,
    pub to: Option<Decimal>,
}

/// A run of a page's products.
#[derive(Default)]
pub struct PagePart {
    products: Vec<Product>,
    /// Those whose text has yet to be read.
    large: Vec<ProductId>,
    unread_bytes: i64,
}

impl PagePart {
    pub fn count(&self) -> usize {
        self.products.len()
    }

    pub fn is_read(&self) -> bool {
        self.large.is_empty()
    }
}

impl Store {
    pub async fn count_products(&self, prices: PriceRange) -> Result<u64> {
        match prices.query() {
            Some(query) => Ok(self.collection(Collection::Products).count_documents(query).await?),
            None => self.product_total.get(&self.collection(Collection::Products)).await,
        }
    }

    /// In order of id; with a range, of price and then id. Either way an index gives the order.
    pub async fn product_page(
        &self,
        prices: PriceRange,
        skip: u64,
        size: u32,
    ) -> Result<Vec<PagePart>> {
        let (query, order) = prices
            .query()
            .map_or((doc! {}, doc! { "_id": 1 }), |query| (query, doc! { "price": 1, "_id": 1 }));
        let bytes = doc! { "$bsonSize": "$$ROOT" };
        let is_small = doc! { "$lte": [&bytes, SMALL_PRODUCT_BYTES] };
        let options = FindOptions::builder()
            .projection(doc! { "bytes": bytes, "whole": { "$cond": [is_small, "$$ROOT", null] } })
            .sort(order)
            .skip(skip)
            .limit(i64::from(size))
            .batch_size(size + 1)
            .build();
        let mut listed = self.stream(Collection::Products, query, options).await?;
        let (mut parts, mut part) = (Vec::new(), PagePart::default());
        while let Some(listing) = listed.try_next().await? {
            let fields = Fields(&listing);
            let whole = fields.nested("whole");
            let Some(product) = document::decode(whole.unwrap_or(fields)) else {
                continue;
            };
            if whole.is_none() {
                part.large.push(product.id);
                part.unread_bytes += fields.whole("bytes").unwrap_or(PART_BYTES);
            }
            part.products.push(product);
            if part.unread_bytes >= PART_BYTES {
                parts.push(std::mem::take(&mut part));
            }
        }
        parts.push(part);
        Ok(parts)
    }

    /// Leaves out a large product that has been deleted since it was listed.
    pub async fn read_part(&self, part: PagePart) -> Result<Vec<Product>> {
        if part.is_read() {
            return Ok(part.products);
        }
        let mut read = self.products_by_id(&part.large).await?;
        let whole = |listed: Product| {
            if !part.large.contains(&listed.id) {
                return Some(listed);
            }
            read.extract_if(.., |product| product.id == listed.id).next()
        };
        Ok(part.products.into_iter().filter_map(whole).collect())
    }
}

impl PriceRange {
    fn query(self) -> Option<Document> {
        let bounds = [("$gte", self.from), ("$lte", self.to)].into_iter();
        let bounds: Document = bounds
            .filter_map(|(bound, price)| Some((bound.to_owned(), document::price(price?).into())))
            .collect();
        (!bounds.is_empty()).then(|| doc! { "price": bounds })
    }
}
