//! How a ledger entry differs from what Orders says, and which commands would mend that.

use strum::IntoStaticStr;

use super::{Fact, Order, OrderAction, OrdersEvent, OrdersRecord, OrdersStatus, State};
use crate::domain::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Difference {
    HeldButCancelled,
    HeldButCreated,
    HeldButCompleted,
    ApprovalMissed,
    ApprovedButHoldingNothing,
    CreatedButNeverReserved,
    SoldWithoutLines,
}

impl Order {
    /// The command that gets its answer published again, and moves whatever lines are pending.
    pub fn repeat(&self) -> Option<Action> {
        let target = self.target();
        let action = if target == State::Released {
            // A release would rule out a new try.
            if self.facts().has(Fact::Expired) {
                OrderAction::Expire
            } else {
                OrderAction::release(false)
            }
        } else if target == State::Open || self.lines.is_empty() {
            return None;
        } else {
            OrderAction::reserve(self.units(|line| line.wanted))
        };
        Some(Action::Order(self.id.clone(), action))
    }
}

impl OrdersRecord {
    /// `None` where the ledger agrees with it.
    pub fn compare(&self, entry: Option<&Order>) -> Option<(Difference, Vec<Action>)> {
        let (about, blank) =
            (|action| Action::Order(self.id.clone(), action), Order::new(self.id.clone()));
        let entry = entry.unwrap_or(&blank);
        let (facts, target, has_lines) = (entry.facts(), entry.target(), !entry.lines.is_empty());
        let tell = |event| about(OrderAction::Event(event));
        let is_holding = matches!(target, State::Held | State::Approved);
        let cancel = |event| is_holding.then(|| (Difference::HeldButCancelled, vec![tell(event)]));
        let sale = |sale: Action| {
            if !has_lines && self.lines.is_empty() && !facts.has(Fact::Adopted) {
                return Some((Difference::SoldWithoutLines, Vec::new()));
            }
            let has_its_stock = has_lines && matches!(target, State::Approved | State::Fulfilled);
            let reserve = (!has_lines).then(|| about(OrderAction::reserve(self.lines.clone())));
            let actions = [sale].into_iter().chain(reserve).collect();
            (!has_its_stock && !self.lines.is_empty())
                .then_some((Difference::ApprovedButHoldingNothing, actions))
        };
        match self.status {
            OrdersStatus::Canceled => cancel(OrdersEvent::Canceled),
            OrdersStatus::Revoked => cancel(OrdersEvent::Revoked),
            OrdersStatus::Created if target == State::Held => {
                Some((Difference::HeldButCreated, entry.repeat().into_iter().collect()))
            }
            OrdersStatus::Created => (target == State::Open && !entry.is_undecided())
                .then_some((Difference::CreatedButNeverReserved, Vec::new())),
            OrdersStatus::Approved if target == State::Held => {
                Some((Difference::ApprovalMissed, vec![tell(OrdersEvent::Approved)]))
            }
            // Someone meant this, and an approval would not undo it.
            OrdersStatus::Approved
                if target == State::Released && facts.has(Fact::ReleaseForced) =>
            {
                Some((Difference::ApprovedButHoldingNothing, Vec::new()))
            }
            OrdersStatus::Approved if facts.is_canceled() => {
                sale(about(OrderAction::Reinstate { cancels: entry.cancels() }))
            }
            OrdersStatus::Approved => sale(tell(OrdersEvent::Approved)),
            OrdersStatus::Completed if is_holding && has_lines => {
                Some((Difference::HeldButCompleted, vec![tell(OrdersEvent::Completed)]))
            }
            OrdersStatus::Completed => sale(tell(OrdersEvent::Completed)),
        }
    }
}
