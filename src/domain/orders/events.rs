//! `order_approved`, `order_canceled`, `order_revoked` and `order_completed`

use super::{Fact, ORDERS_SETTLE_IN, OrdersEvent, OrdersStatus, OrdersWord, State, draft::Draft};
use crate::domain::{
    Bug, Outcome, Wait,
    decision::{Decided, Stop},
};

pub fn orders_event(mut draft: Draft, event: OrdersEvent) -> Decided {
    match event {
        OrdersEvent::Approved => {
            draft.learn(Fact::Approved);
            revive_lines(&mut draft)?;
        }
        OrdersEvent::Completed => {
            if !draft.facts.is_closed() {
                draft.order.to_mut().shipped_at = Some(draft.request.dated());
            }
            draft.learn(Fact::Completed);
        }
        // A redelivery must not bring back a cancel that has been undone since.
        OrdersEvent::Canceled | OrdersEvent::Revoked if draft.request.seen.is_some() => {}
        OrdersEvent::Canceled => draft.learn(checked(Fact::Canceled, &draft)?),
        OrdersEvent::Revoked => draft.learn(checked(Fact::Revoked, &draft)?),
    }
    draft.finish(|_| None)
}

/// Has a sold order want its void units again, where their product is back.
fn revive_lines(draft: &mut Draft) -> Result<(), Bug> {
    if draft.request.seen.is_some() || !draft.facts.target().is_granted() {
        return Ok(());
    }
    for place in 0..draft.order.lines.len() {
        let line = &draft.order.lines[place];
        if line.void > 0 && draft.books.stocks.get(&line.product)?.is_some() {
            draft.order.to_mut().lines[place].void = 0;
            if draft.order.steps.len() == draft.known_steps {
                draft.add_step(Fact::Retried, None);
            }
        }
    }
    Ok(())
}

/// The fact that a cancel comes to, once Orders' database has been asked whether it stands.
fn checked(cancel: Fact, draft: &Draft) -> Result<Fact, Stop> {
    let Draft { books, request, .. } = draft;
    if draft.facts.is_canceled() || draft.facts.target() == State::Fulfilled {
        return Ok(cancel);
    }
    let is_sold = books.orders_word.status(&draft.order.id).is_some_and(OrdersStatus::is_sold);
    match books.orders_word {
        OrdersWord::Read(_) if request.command.age < ORDERS_SETTLE_IN => {
            Err(Outcome::Wait(Wait::AskingOrders).into())
        }
        OrdersWord::Read(_) if is_sold => Ok(Fact::CancelIgnored),
        OrdersWord::Unreadable if request.is_in_grace() => Err(Outcome::Wait(Wait::Grace).into()),
        OrdersWord::Read(_) | OrdersWord::Unreadable | OrdersWord::Absent => Ok(cancel),
    }
}

/// An approval that undoes a cancel which Orders has lost, unless another has come since.
pub fn reinstate(mut draft: Draft, cancels: u32) -> Decided {
    draft.learn(Fact::Approved);
    let status = draft.books.orders_word.status(&draft.order.id);
    let still_sold = status.is_none_or(OrdersStatus::is_sold);
    if draft.facts.is_canceled() && draft.order.cancels() == cancels && still_sold {
        draft.add_step(Fact::Reinstated, None);
    }
    draft.finish(|_| None)
}
