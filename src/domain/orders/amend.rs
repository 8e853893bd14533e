//! `amend_order`

use super::{
    Fact, Instruction, InstructionId, Line, Lines, State, Terms, action::add_seconds, draft::Draft,
};
use crate::domain::{
    Answer, Bug, Code, LocationCode, Map,
    decision::{Decided, Stop},
    stock::Supply,
};

pub fn amend(mut draft: Draft, revision: u32, lines: &Lines, terms: &Terms) -> Decided {
    let (instruction, known) = draft.instruction(InstructionId::Revision(revision))?;
    let refusal = match known {
        Some(known) => known.refusal.clone(),
        None => {
            draft.check_room(lines)?;
            match check(&draft, revision, lines, terms.location) {
                Ok(()) => {
                    grant(&mut draft, instruction, lines, terms)?;
                    None
                }
                Err(Stop::Refused(refusal)) => {
                    let refusal = Some(draft.respelt(refusal));
                    let refused = Instruction { refusal: refusal.clone(), ..instruction };
                    draft.add_step(Fact::AmendmentRefused, Some(refused));
                    refusal
                }
                Err(stop @ (Stop::With(_) | Stop::Bug(_))) => return Err(stop),
            }
        }
    };
    draft.finish(|draft| {
        let granted = || Answer::Amended { revision, hold: draft.hold(lines.clone()) };
        Some(refusal.map_or_else(granted, Answer::Refused))
    })
}

fn check(
    draft: &Draft,
    revision: u32,
    lines: &Lines,
    location: Option<LocationCode>,
) -> Result<(), Stop> {
    let (order, facts, highest) = (&draft.order, draft.facts, draft.order.revision());
    let refuse = |code, why: &str| Err(draft.refusal(code, why).into());
    if revision < highest {
        return refuse(Code::StaleRevision, &format!("is already at revision {highest}"));
    }
    if let Some(line) = order.lines.iter().find(|line| lines.units_of(line.product) < line.shipped)
    {
        let why = format!("has already shipped {} of product {}", line.shipped, line.product);
        return refuse(Code::AlreadyShipped, &why);
    }
    let changes_nothing = facts.target() == State::Fulfilled && draft.is_wanted(lines);
    if facts.is_closed() && !changes_nothing {
        return refuse(Code::OrderAlreadyFulfilled, "has been fulfilled");
    }
    let is_released = facts.has(Fact::ReleaseAsked) && facts.target().is_turned_down();
    if (facts.is_ended() || is_released) && !changes_nothing {
        return refuse(Code::OrderAlreadyReleased, "has already been released");
    }

    check_supply(draft, lines, location.or(order.location))
}

/// Checks that the order can have `lines`, all of them at `location` if that is given.
pub(super) fn check_supply(
    draft: &Draft,
    lines: &Lines,
    location: Option<LocationCode>,
) -> Result<(), Stop> {
    let order = &draft.order;
    let mut after = order.lines.clone();
    let places = order.places();
    after.iter_mut().for_each(|line| line.want(lines.units_of(line.product)));
    let new = lines.iter().filter(|(product, _)| !places.contains_key(product));
    after.extend(new.map(|(product, units)| Line::new(product, units)));
    let owed = order.owed();
    let stays = |line: &Line| {
        location.map_or(line.held, |code| line.share(code, owed.units_of(line.product)).held)
    };
    let moved: Map<_, _> =
        after.iter().map(|line| (line.product, line.held - stays(line))).collect();
    let moving =
        after.iter().filter(|line| line.is_pending(State::Held) || stays(line) < line.held);
    draft.books.check_movable(moving.map(|line| line.product))?;
    let more = Lines::recorded(
        after.iter().map(|line| (line.product, line.unshipped().saturating_sub(stays(line)))),
    );
    match draft
        .supply(more.iter(), location, true, |product| moved.get(&product).copied().unwrap_or(0))?
    {
        Supply::Lacking(refusal) => Err(refusal.into()),
        Supply::Enough | Supply::Unknown => Ok(()),
    }
}

fn grant(
    draft: &mut Draft,
    instruction: Instruction,
    lines: &Lines,
    terms: &Terms,
) -> Result<(), Bug> {
    let (request, is_first) = (draft.request, !draft.facts.has(Fact::Amended));
    let order = draft.order.to_mut();
    if is_first && !order.lines.is_empty() {
        order.reserved_with = Some(order.content());
    }
    let is_revived = draft.facts.target().is_turned_down();
    let last_expires_in =
        || order.get_last_expires_in(request.rules.hold_for).filter(|_| is_revived);
    let expires_in = terms.expires_in.or_else(last_expires_in);
    // Without a new expiry the current one is stored, since moving stock would restart `hold_for`.
    order.expires_at =
        add_seconds(request.now, expires_in).or(order.expiry(request.rules.hold_for));
    order.expires_in = expires_in.or(order.expires_in);
    (order.rejection, order.location) = (None, terms.location.or(order.location));
    draft.want(lines);
    draft.add_step(Fact::Amended, Some(instruction));
    terms.location.map_or(Ok(()), |code| draft.free_away_from(code))
}
