//! An order's revisions, shipments and returns. Each is decided once for its id.

use std::fmt;

use crate::domain::{Content, Fingerprint, Id, Refusal};

/// How many an order takes, all three together.
pub const MAX_INSTRUCTIONS: usize = 1_000;

/// How many lines they may list between them, and how many products the order may ever have had.
/// With these its document stays well within MongoDB's 16 MiB.
pub(super) const MAX_LISTED_LINES: usize = 100_000;
pub(super) const MAX_PRODUCTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub id: InstructionId,
    pub lines: Content,
    /// Of whatever else it says.
    pub terms: Option<Fingerprint>,
    /// Only a revision stays refused. A shipment or return that is refused leaves no record.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InstructionId {
    Revision(u32),
    Shipment(Id),
    Return(Id),
}

impl Instruction {
    /// The id of a shipment or return.
    pub fn parcel(&self) -> Option<&Id> {
        match &self.id {
            InstructionId::Revision(_) => None,
            InstructionId::Shipment(id) | InstructionId::Return(id) => Some(id),
        }
    }

    pub fn revision(&self) -> Option<u32> {
        match self.id {
            InstructionId::Revision(number) => Some(number),
            InstructionId::Shipment(_) | InstructionId::Return(_) => None,
        }
    }
}

impl fmt::Display for InstructionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revision(number) => write!(f, "revision {number}"),
            Self::Shipment(id) => write!(f, "shipment {id}"),
            Self::Return(id) => write!(f, "return {id}"),
        }
    }
}
