//! Compares what the checkouts were told with what is stored, once all has come to rest.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use futures_util::TryStreamExt;
use mongodb::bson::doc;

use super::{Act, BACKORDER_LIMIT, Checkout, Checkouts, GRANTS, OPENING, Units};
use crate::{
    Books, Entry, Line, Shop,
    chaos::report::{Rule, Violation},
    guid,
};

impl Checkouts {
    /// Takes their orders and products out of the books.
    pub async fn audit(&self, shop: &Shop, all: &mut Books) -> Result<Vec<Violation>> {
        let mut found = Vec::new();
        let mut books = Books {
            ledger: all.ledger.extract_if(.., |entry| entry.id.as_str().is_some()).collect(),
            stock: self.products.iter().filter_map(|one| all.stock.remove_entry(&one.id)).collect(),
            supplied: self.products.iter().map(|one| (one.id, OPENING.into())).collect(),
        };
        let entries = shop.collection("Reservations");
        let owed = entries.find(doc! { "backorders": { "$exists": true } });
        let owed: Vec<_> =
            owed.await?.map_ok(|entry| entry.get("_id").cloned()).try_collect().await?;
        let ledger: HashMap<_, _> =
            books.ledger.iter().map(|entry| (entry.id.as_str(), entry)).collect();
        for (order, checkout) in &self.orders {
            let entry = ledger.get(&Some(order.as_str())).copied();
            let is_owed = owed.contains(&Some(order.into()));
            let problems = self.problems(checkout, entry, is_owed).into_iter();
            found.extend(problems.map(|rule| (rule, format!("{order}: {checkout:?} {entry:?}"))));
            for act in checkout.granted() {
                let (Act::Deliver(units) | Act::Return(1.., units)) = act else { continue };
                for (place, units) in units {
                    *books.supplied.entry(self.products[*place].id).or_default() += units;
                }
            }
        }
        found.extend(books.discrepancies().into_iter().map(|said| (Rule::UnitsAccountedFor, said)));
        let untold = doc! { "$expr": { "$gt": ["$stockroom.owed", { "$ifNull": ["$stockroom.shortfall", 0] }] } };
        if let Some(product) = shop.collection("Products").find_one(untold).await? {
            let id = product.get("_id").and_then(|id| guid::from_bson(id).ok());
            found.push((Rule::BackordersFilled, format!("{id:?} has units for orders that wait")));
        }
        let unanswered = self.messages.iter().filter(|(_, (.., answered))| !answered);
        found.extend(unanswered.map(|message| (Rule::CommandsAnswered, format!("{message:?}"))));
        // A shipment that a release overtook takes its units whatever the limit.
        let late = |place: usize| -> i64 {
            let released = self.orders.values().filter(|one| one.heard.contains_key(&Act::Release));
            released.map(|one| total(one, shipment).get(&place).copied().unwrap_or(0)).sum()
        };
        for (place, product) in self.products.iter().enumerate() {
            let shortfall = books.stock.get(&product.id).map_or(0, |stock| stock.shortfall);
            if shortfall > BACKORDER_LIMIT + late(place) {
                found.push((
                    Rule::BackordersFilled,
                    format!("{} ends {shortfall} short", product.id),
                ));
            }
        }
        Ok(found.into_iter().map(|(rule, detail)| Violation { rule, detail }).collect())
    }

    fn problems(&self, checkout: &Checkout, entry: Option<&Entry>, is_owed: bool) -> Vec<Rule> {
        let stored = |of: fn(&Line) -> i64| -> Units {
            let place = |line: &Line| self.products.iter().position(|one| one.id == line.product);
            let lines = entry.iter().flat_map(|entry| &entry.lines).filter(|line| of(line) > 0);
            lines.filter_map(|line| Some((place(line)?, of(line)))).collect()
        };
        let was_granted = |act| checkout.granted().any(|granted| *granted == act);
        let lines = checkout.lines().cloned().unwrap_or_default();
        let shipped =
            if was_granted(Act::Fulfil) { lines.clone() } else { total(checkout, shipment) };
        let returned =
            total(checkout, |act| if let Act::Return(_, units) = act { Some(units) } else { None });
        let states = [
            (lines.is_empty(), "rejected"),
            (shipped == lines, "fulfilled"),
            (was_granted(Act::Release), "released"),
            (was_granted(Act::Confirm), "approved"),
            (true, if checkout.expires { "released" } else { "held" }),
        ];
        let state = states.into_iter().find(|row| row.0).map(|row| row.1);
        let has_two_minds = |(act, said): (&Act, &HashSet<String>)| {
            matches!(act, Act::Revise(1.., _) | Act::Deliver(_) | Act::Transfer(_))
                && said.len() > 1
        };
        let is_plausible =
            |said: &String| GRANTS.contains(&said.as_str()) || REFUSALS.contains(&said.as_str());
        // An expiry takes a backorder away in silence, and a later try may need none.
        let awaits_word = checkout.heard_backordered && !checkout.heard_expired && !is_owed;
        let checks = [
            (entry.map(|entry| entry.state.as_str()) != state, Rule::OrdersEndAsRuled),
            (!lines.is_empty() && stored(|line| line.units) != lines, Rule::ChangesOnce),
            (stored(|line| line.shipped) != shipped, Rule::ChangesOnce),
            (stored(|line| line.returned) != returned, Rule::ChangesOnce),
            (checkout.heard.iter().any(has_two_minds), Rule::AnswersTrue),
            (!checkout.heard.values().flatten().all(is_plausible), Rule::AnswersTrue),
            (
                awaits_word
                    && !checkout.heard.contains_key(&Act::Release)
                    && !checkout.heard_filled,
                Rule::BackordersFilled,
            ),
        ];
        checks.into_iter().filter(|check| check.0).map(|check| check.1).collect()
    }
}

const REFUSALS: [&str; 8] = [
    "not_on_hand",
    "insufficient_stock",
    "stale_revision",
    "more_than_held",
    "more_than_shipped",
    "order_already_released",
    "order_already_fulfilled",
    "order_not_held",
];

fn shipment(act: &Act) -> Option<&Units> {
    if let Act::Ship(_, units) = act { Some(units) } else { None }
}

/// Over the acts that were granted.
fn total(checkout: &Checkout, units_of: fn(&Act) -> Option<&Units>) -> Units {
    let mut total = Units::new();
    for (place, units) in checkout.granted().filter_map(units_of).flatten() {
        *total.entry(*place).or_default() += units;
    }
    total
}
