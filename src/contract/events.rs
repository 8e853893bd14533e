//! From an answer to the events that announce it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::{
    answer_keys,
    body::{Allocation, Body, Name, Products, Shortage},
    routes::{BACKORDER_FILLED, PRODUCT_UPDATED},
};
use crate::domain::{
    Answer, Fingerprint, Hold, Id, Kind, LocationCode, OrderId, ProductId, ProductUpdate, Settings,
    SettingsChange, Sku, Skus,
};

/// A reply omits a longer list, which could pass the broker's limit of 16 MiB for a message.
const MAX_REPLY_ALLOCATIONS: usize = 20_000;

#[derive(Debug)]
pub struct Event {
    pub routing_key: &'static str,
    pub body: Vec<u8>,
    /// Tells apart the events of one name that follow one answer.
    follows_for: Option<ProductId>,
}

impl Event {
    /// `None` for the messages that are never answered.
    pub fn answering(kind: Kind, subject: Id, answer: &Answer, skus: &Skus) -> Option<Self> {
        let [success, refusal] = answer_keys(kind)?;
        let listed = |lines| Some(Products(lines, skus));
        let (body, stated) = (Body::about(kind, subject), stated_settings(answer));
        let body = match answer {
            Answer::Reserved(hold) => with_hold(body, hold, skus),
            Answer::Amended { revision, hold } => {
                Body { revision: Some(*revision), ..with_hold(body, hold, skus) }
            }
            Answer::Confirmed(lines) | Answer::Fulfilled(lines) => {
                Body { products: listed(lines), ..body }
            }
            Answer::Released { lines, expired } => {
                Body { products: listed(lines), expired: expired.then_some(true), ..body }
            }
            Answer::Shipped { id, lines, remaining } => Body {
                shipment_id: Some(Name(id.clone())),
                products: listed(lines),
                remaining: listed(remaining),
                ..body
            },
            Answer::Returned { id, lines, restock, .. } => Body {
                return_id: Some(Name(id.clone())),
                products: listed(lines),
                restock: Some(*restock),
                ..body
            },
            Answer::Created { details, quantity, .. } => {
                body.with_details(details, Some(*quantity)).with_settings(&stated)
            }
            Answer::Updated(update) => build_update_body(update),
            Answer::Configured(_) => body.with_settings(&stated),
            Answer::Deleted { product, sku } => build_product_body(*product, sku.as_ref()),
            Answer::Transferred { from, to, lines, .. } => Body {
                from: Some(from.as_str()),
                to: Some(to.as_str()),
                products: listed(lines),
                ..body
            },
            Answer::Defined(location) => Body {
                code: Some(location.code.as_str()),
                priority: Some(location.priority),
                sellable: Some(location.sellable),
                ..Body::default()
            },
            Answer::Adjusted { id, location, stock, .. } => Body {
                location: location.map(|code| code.to_string()),
                on_hand: location.map(|code| stock.on_hand_at(code)),
                adjustment_id: Some(Name(id.0.clone())),
                quantity: Some(stock.available()),
                held: Some(stock.held),
                shortfall: Some(stock.shortfall()),
                ..body
            },
            Answer::Refused(refusal) => {
                let shortages = refusal.shortages.iter().map(|short| Shortage {
                    product: Name(skus.name(short.product)),
                    wanted: short.wanted,
                    available: short.available,
                });
                Body {
                    reason: Some(&refusal.reason),
                    code: Some(refusal.code.into()),
                    shortages: (shortages.len() > 0).then(|| shortages.collect()),
                    ..body
                }
            }
        };
        let routing_key = if matches!(answer, Answer::Refused(_)) { refusal } else { success };
        Some(Self { routing_key, body: body.into_bytes(), follows_for: None })
    }

    /// What follows an answer that has changed what is available: DShop's carts check a copy of
    /// the quantity, which only `product_updated` refreshes.
    pub fn following(answer: &Answer) -> impl Iterator<Item = Self> {
        answer.updates().iter().map(Self::product_updated)
    }

