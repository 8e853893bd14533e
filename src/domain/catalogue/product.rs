//! What a product is, apart from its stock.

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::Settings;
use crate::domain::{Code, Fingerprint, ProductId, Refusal, Sku, Stock};

/// A product as it is shown to people.
#[derive(Clone, Debug)]
pub struct Product {
    pub id: ProductId,
    pub details: Details,
    /// `None` where the stored numbers cannot be read.
    pub stock: Option<Stock>,
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub name: String,
    pub description: String,
    pub vendor: String,
    pub price: Decimal,
}

impl Details {
    /// The first field that is longer than a command may make it, and its limit in characters.
    pub fn too_long(&self) -> Option<(&'static str, usize)> {
        let limits = [
            ("name", &self.name, 1_000),
            ("vendor", &self.vendor, 1_000),
            ("description", &self.description, 65_536),
        ];
        let over = limits.into_iter().find(|(_, text, limit)| text.chars().count() > *limit);
        over.map(|(field, _, limit)| (field, limit))
    }

    /// DShop's checks, in DShop's order.
    pub fn validate(&self) -> Result<(), Refusal> {
        let (code, reason) = if self.name.trim().is_empty() {
            (Code::EmptyProductName, "Product name cannot be empty.")
        } else if self.vendor.trim().is_empty() {
            (Code::EmptyProductVendor, "Product vendor cannot be empty.")
        } else if self.description.trim().is_empty() {
            (Code::EmptyProductDescription, "Product description cannot be empty.")
        } else if self.price <= Decimal::ZERO {
            (Code::InvalidProductPrice, "Product price must be above zero.")
        } else {
            return Ok(());
        };
        Err(Refusal::new(code, reason))
    }

    /// The form that DShop stores.
    pub fn normalised(&self) -> Self {
        Self {
            name: Self::normalise(&self.name),
            description: self.description.trim().to_owned(),
            vendor: Self::normalise(&self.vendor),
            price: self.price,
        }
    }

    /// A name or vendor as stored. .NET lowers letter by letter, with no rules for word endings,
    /// and leaves a letter alone whose lower case is two.
    pub fn normalise(name: &str) -> String {
        let lower = |letter: char| match letter.to_lowercase() {
            mut lowered if lowered.len() == 1 => lowered.next().unwrap_or(letter),
            _ => letter,
        };
        name.trim().chars().map(lower).collect()
    }

    /// These details, in the sender's own spelling where that says the same.
    pub(super) fn as_sent(&self, sent: &Self) -> Box<Self> {
        Box::new(if *self == sent.normalised() { sent } else { self }.clone())
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let Self { name, description, vendor, price } = self.normalised();
        Fingerprint::of([name, description, vendor, price.normalize().to_string()])
    }
}

/// What is remembered of a product's commands. It outlives the product.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProductRecord {
    pub created_with: Option<Fingerprint>,
    pub last_update: Option<LastUpdate>,
    pub deleted: bool,
    /// What it was called when it was deleted.
    pub former_name: Option<String>,
    pub former_sku: Option<Sku>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastUpdate {
    pub fingerprint: Fingerprint,
    /// The latest date that any applied update has carried.
    pub sent_at: Option<Timestamp>,
    /// When it was made, if it changed any field other than the quantity.
    pub changed_details_at: Option<Timestamp>,
}
