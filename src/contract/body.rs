//! The JSON of a command or an event.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use crate::domain::{Details, Family, Id, Kind, Lines, SettingsChange, Skus};

/// Every member that a command or an event can have. Those that are `None` are left out.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(rename = "$id")]
    pub reference: Option<&'static str>,
    pub order_id: Option<Name>,
    pub id: Option<Name>,
    pub adjustment_id: Option<Name>,
    pub shipment_id: Option<Name>,
    pub return_id: Option<Name>,
    pub transfer_id: Option<Name>,
    pub location: Option<String>,
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    pub priority: Option<i32>,
    pub sellable: Option<bool>,
    pub revision: Option<u32>,
    pub products: Option<Products<'a>>,
    pub remaining: Option<Products<'a>>,
    pub backordered: Option<Products<'a>>,
    pub allocations: Option<Vec<Allocation<'a>>>,
    pub expires_in: Option<u32>,
    pub expires_at: Option<Timestamp>,
    pub force: Option<bool>,
    pub expired: Option<bool>,
    pub restock: Option<bool>,
    pub happened_at: Option<Timestamp>,
    pub undoes_cancels: Option<u32>,
    pub name: Option<&'a str>,
    pub description: Option<&'a str>,
    pub vendor: Option<&'a str>,
    pub price: Option<Price>,
    pub quantity: Option<i64>,
    pub keep_quantity: Option<bool>,
    pub sku: Option<Option<&'a str>>,
    pub barcodes: Option<Vec<&'a str>>,
    pub reorder_point: Option<Option<u32>>,
    pub backorder_limit: Option<u32>,
    pub held: Option<i64>,
    pub shortfall: Option<i64>,
    pub delta: Option<i32>,
    pub kind: Option<&'static str>,
    pub on_hand: Option<i64>,
    pub counted_at: Option<Timestamp>,
    pub expected_quantity: Option<i64>,
    pub reason: Option<&'a str>,
    /// A refusal's, or else a location's.
    pub code: Option<&'a str>,
    pub shortages: Option<Vec<Shortage>>,
}

/// An id as JSON.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String)]
pub struct Name(pub Id);

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Id::Guid(guid) => guid.serialize(serializer),
            Id::Text(text) => serializer.serialize_str(text),
        }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) struct Products<'a>(pub &'a Lines, pub &'a Skus);

impl Serialize for Products<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(lines, skus) = self;
        serializer
            .collect_map(lines.iter().map(|(product, units)| (Name(skus.name(product)), units)))
    }
}

#[derive(Serialize)]
pub(super) struct Allocation<'a> {
    pub product: Name,
    pub location: &'a str,
    pub units: u32,
}

#[derive(Serialize)]
pub(super) struct Shortage {
    pub product: Name,
    pub wanted: i64,
    pub available: i64,
}

#[derive(Serialize)]
pub(super) struct Price(#[serde(serialize_with = "exact_number")] Decimal);

/// Writes a JSON number with every digit, which a float would not keep.
pub fn exact_number<S: Serializer>(number: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(serializer)
}

impl<'a> Body<'a> {
    pub fn about(kind: Kind, subject: Id) -> Self {
        let (name, none) = (Some(Name(subject)), Self::default());
        match kind.family() {
            Family::OrderCommand => Self { order_id: name, ..none },
            Family::TransferCommand => Self { transfer_id: name, ..none },
            // Its `code` goes here as well, since in a refusal that member has another meaning.
            Family::LocationCommand => Self { location: name.map(|name| name.to_string()), ..none },
            Family::ProductCommand | Family::Internal | Family::OrdersEvent => {
                Self { id: name, ..none }
            }
        }
    }

    pub fn with_details(self, details: &'a Details, quantity: Option<i64>) -> Self {
        Self {
            name: Some(&details.name),
            description: Some(&details.description),
            vendor: Some(&details.vendor),
            price: Some(Price(details.price)),
            quantity,
            ..self
        }
    }

    pub fn with_settings(self, settings: &'a SettingsChange) -> Self {
        Self {
            sku: settings.sku.as_ref().map(|sku| sku.as_ref().map(|sku| sku.as_str())),
            barcodes: settings
                .barcodes
                .as_ref()
                .map(|all| all.iter().map(|one| one.as_str()).collect()),
            reorder_point: settings.reorder_point,
            backorder_limit: settings.backorder_limit,
            ..self
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        serde_json::to_vec(&self).expect("text, numbers and GUIDs always serialise")
    }
}
