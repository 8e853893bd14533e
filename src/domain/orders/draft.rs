//! A handler's decision about one order, as it is being made. It works on a copy of the order, and
//! changes nothing in the books.
//!
//! This is where one product is retried by itself: a line whose product is set aside stays where
//! it is, the others move, and a later command moves only what is left.

use std::{borrow::Cow, cell::OnceCell, rc::Rc};

use super::{
    Fact, Instruction, InstructionId, Line, Lines, MAX_INSTRUCTIONS, Move, Order, State, Step,
    facts::Facts,
    instruction::{MAX_LISTED_LINES, MAX_PRODUCTS},
    picking::MissingUnits,
};
use crate::domain::{
    Action, Answer, Books, Bug, Code, Hold, Key, Location, LocationCode, Map, OrderId, Outcome,
    ProductId, Refusal, Set, Sku, Stock, Wait,
    decision::{Decided, Decision, Effect, OrderEffect, Posting, Stop},
    request::Request,
    stock::{Supply, supply},
};

pub struct Draft<'a> {
    pub books: &'a Books,
    pub request: &'a Request<'a>,
    /// With what this command has done to it so far.
    pub order: Cow<'a, Order>,
    pub facts: Facts,
    pub postings: Vec<Posting>,
    /// How many steps it had before this command.
    pub known_steps: usize,
    was_owed: bool,
    /// Cached by `get_source_locations`, which is called for each line and reads all of them.
    pub(super) source_locations: OnceCell<Rc<[Location]>>,
    /// The first units that this command has shipped without their being on hand for this order.
    pub(super) missing_units: Option<MissingUnits>,
}

impl<'a> Draft<'a> {
    pub fn new(books: &'a Books, request: &'a Request, id: &OrderId) -> Result<Self, Bug> {
        let stored = books.ledger.get(id)?;
        let order = stored.map_or_else(|| Cow::Owned(Order::new(id.clone())), Cow::Borrowed);
        let (facts, known_steps, was_owed) =
            (order.facts(), order.steps.len(), !order.backorders.is_empty());
        Ok(Self {
            books,
            request,
            order,
            facts,
            postings: Vec::new(),
            known_steps,
            was_owed,
            source_locations: OnceCell::new(),
            missing_units: None,
        })
    }

    /// Adds a fact, unless it is known.
    pub fn learn(&mut self, fact: Fact) {
        if !self.facts.has(fact) {
            self.add_step(fact, None);
        }
    }

    /// Later moves are put down to this step.
    pub fn add_step(&mut self, fact: Fact, instruction: Option<Instruction>) {
        self.facts = self.facts.with(fact);
        let is_release = matches!(fact, Fact::ReleaseAsked | Fact::ReleaseForced);
        self.order.to_mut().steps.push(Step {
            message_id: self.request.command.message_id.clone(),
            actor: self.request.command.actor.as_ref().filter(|_| is_release).cloned(),
            instruction: instruction.map(Box::new),
            ..Step::new(fact, self.request.now)
        });
    }

    pub fn refusal(&self, code: Code, why: &str) -> Refusal {
        Refusal::new(code, format!("Order {} {why}.", self.order.id))
    }

    pub fn conflict(&self) -> Outcome {
        let why = "is on record with other products or quantities";
        Outcome::Invalid(self.refusal(Code::OrderConflict, why))
    }

    /// For a refusal that is kept with the order: the id that stands in for a SKU means nothing later.
    pub fn respelt(&self, mut refusal: Refusal) -> Refusal {
        self.request.command.skus.respell(&mut refusal.reason);
        refusal
    }

    /// Whether the command lists just what the order wants now.
    pub fn is_wanted(&self, lines: &Lines) -> bool {
        self.order.units(|line| line.wanted) == *lines
            || self.order.content().is_same_as(&self.request.lines_content())
    }

