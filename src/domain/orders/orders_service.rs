//! What the Orders service's database says of an order.
//!
//! Orders can lose its own updates, and then its events disagree. Only its database says which won.

use std::time::Duration;

use jiff::Timestamp;
use strum::{Display, EnumString};

use super::{Fact, Lines};
use crate::domain::{Map, OrderId};

/// How long after a cancel an approval that met it in Orders may still overwrite it.
pub const ORDERS_SETTLE_IN: Duration = Duration::from_secs(2);

/// An order as the Orders service stores it.
#[derive(Clone, Debug)]
pub struct OrdersRecord {
    pub id: OrderId,
    pub status: OrdersStatus,
    /// Empty where the items make no valid order.
    pub lines: Lines,
    pub placed_at: Option<Timestamp>,
    /// When its status last changed, where Orders has kept that.
    pub changed_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum OrdersStatus {
    Created,
    Approved,
    Completed,
    Canceled,
    Revoked,
}

/// What was found in Orders' database just before a batch.
#[derive(Clone, Debug, Default)]
pub enum OrdersWord {
    /// The shop has no such database, so nothing waits for it.
    #[default]
    Absent,
    Unreadable,
    /// The statuses of those of the batch's orders that it knows.
    Read(Map<OrderId, OrdersStatus>),
}

impl OrdersStatus {
    pub fn is_sold(self) -> bool {
        matches!(self, Self::Approved | Self::Completed)
    }

    pub fn fact(self) -> Option<Fact> {
        match self {
            Self::Created => None,
            Self::Approved => Some(Fact::Approved),
            Self::Completed => Some(Fact::Completed),
            Self::Canceled => Some(Fact::Canceled),
            Self::Revoked => Some(Fact::Revoked),
        }
    }
}

impl OrdersWord {
    pub(super) fn status(&self, order: &OrderId) -> Option<OrdersStatus> {
        match self {
            Self::Read(statuses) => statuses.get(order).copied(),
            Self::Absent | Self::Unreadable => None,
        }
    }
}
