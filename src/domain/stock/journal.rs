//! The journal: an entry for every change of what a product has on hand. Entries never change.

use std::ops::Range;

use jiff::Timestamp;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::LocationCode;
use crate::domain::{Code, Content, Id, OrderId, ProductId, Refusal};

#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry {
    pub kind: EntryKind,
    pub location: LocationCode,
    /// What came, or with a minus sign, went.
    pub units: i64,
    pub happened: Timestamp,
    /// Never before `happened`.
    pub recorded: Timestamp,
    /// The time of a shelf count that had already seen it happen. That offsets its units.
    pub seen_by_count: Option<Timestamp>,
    /// For a return by the `orders` role: from when its order's backdated shipments are said to have
    /// happened until they were reported. A count in between hides those, so it leaves this out too.
    pub backdated_period: Option<Range<Timestamp>>,
    /// The number that goes with it: the shelf count, the delta that was refused, the correction of
    /// the held units, or the balance that a deleted product had.
    pub stated: Option<i64>,
    pub order: Option<OrderId>,
    /// The id of its shipment, return, transfer or adjustment.
    pub reference: Option<Id>,
    pub actor: Option<String>,
    /// An adjustment that was refused is entered too, with no units.
    pub refused: Option<Code>,
    pub note: Option<String>,
    pub message_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum EntryKind {
    /// Stock that was found there, as at an adoption.
    Opening,
    Created,
    Updated,
    Deleted,
    Received,
    Damaged,
    Lost,
    Found,
    /// A delta that is none of those four.
    Adjusted,
    Counted,
    Shipped,
    Returned,
    Transferred,
    /// `verify --repair` put on record that another program had changed the quantity.
    ChangedOutside,
    /// `verify --repair` rebuilt the held count from the ledger.
    HeldRebuilt,
    /// `verify --repair` made the journal add up.
    Repaired,
}

/// How an adjustment was decided, for good.
#[derive(Clone, Debug, PartialEq)]
pub struct AdjustmentRecord {
    pub content: Content,
    pub product: ProductId,
    pub refusal: Option<Refusal>,
    /// Whether it changed what is on hand.
    pub moved: bool,
}

/// How a transfer was decided, for good.
#[derive(Clone, Debug, PartialEq)]
pub struct TransferRecord {
    pub content: Content,
    pub refusal: Option<Refusal>,
}

impl EntryKind {
    /// The kinds that a delta can be given.
    pub const OF_DELTAS: [Self; 4] = [Self::Received, Self::Damaged, Self::Lost, Self::Found];

    pub fn is_of_an_adjustment(self) -> bool {
        matches!(self, Self::Adjusted | Self::Counted) || Self::OF_DELTAS.contains(&self)
    }
}

impl JournalEntry {
    pub fn new(kind: EntryKind, units: i64, at: Timestamp) -> Self {
        Self {
            kind,
            location: LocationCode::MAIN,
            units,
            happened: at,
            recorded: at,
            seen_by_count: None,
            backdated_period: None,
            stated: None,
            order: None,
            reference: None,
            actor: None,
            refused: None,
            note: None,
            message_id: None,
        }
    }

    /// What it did to on hand.
    pub fn change(&self) -> i64 {
        if self.seen_by_count.is_some() { 0 } else { self.units }
    }

    /// The part of that in which goods really came or went. The rest corrects the books.
    pub fn goods(&self) -> i64 {
        match self.kind {
            EntryKind::Received
            | EntryKind::Damaged
            | EntryKind::Lost
            | EntryKind::Found
            | EntryKind::Adjusted
            | EntryKind::Shipped
            | EntryKind::Returned
            | EntryKind::Transferred => self.change(),
            EntryKind::Opening
            | EntryKind::Created
            | EntryKind::Updated
            | EntryKind::Deleted
            | EntryKind::Counted
            | EntryKind::ChangedOutside
            | EntryKind::HeldRebuilt
            | EntryKind::Repaired => 0,
        }
    }
}