    /// Makes these the order's lines, under the names that the command has for them.
    pub fn want(&mut self, lines: &Lines) {
        let order = self.order.to_mut();
        let places = order.places();
        order.lines.iter_mut().for_each(|line| line.want(lines.units_of(line.product)));
        let former: Set<_> = order.former_skus.iter().map(|(_, sku)| sku.alias()).collect();
        for (product, units) in lines.iter() {
            order.lines.extend((!places.contains_key(&product)).then(|| Line::new(product, units)));
            let sku = self.request.command.skus.get(product);
            if let Some(replaced) = order.skus.get(product).filter(|known| Some(*known) != sku)
                && sku.map(Sku::alias) != Some(replaced.alias())
                && !former.contains(&replaced.alias())
            {
                order.former_skus.push((product, replaced.clone()));
            }
            order.skus.set(product, sku);
        }
    }

    /// The command as an instruction with this id, and the record of it if it was decided before.
    pub fn instruction(
        &self,
        id: InstructionId,
    ) -> Result<(Instruction, Option<&Instruction>), Stop> {
        let Action::Order(_, action) = &self.request.command.action else {
            return Err(self.conflict().into());
        };
        let (lines, terms) = (self.request.lines_content(), action.terms());
        let known = self.order.instructions().find(|known| known.id == id);
        if known.is_some_and(|known| !known.lines.is_same_as(&lines) || known.terms != terms) {
            let why = format!("has {id} on record with other content");
            return Err(Outcome::Invalid(self.refusal(Code::OrderConflict, &why)).into());
        }
        Ok((Instruction { id, lines, terms, refusal: None }, known))
    }

    /// Refuses a new instruction with these lines, if the order's document has grown long enough.
    pub fn check_room(&self, lines: &Lines) -> Result<(), Refusal> {
        let places = self.order.places();
        let new = lines.iter().filter(|(product, _)| !places.contains_key(product)).count();
        let why = if self.order.instructions().count() >= MAX_INSTRUCTIONS {
            format!("has had {MAX_INSTRUCTIONS} revisions, shipments and returns")
        } else if self.order.weight() + lines.iter().len() > MAX_LISTED_LINES {
            format!("would have more than {MAX_LISTED_LINES} lines in its history")
        } else if places.len() + new > MAX_PRODUCTS {
            format!("would have had more than {MAX_PRODUCTS} products")
        } else {
            return Ok(());
        };
        Err(self.refusal(Code::OrderTooLong, &why))
    }

    /// Whether there is stock for these units, at the location if one is named. `moved` is what the
    /// order would first free elsewhere.
    pub fn supply(
        &self,
        wanted: impl IntoIterator<Item = (ProductId, u32)>,
        location: Option<LocationCode>,
        may_backorder: bool,
        moved: impl Fn(ProductId) -> u32,
    ) -> Result<Supply, Bug> {
        let location = match self.books.locations.named(location) {
            Ok(location) => location,
            Err(unknown) => return Ok(Supply::Lacking(unknown)),
        };
        let available = |product, stock: &Stock| match location {
            Some(location) if location.sellable => {
                stock.free_at(location.code).min(stock.balance + i64::from(moved(product))).max(0)
            }
            Some(_) => 0,
            None => stock.available(),
        };
        supply(self.books, wanted, may_backorder && location.is_none(), available)
    }

    /// Rejects a first reserve that cannot have all its lines.
    fn check_stock(&mut self) -> Result<(), Bug> {
        if self.facts.target() != State::Held {
            return Ok(());
        }
        let wanted = self.order.lines.iter().map(|line| (line.product, line.untaken()));
        // A move to another location has just freed units, which the loaded stock does not show yet.
        let mut freed = Map::<ProductId, u32>::default();
        for posting in self.postings.iter().filter(|posting| posting.places == Move::Free.places())
        {
            *freed.entry(posting.product).or_default() += posting.units;
        }
        let get_freed = |product| freed.get(&product).copied().unwrap_or(0);
        match self.supply(wanted, self.order.location, true, get_freed)? {
            Supply::Enough | Supply::Unknown => {}
            Supply::Lacking(refusal) => {
                self.order.to_mut().rejection = Some(self.respelt(refusal));
                self.learn(Fact::Rejected);
            }
        }
        Ok(())
    }

