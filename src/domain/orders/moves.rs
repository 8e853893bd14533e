//! Moves a draft's units, and chooses the locations for that.

use std::rc::Rc;

use jiff::Timestamp;

use super::{
    Backorder, Fact, Line, LineMove, Move, Order, Share,
    draft::Draft,
    picking::{Origin, Pick, PickRequest, pick_units},
};
use crate::domain::{
    Bug, EntryKind, JournalEntry, Location, LocationCode, Place, ProductId, Set, Stock,
    decision::Posting, stock::allocate,
};

/// Some units of the line in a place, going one way at one location.
#[derive(Clone, Copy)]
struct Shift {
    place: usize,
    made: Move,
    units: u32,
    location: Location,
    /// The change in what is owed. Such units are at no location, which is entered as `main`.
    owed: i64,
    /// It counts where goods come or go.
    happened: Timestamp,
}

impl<'a> Draft<'a> {
    fn line(&self, place: usize) -> Result<&Line, Bug> {
        self.order.lines.get(place).ok_or_else(|| Bug("a move has no line".into()))
    }

    fn stock(&self, place: usize) -> Result<Option<&'a Stock>, Bug> {
        self.books.stocks.get(&self.line(place)?.product)
    }

    /// Its shares at every location, by priority.
    fn shares(&self, place: usize) -> Result<Vec<(Location, Share)>, Bug> {
        let line = self.line(place)?;
        let owed = self.order.owed_of(line.product);
        let shares =
            self.books.locations.iter().map(|location| (location, line.share(location.code, owed)));
        Ok(shares.filter(|(_, share)| share.held > 0 || share.out > 0).collect())
    }

    /// Where the order may take units, the best first: those that it uses already come before others.
    fn get_source_locations(&self) -> Rc<[Location]> {
        let list_sources = || {
            let is_allowed =
                |location: &Location| self.order.location.is_none_or(|own| own == location.code);
            let mut sources: Vec<_> = self.books.locations.sellable().filter(is_allowed).collect();
            if sources.len() > 1 && self.order.lines.iter().any(|line| line.held > 0) {
                let allocations = self.order.allocations().into_iter();
                let used: Set<_> = allocations.map(|(_, code, _)| code).collect();
                sources.sort_by_key(|source| !used.contains(&source.code));
            }
            sources.into()
        };
        self.source_locations.get_or_init(list_sources).clone()
    }

    fn shift(&self, place: usize, made: Move, units: u32, location: Location) -> Shift {
        Shift { place, made, units, location, owed: 0, happened: self.request.now }
    }

    /// Takes units for the lines in these places, all in one choice of locations. `made` says whether
    /// to hold them or to ship them.
    pub fn take(
        &mut self,
        lines: &[(usize, u32)],
        made: Move,
        happened: Timestamp,
    ) -> Result<(), Bug> {
        let (mut places, mut wanted, mut unplaced) = (Vec::new(), Vec::new(), Vec::new());
        for &(place, units) in lines {
            let nowhere =
                |units| Shift { happened, ..self.shift(place, made, units, Location::MAIN) };
            let Some(stock) = self.stock(place)? else {
                unplaced.push(nowhere(units));
                continue;
            };
            if made == Move::TakeAndShip && stock.available() < units.into() {
                self.ship(place, units, None, happened)?;
                continue;
            }
            // A sold order takes its units even beyond the limit, but that is no backorder.
            let may_backorder = made == Move::Take
                && self.order.location.is_none()
                && stock.orderable() >= units.into();
            let owed = u32::try_from(i64::from(units) - stock.available())
                .ok()
                .filter(|_| may_backorder)
                .unwrap_or(0);
            unplaced.push(Shift { owed: owed.into(), ..nowhere(owed) });
            places.push(place);
            wanted.push((stock, units - owed));
        }
        for (index, location, units) in allocate(&self.get_source_locations(), &wanted) {
            self.make(Shift { happened, ..self.shift(places[index], made, units, location) })?;
        }
        unplaced.into_iter().try_for_each(|shift| self.make(shift))
    }

    /// The units that were never there go first, and then those at the last location.
    pub fn free(&mut self, place: usize, mut units: u32) -> Result<(), Bug> {
        let owed = self.order.owed_of(self.line(place)?.product).min(units);
        self.make(Shift {
            owed: -i64::from(owed),
            ..self.shift(place, Move::Free, owed, Location::MAIN)
        })?;
        units -= owed;
        for (location, share) in self.shares(place)?.into_iter().rev() {
            self.make(self.shift(place, Move::Free, share.held.min(units), location))?;
            units -= share.held.min(units);
        }
        Ok(())
    }

    /// Frees all that the order holds at locations other than `kept`, backorders included.
    pub fn free_away_from(&mut self, kept: LocationCode) -> Result<(), Bug> {
        for index in 0..self.order.lines.len() {
            self.free(index, self.order.owed_of(self.line(index)?.product))?;
            for (location, share) in self.shares(index)? {
                if location.code != kept {
                    self.make(self.shift(index, Move::Free, share.held, location))?;
                }
            }
        }
        Ok(())
    }

    /// Ships `quantity` units of the line at `index`, from the locations that `pick_units` chooses.
    pub fn ship(
        &mut self,
        index: usize,
        quantity: u32,
        from: Option<Location>,
        happened: Timestamp,
    ) -> Result<(), Bug> {
        let product = self.line(index)?.product;
        let shares = self.shares(index)?.into_iter();
        let request = PickRequest {
            product,
            quantity,
            allocations: shares.map(|(location, share)| (location, share.held)).collect(),
            backordered_quantity: self.order.owed_of(product),
            sources: &self.get_source_locations(),
            from,
            happened,
        };
        let (picks, missing_units) = pick_units(self.stock(index)?, request);
        self.missing_units = self.missing_units.or(missing_units);
        for Pick { origin, location, quantity } in picks {
            let shift =
                |made, location| Shift { happened, ..self.shift(index, made, quantity, location) };
            match origin {
                Origin::Allocated(allocated) => {
                    self.ship_from(shift(Move::Ship, allocated), location)
                }
                Origin::Backordered => {
                    let owed = -i64::from(quantity);
                    self.ship_from(Shift { owed, ..shift(Move::Ship, Location::MAIN) }, location)
                }
                Origin::Unreserved => self.make(shift(Move::TakeAndShip, location)),
            }?;
        }
        Ok(())
    }

    fn ship_from(&mut self, held: Shift, from: Location) -> Result<(), Bug> {
        if from.code == held.location.code {
            return self.make(held);
        }
        self.make(Shift { made: Move::Free, ..held })?;
        self.make(Shift { made: Move::TakeAndShip, location: from, owed: 0, ..held })
    }

    /// Takes shipped units back, to `to` or else to where they left from. `made` says whether they are restocked.
    pub fn take_back(
        &mut self,
        (place, mut units): (usize, u32),
        made: Move,
        to: Option<Location>,
        happened: Timestamp,
    ) -> Result<(), Bug> {
        let mut shares = self.shares(place)?;
        shares.sort_by_key(|(location, _)| Some(*location) != to);
        for (location, share) in shares {
            let back =
                Shift { happened, ..self.shift(place, made, share.out.min(units), location) };
            self.enter(back, to.unwrap_or(location))?;
            units -= back.units;
        }
        Ok(())
    }

    /// Has the backorder with this ticket hold units that have come, at that location.
    pub fn fill(&mut self, product: ProductId, ticket: i64, location: Location, units: u32) {
        let order = self.order.to_mut();
        let indexes = order.find_backorders(product);
        for backorder in order.backorders[indexes].iter_mut().filter(|one| one.ticket == ticket) {
            backorder.units -= units;
        }
        order.backorders.retain(|backorder| backorder.units > 0);
        for (made, location, owed) in
            [(Move::Free, Location::MAIN, -i64::from(units)), (Move::Take, location, 0)]
        {
            for line in order.lines.iter_mut().filter(|line| line.product == product) {
                line.make(made, units, location.code, true);
            }
            self.postings.push(Posting {
                product,
                location,
                units,
                places: made.places(),
                owed,
                entry: None,
            });
        }
    }

    /// The stock of a product, after what this draft has done to it.
    pub fn stocks_after(&self) -> impl Iterator<Item = (ProductId, Stock)> {
        self.postings.chunk_by(|a, b| a.product == b.product).filter_map(|postings| {
            let product = postings.first()?.product;
            let mut stock = self.books.stocks.peek(&product)?.clone();
            postings.iter().for_each(|one| stock.shift(one.location, one.units.into(), one.places));
            Some((product, stock))
        })
    }

    fn make(&mut self, shift: Shift) -> Result<(), Bug> {
        self.enter(shift, shift.location)
    }

    /// Stock moves at `location`, which for a return need not be where the line has the units.
    fn enter(&mut self, shift: Shift, location: Location) -> Result<(), Bug> {
        let Shift { place, made: wanted, units, owed, happened, .. } = shift;
        if units == 0 {
            return Ok(());
        }
        if self.order.steps.len() == self.known_steps {
            self.add_step(Fact::Retried, None);
        }
        let (stock, product, request) =
            (self.stock(place)?, self.line(place)?.product, self.request);
        let order = self.order.to_mut();
        order.lines[place].make(wanted, units, shift.location.code, stock.is_some());
        if owed != 0 {
            change_backorders(order, product, stock.map_or(0, |stock| stock.next_ticket), owed);
        }
        let step = order.steps.last_mut().ok_or_else(|| Bug("a move has no step".into()))?;

        let goods = match wanted.places() {
            (_, Place::Gone) => Some((EntryKind::Shipped, -i64::from(units))),
            (Place::Gone, _) => Some((EntryKind::Returned, units.into())),
            _ => None,
        };
        if goods.is_some() || wanted == Move::TakeBack {
            step.happened = Some(happened);
            step.actor.clone_from(&request.command.actor);
        }
        let entry = stock.zip(goods).map(|(stock, (kind, units))| JournalEntry {
            order: Some(order.id.clone()),
            reference: step
                .instruction
                .as_ref()
                .and_then(|instruction| instruction.parcel())
                .cloned(),
            // The order's step has it.
            message_id: None,
            ..request.goods(kind, units, happened, stock, location.code)
        });
        let was_seen = entry.as_ref().is_some_and(|entry| entry.seen_by_count.is_some());
        let made =
            if stock.is_some() && !was_seen { wanted } else { without_goods(wanted, was_seen) };
        step.moves.push(LineMove { line: place, made, location: location.code, units });
        if stock.is_some() && wanted != Move::TakeBack {
            let (places, entry) = (made.places(), entry.map(Box::new));
            self.postings.push(Posting { product, location, units, places, owed, entry });
        }
        Ok(())
    }
}

/// What a move comes to where its product is missing, or a count has already seen it.
fn without_goods(wanted: Move, was_seen: bool) -> Move {
    match wanted {
        Move::Ship if was_seen => Move::ShipCounted,
        Move::Restock | Move::TakeBack => Move::TakeBack,
        Move::Take
        | Move::Free
        | Move::Ship
        | Move::TakeAndShip
        | Move::ShipCounted
        | Move::Stay => Move::Stay,
    }
}

/// More takes a new ticket. Less comes off the newest.
fn change_backorders(order: &mut Order, product: ProductId, ticket: i64, owed: i64) {
    let mut units = u32::try_from(owed.unsigned_abs()).unwrap_or(u32::MAX);
    let indexes = order.find_backorders(product);
    if owed > 0 {
        return order.backorders.insert(indexes.end, Backorder { product, ticket, units });
    }
    for index in indexes.rev() {
        let backorder = &mut order.backorders[index];
        let taken = units.min(backorder.units);
        (backorder.units, units) = (backorder.units - taken, units - taken);
        if backorder.units == 0 {
            order.backorders.remove(index);
        }
    }
}
