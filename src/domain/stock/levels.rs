//! One product's units. Its totals and its other locations are kept, and `main` is what they leave.

use jiff::{SignedDuration, Timestamp};

use super::{Counts, Location, LocationCode, QuantityRange, RecentQuantities, Shelf};
use crate::domain::{Code, MAX_UNITS, ProductId, Refusal};

/// How long a form may stay open with the quantity that it read.
const MAX_FORM_AGE: SignedDuration = SignedDuration::from_hours(24);

/// Where a unit can be. Those that are available or held are on hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Where deliveries come from, and losses go.
    Outside,
    Available,
    Held,
    /// With a customer.
    Gone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stock {
    /// On hand at the sellable locations, less held: available when above zero, a shortfall when
    /// below. Being one number is what makes units that come in pay off a shortfall first.
    pub balance: i64,
    /// The sum of the ledger's held units.
    pub held: i64,
    /// The part of that which was backordered, and whose orders have yet to be told that it came.
    /// It is held at no location.
    pub owed: i64,
    /// A copy of the product's setting, so that an order need not read its record.
    pub backorder_limit: i64,
    /// Backorders are numbered as they are taken. None that is owed has a lower ticket than the oldest.
    pub oldest_ticket: i64,
    pub next_ticket: i64,
    /// Whether the journal has its opening stock. Another program may have created the product.
    pub in_journal: bool,
    /// How far another program has moved the quantity since the books last agreed with it.
    pub unexplained: i64,
    /// When it was created, unless that was without stock.
    pub opened_at: Option<Timestamp>,
    /// Those of `main`.
    pub counts: Counts,
    /// At the other locations, by their codes.
    pub shelves: Vec<Shelf>,
    /// When an update last overwrote the quantity.
    pub set_at: Option<Timestamp>,
    /// When units last moved, if any have since the quantity was created or set.
    pub moved_at: Option<Timestamp>,
    pub recent_quantities: RecentQuantities,
}

impl Stock {
    pub fn of(balance: i64) -> Self {
        Self { balance, ..Self::default() }
    }

    pub fn available(&self) -> i64 {
        self.balance.max(0)
    }

    pub fn shortfall(&self) -> i64 {
        (-self.balance).max(0)
    }

    pub fn on_hand(&self) -> i64 {
        let unsellable = self.shelves.iter().filter(|shelf| !shelf.sellable);
        self.balance + self.held + unsellable.map(|shelf| shelf.on_hand).sum::<i64>()
    }

    fn shelf(&self, location: LocationCode) -> Option<&Shelf> {
        self.shelves.iter().find(|shelf| shelf.location == location)
    }

    pub fn on_hand_at(&self, location: LocationCode) -> i64 {
        if location.is_main() {
            return self.on_hand() - self.shelves.iter().map(|shelf| shelf.on_hand).sum::<i64>();
        }
        self.shelf(location).map_or(0, |shelf| shelf.on_hand)
    }

    pub fn held_at(&self, location: LocationCode) -> i64 {
        if location.is_main() {
            return self.held
                - self.owed
                - self.shelves.iter().map(|shelf| shelf.held).sum::<i64>();
        }
        self.shelf(location).map_or(0, |shelf| shelf.held)
    }

    /// On hand less held. It is below zero where the location is short.
    pub fn free_at(&self, location: LocationCode) -> i64 {
        self.on_hand_at(location) - self.held_at(location)
    }

    /// What can be taken from there without making the location or the product short.
    pub fn takeable_at(&self, location: Location) -> i64 {
        let free = self.free_at(location.code).max(0);
        if location.sellable { free.min(self.available()) } else { free }
    }

    /// What an order can have there.
    pub fn available_at(&self, location: Location) -> i64 {
        if location.sellable { self.takeable_at(location) } else { 0 }
    }