    pub fn hold(&self, lines: Lines) -> Hold {
        let expires_at = self.order.expiry(self.request.rules.hold_for);
        let allocations = self.books.locations.are_several().then(|| self.order.allocations());
        Hold { lines, expires_at, backordered: self.order.owed(), allocations }
    }

    /// Moves each line that can move toward the target. If all are then there, the command gets the
    /// answer that `answer` gives, or with `None` is only noted.
    pub fn finish(mut self, answer: impl FnOnce(&Self) -> Option<Answer>) -> Decided {
        let held_up = self.move_lines()?;
        let replay = !self.is_changed();
        let outcome = held_up.unwrap_or_else(|| match answer(&self) {
            Some(answer) if replay => Outcome::replayed(answer),
            Some(answer) => Outcome::fresh(answer),
            None => Outcome::Noted { replay },
        });
        Ok(Decision { outcome, effect: self.into_effect().map(Effect::Order) })
    }

    /// Moves what an earlier command has left pending, and has this one come again.
    pub fn catch_up(mut self) -> Decided {
        let outcome = self.move_lines()?.unwrap_or(Outcome::Wait(Wait::SetAside));
        Ok(Decision { outcome, effect: self.into_effect().map(Effect::Order) })
    }

    /// Gives what becomes of the command, if some line cannot move.
    pub(super) fn move_lines(&mut self) -> Result<Option<Outcome>, Bug> {
        self.check_stock()?;
        let (target, mut held_up) = (self.facts.target(), None);
        // Such a location has had the order refused. If it is sold after all, it must be held somewhere.
        let is_usable = |code| self.books.locations.find(code).is_ok_and(|found| found.sellable);
        let is_sold = matches!(target, State::Approved | State::Fulfilled);
        if is_sold && self.order.location.is_some_and(|code| !is_usable(code)) {
            self.order.to_mut().location = None;
        }
        let happened = self.order.shipped_at.unwrap_or(self.request.now);
        let mut to_take = Vec::new();
        for place in 0..self.order.lines.len() {
            let line = &self.order.lines[place];
            let product = line.product;
            for (made, units) in line.pending(target) {
                match self.books.line_obstacle(product) {
                    None if made == Move::Free => self.free(place, units)?,
                    None if made == Move::Ship => self.ship(place, units, None, happened)?,
                    None => to_take.push((place, units)),
                    // Waiting comes before failing, since the other product may be mended meanwhile.
                    Some(_) if matches!(held_up, Some(Outcome::Wait(_))) => {}
                    Some(obstacle) => held_up = Some(obstacle.outcome(&Key::Product(product))),
                }
            }
        }
        if !to_take.is_empty() {
            let made = if target == State::Fulfilled { Move::TakeAndShip } else { Move::Take };
            self.take(&to_take, made, happened)?;
        }
        let has_shipped = self.facts.has(Fact::Shipped) && self.facts.target() != State::Fulfilled;
        if has_shipped && self.order.lines.iter().all(|line| line.unshipped() == 0) {
            self.learn(Fact::ShippedInFull);
        }
        Ok(held_up)
    }

    fn is_changed(&self) -> bool {
        self.order.steps.len() > self.known_steps || !self.postings.is_empty()
    }

    pub fn into_effect(mut self) -> Option<OrderEffect> {
        if self.was_owed && self.order.backorders.is_empty() && self.facts.target().is_granted() {
            self.add_step(Fact::BackorderFilled, None);
        }
        if !self.is_changed() {
            return None;
        }
        let mut order = Box::new(self.order.into_owned());
        order.steps.iter_mut().skip(self.known_steps).for_each(Step::tidy);
        Some(OrderEffect { order, postings: self.postings })
    }
}
