//! Documents that cannot be read or written just now.

use std::fmt;

use crate::domain::{AdjustmentId, Code, Id, InboxKey, OrderId, Outcome, ProductId, Refusal, Wait};

/// Names a document that a failure can be blamed on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Product(ProductId),
    /// A product as orders write it. Commands about the product itself still get their try.
    Stock(ProductId),
    /// What is remembered of a product's commands. Orders go on without it.
    Record(ProductId),
    Adjustment(AdjustmentId),
    Transfer(Id),
    Order(OrderId),
    Message(InboxKey),
    /// The documents that must be written for every new name or location, and for the very first approval.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It cannot be written just now, and is being retried.
    SetAside,
    /// It cannot be read, or the database has refused it too often.
    GivenUp,
}

impl Obstacle {
    /// What becomes of a command that cannot do without the document.
    pub(in crate::domain) fn outcome(self, key: &Key) -> Outcome {
        match self {
            Self::SetAside => Outcome::Wait(Wait::SetAside),
            Self::GivenUp if let Key::Product(product) = key => {
                Outcome::Failed(Refusal::unavailable(*product))
            }
            Self::GivenUp => {
                let reason = format!("The database cannot read or write {key}.");
                Outcome::Failed(Refusal::new(Code::CommandFailed, reason))
            }
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Product(id) | Self::Stock(id) => write!(f, "product {id}"),
            Self::Record(id) => write!(f, "the record of product {id}"),
            Self::Adjustment(id) => write!(f, "the record of adjustment {id}"),
            Self::Transfer(id) => write!(f, "the record of transfer {id}"),
            Self::Order(id) => write!(f, "the ledger entry of order {id}"),
            Self::Message(_) => write!(f, "an inbox record"),
            Self::Shared => write!(f, "a shared document"),
        }
    }
}
