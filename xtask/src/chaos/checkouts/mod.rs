//! A shop of its own beside DShop: text ids, SKUs, changed carts, time-outs, split shipments,
//! returns, pre-orders and three warehouses. Its messages overtake one another, and are repeated under either name.

mod audit;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{Message, Product, Received, message::random_id};

pub const BACKORDER_LIMIT: i64 = 40;
const OPENING: i32 = 10;
const PRODUCTS: usize = 6;
const LOCATIONS: [&str; 3] = ["main", "north", "south"];
const REPEATED: f64 = 0.2;

const GRANTS: [&str; 9] = [
    "stock_transferred",
    "products_reserved",
    "order_amended",
    "order_confirmed",
    "products_shipped",
    "order_fulfilled",
    "products_returned",
    "products_released",
    "stock_adjusted",
];

/// Units by each product's place in the catalogue.
type Units = BTreeMap<usize, i64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    /// The reserve is revision 0.
    Revise(u32, Units),
    Confirm,
    Ship(u32, Units),
    Fulfil,
    Return(u32, Units),
    Release,
    Deliver(Units),
    Transfer(Units),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Shopping,
    Paying,
    Shipping,
    Returning,
    /// Left to expire, and not yet heard to have.
    Abandoned,
    Over,
}

#[derive(Debug, Default)]
struct Checkout {
    stage: Stage,
    expires: bool,
    unanswered: usize,
    /// Every outcome that each act has been answered with.
    heard: BTreeMap<Act, HashSet<String>>,
    heard_backordered: bool,
    heard_filled: bool,
    heard_expired: bool,
}

pub struct Checkouts {
    pub products: Vec<Product>,
    pub sent: usize,
    pub answers: usize,
    random: StdRng,
    orders: HashMap<String, Checkout>,
    /// By message id: its order, its act, and whether it has been answered.
    messages: HashMap<String, (String, Act, bool)>,
    later: Vec<(Instant, Message)>,
}

impl Checkout {
    fn granted(&self) -> impl Iterator<Item = &Act> {
        let is_granted = |said: &String| GRANTS.contains(&said.as_str());
        self.heard.iter().filter(move |(_, said)| said.iter().any(is_granted)).map(|(act, _)| act)
    }

    /// Of its highest revision that was granted.
    fn lines(&self) -> Option<&Units> {
        self.granted()
            .filter_map(|act| if let Act::Revise(_, lines) = act { Some(lines) } else { None })
            .last()
    }
}

impl Checkouts {
    pub fn new(seed: u64) -> Self {
        Self {
            products: (0..PRODUCTS).map(|_| Product::new(OPENING)).collect(),
            sent: 0,
            answers: 0,
            random: StdRng::seed_from_u64(seed),
            orders: HashMap::new(),
            messages: HashMap::new(),
            later: Vec::new(),
        }
    }

    /// These must be answered before the first order is placed.
    pub fn setup(&self) -> Vec<Message> {
        let configure = |(place, product): (_, &Product)| {
            let body = json!({ "id": product.id, "sku": format!("Pre-{place}"), "backorderLimit": BACKORDER_LIMIT });
            Message::command("configure_product", body)
        };
        let define = |code| Message::command("define_location", json!({ "code": code }));
        self.products.iter().enumerate().map(configure).chain(LOCATIONS.map(define)).collect()
    }

    pub fn place_order(&mut self) {
        let (order, expires) =
            (format!("SO-{:06}", self.orders.len()), self.random.random_bool(0.4));
        self.orders.insert(order.clone(), Checkout { expires, ..Checkout::default() });
        for revision in 0..self.random.random_range(1..=4) {
            let lines = (0..self.random.random_range(1..=3)).map(|_| self.any_line(3)).collect();
            self.send(&order, Act::Revise(revision, lines));
        }
        if self.random.random_bool(0.5) {
            let delivery = [self.any_line(8)].into();
            self.send(&order, Act::Deliver(delivery));
        } else {
            let transfer = [self.any_line(2)].into();
            self.send(&order, Act::Transfer(transfer));
        }
    }

    fn any_line(&mut self, most: i64) -> (usize, i64) {
        (self.random.random_range(0..PRODUCTS), self.random.random_range(1..=most))
    }

    /// Says whether the answer was for one of these orders.
    pub fn hear(&mut self, answer: &Received) -> bool {
        let (body, cause) =
            (answer.json(), answer.cause().and_then(|id| self.messages.get_mut(id)));
        let order = cause.as_ref().map(|cause| cause.0.as_str()).or(body["orderId"].as_str());
        let Some((order, checkout)) =
            order.and_then(|id| Some((id.to_owned(), self.orders.get_mut(id)?)))
        else {
            return false;
        };
        self.answers += 1;
        checkout.heard_backordered |= body["backordered"].is_object();
        checkout.heard_filled |= answer.name() == "backorder_filled";
        checkout.heard_expired |= body["expired"] == true;
        if let Some((_, act, answered)) = cause.filter(|_| answer.name() != "product_updated") {
            checkout.heard.entry(act.clone()).or_default().insert(answer.outcome());
            checkout.unanswered -= usize::from(!std::mem::replace(answered, true));
        }
        if checkout.unanswered == 0 {
            self.carry_on(&order);
        }
        true
    }

