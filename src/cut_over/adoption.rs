//! Makes a ledger entry agree with the Orders service, without moving stock.
//!
//! Where it cannot be told whether the old service took an order's stock, the order's lines count
//! as not held. So nothing is returned for them, and doubt never oversells.

use jiff::Timestamp;

use crate::domain::{Doubt, Fact, Line, LocationCode, Order, OrdersRecord, State, Step};

/// Says whether the entry changed. `began` is when this adoption was first started.
pub fn adopt(order: &mut Order, record: &OrdersRecord, began: Timestamp, now: Timestamp) -> bool {
    let (facts, fact) = (order.facts(), record.status.fact());
    let agrees = fact.map_or(facts.target() != State::Open, |fact| facts.has(fact));
    // Whatever Orders has said since an interrupted run is waiting in our queue.
    if was_adopted_since(order, began) || (agrees && !order.lines.is_empty()) {
        return false;
    }

    // The old service never saw this order's reserve, and we did not grant it.
    let turned_away = facts.has(Fact::ReserveAsked) && facts.target().is_turned_down();
    if order.lines.is_empty() {
        order.lines =
            record.lines.iter().map(|(product, units)| Line::new(product, units)).collect();
    }
    let learnt = [Fact::Adopted].into_iter().chain(fact.filter(|_| !agrees));
    order.steps.extend(learnt.map(|fact| Step::new(fact, now)));
    let target = order.target();
    let undecided = target == State::Open || (turned_away && order.has_pending_lines());
    order.doubt = undecided.then_some(Doubt::Undecided);
    for line in order.lines.iter_mut().filter(|_| !undecided) {
        line.pending(target)
            .for_each(|(pending, units)| line.make(pending, units, LocationCode::MAIN, true));
    }
    true
}

/// Takes in that the order's reserve was still in the old queue. The old service may have been
/// half-way through one that it had been handed before.
pub fn reserve_was_waiting(order: &mut Order, handed_out: bool, began: Timestamp) {
    let judged = matches!(order.doubt, Some(Doubt::NeverTaken | Doubt::Interrupted));
    if judged || !was_adopted_since(order, began) || order.facts().has(Fact::ReserveAsked) {
        return;
    }
    // Sold either by hand, with nothing taken, or after a twin of this reserve was granted.
    let sold = matches!(order.target(), State::Approved | State::Fulfilled);
    order.doubt = Some(if handed_out || sold { Doubt::Interrupted } else { Doubt::NeverTaken });
    for line in &mut order.lines {
        *line = Line::new(line.product, line.wanted);
    }
}

/// Takes in that a release was still in the old queue. DShop sends one for every cancel, even of an
/// order that it rejected, so it proves nothing.
pub fn release_was_waiting(order: &mut Order, began: Timestamp) {
    if was_adopted_since(order, began) && order.target() == State::Released && order.doubt.is_none()
    {
        order.doubt = Some(Doubt::Undecided);
    }
}

fn was_adopted_since(order: &Order, began: Timestamp) -> bool {
    order.steps.iter().any(|step| step.fact == Fact::Adopted && step.at >= began)
}
