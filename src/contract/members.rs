//! The members of a command's body, each read as its type when it is asked for.

use std::str::FromStr;

use jiff::Timestamp;
use serde_json::value::RawValue;

use super::json;
use crate::domain::{Code, MAX_UNITS, Refusal};

/// The commonest come first.
const NAMES: [&str; 37] = [
    "orderId",
    "products",
    "id",
    "$id",
    "expiresIn",
    "location",
    "revision",
    "force",
    "expired",
    "shipmentId",
    "returnId",
    "restock",
    "happenedAt",
    "undoesCancels",
    "name",
    "description",
    "vendor",
    "price",
    "quantity",
    "keepQuantity",
    "sku",
    "barcodes",
    "reorderPoint",
    "backorderLimit",
    "adjustmentId",
    "delta",
    "onHand",
    "countedAt",
    "expectedQuantity",
    "reason",
    "kind",
    "transferId",
    "from",
    "to",
    "code",
    "priority",
    "sellable",
];

pub fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::new(Code::InvalidMessage, reason)
}

#[derive(Clone, Copy, Default)]
enum Member<'a> {
    #[default]
    Absent,
    Null,
    Given(&'a RawValue),
    Contradictory,
}

pub struct Members<'a>([Member<'a>; NAMES.len()]);

impl<'a> Members<'a> {
    pub fn read(text: &'a [u8]) -> (Self, serde_json::Result<()>) {
        let mut members = Self([Member::Absent; NAMES.len()]);
        let syntax = json::for_each_member(text, |name, value| {
            let place = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
            if let Some(member) = place.map(|place| &mut members.0[place]) {
                *member = match (*member, json::is_null(value)) {
                    (Member::Absent, true) => Member::Null,
                    (known, true) => known,
                    (Member::Absent | Member::Null, false) => Member::Given(value),
                    (Member::Given(first), false) if first.get() == value.get() => {
                        Member::Given(value)
                    }
                    (Member::Given(_) | Member::Contradictory, false) => Member::Contradictory,
                };
            }
            true
        });
        (members, syntax)
    }

    fn member(&self, name: &str) -> Member<'a> {
        NAMES.iter().position(|known| *known == name).map_or(Member::Absent, |place| self.0[place])
    }

    /// `None` where it is absent or null.
    pub fn get<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&'a RawValue) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        match self.member(name) {
            Member::Absent | Member::Null => Ok(None),
            Member::Given(value) => {
                read(value).map(Some).ok_or_else(|| invalid(format!("'{name}' is not {expected}.")))
            }
            Member::Contradictory => {
                Err(invalid(format!("'{name}' is given twice, with different values.")))
            }
        }
    }

    pub fn required<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&'a RawValue) -> Option<T>,
    ) -> Result<T, Refusal> {
        self.get(name, expected, read)?.ok_or_else(|| invalid(format!("'{name}' is missing.")))
    }

    /// For a member that null clears: `None` only where it is absent.
    pub fn clearable<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Self, &str) -> Result<Option<T>, Refusal>,
    ) -> Result<Option<Option<T>>, Refusal> {
        let is_absent = matches!(self.member(name), Member::Absent);
        (!is_absent).then(|| read(self, name)).transpose()
    }

    pub fn id<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.required(name, "text of 1 to 128 characters", json::parsed)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>, Refusal> {
        self.get(name, "text", |value| json::text(value).map(String::from))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Refusal> {
        self.get(name, "true or false", json::boolean)
    }

    /// To the millisecond, as it is stored.
    pub fn time(&self, name: &str) -> Result<Option<Timestamp>, Refusal> {
        self.get(name, "an RFC 3339 time", |value| {
            Timestamp::from_millisecond(json::parsed::<Timestamp>(value)?.as_millisecond()).ok()
        })
    }

    pub fn units<T: TryFrom<i64>>(&self, name: &str, least: i64) -> Result<Option<T>, Refusal> {
        let Some(units) = self.get(name, "a whole number", json::whole_number)? else {
            return Ok(None);
        };
        let fitting = T::try_from(units).ok().filter(|_| (least..=MAX_UNITS).contains(&units));
        fitting.map(Some).ok_or_else(|| {
            Refusal::new(
                Code::InvalidProductQuantity,
                format!("'{name}' must be from {least} to {MAX_UNITS}."),
            )
        })
    }

    /// A number that is no quantity.
    pub fn number(&self, name: &str, least: i64) -> Result<Option<u32>, Refusal> {
        self.units(name, least).map_err(|refusal| invalid(refusal.reason))
    }
}
