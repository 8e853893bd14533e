//! DShop's Orders and its saga, with their bad habits: repeats, stray releases and lost answers.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use uuid::Uuid;

use super::{
    history::{Answer, Lines, Request, Step},
    traffic::Traffic,
    warehouse::Warehouse,
};
use crate::{Message, Product, Received, message::random_id};

/// How often a message is sent a second time.
const REPEATED: f64 = 0.1;
/// How often the saga tries to release an order that it has had approved.
const STRAY_RELEASE: f64 = 0.15;
/// Orders that are cancelled before the reserve is answered, and rejected ones that are cancelled.
const CANCELED_AT_ONCE: f64 = 0.05;
const CANCELED_WHEN_REJECTED: f64 = 0.3;
const ADJUSTMENTS_PER_ORDER: f64 = 0.05;

pub struct Saga {
    pub traffic: Traffic,
    /// When the newest of the orders that have been answered was placed.
    pub newest_answered: Option<Instant>,
    /// An order that is known to have its lines recorded.
    pub granted_order: Option<Uuid>,
    /// Strays wait for the first approval, because until then the service rightly obeys them.
    pub sends_strays: bool,
    random: StdRng,
    warehouse: Warehouse,
    /// Orders whose next step depends on their answer, and when they were placed.
    waiting: HashMap<Uuid, Instant>,
    /// Orders whose cancel will meet their approval, and lose.
    losing_cancel: HashSet<Uuid>,
    /// Approved orders that the warehouse will ship, and when.
    to_ship: Vec<(Instant, Uuid)>,
}

impl Saga {
    pub fn new(seed: u64) -> (Self, Vec<Product>) {
        let (warehouse, products) = Warehouse::new();
        let mut traffic = Traffic::default();
        let opening = products.iter().map(|product| (product.id, i64::from(product.quantity)));
        traffic.history.opening_stock.extend(opening);
        let saga = Self {
            traffic,
            newest_answered: None,
            granted_order: None,
            sends_strays: false,
            random: StdRng::seed_from_u64(seed),
            warehouse,
            waiting: HashMap::new(),
            losing_cancel: HashSet::new(),
            to_ship: Vec::new(),
        };
        (saga, products)
    }

    pub fn place_order(&mut self) {
        let lines = self.warehouse.any_lines(&mut self.random);
        let (order, reserve) = self.open(random_id(), lines);
        self.send(Duration::ZERO, reserve, Request::Order(order, Step::Reserve));
        if self.random.random_bool(CANCELED_AT_ONCE) {
            self.waiting.remove(&order);
            self.cancel(order, Duration::ZERO);
        }
        if self.random.random_bool(ADJUSTMENTS_PER_ORDER) {
            // It is typed in a little after the event, so other messages overtake it.
            let (message, request) = self.warehouse.adjustment(&mut self.random);
            let delay = self.pause();
            self.send(delay, message, request);
        }
    }

    /// Places an order for stock that is there, with `extra` lines and a reserve that `alter`
    /// has been at.
    pub fn place_special(&mut self, extra: &[(Uuid, i64)], alter: impl FnOnce(Message) -> Message) {
        let lines = [&self.warehouse.plentiful_lines(&mut self.random), extra].concat();
        let (order, reserve) = self.open(random_id(), lines);
        self.traffic.send(alter(reserve), Request::Order(order, Step::Reserve));
    }

    /// Orders' database must say that this order is approved.
    pub fn place_with_lost_cancel(&mut self, order: Uuid) {
        let lines = self.warehouse.plentiful_lines(&mut self.random);
        let (_, reserve) = self.open(order, lines);
        self.losing_cancel.insert(order);
        self.traffic.send(reserve, Request::Order(order, Step::Reserve));
    }

    pub fn hear(&mut self, received: &Received) {
        let answer = Answer::from(received);
        let about_reserve =
            matches!(received.name(), "products_reserved" | "reserve_products_rejected");
        let order = answer.subject.filter(|_| about_reserve);
        self.traffic.hear(answer);
        let Some((order, placed)) = order.and_then(|order| self.waiting.remove_entry(&order))
        else {
            return;
        };
        self.newest_answered = self.newest_answered.max(Some(placed));
        if received.name() == "products_reserved" {
            self.granted_order = Some(order);
            self.carry_on(order);
        } else if self.random.random_bool(CANCELED_WHEN_REJECTED) {
            let delay = self.pause();
            self.cancel(order, delay);
        }
    }

