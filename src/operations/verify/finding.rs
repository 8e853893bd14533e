//! What `verify` reports.

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::{
    contract::Name,
    domain::{Action, Id},
    store::Audited,
};

/// Bounds the memory used. A second run, after a repair, gets to the rest.
pub const MAX_ORDERS: usize = 50_000;

#[derive(Serialize, ToSchema)]
pub struct Finding {
    pub kind: &'static str,
    /// The product or order, or else the database.
    pub subject: Name,
    pub detail: String,
    #[schema(value_type = Option<String>)]
    pub repair: Option<Repair>,
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub products_checked: u64,
    pub orders_compared: u64,
    /// Orders that differ, but whose messages may be in a backlog that did not clear.
    pub orders_unjudged: u64,
    /// Half-held orders whose product another transaction holds. They go on by themselves.
    pub orders_waiting_for_a_lock: u64,
    /// Created in Orders, and adopted with no telling whether the old service took their stock.
    pub orders_undecided: u64,
    pub findings: Vec<Finding>,
}

pub enum Repair {
    Books(Box<Audited>),
    /// With the time at which they should have come, where that is known.
    Send(Vec<Action>, Option<Timestamp>),
}

impl Repair {
    pub(super) fn sending(actions: Vec<Action>, dated: Option<Timestamp>) -> Option<Self> {
        (!actions.is_empty()).then_some(Self::Send(actions, dated))
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Books(audited) if audited.erased.is_some() => {
                f.write_str("rebuild it from the ledger and the journal")
            }
            Self::Books(_) => {
                f.write_str("keep the quantity, rebuild the held count, and record the difference")
            }
            Self::Send(actions, _) => {
                let kinds: Vec<_> = actions.iter().map(|action| action.kind().name()).collect();
                write!(f, "send {}", kinds.join(" and "))
            }
        }
    }
}

impl Serialize for Repair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn finding(
    kind: &'static str,
    subject: impl Into<Id>,
    detail: impl Into<String>,
    repair: Option<Repair>,
) -> Finding {
    Finding { kind, subject: Name(subject.into()), detail: detail.into(), repair }
}