    pub fn product_updated(update: &ProductUpdate) -> Self {
        let body = build_update_body(update).into_bytes();
        Self { routing_key: PRODUCT_UPDATED, body, follows_for: Some(update.product) }
    }

    pub fn backorder_filled(order: OrderId) -> Self {
        let body = Body { order_id: Some(Name(order.0)), ..Body::default() };
        Self::unasked(BACKORDER_FILLED, body.into_bytes())
    }

    pub(super) fn unasked(routing_key: &'static str, body: Vec<u8>) -> Self {
        Self { routing_key, body, follows_for: None }
    }

    /// The same for every delivery of one command, so that consumers can drop a copy. Without an
    /// id of its own, a copy of a command cannot be told from a new one, and counts as new.
    pub fn message_id(&self, command_id: Option<&str>, content: Fingerprint) -> Uuid {
        command_id.map_or_else(Uuid::new_v4, |command_id| {
            let parts = [self.routing_key.as_bytes(), command_id.as_bytes(), &content.0];
            let product = self.follows_for.as_ref().map(|product| &product.0.as_bytes()[..]);
            Uuid::new_v8(Fingerprint::of(parts.into_iter().chain(product)).short())
        })
    }
}

/// DShop's consumers drop an event whose `id` is not a GUID, so a SKU never goes there.
fn build_product_body(product: ProductId, sku: Option<&Sku>) -> Body<'_> {
    Body {
        id: Some(Name(product.into())),
        sku: sku.map(|sku| Some(sku.as_str())),
        ..Body::default()
    }
}

fn build_update_body(update: &ProductUpdate) -> Body<'_> {
    build_product_body(update.product, update.sku.as_ref())
        .with_details(&update.details, Some(update.quantity))
}

fn with_hold<'a>(body: Body<'a>, hold: &'a Hold, skus: &'a Skus) -> Body<'a> {
    let allocation = |(product, location, units): &'a (_, LocationCode, _)| Allocation {
        product: Name(skus.name(*product)),
        location: location.as_str(),
        units: *units,
    };
    let allocations = hold.allocations.as_ref().filter(|all| all.len() <= MAX_REPLY_ALLOCATIONS);
    Body {
        products: Some(Products(&hold.lines, skus)),
        allocations: allocations.map(|all| all.iter().map(allocation).collect()),
        expires_at: hold.expires_at,
        backordered: (!hold.backordered.is_empty()).then_some(Products(&hold.backordered, skus)),
        ..body
    }
}

/// `product_configured` has all four. `product_created` has them only if any is set.
fn stated_settings(answer: &Answer) -> SettingsChange {
    if let Answer::Configured(settings) = answer {
        (**settings).clone().into()
    } else if let Answer::Created { settings, .. } = answer
        && **settings != Settings::default()
    {
        (**settings).clone().into()
    } else {
        SettingsChange::default()
    }
}

/// An answer as the command line reads it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    pub products: BTreeMap<String, u32>,
    pub remaining: BTreeMap<String, u32>,
    pub backordered: BTreeMap<String, u32>,
    pub expires_at: Option<Timestamp>,
    pub quantity: i64,
    pub held: i64,
    pub shortfall: i64,
    /// At the adjustment's location, where there are several.
    pub on_hand: Option<i64>,
    pub allocations: Vec<ReplyAllocation>,
    pub reason: String,
    /// Only a refusal has one.
    pub code: Option<String>,
    pub shortages: Vec<ReplyShortage>,
}

impl Reply {
    pub fn read(routing_key: &str, body: &[u8]) -> Option<Self> {
        let reply: Self = serde_json::from_slice(body).ok()?;
        Some(Self { code: reply.code.filter(|_| routing_key.ends_with("_rejected")), ..reply })
    }

    pub fn on_hand(&self) -> i64 {
        self.on_hand.unwrap_or(self.quantity + self.held - self.shortfall)
    }
}

#[derive(Debug, Deserialize)]
pub struct ReplyAllocation {
    pub product: String,
    pub location: String,
    pub units: u32,
}

#[derive(Debug, Deserialize)]
pub struct ReplyShortage {
    pub product: String,
    pub wanted: i64,
    pub available: i64,
}
