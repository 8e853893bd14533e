//! The simulated shelves, and the people who restock and count them.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use uuid::Uuid;

use super::history::{Change, Lines, Request};
use crate::{Message, Product, message::random_id};

const PLENTY: i32 = 100_000_000;
const SCARCE_OPENING: i32 = 30;
/// MongoDB keeps times to the millisecond, and a count must be clearly before or after a movement.
const CLOCK_STEP: SignedDuration = SignedDuration::from_millis(2);

pub struct Warehouse {
    /// These sell out again and again, and are restocked by deltas.
    scarce: Vec<Uuid>,
    /// These never run out, so that a true count never causes a shortfall.
    plentiful: Vec<Uuid>,
    /// What really lies on the shelves of the plentiful products.
    shelves: HashMap<Uuid, i64>,
    latest_movement: Timestamp,
    latest_count: Timestamp,
}

impl Warehouse {
    pub fn new() -> (Self, Vec<Product>) {
        let products = |count, units| (0..count).map(|_| Product::new(units)).collect::<Vec<_>>();
        let (scarce, plentiful) = (products(8, SCARCE_OPENING), products(200, PLENTY));
        let ids = |products: &[Product]| products.iter().map(|product| product.id).collect();
        let warehouse = Self {
            scarce: ids(&scarce),
            plentiful: ids(&plentiful),
            shelves: plentiful.iter().map(|product| (product.id, PLENTY.into())).collect(),
            latest_movement: Timestamp::UNIX_EPOCH,
            latest_count: Timestamp::UNIX_EPOCH,
        };
        (warehouse, [scarce, plentiful].concat())
    }

    /// One to three lines that are sure to be in stock.
    pub fn plentiful_lines(&self, random: &mut StdRng) -> Lines {
        let wanted = random.random_range(1..=3);
        let products: Vec<_> = self.plentiful.sample(random, wanted).collect();
        products.into_iter().map(|product| (*product, random.random_range(1..=3))).collect()
    }

    pub fn any_lines(&self, random: &mut StdRng) -> Lines {
        let mut lines = self.plentiful_lines(random);
        if random.random_bool(0.4) {
            lines.push((pick(&self.scarce, random), random.random_range(1..=3)));
        }
        lines
    }

    /// Takes units off or onto the shelves now, and returns the time to date the message with.
    pub fn move_units(&mut self, changes: impl IntoIterator<Item = (Uuid, i64)>) -> Timestamp {
        for (product, units) in changes {
            self.shelves.entry(product).and_modify(|shelf| *shelf += units);
        }
        self.latest_movement = Timestamp::now().max(self.latest_count + CLOCK_STEP);
        self.latest_movement
    }

    /// A delivery, a breakage or a shelf count.
    pub fn adjustment(&mut self, random: &mut StdRng) -> (Message, Request) {
        let (product, change) = match random.random_range(0..10) {
            0..4 => (pick(&self.scarce, random), Change::Delta(random.random_range(5..25))),
            4..6 => (pick(&self.scarce, random), Change::Delta(random.random_range(-3..0))),
            6..8 => (
                pick(&self.plentiful, random),
                Change::Delta(*[-2, 7].choose(random).expect("not empty")),
            ),
            _ => (pick(&self.plentiful, random), Change::Count(random.random_range(-2..=1))),
        };
        let id = random_id();
        let command = Message::command(
            "adjust_stock",
            json!({ "id": product, "adjustmentId": id, "location": "main" }),
        );
        let message = match change {
            Change::Delta(delta) => {
                command.with_member("delta", delta).created_at(self.move_units([(product, delta)]))
            }
            Change::Count(difference) => {
                self.latest_count = self.move_units([(product, difference)]) + CLOCK_STEP;
                command
                    .with_member("onHand", self.shelves[&product])
                    .with_member("countedAt", self.latest_count.to_string())
            }
        };
        (message, Request::Adjustment { id, product, change })
    }
}

fn pick(products: &[Uuid], random: &mut StdRng) -> Uuid {
    *products.choose(random).expect("there are products")
}
