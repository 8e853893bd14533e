//! What has been learnt of an order, and the state that this calls for.
//!
//! A message adds a fact, and the state follows from which facts there are. That is why neither the
//! number of a message's arrivals nor their order changes where an order ends. Only a new try, which
//! is decided once, takes a fact back.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    ReserveAsked,
    Rejected,
    ReleaseAsked,
    ReleaseForced,
    Approved,
    Canceled,
    Revoked,
    Completed,
    Fulfilled,
    /// Lines moved whose product had been set aside, or missing.
    Retried,
    Adopted,
    /// A cancel came, and Orders' database said that the order was sold.
    CancelIgnored,
    /// The cancels so far are undone, since Orders had lost them.
    Reinstated,
    /// A revision was granted.
    Amended,
    AmendmentRefused,
    Expired,
    Confirmed,
    /// It had expired, and its stock had gone to others.
    ConfirmRefused,
    Shipped,
    /// Its shipments have left nothing to ship.
    ShippedInFull,
    Returned,
    BackorderFilled,
}

impl Fact {
    fn undoes(self) -> &'static [Self] {
        match self {
            Self::Reinstated => &[Self::Canceled, Self::Revoked],
            Self::Amended => {
                &[Self::Rejected, Self::Expired, Self::ConfirmRefused, Self::ShippedInFull]
            }
            Self::Confirmed => &[Self::Expired],
            Self::ReserveAsked
            | Self::Rejected
            | Self::ReleaseAsked
            | Self::ReleaseForced
            | Self::Approved
            | Self::Canceled
            | Self::Revoked
            | Self::Completed
            | Self::Fulfilled
            | Self::Retried
            | Self::Adopted
            | Self::CancelIgnored
            | Self::AmendmentRefused
            | Self::Expired
            | Self::ConfirmRefused
            | Self::Shipped
            | Self::ShippedInFull
            | Self::Returned
            | Self::BackorderFilled => &[],
        }
    }
}

/// The facts that stand.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum State {
    /// Known from adoption alone: no reserve has been decided.
    Open,
    Reserving,
    Held,
    Approved,
    Fulfilled,
    Releasing,
    Released,
    Rejected,
}

impl State {
    /// The states in which some line can be held.
    pub const HOLDING: [Self; 4] = [Self::Reserving, Self::Held, Self::Approved, Self::Releasing];
    /// The states in which some line has yet to move.
    pub const PENDING: [Self; 2] = [Self::Reserving, Self::Releasing];

    /// Whether a reserve is answered as granted.
    pub fn is_granted(self) -> bool {
        matches!(self, Self::Held | Self::Approved | Self::Fulfilled)
    }

    /// Whether a reserve is refused.
    pub fn is_turned_down(self) -> bool {
        matches!(self, Self::Rejected | Self::Released)
    }
}

impl Facts {
    pub fn has(self, fact: Fact) -> bool {
        self.0 & 1 << fact as u32 != 0
    }

    pub fn with(self, fact: Fact) -> Self {
        let undone = fact.undoes().iter().fold(0, |undone, fact| undone | 1 << *fact as u32);
        Self(self.0 & !undone | 1 << fact as u32)
    }

    pub fn is_canceled(self) -> bool {
        self.has(Fact::Canceled) || self.has(Fact::Revoked)
    }

    /// Whether it was told to ship whatever is left. No revision reopens that.
    pub fn is_closed(self) -> bool {
        self.has(Fact::Completed) || self.has(Fact::Fulfilled)
    }

    /// Whether it was ended in a way that an approval does not undo.
    pub fn is_ended(self) -> bool {
        self.is_canceled() || self.has(Fact::ReleaseForced)
    }

    /// The state that they call for, whether or not the lines have got there.
    pub fn target(self) -> State {
        // A shipment that an expiry overtook takes its own units, and no more.
        let is_shipping = self.has(Fact::Shipped) && !self.has(Fact::Expired);
        if self.is_closed() || self.has(Fact::ShippedInFull) {
            State::Fulfilled
        } else if self.is_ended() {
            State::Released
        } else if self.has(Fact::Approved) || self.has(Fact::Confirmed) || is_shipping {
            State::Approved
        } else if self.has(Fact::Rejected) {
            State::Rejected
        } else if self.has(Fact::ReleaseAsked) || self.has(Fact::Expired) {
            State::Released
        } else if self.has(Fact::ReserveAsked) || self.has(Fact::Amended) {
            State::Held
        } else {
            State::Open
        }
    }
}
