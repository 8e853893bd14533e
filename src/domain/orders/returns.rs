//! `return_products`

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::{Fact, InstructionId, Move, Order, Parcel, draft::Draft};
use crate::domain::{
    Answer, Code, Location, Refusal, Role,
    decision::{Decided, Stop},
};

/// A shipment that is reported within this time is dated only by its way through the queue.
const MAX_REPORTING_DELAY: SignedDuration = SignedDuration::from_secs(1);

pub fn take_back(mut draft: Draft, parcel: &Parcel, restock: bool) -> Decided {
    let (books, happened) = (draft.books, draft.request.happened(parcel.happened_at));
    let (instruction, known) = draft.instruction(InstructionId::Return(parcel.id.clone()))?;
    let is_replay = known.is_some();
    if !is_replay {
        draft.request.check_not_refused_before()?;
        draft.check_room(&parcel.lines)?;
        let to = books.locations.named(parcel.location)?;
        let (places, mut moves) = (draft.order.places(), Vec::new());
        for (product, units) in parcel.lines.iter() {
            let line = places.get(&product).map(|place| (*place, &draft.order.lines[*place]));
            let most = line.map_or(0, |(_, line)| line.shipped - line.returned);
            let Some((place, _)) = line.filter(|_| units <= most) else {
                let why = format!("has {most} of product {product} left to return, not {units}");
                return Err(draft.refusal(Code::MoreThanShipped, &why).into());
            };
            moves.push((place, units));
        }
        for (product, units) in parcel.lines.iter().filter(|_| restock) {
            books.check_movable([product])?;
            books
                .stocks
                .get(&product)?
                .map_or(Ok(()), |stock| stock.check_room(product, units.into()))?;
        }
        let is_restricted = restock && draft.request.command.role == Some(Role::Orders);
        if let Some(to) = to.filter(|_| is_restricted) {
            moves.iter().try_for_each(|(index, _)| check_origins(&draft, *index, to))?;
        }
        let backdated_period = is_restricted.then(|| get_backdated_period(&draft.order)).flatten();
        draft.add_step(Fact::Returned, Some(instruction));
        let made = if restock { Move::Restock } else { Move::TakeBack };
        moves.into_iter().try_for_each(|line| draft.take_back(line, made, to, happened))?;
        if is_restricted {
            check_restock_within_deductions(&draft)?;
        }
        for entry in draft.postings.iter_mut().filter_map(|posting| posting.entry.as_mut()) {
            entry.backdated_period.clone_from(&backdated_period);
        }
    }

    let as_it_is = |(product, _)| Some((product, books.stocks.peek(&product)?.clone()));
    let restocked = parcel.lines.iter().filter(|_| restock && is_replay).filter_map(as_it_is);
    let mut updates = Vec::new();
    for (product, after) in draft.stocks_after().chain(restocked) {
        updates.extend(books.update_of(product, &after, is_replay)?);
    }
    let (id, lines) = (parcel.id.clone(), parcel.lines.clone());
    draft.finish(|_| Some(Answer::Returned { id, lines, restock, updates }))
}

/// Rejects a return to `to` of the line at `index`, if that would turn units that were never sellable,
/// or never on hand, into stock.
fn check_origins(draft: &Draft, index: usize, to: Location) -> Result<(), Stop> {
    let line = &draft.order.lines[index];
    let Some(stock) = draft.books.stocks.get(&line.product)? else { return Ok(()) };
    let is_suspect = |origin: &Location| {
        *origin != to
            && line.share(origin.code, 0).out > 0
            && ((to.sellable && !origin.sellable) || stock.on_hand_at(origin.code) < 0)
    };
    let Some(origin) = draft.books.locations.iter().find(is_suspect) else { return Ok(()) };
    let reason = format!(
        "shipped product {} from {}, which is not sellable or is below zero. The orders role can \
         restock it only there: leave out `location`, or use a warehouse token",
        line.product, origin.code
    );
    Err(draft.refusal(Code::RestockNotAllowed, &reason).into())
}

/// From the earliest date of the order's backdated shipments until the last of them was reported.
fn get_backdated_period(order: &Order) -> Option<Range<Timestamp>> {
    let shipments = order.steps.iter().filter(|step| step.fact != Fact::Returned);
    shipments
        .filter_map(|step| Some(step.happened?..step.at))
        .filter(|period| period.end.duration_since(period.start) > MAX_REPORTING_DELAY)
        .reduce(|first, next| first.start.min(next.start)..first.end.max(next.end))
}

/// Rejects a return that adds more to on hand than its order's shipments took off. A shipment that is
/// dated before a count takes nothing off, so returning it would let a date create units.
fn check_restock_within_deductions(draft: &Draft) -> Result<(), Refusal> {
    let Order { lines, steps, .. } = &*draft.order;
    let mut deducted: Vec<_> = lines.iter().map(|line| i64::from(line.shipped)).collect();
    let physical_steps = steps.iter().filter(|step| step.happened.is_some());
    for moved in physical_steps.flat_map(|step| &step.moves) {
        if let (Move::ShipCounted | Move::Stay | Move::Restock, Some(quantity)) =
            (moved.made, deducted.get_mut(moved.line))
        {
            *quantity -= i64::from(moved.units);
        }
    }
    let own_moves = steps.last().into_iter().flat_map(|step| &step.moves);
    let mut restocks = own_moves.filter(|moved| moved.made == Move::Restock);
    let excess =
        restocks.find(|moved| deducted.get(moved.line).is_some_and(|remaining| *remaining < 0));
    let Some(line) = excess.and_then(|moved| lines.get(moved.line)) else { return Ok(()) };
    let reason = format!(
        "shipped product {} before a count, which left on hand as it was. The orders role cannot \
         restock those units: use a warehouse token, or restock: false",
        line.product
    );
    Err(draft.refusal(Code::RestockNotAllowed, &reason))
}
