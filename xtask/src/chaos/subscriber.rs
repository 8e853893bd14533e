//! A service that keeps a copy of the stock from the stock events alone, and an auditor.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;
use uuid::Uuid;

use super::report::{Rule, Violation};
use crate::{Books, Listener, Shop};

pub struct Subscriber {
    events: Listener,
    /// Of each product, the figures and the status with the highest version.
    figures: HashMap<Uuid, Value>,
    statuses: HashMap<Uuid, Value>,
}

impl Subscriber {
    pub async fn start(shop: &Shop) -> Result<Self> {
        let events =
            shop.listen_to(&["products.stock_changed", "products.stock_status_changed"]).await?;
        Ok(Self { events, figures: HashMap::new(), statuses: HashMap::new() })
    }

    pub fn catch_up(&mut self) {
        for event in self.events.drain() {
            let mut body = event.json();
            let (copy, products) = match body["products"].take() {
                Value::Array(products) => (&mut self.figures, products),
                _ => (&mut self.statuses, vec![body]),
            };
            for product in products {
                let known = copy
                    .entry(
                        product["id"].as_str().and_then(|id| id.parse().ok()).unwrap_or_default(),
                    )
                    .or_default();
                if product["version"].as_i64() > known["version"].as_i64() {
                    *known = product;
                }
            }
        }
    }

    /// `opening` is what each product had before anything happened to it.
    pub fn audit(mut self, books: &Books, opening: &HashMap<Uuid, i64>) -> Vec<Violation> {
        self.catch_up();
        let wrong = books.stock.iter().filter(|(id, stock)| {
            let heard = self
                .figures
                .get(id)
                .map(|one| ["quantity", "held", "shortfall"].map(|member| one[member].as_i64()));
            let figures = heard.unwrap_or([opening.get(id).copied(), Some(0), Some(0)]);
            let status =
                self.statuses.get(id).map_or(Some("in_stock"), |one| one["status"].as_str());
            let truth =
                [(stock.shortfall, "short"), (stock.available, "in_stock"), (1, "out_of_stock")];
            figures != [stock.available, stock.held, stock.shortfall].map(Some)
                || status != truth.into_iter().find(|row| row.0 > 0).map(|row| row.1)
        });
        let violation = |(id, stock)| {
            let detail = format!(
                "{id} has {stock:?}, and was announced as {:?} {:?}",
                self.figures.get(id),
                self.statuses.get(id)
            );
            Violation { rule: Rule::ListenersEndUpRight, detail }
        };
        wrong.map(violation).collect()
    }
}

/// What `verify` finds wrong with the journal or the held counts, other than of `damaged` products.
pub async fn verify(shop: &Shop, damaged: &HashSet<Uuid>) -> Result<Vec<Violation>> {
    let report = shop.run_with(&["verify", "--json"], &[("orders.database", "")]).await?.json()?;
    let is_damaged =
        |finding: &Value| damaged.iter().any(|id| finding["subject"] == id.to_string());
    let findings = report["findings"].as_array().into_iter().flatten();
    let wrong = findings.filter(|finding| finding["kind"] != "shortfall" && !is_damaged(finding));
    Ok(wrong
        .map(|finding| Violation { rule: Rule::JournalAddsUp, detail: finding.to_string() })
        .collect())
}
