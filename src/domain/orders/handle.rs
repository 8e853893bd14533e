//! Gives each message about an order to its handler.

use super::{
    OrderAction,
    amend::amend,
    confirm::confirm,
    draft::Draft,
    events::{orders_event, reinstate},
    fulfil::fulfil,
    release::{expire, release},
    reserve::reserve,
    returns::take_back,
    ship::ship,
};
use crate::domain::{Books, OrderId, decision::Decided, request::Request};

pub fn handle_order(
    books: &Books,
    request: &Request,
    order: &OrderId,
    action: &OrderAction,
) -> Decided {
    let draft = Draft::new(books, request, order)?;
    match action {
        OrderAction::Reserve { lines, terms } => reserve(draft, lines, terms),
        OrderAction::Release { lines, force, revision } => release(draft, lines, *force, *revision),
        OrderAction::Expire => expire(draft),
        OrderAction::Fulfil { lines, happened_at, force } => {
            fulfil(draft, lines, *happened_at, *force)
        }
        OrderAction::Event(event) => orders_event(draft, *event),
        OrderAction::Reinstate { cancels } => reinstate(draft, *cancels),
        // The rest go by where the lines are, so an earlier command is seen through first.
        _ if draft.order.has_pending_lines() => draft.catch_up(),
        OrderAction::Amend { revision, lines, terms } => amend(draft, *revision, lines, terms),
        OrderAction::Confirm => confirm(draft),
        OrderAction::Ship { parcel, force } => ship(draft, parcel, *force),
        OrderAction::Return { parcel, restock } => take_back(draft, parcel, *restock),
    }
}
