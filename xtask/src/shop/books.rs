//! Reading the ledger, and checking that it accounts for every unit.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use mongodb::bson::{Bson, doc};
use serde::Deserialize;
use uuid::Uuid;

use super::{Shop, Stock, catalogue::StockDocument};
use crate::{eventually, guid};

/// An order in the ledger.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Entry {
    #[serde(rename = "_id")]
    pub id: Bson,
    pub state: String,
    #[serde(default)]
    pub lines: Vec<Line>,
}

/// The reference consumers give a line a `state` alone, which goes for all its units.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Line {
    #[serde(with = "guid")]
    pub product: Uuid,
    pub units: i64,
    pub state: String,
    pub held: i64,
    pub shipped: i64,
    pub returned: i64,
}

impl Entry {
    /// All zeros for an order whose id is text.
    pub fn order(&self) -> Uuid {
        guid::from_bson(&self.id).unwrap_or_default()
    }
}

impl Line {
    /// `state` is `held` or `shipped`.
    pub fn units_in(&self, state: &str) -> i64 {
        match (self.held + self.shipped, state) {
            (0, _) => self.units * i64::from(self.state == state),
            (_, "held") => self.held,
            _ => self.shipped,
        }
    }
}

/// What is stored, beside what was put in.
#[derive(Clone, Debug, Default)]
pub struct Books {
    /// Opening stock, with later deliveries, returns and write-offs.
    pub supplied: HashMap<Uuid, i64>,
    pub stock: HashMap<Uuid, Stock>,
    pub ledger: Vec<Entry>,
}

impl Books {
    /// Units of each product on ledger lines in this state.
    pub fn units(&self, line_state: &str) -> HashMap<Uuid, i64> {
        let mut units = HashMap::new();
        for line in self.ledger.iter().flat_map(|entry| &entry.lines) {
            *units.entry(line.product).or_default() += line.units_in(line_state);
        }
        units
    }

    pub fn orders_in(&self, state: &str) -> usize {
        self.ledger.iter().filter(|entry| entry.state == state).count()
    }

    /// A sentence for each product whose units do not add up. A deleted product has no books.
    pub fn discrepancies(&self) -> Vec<String> {
        let (held, shipped) = (self.units("held"), self.units("shipped"));
        let mut found = Vec::new();
        for (product, stock) in &self.stock {
            let held = held.get(product).copied().unwrap_or(0);
            let shipped = shipped.get(product).copied().unwrap_or(0);
            let accounted = stock.available - stock.shortfall + held + shipped;
            if let Some(supplied) = self.supplied.get(product).filter(|units| **units != accounted)
            {
                found.push(format!(
                    "{product}: {supplied} supplied, but {} available - {} short + {held} held \
                     + {shipped} shipped is {accounted}",
                    stock.available, stock.shortfall
                ));
            } else if stock.held != held {
                found.push(format!("{product}: says {} held, the ledger {held}", stock.held));
            } else if stock.available.min(stock.shortfall) != 0 {
                found.push(format!("{product}: impossible stock {stock:?}"));
            }
        }
        found.sort();
        found
    }
}

impl Shop {
    pub async fn entry(&self, order: Uuid) -> Result<Option<Entry>> {
        let ledger = self.database.collection("Reservations");
        Ok(ledger.find_one(doc! { "_id": guid::to_bson(order) }).await?)
    }

    /// Waits until the ledger has the order in this state, as after one of Orders' events.
    pub async fn await_state(&self, order: Uuid, state: &str) -> Result<()> {
        eventually(&format!("order {order} is {state}"), async || {
            let entry = self.entry(order).await?;
            ensure!(entry.as_ref().is_some_and(|entry| entry.state == state), "it is {entry:?}");
            Ok(true)
        })
        .await
    }

    /// Tells the books of units that came or went by other means than orders.
    pub fn note_supply(&self, product: Uuid, units: i64) {
        *self.supplied.lock().expect("no holder panics").entry(product).or_default() += units;
    }

    /// Reads the books. They are not one snapshot, so let the shop come to rest first.
    pub async fn books(&self) -> Result<Books> {
        let products = self.database.collection::<StockDocument>("Products").find(doc! {}).await?;
        let stock = products.map_ok(|product| (product.id, product.stock())).try_collect().await?;
        let ledger = self.database.collection("Reservations");
        let entries = ledger.find(doc! {}).projection(doc! { "state": 1, "lines": 1 }).await?;
        let ledger = entries.try_collect().await?;
        let supplied = self.supplied.lock().expect("no holder panics").clone();
        Ok(Books { supplied, stock, ledger })
    }

    /// Fails unless every unit of every product is accounted for.
    pub async fn check_books(&self) -> Result<Books> {
        let books = self.books().await?;
        let found = books.discrepancies();
        let first_few = found[..found.len().min(10)].join("\n");
        ensure!(found.is_empty(), "the books are wrong for {} products:\n{first_few}", found.len());
        Ok(books)
    }
}
