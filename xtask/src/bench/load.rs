//! The messages of each workload, and what must come of them.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::Zipf;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{Message, Product, message::random_id};

const CATALOGUE: usize = 10_000;
const PLENTY: i32 = 1_000_000_000;
/// In the saga's mix every so-manyth product is sold out, which rejects about a tenth of orders.
const SOLD_OUT_EVERY: usize = 20;
/// How many newer orders are placed between one step of a saga and its next.
const SAGA_STEP_ORDERS: usize = 1000;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Shape {
    Hot,
    Zipf,
    BySku,
    FiveLocations,
    Uniform,
    Wide,
    Saga,
    Disjoint,
}

impl Shape {
    pub fn title(self) -> &'static str {
        match self {
            Self::Hot => "one product",
            Self::Zipf => "3 lines, 10,000 products, Zipf 1.0",
            Self::BySku => "the Zipf backlog, by SKU",
            Self::FiveLocations => "the Zipf backlog, over five locations",
            Self::Uniform => "3 lines, 10,000 products, uniform",
            Self::Wide => "50 lines, 10,000 products, Zipf 1.0",
            Self::Saga => "the saga's mix",
            Self::Disjoint => "orders that share no product",
        }
    }

    /// Orders enough to keep Stockroom busy for some seconds.
    pub fn backlog(self) -> usize {
        match self {
            Self::Hot => 60_000,
            Self::Zipf | Self::BySku | Self::FiveLocations | Self::Uniform | Self::Disjoint => {
                30_000
            }
            Self::Wide => 4_000,
            Self::Saga => 9_000,
        }
    }

    pub fn catalogue(self) -> Vec<Product> {
        let size = match self {
            Self::Hot => 1,
            Self::Disjoint => self.backlog(),
            _ => CATALOGUE,
        };
        let sold_out = |rank| self == Self::Saga && rank % SOLD_OUT_EVERY == 0;
        (1..=size).map(|rank| Product::new(if sold_out(rank) { 0 } else { PLENTY })).collect()
    }

    /// The commands that must be carried out before the backlog.
    pub fn setup(self, catalogue: &[Product]) -> Vec<Message> {
        let configure = |one: &Product| {
            Message::command("configure_product", json!({ "id": one.id, "sku": sku(one.id) }))
        };
        // The four have a few units of everything and go first, so orders spread over all five.
        let stock_up = |to| {
            let define = Message::command("define_location", json!({ "code": to, "priority": 1 }));
            let transfers = catalogue.chunks(1_000).map(move |some| {
                let products: Value = some.iter().map(|one| (one.id.to_string(), 6)).collect();
                Message::command("transfer_stock", json!({ "transferId": random_id(), "from": "main", "to": to, "products": products }))
            });
            [define].into_iter().chain(transfers)
        };
        match self {
            Self::BySku => catalogue.iter().map(configure).collect(),
            Self::FiveLocations => {
                ["north", "east", "south", "west"].into_iter().flat_map(stock_up).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Which products the order with this number wants, by their place in the catalogue.
    fn pick(self, order: usize, random: &mut StdRng) -> Vec<usize> {
        let lines = match self {
            Self::Hot => return vec![0],
            Self::Disjoint => return vec![order],
            Self::Wide => 50,
            Self::Zipf | Self::BySku | Self::FiveLocations | Self::Uniform | Self::Saga => 3,
        };
        let exponent = if self == Self::Uniform { 0.0 } else { 1.0 };
        let popularity = Zipf::new(CATALOGUE as f64, exponent).expect("valid parameters");
        let mut picked = Vec::with_capacity(lines);
        while picked.len() < lines {
            let product = random.sample(popularity) as usize - 1;
            if !picked.contains(&product) {
                picked.push(product);
            }
        }
        picked
    }
}

pub fn sku(product: Uuid) -> String {
    format!("ART-{:016X}", product.as_u64_pair().1)
}

/// What one command is about, and the event that must answer it.
#[derive(Clone, Copy)]
pub struct Expected {
    pub order: Uuid,
    /// `None` where it depends on which of two messages an instance gets to first.
    pub event: Option<&'static str>,
}

#[derive(Default)]
pub struct Load {
    pub messages: Vec<Message>,
    /// By message id.
    pub commands: HashMap<String, Expected>,
    /// Where each order must end in the ledger.
    pub final_states: HashMap<Uuid, &'static str>,
}

impl Load {
    /// Every contender gets the same sequence of products and units, under fresh ids.
    pub fn new(shape: Shape, catalogue: &[Product], orders: usize) -> Self {
        let mut random = StdRng::seed_from_u64(1);
        let mut load = Self::default();
        let mut timetable = Vec::new();
        for number in 0..orders {
            let order = random_id();
            let products: Vec<_> =
                shape.pick(number, &mut random).iter().map(|at| &catalogue[*at]).collect();
            let lines: Vec<_> =
                products.iter().map(|product| (product.id, random.random_range(1..=3))).collect();
            let mut reserve = Message::reserve(order, &lines);
            if shape == Shape::BySku {
                let by_sku = lines.iter().map(|(product, units)| (sku(*product), *units));
                reserve = reserve.with_member("products", by_sku.collect::<Value>());
            }
            let (final_state, steps) = if products.iter().any(|product| product.quantity == 0) {
                ("rejected", vec![(0, reserve, Some("reserve_products_rejected"))])
            } else if shape != Shape::Saga {
                ("held", vec![(0, reserve, Some("products_reserved"))])
            } else if random.random_bool(0.25) {
                let (approved, canceled) = (Message::approved(order), Message::canceled(order));
                let release = Message::release(order, &lines);
                (
                    "released",
                    vec![
                        (0, reserve, None),
                        (1, approved, None),
                        (2, canceled, None),
                        (2, release, None),
                    ],
                )
            } else {
                let (approved, completed) = (Message::approved(order), Message::completed(order));
                let granted = Some("products_reserved");
                (
                    "fulfilled",
                    vec![(0, reserve, granted), (1, approved, None), (2, completed, None)],
                )
            };
            load.final_states.insert(order, final_state);
            for (step, message, event) in steps {
                let repeat = (shape == Shape::Saga && random.random_bool(0.1))
                    .then(|| message.clone().anew());
                for message in [message].into_iter().chain(repeat) {
                    if message.is_command() {
                        load.commands.insert(message.id().into(), Expected { order, event });
                    }
                    timetable.push((number + step * SAGA_STEP_ORDERS, message));
                }
            }
        }
        timetable.sort_by_key(|(place, _)| *place);
        load.messages = timetable.into_iter().map(|(_, message)| message).collect();
        load
    }

    /// Follows each command with a twin under another id.
    pub fn double(&mut self) {
        for message in std::mem::take(&mut self.messages) {
            let twin = message.clone().anew();
            self.commands.insert(twin.id().into(), self.commands[message.id()]);
            self.messages.extend([message, twin]);
        }
    }

    /// The messages up to the last command. Events after it are unanswered, so they are not timed.
    pub fn timed_messages(&self) -> usize {
        self.messages.iter().rposition(Message::is_command).map_or(0, |last| last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sagas_mix_has_every_ending() {
        let load = Load::new(Shape::Saga, &Shape::Saga.catalogue(), 1000);
        for (state, share) in
            [("rejected", 50..200), ("released", 150..300), ("fulfilled", 600..750)]
        {
            let orders = load.final_states.values().filter(|end| **end == state).count();
            assert!(share.contains(&orders), "{orders} orders end {state}");
        }
    }
}
