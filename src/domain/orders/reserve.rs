//! `reserve_products`

use super::{
    Fact, Instruction, InstructionId, Lines, State, Terms, action::add_seconds,
    amend::check_supply, draft::Draft,
};
use crate::domain::{
    Answer, Code, LocationCode,
    decision::{Decided, Stop},
};

pub fn reserve(mut draft: Draft, lines: &Lines, terms: &Terms) -> Decided {
    let is_first = !draft.facts.has(Fact::ReserveAsked);
    let follows_amendment = is_first && draft.facts.has(Fact::Amended);
    if draft.order.lines.is_empty() {
        draft.want(lines);
        draft.order.to_mut().location = terms.location;
    } else if follows_amendment && draft.order.reserved_with.is_none() {
        draft.order.to_mut().reserved_with = Some(draft.request.lines_content());
    } else if !draft.is_wanted(lines) && !draft.order.has_listed(&draft.request.lines_content()) {
        return Err(draft.conflict().into());
    }
    if is_first && terms.expires_in.is_some() && draft.order.expires_in.is_none() {
        let order = draft.order.to_mut();
        order.expires_at = add_seconds(draft.request.now, terms.expires_in);
        order.expires_in = terms.expires_in;
    }
    draft.learn(Fact::ReserveAsked);
    if let Some(location) =
        terms.location.filter(|_| follows_amendment && draft.order.location.is_none())
    {
        relocate_order(&mut draft, location)?;
    }
    draft.finish(|draft| {
        let (target, order) = (draft.facts.target(), &draft.order);
        let own_record = order.instructions().find(|one| one.revision() == Some(0));
        Some(match &order.rejection {
            _ if let Some(refusal) = own_record.and_then(|record| record.refusal.clone()) => {
                Answer::Refused(refusal)
            }
            // Its SKUs may mean other products by now, and are answered as they were written.
            _ if target.is_granted() && order.revision() == 0 => {
                Answer::Reserved(draft.hold(lines.clone()))
            }
            _ if target.is_granted() => {
                Answer::Reserved(draft.hold(order.units(|line| line.wanted)))
            }
            Some(rejection) if target == State::Rejected => Answer::Refused(rejection.clone()),
            Some(_) | None => Answer::Refused(
                draft.refusal(Code::OrderAlreadyReleased, "has already been released"),
            ),
        })
    })
}

/// Moves the order to the `location` of a reserve that an amendment overtook. If that location
/// cannot supply it, the reserve is recorded as a rejected revision 0, and the amendment stands.
fn relocate_order(draft: &mut Draft, location: LocationCode) -> Result<(), Stop> {
    if matches!(draft.facts.target(), State::Held | State::Approved) {
        match check_supply(draft, &draft.order.units(|line| line.wanted), Some(location)) {
            Ok(()) => draft.free_away_from(location)?,
            Err(Stop::Refused(refusal)) => {
                let (record, _) = draft.instruction(InstructionId::Revision(0))?;
                let record = Instruction { refusal: Some(draft.respelt(refusal)), ..record };
                draft.add_step(Fact::AmendmentRefused, Some(record));
                return Ok(());
            }
            Err(stop @ (Stop::With(_) | Stop::Bug(_))) => return Err(stop),
        }
    }
    draft.order.to_mut().location = Some(location);
    Ok(())
}
