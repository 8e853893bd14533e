//! What a message about one product asks for.

use jiff::Timestamp;

use super::{Details, SettingsChange};
use crate::domain::{
    AdjustmentId, EntryKind, Fingerprint, Kind, LocationCode, ProductId, fingerprint::optional,
};

#[derive(Clone, Debug, PartialEq)]
pub enum ProductAction {
    Create {
        details: Box<Details>,
        quantity: u32,
        location: LocationCode,
        settings: Box<SettingsChange>,
    },
    Update {
        details: Box<Details>,
        quantity: QuantityUpdate,
    },
    Configure(Box<SettingsChange>),
    Delete,
    Adjust(Box<Adjustment>),
    FillBackorders,
}

/// What an update says about stock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuantityUpdate {
    pub stated: Option<u32>,
    pub keep: Option<bool>,
    pub expected: Option<i64>,
    /// Whether its sender leaves zeros out, as DShop does.
    pub omits_zero: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Adjustment {
    pub id: AdjustmentId,
    pub location: Option<LocationCode>,
    pub change: Change,
    pub expected_quantity: Option<i64>,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Delta { units: i32, kind: EntryKind, happened_at: Option<Timestamp> },
    Count { on_hand: u32, counted_at: Option<Timestamp> },
}

impl Change {
    /// Of no particular kind, and dated by its message.
    pub fn delta(units: i32) -> Self {
        Self::Delta { units, kind: EntryKind::Adjusted, happened_at: None }
    }
}

impl ProductAction {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Create { .. } => Kind::CreateProduct,
            Self::Update { .. } => Kind::UpdateProduct,
            Self::Configure(_) => Kind::ConfigureProduct,
            Self::Delete => Kind::DeleteProduct,
            Self::Adjust(_) => Kind::AdjustStock,
            Self::FillBackorders => Kind::FillBackorders,
        }
    }

    pub(in crate::domain) fn fingerprint(&self, product: ProductId) -> Fingerprint {
        let with =
            |parts: &[&[u8]]| Fingerprint::of([&product.0.as_bytes()[..]].iter().chain(parts));
        match self {
            Self::Delete | Self::FillBackorders => with(&[]),
            Self::Create { details, quantity, location, settings } => {
                let (details, set) = (details.fingerprint().0, settings.fingerprint().0);
                let parts =
                    [&details[..], &quantity.to_le_bytes(), &set, location.as_str().as_bytes()];
                with(if settings.is_empty() && location.is_main() { &parts[..2] } else { &parts })
            }
            Self::Configure(settings) => with(&[&settings.fingerprint().0]),
            Self::Update { details, quantity } => {
                let mut options = vec![u8::from(quantity.keep == Some(true))];
                options.extend(optional(quantity.expected));
                with(&[&details.fingerprint().0, &optional(quantity.stated), &options])
            }
            // The reason is a remark: the same count from a renamed file is the same count.
            Self::Adjust(adjustment) => {
                let (delta, on_hand, time, kind) = match adjustment.change {
                    Change::Delta { units, kind, happened_at } => {
                        (Some(units), None, happened_at, kind)
                    }
                    Change::Count { on_hand, counted_at } => {
                        (None, Some(on_hand), counted_at, EntryKind::Adjusted)
                    }
                };
                let location = adjustment.location.unwrap_or_default();
                let parts = [
                    adjustment.id.0.as_bytes(),
                    &optional(delta),
                    &optional(on_hand),
                    &optional(time.map(Timestamp::as_millisecond)),
                    &optional(adjustment.expected_quantity),
                    <&str>::from(kind).as_bytes(),
                    location.as_str().as_bytes(),
                ];
                with(if kind == EntryKind::Adjusted && location.is_main() {
                    &parts[..5]
                } else {
                    &parts
                })
            }
        }
    }
}