    /// Takes the order to its next stage, once all that it has sent is answered.
    fn carry_on(&mut self, order: &str) {
        let checkout = &self.orders[order];
        let lines = checkout.lines().cloned().unwrap_or_default();
        let is_paid = checkout.granted().any(|act| *act == Act::Confirm);
        let (stage, acts) = match (checkout.stage, self.random.random_range(0..10)) {
            (Stage::Abandoned, _) if !checkout.heard_expired => return,
            (Stage::Shopping, _) if lines.is_empty() => (Stage::Over, vec![]),
            (Stage::Shopping, 0..3) if checkout.expires && !checkout.heard_expired => {
                (Stage::Abandoned, vec![])
            }
            (Stage::Shopping, 3) => (Stage::Over, vec![Act::Release]),
            (Stage::Shopping, _) => (Stage::Paying, vec![Act::Confirm]),
            (Stage::Paying, ending) if is_paid => {
                let mut acts: Vec<_> =
                    (0..3).map(|number| Act::Ship(number, self.part_of(&lines))).collect();
                acts.push(if ending < 2 { Act::Release } else { Act::Fulfil });
                (Stage::Shipping, acts)
            }
            (Stage::Shipping, 0..5) => (
                Stage::Returning,
                (0..3).map(|number| Act::Return(number, self.part_of(&lines))).collect(),
            ),
            _ => (Stage::Over, vec![]),
        };
        self.orders.entry(order.into()).and_modify(|checkout| checkout.stage = stage);
        acts.into_iter().for_each(|act| self.send(order, act));
    }

    fn part_of(&mut self, lines: &Units) -> Units {
        let lines: Vec<_> = lines.iter().collect();
        let (place, units) = lines.choose(&mut self.random).expect("an order has lines");
        [(**place, self.random.random_range(1..=**units))].into()
    }

    fn send(&mut self, order: &str, act: Act) {
        let id = random_id();
        let mut message = self.message(order, &act, id);
        loop {
            let delay = Duration::from_millis(self.random.random_range(0..400));
            if self
                .messages
                .insert(message.id().into(), (order.into(), act.clone(), false))
                .is_none()
            {
                self.orders.entry(order.into()).or_default().unanswered += 1;
            }
            self.later.push((Instant::now() + delay, message.clone()));
            if !self.random.random_bool(REPEATED) {
                return;
            }
            let again = self.message(order, &act, id);
            message = if self.random.random() { again.with_id(message.id()) } else { again };
        }
    }

    /// `id` is the same for every copy of an act, and so are the locations that it decides.
    fn message(&mut self, order: &str, act: &Act, id: Uuid) -> Message {
        let location = |offset: usize| {
            LOCATIONS.get((usize::from(id.as_bytes()[0]) + offset) % LOCATIONS.len())
        };
        let sometimes = location(0).filter(|_| id.as_bytes()[1] < 64);
        let force = id.as_bytes()[2] < 128;
        let by_sku = self.random.random();
        let name = |place: usize| {
            if by_sku { format!("PRE-{place}") } else { self.products[place].id.to_string() }
        };
        let listed = |units: &Units| {
            units.iter().map(|(place, units)| (name(*place), *units)).collect::<Value>()
        };
        let expires_in = self.orders[order].expires.then_some(3);
        let (command, body) = match act {
            Act::Revise(0, lines) => {
                ("reserve_products", json!({ "products": listed(lines), "expiresIn": expires_in }))
            }
            Act::Revise(revision, lines) => (
                "amend_order",
                json!({ "revision": revision, "products": listed(lines), "expiresIn": expires_in }),
            ),
            Act::Confirm => ("confirm_order", json!({})),
            Act::Ship(id, units) => (
                "ship_products",
                json!({ "shipmentId": format!("P{id}"), "location": sometimes, "products": listed(units), "force": force }),
            ),
            Act::Fulfil => ("fulfil_order", json!({ "force": force })),
            Act::Return(id, units) => (
                "return_products",
                json!({ "returnId": format!("R{id}"), "products": listed(units), "restock": *id > 0 }),
            ),
            Act::Release => ("release_products", json!({ "force": true })),
            Act::Deliver(units) => {
                let (place, units) = units.first_key_value().expect("a delivery has a line");
                (
                    "adjust_stock",
                    json!({ "id": name(*place), "adjustmentId": id, "delta": units, "location": location(0) }),
                )
            }
            Act::Transfer(units) => (
                "transfer_stock",
                json!({ "transferId": id, "from": location(0), "to": location(1), "products": listed(units) }),
            ),
        };
        Message::command(command, body).with_member("orderId", order)
    }

    /// The messages whose time has come.
    pub fn due(&mut self) -> Vec<Message> {
        let now = Instant::now();
        let due: Vec<_> =
            self.later.extract_if(.., |(at, _)| *at <= now).map(|(_, one)| one).collect();
        self.sent += due.len();
        due
    }

    pub fn is_at_rest(&self) -> bool {
        self.later.is_empty() && self.orders.values().all(|checkout| checkout.stage == Stage::Over)
    }
}
