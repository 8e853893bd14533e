//! `confirm_order`

use super::{Fact, State, draft::Draft};
use crate::domain::{
    Answer, Code,
    decision::{Decided, Stop},
    stock::Supply,
};

pub fn confirm(mut draft: Draft) -> Decided {
    let (facts, has_lines) = (draft.facts, !draft.order.lines.is_empty());
    if !facts.has(Fact::Confirmed) {
        draft.request.check_not_refused_before()?;
    }
    if facts.target().is_granted() && has_lines {
        if facts.target() != State::Fulfilled {
            draft.learn(Fact::Confirmed);
        }
    } else if facts.has(Fact::Expired) && !facts.has(Fact::ReleaseAsked) && !facts.is_ended() {
        take_again(&mut draft)?;
    } else {
        let why = "holds no stock, so it cannot be confirmed";
        return Err(draft.refusal(Code::OrderNotHeld, why).into());
    }
    draft.finish(|draft| {
        Some(match &draft.order.rejection {
            Some(refusal) if !draft.facts.target().is_granted() => Answer::Refused(refusal.clone()),
            Some(_) | None => Answer::Confirmed(draft.order.units(|line| line.wanted)),
        })
    })
}

/// A refusal stands, so that a repeat cannot take stock for a payment that has been given back.
fn take_again(draft: &mut Draft) -> Result<(), Stop> {
    if draft.facts.has(Fact::ConfirmRefused) {
        return Ok(());
    }
    let wanted = draft.order.units(|line| line.untaken());
    draft.books.check_movable(wanted.iter().map(|(product, _)| product))?;
    match draft.supply(wanted.iter(), draft.order.location, false, |_| 0)? {
        Supply::Lacking(refusal) => {
            draft.order.to_mut().rejection = Some(refusal);
            draft.learn(Fact::ConfirmRefused);
        }
        Supply::Enough | Supply::Unknown => draft.learn(Fact::Confirmed),
    }
    Ok(())
}
