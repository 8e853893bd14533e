//! A shop's products, written and read as DShop stores them.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use mongodb::bson::{DateTime, Decimal128, Document, doc};
use serde::Deserialize;
use uuid::Uuid;

use super::Shop;
use crate::guid;

#[derive(Clone, Debug)]
pub struct Product {
    pub id: Uuid,
    pub name: String,
    pub description: String,
    pub vendor: String,
    pub price: String,
    pub quantity: i32,
}

impl Product {
    pub fn new(quantity: i32) -> Self {
        let id = Uuid::new_v4();
        Self { id, ..Self::named(&format!("product {id}"), quantity) }
    }

    /// DShop stores names in lower case.
    pub fn named(name: &str, quantity: i32) -> Self {
        Self {
            id: Uuid::new_v4(),
            name: name.to_lowercase(),
            description: "From the sample catalogue".into(),
            vendor: "acme".into(),
            price: "9.99".into(),
            quantity,
        }
    }

    pub fn document(&self) -> Result<Document> {
        // A count cannot be dated before its product's creation.
        let created_at =
            DateTime::from_system_time(SystemTime::now() - Duration::from_hours(7 * 24));
        Ok(doc! {
            "_id": guid::to_bson(self.id),
            "createdDate": created_at,
            "updatedDate": created_at,
            "name": &self.name,
            "description": &self.description,
            "vendor": &self.vendor,
            "price": self.price.parse::<Decimal128>()?,
            "quantity": self.quantity,
        })
    }
}

/// What a product's document says of its units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stock {
    pub available: i64,
    pub held: i64,
    pub shortfall: i64,
}

#[derive(Deserialize)]
pub(super) struct StockDocument {
    #[serde(rename = "_id", with = "guid")]
    pub id: Uuid,
    quantity: i64,
    #[serde(default)]
    stockroom: Holds,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Holds {
    held: i64,
    shortfall: i64,
}

impl StockDocument {
    pub fn stock(&self) -> Stock {
        let Holds { held, shortfall } = self.stockroom;
        Stock { available: self.quantity, held, shortfall }
    }
}

impl Shop {
    /// Adds a product with this many units, and returns its id.
    pub async fn product(&self, quantity: i32) -> Result<Uuid> {
        let [id] = self.products([quantity]).await?;
        Ok(id)
    }

    /// `let [mug, pen] = shop.products([10, 3]).await?`
    pub async fn products<const N: usize>(&self, quantities: [i32; N]) -> Result<[Uuid; N]> {
        let products = quantities.map(Product::new);
        self.seed(&products).await?;
        Ok(products.map(|product| product.id))
    }

    /// Writes products straight into the database, and notes their opening stock.
    pub async fn seed(&self, products: &[Product]) -> Result<()> {
        let documents = products.iter().map(Product::document).collect::<Result<Vec<_>>>()?;
        self.collection("Products").insert_many(documents).await?;
        for product in products {
            self.note_supply(product.id, product.quantity.into());
        }
        Ok(())
    }

    pub async fn stock(&self, product: Uuid) -> Result<Stock> {
        let products = self.database.collection::<StockDocument>("Products");
        let found = products.find_one(doc! { "_id": guid::to_bson(product) }).await?;
        Ok(found.with_context(|| format!("there is no product {product}"))?.stock())
    }

    pub async fn available(&self, product: Uuid) -> Result<i64> {
        Ok(self.stock(product).await?.available)
    }
}
