//! Compares what was sent, what was answered and what is stored.
//!
//! It knows the promises and nothing of how the service keeps them. Where the order in which
//! messages were handled is unknown, it accepts whatever some order would explain.

mod outcome;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use uuid::Uuid;

use super::{
    history::{Answer, Change, Event, History, Request, Step},
    report::{Rule, Violation},
};
use crate::Books;

/// `dead_letters` are message ids.
pub fn check(history: &History, books: Books, dead_letters: &[Option<Uuid>]) -> Vec<Violation> {
    let mut checker = Checker::new(history);
    for event in &history.events {
        match event {
            Event::Sent { message_id, request } => checker.sent(*message_id, *request),
            Event::Answered(answer) => checker.answered(answer),
        }
    }
    checker.check_messages(dead_letters);
    checker.check_ledger(&books.ledger);
    checker.check_stock(books);
    checker.violations
}

/// What has been sent about an order, and heard of it, so far.
#[derive(Clone, Copy, Default)]
struct Order {
    placed: bool,
    approved: bool,
    ended: bool,
    completed: bool,
    heard_granted: bool,
    heard_rejected: bool,
    heard_released: bool,
}

impl Order {
    /// It has been granted its units, and nothing that could free them has been sent.
    fn surely_has_units(self) -> bool {
        self.heard_granted && !self.ended
    }
}

/// One product's units, so far.
#[derive(Default)]
struct Units {
    /// Opening stock and the changes that are known to have been made.
    supplied: i64,
    /// Bounds on what there can have been, counting changes that may or may not have been made.
    at_most: i64,
    at_least: i64,
    /// Wanted by all the orders placed.
    wanted: i64,
    /// Surely held or shipped.
    taken: i64,
}

impl Units {
    fn may_have_run_out(&self) -> bool {
        self.wanted > self.at_least
    }
}

struct Sent {
    request: Request,
    /// The order as it stood when the message was first sent.
    order_then: Order,
    answered: bool,
}

struct Checker<'a> {
    history: &'a History,
    messages: HashMap<Uuid, Sent>,
    orders: HashMap<Uuid, Order>,
    /// Whether each was granted, once that is known.
    adjustments: HashMap<Uuid, Option<bool>>,
    units: HashMap<Uuid, Units>,
    violations: Vec<Violation>,
}

impl<'a> Checker<'a> {
    fn new(history: &'a History) -> Self {
        let opening =
            |units| Units { supplied: units, at_most: units, at_least: units, ..Units::default() };
        Self {
            history,
            messages: HashMap::new(),
            orders: HashMap::new(),
            adjustments: HashMap::new(),
            units: history.opening_stock.iter().map(|(id, units)| (*id, opening(*units))).collect(),
            violations: Vec::new(),
        }
    }

    fn broke(&mut self, rule: Rule, detail: String) {
        self.violations.push(Violation { rule, detail });
    }

    fn sent(&mut self, message_id: Uuid, request: Request) {
        let mut order_then = Order::default();
        match request {
            Request::Order(id, step) => {
                order_then = self.change_order(id, |order| match step {
                    Step::Reserve => order.placed = true,
                    Step::Approved => order.approved = true,
                    Step::Canceled | Step::ForceRelease => order.ended = true,
                    Step::Completed | Step::Fulfil => order.completed = true,
                    // The saga's plain releases follow a cancellation, or else are strays.
                    Step::Release | Step::LostCancel => {}
                });
            }
            Request::Adjustment { id, product, change } if !self.adjustments.contains_key(&id) => {
                self.adjustments.insert(id, None);
                let units = self.units.entry(product).or_default();
                let (Change::Delta(difference) | Change::Count(difference)) = change;
                units.at_most += difference.max(0);
                units.at_least += difference.min(0);
                // Even if this count is overtaken and refused, the later one has seen the same.
                if matches!(change, Change::Count(_)) {
                    units.supplied += difference;
                }
            }
            Request::Adjustment { .. } | Request::Bad => {}
        }
        self.messages.entry(message_id).or_insert(Sent { request, order_then, answered: false });
    }

