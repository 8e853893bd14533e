//! What a message about an order asks for.

use jiff::{SignedDuration, Timestamp};

use super::Lines;
use crate::domain::{Fingerprint, Id, Kind, LocationCode, OrderId, fingerprint::optional};

#[derive(Clone, Debug, PartialEq)]
pub enum OrderAction {
    Reserve {
        lines: Lines,
        terms: Terms,
    },
    Amend {
        revision: u32,
        lines: Lines,
        terms: Terms,
    },
    Confirm,
    /// `lines` are the order's current lines, or those of `revision`. The reserve is revision 0.
    Release {
        lines: Lines,
        force: bool,
        revision: Option<u32>,
    },
    /// A release that counts only if the hold's time is up.
    Expire,
    /// With `force`, units ship even if they are not on hand. So do those of `Fulfil`.
    Ship {
        parcel: Box<Parcel>,
        force: bool,
    },
    Fulfil {
        lines: Lines,
        happened_at: Option<Timestamp>,
        force: bool,
    },
    Return {
        parcel: Box<Parcel>,
        restock: bool,
    },
    Event(OrdersEvent),
    /// An approval that undoes the order's cancel, unless there have been more than `cancels`.
    Reinstate {
        cancels: u32,
    },
}

/// What a reserve or an amendment asks of its hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// In seconds.
    pub expires_in: Option<u32>,
    pub location: Option<LocationCode>,
}

/// Goods that have left for a customer, or have come back.
#[derive(Clone, Debug, PartialEq)]
pub struct Parcel {
    pub id: Id,
    pub lines: Lines,
    pub location: Option<LocationCode>,
    pub happened_at: Option<Timestamp>,
}

/// What the Orders service announces of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrdersEvent {
    Approved,
    Canceled,
    Revoked,
    Completed,
}

pub(super) fn add_seconds(time: Timestamp, seconds: Option<u32>) -> Option<Timestamp> {
    time.checked_add(SignedDuration::from_secs(seconds?.into())).ok()
}

impl OrderAction {
    /// Of the whole order, whatever its lines.
    pub fn release(force: bool) -> Self {
        Self::Release { lines: Lines::default(), force, revision: None }
    }

    /// Of whatever the order has left, dated by its message.
    pub fn fulfil(force: bool) -> Self {
        Self::Fulfil { lines: Lines::default(), happened_at: None, force }
    }

    pub fn reserve(lines: Lines) -> Self {
        Self::Reserve { lines, terms: Terms::default() }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Reserve { .. } => Kind::ReserveProducts,
            Self::Amend { .. } => Kind::AmendOrder,
            Self::Confirm => Kind::ConfirmOrder,
            Self::Release { .. } | Self::Expire => Kind::ReleaseProducts,
            Self::Ship { .. } => Kind::ShipProducts,
            Self::Fulfil { .. } => Kind::FulfilOrder,
            Self::Return { .. } => Kind::ReturnProducts,
            Self::Event(OrdersEvent::Approved) | Self::Reinstate { .. } => Kind::OrderApproved,
            Self::Event(OrdersEvent::Canceled) => Kind::OrderCanceled,
            Self::Event(OrdersEvent::Revoked) => Kind::OrderRevoked,
            Self::Event(OrdersEvent::Completed) => Kind::OrderCompleted,
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match self {
            Self::Reserve { lines, .. }
            | Self::Amend { lines, .. }
            | Self::Release { lines, .. }
            | Self::Fulfil { lines, .. } => Some(lines),
            Self::Ship { parcel, .. } | Self::Return { parcel, .. } => Some(&parcel.lines),
            Self::Confirm | Self::Expire | Self::Event(_) | Self::Reinstate { .. } => None,
        }
    }

    pub(in crate::domain) fn lines_mut(&mut self) -> Option<&mut Lines> {
        match self {
            Self::Reserve { lines, .. }
            | Self::Amend { lines, .. }
            | Self::Release { lines, .. }
            | Self::Fulfil { lines, .. } => Some(lines),
            Self::Ship { parcel, .. } | Self::Return { parcel, .. } => Some(&mut parcel.lines),
            Self::Confirm | Self::Expire | Self::Event(_) | Self::Reinstate { .. } => None,
        }
    }

    pub(in crate::domain) fn asks_orders(&self) -> bool {
        matches!(
            self,
            Self::Event(OrdersEvent::Canceled | OrdersEvent::Revoked)
                | Self::Release { force: false, .. }
                | Self::Expire
                | Self::Reinstate { .. }
        )
    }

    /// What a revision, shipment or return says besides its id and its lines, if anything.
    pub(super) fn terms(&self) -> Option<Fingerprint> {
        let time = |parcel: &Parcel| optional(parcel.happened_at.map(Timestamp::as_millisecond));
        let place =
            |code: Option<LocationCode>| code.map(|code| code.as_str().into()).unwrap_or_default();
        let parts = match self {
            Self::Reserve { terms, .. } | Self::Amend { terms, .. } => {
                [optional(terms.expires_in), place(terms.location), Vec::new()]
            }
            Self::Ship { parcel, .. } => [time(parcel), place(parcel.location), Vec::new()],
            Self::Return { parcel, restock } => {
                [time(parcel), place(parcel.location), optional((!restock).then_some(0))]
            }
            Self::Confirm
            | Self::Release { .. }
            | Self::Expire
            | Self::Fulfil { .. }
            | Self::Event(_)
            | Self::Reinstate { .. } => return None,
        };
        parts.iter().any(|part| !part.is_empty()).then(|| Fingerprint::of(parts))
    }

    pub(in crate::domain) fn fingerprint(&self, order: &OrderId) -> Fingerprint {
        let terms = self.terms();
        let with = |parts: &[&[u8]]| {
            let terms = terms.as_ref().map(|terms| &terms.0[..]);
            Fingerprint::of([order.0.as_bytes()].iter().chain(parts).chain(&terms))
        };
        match self {
            // `force` is left out of a shipment's and a fulfilment's: it does not change what shipped.
            // The inbox has records from when a fulfilment's lines were not read.
            Self::Confirm | Self::Expire | Self::Fulfil { .. } | Self::Event(_) => with(&[]),
            Self::Reserve { lines, .. } => with(&[&lines.fingerprint().0]),
            Self::Amend { revision, lines, .. } => {
                with(&[&lines.fingerprint().0, &revision.to_le_bytes()])
            }
            Self::Release { lines, force, .. } => {
                with(&[&lines.fingerprint().0, &[u8::from(*force)]])
            }
            Self::Ship { parcel, .. } | Self::Return { parcel, .. } => {
                with(&[&parcel.lines.fingerprint().0, parcel.id.as_bytes()])
            }
            Self::Reinstate { cancels } => with(&[&cancels.to_le_bytes()]),
        }
    }
}
