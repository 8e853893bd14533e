//! An order's entry in the ledger, which is kept for good.

use std::{ops::Range, time::Duration};

use jiff::Timestamp;
use strum::{EnumString, IntoStaticStr};

use super::{Fact, Instruction, Line, LineMove, Lines, State, facts::Facts};
use crate::domain::{Content, LocationCode, Map, OrderId, ProductId, Refusal, Sku, Skus};

/// A SKU can take several times the bytes of a line.
const FORMER_SKU_WEIGHT: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub id: OrderId,
    /// Empty until the first valid reserve or granted revision. A line keeps its place for good.
    pub lines: Vec<Line>,
    /// What it calls its products.
    pub skus: Skus,
    /// SKUs by which it called its products before a revision named them otherwise.
    pub former_skus: Vec<(ProductId, Sku)>,
    /// Sorted by product, and then by ticket.
    pub backorders: Vec<Backorder>,
    /// The facts in the order of their arrival, and the units that each moved.
    pub steps: Vec<Step>,
    /// Why its first reserve was refused, or its confirm after an expiry.
    pub rejection: Option<Refusal>,
    /// The reserve's lines, once a revision has taken their place.
    pub reserved_with: Option<Content>,
    /// Where it must be held, if it has said.
    pub location: Option<LocationCode>,
    /// Where it has a time of its own.
    pub expires_at: Option<Timestamp>,
    /// The last `expiresIn` that it was given, in seconds.
    pub expires_in: Option<u32>,
    /// When the goods left the shelf, by the sender's clock. Shelf counts are compared with it.
    pub shipped_at: Option<Timestamp>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub fact: Fact,
    pub at: Timestamp,
    pub message_id: Option<String>,
    pub instruction: Option<Box<Instruction>>,
    /// When its goods came or went, if any did, and who said so.
    pub happened: Option<Timestamp>,
    pub actor: Option<String>,
    /// In the order of the lines.
    pub moves: Vec<LineMove>,
}

/// Held units that were not there when they were taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backorder {
    pub product: ProductId,
    /// Its place in the product's queue.
    pub ticket: i64,
    pub units: u32,
}

impl Step {
    /// Puts its moves in order, and adds up those that are alike.
    pub fn tidy(&mut self) {
        let key = |moved: &LineMove| (moved.line, moved.made, moved.location);
        self.moves.sort_unstable_by_key(key);
        self.moves.dedup_by(|next, kept| {
            kept.units += if key(next) == key(kept) { next.units } else { 0 };
            key(next) == key(kept)
        });
    }

    pub fn new(fact: Fact, at: Timestamp) -> Self {
        Self {
            fact,
            at,
            message_id: None,
            instruction: None,
            happened: None,
            actor: None,
            moves: Vec::new(),
        }
    }
}

/// What adoption could tell about whether the old service took an order's stock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Doubt {
    Undecided,
    /// Undecided for good: the old service may have acted on a reserve that is still waiting.
    Interrupted,
    /// Its reserve was still waiting in the old queue.
    NeverTaken,
}

impl Order {
    pub fn new(id: OrderId) -> Self {
        Self {
            id,
            lines: Vec::new(),
            skus: Skus::default(),
            former_skus: Vec::new(),
            backorders: Vec::new(),
            steps: Vec::new(),
            rejection: None,
            reserved_with: None,
            location: None,
            expires_at: None,
            expires_in: None,
            shipped_at: None,
            doubt: None,
        }
    }

    pub fn facts(&self) -> Facts {
        self.steps.iter().fold(Facts::default(), |facts, step| facts.with(step.fact))
    }

    /// The state that the facts call for, whether or not the lines have got there.
    pub fn target(&self) -> State {
        self.facts().target()
    }

    pub fn state(&self) -> State {
        match (self.target(), self.has_pending_lines()) {
            (target, false) => target,
            (target, true) if target.is_turned_down() => State::Releasing,
            (_, true) => State::Reserving,
        }
    }

    pub fn has_pending_lines(&self) -> bool {
        let target = self.target();
        self.lines.iter().any(|line| line.is_pending(target))
    }

