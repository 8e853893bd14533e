//! `fulfil_order`

use jiff::Timestamp;

use super::{Fact, Lines, Move, draft::Draft, ship::check_on_hand};
use crate::domain::{Answer, Code, decision::Decided};

pub fn fulfil(
    mut draft: Draft,
    lines: &Lines,
    happened_at: Option<Timestamp>,
    force: bool,
) -> Decided {
    let has_both = !lines.is_empty() && !draft.order.lines.is_empty();
    if has_both && !draft.is_wanted(lines) && left_by_shipments(&draft) != *lines {
        return Err(draft.conflict().into());
    }
    if !draft.facts.is_closed() {
        draft.request.check_not_refused_before()?;
        // A first reserve that is half-way may yet be rejected, so that is decided first.
        if draft.order.has_pending_lines() {
            return draft.catch_up();
        }
        if !draft.facts.target().is_granted() {
            let reason = "holds no stock, so it cannot be fulfilled";
            return Err(draft.refusal(Code::OrderNotHeld, reason).into());
        }
        let held_lines = draft.order.lines.iter().filter(|line| line.held > 0);
        draft.books.check_movable(held_lines.map(|line| line.product))?;
        draft.order.to_mut().shipped_at = Some(draft.request.happened(happened_at));
        draft.learn(Fact::Fulfilled);
        draft.move_lines()?;
        check_on_hand(&draft, force)?;
    }
    draft.finish(|draft| Some(Answer::Fulfilled(draft.order.units(|line| line.wanted))))
}

/// The same before a fulfilment and after it.
fn left_by_shipments(draft: &Draft) -> Lines {
    let mut left: Vec<_> =
        draft.order.lines.iter().map(|line| (line.product, line.wanted)).collect();
    let shipments = draft.order.steps.iter().filter(|step| step.fact == Fact::Shipped);
    for moved in shipments.flat_map(|step| &step.moves).filter(|moved| moved.made != Move::Free) {
        if let Some((_, units)) = left.get_mut(moved.line) {
            *units = units.saturating_sub(moved.units);
        }
    }
    Lines::recorded(left.into_iter())
}
