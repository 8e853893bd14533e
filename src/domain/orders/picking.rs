//! Chooses the locations from which the units of one order line ship.
//!
//! Units ship from where they are allocated. Where a count has left that location short, they ship
//! from one that has unreserved units instead, so that no location goes below zero while another
//! keeps goods that have left.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::domain::{Location, LocationCode, ProductId, Stock};

pub struct PickRequest<'a> {
    pub product: ProductId,
    pub quantity: u32,
    /// The line's reserved quantity at each location, by priority.
    pub allocations: Vec<(Location, u32)>,
    pub backordered_quantity: u32,
    /// The locations that the order may use, the preferred first.
    pub sources: &'a [Location],
    /// The location that the sender says the goods left from.
    pub from: Option<Location>,
    pub happened: Timestamp,
}

/// What the line had of the picked units before they shipped.
#[derive(Clone, Copy)]
pub enum Origin {
    Allocated(Location),
    Backordered,
    /// Nothing: a cancel or an expiry overtook the shipment.
    Unreserved,
}

pub struct Pick {
    pub origin: Origin,
    pub location: Location,
    pub quantity: u32,
}

/// Units that were picked although they are not on hand for the order.
#[derive(Clone, Copy)]
pub struct MissingUnits {
    pub product: ProductId,
    pub quantity: u32,
    /// The location that lacks them, or `None` if they are backordered.
    pub location: Option<LocationCode>,
}

/// Always picks the whole `request.quantity`. `stock` is `None` for a product that was deleted.
pub fn pick_units(
    stock: Option<&Stock>,
    mut request: PickRequest,
) -> (Vec<Pick>, Option<MissingUnits>) {
    request.allocations.sort_by_key(|(location, _)| Some(*location) != request.from);
    let get_deficit = |location: &Location| match stock {
        // A count that has already seen the shipment leaves the location short by these very units.
        Some(stock)
            if request.from.is_none() && !is_counted(stock, *location, request.happened) =>
        {
            clamp_quantity(-stock.free_at(location.code))
        }
        Some(_) | None => 0,
    };
    let allocations = request.allocations.iter().map(|(location, quantity)| {
        (Origin::Allocated(*location), *quantity, get_deficit(location).min(*quantity))
    });
    let covered =
        allocations.clone().map(|(origin, quantity, deficit)| (origin, quantity - deficit, true));
    let uncovered = allocations
        .map(|(origin, _, deficit)| (origin, deficit))
        .chain([
            (Origin::Backordered, request.backordered_quantity),
            (Origin::Unreserved, u32::MAX),
        ])
        .map(|(origin, quantity)| (origin, quantity, false));

    let mut picker = Picker { request: &request, picks: Vec::new(), missing_units: None };
    let mut remaining = request.quantity;
    for (origin, quantity, is_covered) in covered.chain(uncovered) {
        let quantity = quantity.min(remaining);
        remaining -= quantity;
        match stock {
            _ if quantity == 0 => {}
            Some(stock) => picker.pick_quantity(stock, origin, quantity, is_covered),
            None => {
                picker.add_pick(origin, origin.get_location().unwrap_or(Location::MAIN), quantity)
            }
        }
    }
    (picker.picks, picker.missing_units)
}

impl Origin {
    fn get_location(self) -> Option<Location> {
        match self {
            Self::Allocated(location) => Some(location),
            Self::Backordered | Self::Unreserved => None,
        }
    }
}

struct Picker<'a> {
    request: &'a PickRequest<'a>,
    picks: Vec<Pick>,
    missing_units: Option<MissingUnits>,
}

impl Picker<'_> {
    /// `is_covered` says that the location of `origin` has these units besides all that other
    /// orders have reserved there.
    fn pick_quantity(&mut self, stock: &Stock, origin: Origin, quantity: u32, is_covered: bool) {
        let PickRequest { sources, from, .. } = *self.request;
        if matches!(origin, Origin::Backordered) && stock.shortfall() > 0 {
            self.record_missing(quantity, None);
        }
        let own_location = from.or(origin.get_location());
        let mut remaining = quantity;
        if from.is_none() && !is_covered {
            remaining = self.pick_up_to(origin, sources, remaining, |picker, location| {
                let is_reallocated = |pick: &Pick| pick.origin.get_location() != Some(location);
                stock.free_at(location.code) - picker.sum_picked(location, is_reallocated)
            });
        }
        let get_on_hand = |picker: &Self, location: Location| {
            if is_counted(stock, location, picker.request.happened) {
                return i64::MAX;
            }
            stock.on_hand_at(location.code) - picker.sum_picked(location, |_| true)
        };
        let fallback = own_location.or(sources.first().copied()).unwrap_or(Location::MAIN);
        let permitted = if own_location.is_some() { own_location.as_slice() } else { sources };
        remaining = self.pick_up_to(origin, permitted, remaining, get_on_hand);
        if remaining > 0 {
            self.record_missing(remaining, Some(fallback.code));
        }
        // The goods left from somewhere, and most likely from where other orders have them reserved.
        if from.is_none() {
            remaining = self.pick_up_to(origin, sources, remaining, get_on_hand);
        }
        self.add_pick(origin, fallback, remaining);
    }

    /// Picks from the location with the most first, and returns the quantity that none could supply.
    fn pick_up_to(
        &mut self,
        origin: Origin,
        locations: &[Location],
        mut remaining: u32,
        get_capacity: impl Fn(&Self, Location) -> i64,
    ) -> u32 {
        while remaining > 0 {
            let capacities = locations.iter().map(|location| {
                (*location, clamp_quantity(get_capacity(self, *location)).min(remaining))
            });
            let best = capacities.min_by_key(|(_, quantity)| Reverse(*quantity));
            let Some((location, quantity @ 1..)) = best else { break };
            self.add_pick(origin, location, quantity);
            remaining -= quantity;
        }
        remaining
    }

    fn sum_picked(&self, location: Location, predicate: impl Fn(&Pick) -> bool) -> i64 {
        let picks = self.picks.iter().filter(|pick| pick.location == location && predicate(pick));
        picks.map(|pick| i64::from(pick.quantity)).sum()
    }

    fn add_pick(&mut self, origin: Origin, location: Location, quantity: u32) {
        self.picks.extend((quantity > 0).then_some(Pick { origin, location, quantity }));
    }

    fn record_missing(&mut self, quantity: u32, location: Option<LocationCode>) {
        let product = self.request.product;
        self.missing_units.get_or_insert(MissingUnits { product, quantity, location });
    }
}

/// Whether a count of `location` already includes what happened at `time`.
fn is_counted(stock: &Stock, location: Location, time: Timestamp) -> bool {
    stock.counts_at(location.code).that_saw(time).is_some()
}

fn clamp_quantity(quantity: i64) -> u32 {
    u32::try_from(quantity.max(0)).unwrap_or(u32::MAX)
}