    pub fn void_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.void > 0)
    }

    /// Whether it was sold, and nothing has said of what. One that was adopted so took nothing.
    pub fn is_sold_without_lines(&self) -> bool {
        self.lines.is_empty() && self.target().is_granted() && !self.facts().has(Fact::Adopted)
    }

    /// How often it has been cancelled or revoked.
    pub fn cancels(&self) -> u32 {
        let is_a_cancel = |step: &&Step| matches!(step.fact, Fact::Canceled | Fact::Revoked);
        self.steps.iter().filter(is_a_cancel).count() as u32
    }

    pub fn is_undecided(&self) -> bool {
        matches!(self.doubt, Some(Doubt::Undecided | Doubt::Interrupted))
    }

    pub fn last_moved_at(&self) -> Option<Timestamp> {
        self.steps.iter().filter(|step| !step.moves.is_empty()).map(|step| step.at).max()
    }

    /// Since when its lines have been where they are.
    pub fn since(&self) -> Timestamp {
        self.last_moved_at().or(self.steps.first().map(|step| step.at)).unwrap_or_default()
    }

    /// When its hold runs out, if it is `held` and that ever does.
    pub fn expiry(&self, hold_for: Option<Duration>) -> Option<Timestamp> {
        let by_default = || self.since().checked_add(hold_for?).ok();
        self.expires_at.or_else(by_default).filter(|_| self.target() == State::Held)
    }

    /// The last `expiresIn` that it was given, in seconds. Format 2 stored only the resulting time,
    /// which `hold_for` can also have set.
    pub(super) fn get_last_expires_in(&self, hold_for: Option<Duration>) -> Option<u32> {
        self.expires_in.or_else(|| {
            let expires_at = self.expires_at.filter(|_| hold_for.is_none())?;
            let has_terms =
                |step: &Step| step.instruction.as_ref().is_some_and(|one| one.terms.is_some());
            let step = self.steps.iter().rfind(|step| {
                step.fact == Fact::ReserveAsked || (step.fact == Fact::Amended && has_terms(step))
            })?;
            expires_at.duration_since(step.at).as_secs().max(1).try_into().ok()
        })
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.steps.iter().filter_map(|step| step.instruction.as_deref())
    }

    /// The highest that has been granted. The reserve is 0.
    pub fn revision(&self) -> u32 {
        let granted = self.instructions().filter(|one| one.refusal.is_none());
        granted.filter_map(Instruction::revision).max().unwrap_or(0)
    }

    /// Whether these were the lines of a revision, or of a reserve that a revision has replaced.
    pub(super) fn has_listed(&self, lines: &Content) -> bool {
        let revisions = self.instructions().filter(|one| one.revision().is_some());
        revisions
            .map(|one| one.lines)
            .chain(self.reserved_with)
            .any(|known| known.is_same_as(lines))
    }

    /// What the size of its document grows with.
    pub fn weight(&self) -> usize {
        let refusals = self.instructions().filter_map(|one| one.refusal.as_ref());
        self.lines.len()
            + FORMER_SKU_WEIGHT * self.former_skus.len()
            + self.steps.iter().map(|step| step.moves.len()).sum::<usize>()
            + refusals.map(|refusal| refusal.shortages.len()).sum::<usize>()
    }

    /// Each product's place among the lines.
    pub fn places(&self) -> Map<ProductId, usize> {
        self.lines.iter().enumerate().map(|(place, line)| (line.product, place)).collect()
    }

    /// Its lines, each with these of its units. Those that have none are left out.
    pub fn units(&self, of: impl Fn(&Line) -> u32) -> Lines {
        Lines::recorded(self.lines.iter().map(|line| (line.product, of(line))))
    }

    pub fn owed(&self) -> Lines {
        let owed = self.backorders.iter().map(|one| (one.product, one.units.into()));
        Lines::new(owed.collect()).unwrap_or_default()
    }

    pub(super) fn owed_of(&self, product: ProductId) -> u32 {
        self.backorders[self.find_backorders(product)].iter().map(|one| one.units).sum()
    }

    /// The indexes in `backorders` of those for `product`.
    pub(super) fn find_backorders(&self, product: ProductId) -> Range<usize> {
        self.backorders.partition_point(|one| one.product < product)
            ..self.backorders.partition_point(|one| one.product <= product)
    }

    /// Where its units are held, line by line.
    pub fn allocations(&self) -> Vec<(ProductId, LocationCode, u32)> {
        let owed = self.owed();
        let of_line = |line: &Line| {
            let main = line.share(LocationCode::MAIN, owed.units_of(line.product));
            let shares =
                [main].into_iter().chain(line.away.iter().copied()).filter(|share| share.held > 0);
            shares.map(|share| (line.product, share.location, share.held)).collect::<Vec<_>>()
        };
        self.lines.iter().flat_map(of_line).collect()
    }

    /// Of the lines that it wants now.
    pub(super) fn content(&self) -> Content {
        let lines = self.units(|line| line.wanted);
        let stand_in = |product| self.skus.get(product).map_or(product, |sku| sku.stand_in());
        let as_written = (!self.skus.is_empty()).then(|| lines.with_products(stand_in).ok());
        Content {
            fingerprint: lines.fingerprint(),
            as_written: as_written.flatten().map(|lines| lines.fingerprint()),
        }
    }
}