    /// `main`, and every other that it has ever been at.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        let other =
            |shelf: &Shelf| Location { sellable: shelf.sellable, ..Location::new(shelf.location) };
        [Location::MAIN].into_iter().chain(self.shelves.iter().map(other))
    }

    pub fn counts_at(&self, location: LocationCode) -> &Counts {
        static NEVER: Counts = Counts { times: Vec::new(), sent_at: None };
        let elsewhere = || self.shelf(location).map_or(&NEVER, |shelf| &shelf.counts);
        if location.is_main() { &self.counts } else { elsewhere() }
    }

    /// The last count of any location.
    pub fn counted_at(&self) -> Option<Timestamp> {
        self.shelves
            .iter()
            .map(|shelf| &shelf.counts)
            .chain([&self.counts])
            .filter_map(Counts::last)
            .max()
    }

    /// The most that a new order can have, with backorders.
    pub fn orderable(&self) -> i64 {
        (self.balance + self.backorder_limit).max(0)
    }

    /// The part of the shortfall that backorders do not explain.
    pub fn oversold(&self) -> i64 {
        (self.shortfall() - self.owed).max(0)
    }

    /// Of the units that are owed, those that have come in. Any other shortfall is paid first.
    pub fn owed_and_here(&self) -> i64 {
        (self.owed - self.shortfall()).max(0)
    }

    pub fn has_backorders_to_fill(&self) -> bool {
        self.owed_and_here() > 0 && self.oldest_ticket < self.next_ticket
    }

    /// Takes a new backorder of these units, or with a minus sign, owes that many no longer.
    pub(crate) fn owe(&mut self, units: i64) {
        self.owed += units;
        self.next_ticket += i64::from(units > 0);
        if self.owed == 0 {
            self.oldest_ticket = self.next_ticket;
        }
    }

    /// What the product's journal must add up to.
    pub fn journal_total(&self) -> i64 {
        if self.in_journal { self.on_hand() - self.unexplained } else { 0 }
    }

    /// Moves units from one place to another, at this location.
    pub fn shift(&mut self, location: Location, units: i64, (from, to): (Place, Place)) {
        let change = |place| units * (i64::from(to == place) - i64::from(from == place));
        let (available, held) = (change(Place::Available), change(Place::Held));
        self.balance += if location.sellable { available } else { 0 };
        self.held += held;
        if !location.code.is_main() && (available, held) != (0, 0) {
            let shelf = self.shelf_mut(location);
            (shelf.on_hand, shelf.held) = (shelf.on_hand + available + held, shelf.held + held);
        }
    }

    pub(crate) fn counts_mut(&mut self, location: Location) -> &mut Counts {
        if location.code.is_main() {
            &mut self.counts
        } else {
            &mut self.shelf_mut(location).counts
        }
    }

    fn shelf_mut(&mut self, Location { code, sellable, .. }: Location) -> &mut Shelf {
        let place = self.shelves.partition_point(|shelf| shelf.location < code);
        if self.shelves.get(place).is_none_or(|shelf| shelf.location != code) {
            self.shelves.insert(place, Shelf { location: code, sellable, ..Shelf::default() });
        }
        &mut self.shelves[place]
    }

    /// The count, update or opening stock that makes a count there at this time stale.
    pub(crate) fn newer_than(
        &self,
        location: LocationCode,
        counted_at: Timestamp,
    ) -> Option<Timestamp> {
        self.counts_at(location)
            .last()
            .max(self.set_at)
            .max(self.opened_at)
            .filter(|last| counted_at < *last)
    }

    /// When units last moved, if that was in the last 24 hours and since the quantity was set.
    pub(crate) fn get_recent_movement(&self, now: Timestamp) -> Option<Timestamp> {
        self.moved_at.filter(|moved_at| now.duration_since(*moved_at) < MAX_FORM_AGE)
    }

    /// Whether the product may have had `quantity` available in that same period.
    pub(crate) fn may_have_had_quantity(&self, quantity: i64, now: Timestamp) -> bool {
        self.get_recent_movement(now).is_some_and(|moved_at| {
            self.recent_quantities.contains(quantity, self.available(), moved_at, now)
        })
    }

    /// Records that units have just moved, and that `previous_quantity` were available before.
    pub(crate) fn record_movement(&mut self, previous_quantity: i64, now: Timestamp) {
        if let Some(moved_at) = self.get_recent_movement(now) {
            self.recent_quantities.record_change(
                previous_quantity,
                self.available(),
                moved_at,
                now,
            );
        } else {
            let range = QuantityRange::from_quantity(previous_quantity);
            self.recent_quantities = RecentQuantities::from_range(range);
        }
        self.moved_at = self.moved_at.max(Some(now));
    }

    /// For when the quantity is created or set.
    pub(crate) fn clear_movements(&mut self) {
        (self.moved_at, self.recent_quantities) = (None, RecentQuantities::default());
    }

    /// Units cannot leave before the opening stock, or reports for the time between would be negative.
    pub(crate) fn clamp_departure_time(&self, time: Timestamp, now: Timestamp) -> Timestamp {
        self.opened_at.map_or(time, |opened_at| time.max(opened_at.min(now)))
    }

    pub(crate) fn check_room(&self, product: ProductId, change: i64) -> Result<(), Refusal> {
        if change <= 0 || self.on_hand().max(self.balance) + change <= MAX_UNITS {
            return Ok(());
        }
        let reason = format!("Product {product} cannot have more than {MAX_UNITS} units on hand.");
        Err(Refusal::new(Code::InvalidProductQuantity, reason))
    }
}
