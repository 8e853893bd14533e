//! `release_products`, and the expiry that is sent as one.

use super::{Fact, Lines, ORDERS_SETTLE_IN, OrdersStatus, OrdersWord, State, draft::Draft};
use crate::domain::{
    Answer, Code, Outcome, Refusal, Wait,
    decision::{Decided, Stop},
};

pub fn release(mut draft: Draft, lines: &Lines, force: bool, revision: Option<u32>) -> Decided {
    if !lists_whole_order(&draft, lines, revision) {
        let reason = "has other lines than this release lists. A release frees the whole order: list \
                   its current lines, none, or those of the `revision` that you name. To free a \
                   part, send amend_order";
        return Err(Outcome::Invalid(draft.refusal(Code::OrderConflict, reason)).into());
    }
    if !force && let Some(cancel) = hear_orders_out(&draft)? {
        draft.learn(cancel);
    }
    draft.learn(if force { Fact::ReleaseForced } else { Fact::ReleaseAsked });
    draft.finish(|draft| {
        let facts = draft.facts;
        Some(if facts.target() == State::Approved {
            Answer::Refused(approved(draft))
        } else if facts.target() == State::Fulfilled {
            let why = "has been fulfilled, so its stock has left the shelf";
            Answer::Refused(draft.refusal(Code::OrderAlreadyFulfilled, why))
        } else if facts.has(Fact::Rejected) && !facts.has(Fact::Approved) {
            // What a rejected order took in passing, it never held.
            Answer::Released { lines: Lines::default(), expired: false }
        } else {
            released(draft, false)
        })
    })
}

pub fn expire(mut draft: Draft) -> Decided {
    let nothing = || Outcome::Noted { replay: false }.into();
    // Its sender's clock may be a moment ahead of ours.
    let now = draft.request.command.sent_at.unwrap_or_default().max(draft.request.now);
    let is_due = draft.order.expiry(draft.request.rules.hold_for).is_some_and(|time| time <= now);
    // A repeat must not expire the order again once an amendment has revived it.
    let is_reported = draft.request.command.is_historical
        && draft.request.seen.is_none()
        && draft.facts.target() == State::Held;
    if is_due || is_reported {
        match hear_orders_out(&draft) {
            Ok(cancel) => cancel.into_iter().for_each(|cancel| draft.learn(cancel)),
            Err(Stop::Refused(_)) => return Err(nothing()),
            Err(stop @ (Stop::With(_) | Stop::Bug(_))) => return Err(stop),
        }
        draft.learn(Fact::Expired);
    } else if !draft.facts.has(Fact::Expired) || draft.facts.target() != State::Released {
        return Err(nothing());
    }
    draft.finish(|draft| Some(released(draft, true)))
}

/// Also true where there is nothing to compare: `lines` is empty, or `revision` has yet to arrive.
fn lists_whole_order(draft: &Draft, lines: &Lines, revision: Option<u32>) -> bool {
    let order = &draft.order;
    if lines.is_empty() || order.lines.is_empty() || draft.is_wanted(lines) {
        return true;
    }
    let recorded = match revision {
        None => return false,
        Some(0) if order.revision() == 0 => return false,
        Some(0) => order.reserved_with,
        Some(_) => order.instructions().find(|one| one.revision() == revision).map(|one| one.lines),
    };
    recorded.is_none_or(|recorded| recorded.is_same_as(&draft.request.lines_content()))
}

fn released(draft: &Draft, expired: bool) -> Answer {
    Answer::Released { lines: draft.order.units(|line| line.held + line.freed), expired }
}

fn approved(draft: &Draft) -> Refusal {
    draft.refusal(Code::OrderApproved, "is approved, so it keeps its stock until it is cancelled")
}

/// Stops a release that may be stray: DShop's saga also sends them for orders that are sold, one
/// can overtake the approval, and freed units would be resold at once. Gives the cancel that
/// Orders' database has on record, if any.
fn hear_orders_out(draft: &Draft) -> Result<Option<Fact>, Stop> {
    let Draft { books, request, .. } = draft;
    let (target, age) = (draft.facts.target(), request.command.age);
    if !matches!(target, State::Held | State::Approved) {
        return Ok(None);
    }
    let has_orders = !matches!(books.orders_word, OrdersWord::Absent);
    let wait = match (books.orders_word.status(&draft.order.id), target == State::Approved) {
        (Some(OrdersStatus::Approved | OrdersStatus::Completed), false) => {
            return Err(approved(draft).into());
        }
        (Some(OrdersStatus::Approved | OrdersStatus::Completed), true) => None,
        (Some(status @ (OrdersStatus::Canceled | OrdersStatus::Revoked)), _) => {
            if age >= ORDERS_SETTLE_IN {
                return Ok(status.fact());
            }
            Some(Wait::AskingOrders)
        }
        (Some(OrdersStatus::Created) | None, false) => {
            // With lines pending it has not been answered, and so cannot have been approved.
            let may_be_stray =
                (has_orders || books.approves()?) && !draft.order.has_pending_lines();
            (may_be_stray && request.is_in_grace()).then_some(Wait::Grace)
        }
        // Its cancel may be waiting, and must go first for the answer to be `products_released`.
        (Some(OrdersStatus::Created) | None, true) => match books.orders_word {
            OrdersWord::Absent => None,
            OrdersWord::Unreadable => request.is_in_grace().then_some(Wait::Grace),
            OrdersWord::Read(_) => (age < ORDERS_SETTLE_IN * 3 / 2).then_some(Wait::AskingOrders),
        },
    };
    wait.map_or(Ok(None), |wait| Err(Outcome::Wait(wait).into()))
}
