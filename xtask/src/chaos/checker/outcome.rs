//! The checks that apply once everything has come to rest.

use std::{collections::HashSet, mem};

use uuid::Uuid;

use super::{Checker, Order, Request, Rule, Sent};
use crate::{Books, Entry};

impl Order {
    /// `None` for an order that was never answered, which is reported as that.
    fn final_state(self) -> Option<&'static str> {
        let states = [
            (self.completed, "fulfilled"),
            (self.ended, "released"),
            (self.approved, "approved"),
            (self.heard_rejected, "rejected"),
            (self.heard_granted, "held"),
        ];
        states.into_iter().find_map(|(applies, state)| applies.then_some(state))
    }
}

impl Checker<'_> {
    pub(super) fn check_messages(&mut self, dead_letters: &[Option<Uuid>]) {
        let rule = Rule::OnlyBadMessagesDeadLettered;
        if dead_letters.iter().any(|id| id.is_none_or(|id| !self.messages.contains_key(&id))) {
            self.broke(rule, "a dead letter has an id that was never sent".into());
        }
        let dead: HashSet<_> = dead_letters.iter().flatten().collect();
        for (id, Sent { request, answered, .. }) in mem::take(&mut self.messages) {
            if dead.contains(&id) != (request == Request::Bad) {
                let fate = if dead.contains(&id) { "is" } else { "is not" };
                self.broke(rule, format!("message {id}, {request:?}, {fate} a dead letter"));
            }
            if request.needs_answer() && !answered {
                self.broke(Rule::CommandsAnswered, format!("message {id}, {request:?}"));
            }
        }
    }

    pub(super) fn check_ledger(&mut self, ledger: &[Entry]) {
        let rule = Rule::OrdersEndAsRuled;
        for entry in ledger {
            let id = entry.order();
            match self.orders.remove(&id).map(Order::final_state) {
                None => self.broke(rule, format!("order {id} was never placed")),
                Some(Some(state)) if !is_wholly(entry, state, &self.history.orders[&id]) => {
                    self.broke(rule, format!("should be {state}: {entry:?}"));
                }
                Some(_) => {}
            }
        }
        for (id, order) in mem::take(&mut self.orders) {
            if let Some(state) = order.final_state() {
                self.broke(rule, format!("order {id} should be {state}, and has no entry"));
            }
        }
    }

    pub(super) fn check_stock(&mut self, mut books: Books) {
        books.supplied = self.units.iter().map(|(id, units)| (*id, units.supplied)).collect();
        for discrepancy in books.discrepancies() {
            self.broke(Rule::UnitsAccountedFor, discrepancy);
        }
        for (product, stock) in books.stock.iter().filter(|(_, stock)| stock.shortfall > 0) {
            self.broke(Rule::NoShortfall, format!("{product} ends {} short", stock.shortfall));
        }
    }
}

/// Whether the entry is in `state`, and every one of the order's `lines` with it.
fn is_wholly(entry: &Entry, state: &str, lines: &[(Uuid, i64)]) -> bool {
    let lines_in = |wanted: &str| {
        let found = entry.lines.iter().filter(|line| line.state == wanted);
        let mut found: Vec<_> = found.map(|line| (line.product, line.units)).collect();
        found.sort_unstable();
        found
    };
    let all_if = |applies| if applies { lines } else { &[] };
    entry.state == state
        && lines_in("held") == all_if(matches!(state, "held" | "approved"))
        && lines_in("shipped") == all_if(state == "fulfilled")
}
