//! One line of an order: how many units it wants, where they are, and how they move.

use strum::{EnumString, IntoStaticStr};

use super::State;
use crate::domain::{LocationCode, Place, ProductId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub product: ProductId,
    /// None, once a revision has taken the product out.
    pub wanted: u32,
    /// Those that are backordered included.
    pub held: u32,
    pub shipped: u32,
    /// Its product was missing when these had to be taken, so they stay until it is back.
    pub void: u32,
    /// Of the units that are none of those three, the ones that were held and given back.
    pub freed: u32,
    /// Of those that have shipped, the ones that the customer sent back.
    pub returned: u32,
    /// Its units at locations other than `main`, by their codes.
    pub away: Vec<Share>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub location: LocationCode,
    pub held: u32,
    /// Shipped from there, and not returned.
    pub out: u32,
}

/// A line in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LineState {
    Free,
    Held,
    #[strum(serialize = "returned")]
    Freed,
    Shipped,
    Void,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Move {
    Take,
    #[strum(serialize = "return")]
    Free,
    Ship,
    TakeAndShip,
    /// Ships units that a shelf count has already found gone: the hold ends, and on hand stays.
    ShipCounted,
    /// A customer's return, which is on hand again.
    Restock,
    /// One that is not: it is spoilt, its product is missing, or a count had already found it.
    TakeBack,
    /// The line moved and no stock did: its product is missing, or a count had seen it all.
    Stay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineMove {
    /// Its place among the order's lines.
    pub line: usize,
    pub made: Move,
    pub location: LocationCode,
    pub units: u32,
}

impl Move {
    /// Where it takes the product's units from, and to.
    pub fn places(self) -> (Place, Place) {
        match self {
            Self::Take => (Place::Available, Place::Held),
            Self::Free | Self::ShipCounted => (Place::Held, Place::Available),
            Self::Ship => (Place::Held, Place::Gone),
            Self::TakeAndShip => (Place::Available, Place::Gone),
            Self::Restock => (Place::Gone, Place::Available),
            Self::TakeBack | Self::Stay => (Place::Available, Place::Available),
        }
    }
}

impl Line {
    pub fn new(product: ProductId, wanted: u32) -> Self {
        Self {
            product,
            wanted,
            held: 0,
            shipped: 0,
            void: 0,
            freed: 0,
            returned: 0,
            away: Vec::new(),
        }
    }

    /// `owed` is what its order is owed of the product, which is held at no location.
    pub fn share(&self, location: LocationCode, owed: u32) -> Share {
        if !location.is_main() {
            let found = self.away.iter().find(|share| share.location == location);
            return found.copied().unwrap_or(Share { location, ..Share::default() });
        }
        let rest = |all: u32, part: fn(&Share) -> u32| {
            all.saturating_sub(self.away.iter().map(part).sum())
        };
        let held = rest(self.held.saturating_sub(owed), |share| share.held);
        Share { location, held, out: rest(self.shipped - self.returned, |share| share.out) }
    }

    /// The units that can still ship.
    pub fn unshipped(&self) -> u32 {
        self.wanted.saturating_sub(self.shipped).saturating_sub(self.void)
    }

    /// No fewer than have shipped. Void units are the first to go.
    pub(super) fn want(&mut self, units: u32) {
        self.void = self.void.saturating_sub(self.wanted.saturating_sub(units));
        self.wanted = units;
        self.freed = self.freed.min(self.untaken());
    }

    /// The units that it wants and does not have.
    pub fn untaken(&self) -> u32 {
        self.unshipped().saturating_sub(self.held)
    }

    pub fn state(&self) -> LineState {
        let states = [
            (self.held, LineState::Held),
            (self.shipped, LineState::Shipped),
            (self.void, LineState::Void),
            (self.freed, LineState::Freed),
        ];
        states.into_iter().find(|(units, _)| *units > 0).map_or(LineState::Free, |(_, state)| state)
    }

    /// The moves that it has yet to make, for its order to reach `target`.
    pub fn pending(&self, target: State) -> impl Iterator<Item = (Move, u32)> + use<> {
        let none = (Move::Stay, 0);
        let moves = match target {
            State::Held | State::Approved => [
                (Move::Take, self.untaken()),
                (Move::Free, self.held.saturating_sub(self.unshipped())),
            ],
            State::Fulfilled => [(Move::Ship, self.held), (Move::TakeAndShip, self.untaken())],
            State::Released | State::Rejected => [(Move::Free, self.held), none],
            State::Open | State::Reserving | State::Releasing => [none, none],
        };
        moves.into_iter().filter(|(_, units)| *units > 0)
    }

    pub fn is_pending(&self, target: State) -> bool {
        self.pending(target).next().is_some()
    }

    /// Without a product, what would be taken becomes void. For a return, `at` is where the goods left from.
    pub fn make(&mut self, made: Move, units: u32, at: LocationCode, has_product: bool) {
        let (held, out) = (self.held, self.shipped - self.returned);
        match made {
            Move::Take | Move::TakeAndShip if !has_product => self.void += units,
            Move::Take => self.held += units,
            Move::TakeAndShip => self.shipped += units,
            Move::Restock | Move::TakeBack => self.returned += units,
            Move::Free => (self.held, self.freed) = (self.held - units, self.freed + units),
            Move::Ship | Move::ShipCounted => {
                (self.held, self.shipped) = (self.held - units, self.shipped + units)
            }
            Move::Stay => {}
        }
        self.freed = self.freed.min(self.untaken());
        if !at.is_main() {
            let before = self.share(at, 0);
            let (held, out) =
                (before.held + self.held - held, before.out + (self.shipped - self.returned) - out);
            self.away.retain(|share| share.location != at);
            self.away.extend((held > 0 || out > 0).then_some(Share { location: at, held, out }));
            self.away.sort_by_key(|share| share.location);
        }
    }
}