    /// Applies a change to an order and to its products' units. Returns the order as it was.
    fn change_order(&mut self, id: Uuid, change: impl FnOnce(&mut Order)) -> Order {
        let order = self.orders.entry(id).or_default();
        let before = *order;
        change(order);
        let placed = i64::from(order.placed) - i64::from(before.placed);
        let taken = i64::from(order.surely_has_units()) - i64::from(before.surely_has_units());
        for (product, quantity) in &self.history.orders[&id] {
            let units = self.units.entry(*product).or_default();
            units.wanted += placed * quantity;
            units.taken += taken * quantity;
            if taken > 0 && units.taken > units.at_most {
                let Units { taken, at_most, .. } = units;
                let detail =
                    format!("order {id} makes {taken} of {product} taken, out of {at_most}");
                self.broke(Rule::NoOversell, detail);
            }
        }
        before
    }

    fn answered(&mut self, answer: &Answer) {
        if !answer.harmless {
            self.broke(Rule::AnswersHarmless, format!("{answer:?}"));
        }
        let Some(sent) = answer.cause.and_then(|id| self.messages.get_mut(&id)) else {
            return self.broke(Rule::AnswersTrue, format!("nothing asked for {answer:?}"));
        };
        // This follows an adjustment's own answer, for those who keep a copy of the quantity.
        if answer.outcome == "product_updated" && matches!(sent.request, Request::Adjustment { .. })
        {
            return;
        }
        sent.answered = true;
        let (request, then) = (sent.request, sent.order_then);
        let is_true = match request {
            Request::Order(id, step) => {
                answer.subject == Some(id) && self.hear_of_order(id, step, then, answer)
            }
            Request::Adjustment { id, product, change } => {
                answer.subject == Some(product)
                    && self.hear_of_adjustment(id, product, change, &answer.outcome)
            }
            Request::Bad => ["invalid_message", "message_too_large", "order_conflict"]
                .contains(&&*answer.outcome),
        };
        if !is_true {
            let detail = format!("{request:?} was answered {} {:?}", answer.outcome, answer.lines);
            self.broke(Rule::AnswersTrue, detail);
        }
    }

    /// Returns whether the answer can be true.
    fn hear_of_order(&mut self, id: Uuid, step: Step, then: Order, answer: &Answer) -> bool {
        let (now, lines) = (self.orders[&id], &self.history.orders[&id]);
        match (step, answer.outcome.as_str()) {
            (Step::Reserve, "products_reserved") => {
                self.change_order(id, |order| order.heard_granted = true);
                answer.lines == *lines && !now.heard_rejected && !then.heard_released
            }
            (Step::Reserve, code @ ("insufficient_stock" | "product_unavailable")) => {
                self.change_order(id, |order| order.heard_rejected = true);
                let explains = |(product, _): &(Uuid, i64)| match code {
                    "insufficient_stock" => self.units[product].may_have_run_out(),
                    _ => self.history.damaged.contains(product),
                };
                !now.heard_granted && lines.iter().any(explains)
            }
            (Step::Reserve, "order_already_released") => now.ended,
            (Step::Release | Step::ForceRelease, "products_released") => {
                self.change_order(id, |order| order.heard_released = true);
                let lists_what_it_held = match (then.heard_granted, now.heard_rejected) {
                    (true, _) => answer.lines == *lines,
                    (false, true) => answer.lines.is_empty(),
                    (false, false) => answer.lines.iter().all(|line| lines.contains(line)),
                };
                now.ended && lists_what_it_held
            }
            (Step::Release, "order_approved") => now.approved && !then.heard_released,
            (Step::Release, "order_already_fulfilled") => now.completed,
            (Step::Fulfil, "order_fulfilled") => answer.lines == *lines,
            _ => false,
        }
    }

    /// Returns whether the answer can be true.
    fn hear_of_adjustment(
        &mut self,
        id: Uuid,
        product: Uuid,
        change: Change,
        outcome: &str,
    ) -> bool {
        let granted = outcome == "stock_adjusted";
        let earlier = self.adjustments.insert(id, Some(granted)).flatten();
        let units = self.units.entry(product).or_default();
        if let (Change::Delta(delta), true, None) = (change, granted, earlier) {
            units.supplied += delta;
            units.at_most += delta.min(0);
        }
        let has_grounds = match (change, outcome) {
            (Change::Delta(..0), "insufficient_stock") => units.may_have_run_out(),
            (Change::Count(_), "stale_count") => true,
            _ => granted,
        };
        has_grounds && earlier.is_none_or(|earlier| earlier == granted)
    }
}