    /// Does whatever has fallen due.
    pub fn tick(&mut self) {
        let now = Instant::now();
        let due: Vec<_> = self.to_ship.extract_if(.., |(at, _)| *at <= now).collect();
        for (_, order) in due {
            let lines = self.traffic.history.orders[&order].iter();
            let shipped_at =
                self.warehouse.move_units(lines.map(|(product, units)| (*product, -units)));
            let step = if self.random.random_bool(0.8) { Step::Completed } else { Step::Fulfil };
            let message = self.message(order, step).created_at(shipped_at);
            self.send(Duration::ZERO, message, Request::Order(order, step));
        }
        self.traffic.send_what_is_due();
    }

    pub fn is_at_rest(&self) -> bool {
        self.to_ship.is_empty() && self.traffic.is_at_rest()
    }

    fn open(&mut self, order: Uuid, mut lines: Lines) -> (Uuid, Message) {
        lines.sort_unstable();
        self.traffic.history.orders.insert(order, lines);
        self.waiting.insert(order, Instant::now());
        (order, self.message(order, Step::Reserve))
    }

    /// Decides the fate of an order that holds its stock.
    fn carry_on(&mut self, order: Uuid) {
        if self.losing_cancel.remove(&order) {
            let mut steps = [Step::LostCancel, Step::Release, Step::Approved];
            steps.shuffle(&mut self.random);
            return steps.into_iter().for_each(|step| self.step(order, step, Duration::ZERO));
        }
        let delay = self.pause();
        match self.random.random_range(0..100) {
            // The saga dropped the answer, and the order holds its stock for ever.
            0..5 => {}
            5..10 => self.step(order, Step::ForceRelease, delay),
            10..20 => self.cancel(order, delay),
            fate => {
                self.approve(order);
                match fate {
                    20..30 => {}
                    30..50 => self.cancel(order, delay),
                    _ => self.to_ship.push((Instant::now() + delay, order)),
                }
            }
        }
    }

    fn approve(&mut self, order: Uuid) {
        let stray = self.sends_strays && self.random.random_bool(STRAY_RELEASE);
        let overtakes = self.random.random_bool(0.5);
        if stray && overtakes {
            self.step(order, Step::Release, Duration::ZERO);
        }
        self.step(order, Step::Approved, Duration::ZERO);
        if stray && !overtakes {
            let delay = self.pause();
            self.step(order, Step::Release, delay);
        }
    }

    fn cancel(&mut self, order: Uuid, delay: Duration) {
        self.step(order, Step::Canceled, delay);
        self.step(order, Step::Release, delay);
    }

    fn step(&mut self, order: Uuid, step: Step, delay: Duration) {
        self.send(delay, self.message(order, step), Request::Order(order, step));
    }

    fn message(&self, order: Uuid, step: Step) -> Message {
        let lines = &self.traffic.history.orders[&order];
        match step {
            Step::Reserve => Message::reserve(order, lines),
            Step::Release => Message::release(order, lines),
            Step::ForceRelease => Message::release(order, &[]).with_member("force", true),
            Step::Fulfil => Message::fulfil(order),
            Step::Approved => Message::approved(order),
            Step::Canceled | Step::LostCancel => Message::canceled(order),
            Step::Completed => Message::completed(order),
        }
    }

    /// Sends a message, and sometimes a copy: at once or later, under the same id or a new one.
    fn send(&mut self, delay: Duration, message: Message, request: Request) {
        let copy = self.random.random_bool(REPEATED).then(|| {
            let copy = if self.random.random() { message.clone() } else { message.clone().anew() };
            (if self.random.random() { delay } else { delay + self.pause() }, copy)
        });
        for (delay, message) in [(delay, message)].into_iter().chain(copy) {
            if delay.is_zero() {
                self.traffic.send(message, request);
            } else {
                self.traffic.send_after(delay, message, request);
            }
        }
    }

    fn pause(&mut self) -> Duration {
        Duration::from_millis(self.random.random_range(20..1500))
    }
}
