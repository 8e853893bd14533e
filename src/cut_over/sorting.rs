//! Decides which waiting commands the old service gets at a hand-back.
//!
//! It acts on every message that it gets. So each is checked against the ledger, and only those
//! that have yet to take effect go through, once.

use crate::domain::{
    Action, Fact, Kind, Lines, Order, OrderAction, OrderId, OrdersEvent, OrdersStatus,
    ProductAction, Set, State, Terms,
};

#[derive(Debug, PartialEq)]
pub enum Handling {
    Forward,
    /// The old service gets a release of these units, since it returns whatever a release lists.
    Release(Lines),
    NoEffect,
    /// A reserve that was turned down. Its sender may never have been told.
    Rejected,
    /// One of Orders' events, which stays in our queue until the end.
    Keep,
    BeyondOldService,
}

#[derive(Default)]
pub struct Sorter {
    /// If not, every command is one that the old service was about to get anyway.
    served: bool,
    /// Orders with a reserve in the queue.
    reserving: Set<OrderId>,
    /// Orders with a release, cancel or revoke in the queue.
    ending: Set<OrderId>,
    /// Those of them that Orders has ended.
    ended: Set<OrderId>,
    /// What has been forwarded or has had its effect: by order for a reserve or release, and
    /// otherwise by message id.
    carried_out: Set<(Kind, String)>,
}

impl Sorter {
    pub fn new(served: bool) -> Self {
        Self { served, ..Self::default() }
    }

    pub fn was_carried_out(&mut self, kind: Kind, message_id: &str) {
        self.carried_out.insert((kind, message_id.into()));
    }

    /// Every message must be noted before any is sorted.
    pub fn note(&mut self, action: &Action) {
        let (kind, order) = (action.kind(), || OrderId(action.subject()));
        let is_a_cancel = matches!(kind, Kind::OrderCanceled | Kind::OrderRevoked);
        self.reserving.extend((kind == Kind::ReserveProducts).then(order));
        self.ending.extend((is_a_cancel || kind == Kind::ReleaseProducts).then(order));
        self.ended.extend(is_a_cancel.then(order));
    }

    /// The orders to ask Orders about, where its database can be read.
    pub fn ending(&self) -> Vec<OrderId> {
        self.ending.iter().cloned().collect()
    }

    /// Its database has the last word over its events.
    pub fn orders_says(&mut self, order: OrderId, status: OrdersStatus) {
        match status {
            OrdersStatus::Approved | OrdersStatus::Completed => drop(self.ended.remove(&order)),
            OrdersStatus::Canceled | OrdersStatus::Revoked => drop(self.ended.insert(order)),
            OrdersStatus::Created => {}
        }
    }

    /// `entry` is the ledger's, for a message about an order.
    pub fn sort(
        &mut self,
        action: &Action,
        message_id: Option<&str>,
        entry: Option<&Order>,
    ) -> Handling {
        let by_id = message_id.map(str::to_owned);
        match action {
            Action::Order(order, action) => self.sort_order(order, action, by_id, entry),
            Action::Product(_, ProductAction::FillBackorders) => Handling::NoEffect,
            Action::Product(_, own) if is_plain(own) => {
                self.once(action.kind(), by_id, Handling::Forward)
            }
            Action::Product(..) | Action::Transfer(_) | Action::Define(_) => {
                Handling::BeyondOldService
            }
        }
    }

    fn sort_order(
        &mut self,
        order: &OrderId,
        action: &OrderAction,
        by_id: Option<String>,
        entry: Option<&Order>,
    ) -> Handling {
        let held = entry.map(|entry| entry.units(|line| line.held)).unwrap_or_default();
        let target = entry.map_or(State::Open, Order::target);
        let unreserved = !entry.is_some_and(|entry| entry.facts().has(Fact::ReserveAsked))
            && held.is_empty()
            && matches!(target, State::Open | State::Approved);
        let frees_stock = self.served && !held.is_empty() && self.ended.contains(order);
        let (kind, by_order) = (action.kind(), Some(order.to_string()));
        match action {
            // DShop's saga follows a cancel with a release, and a revoke with nothing.
            OrderAction::Event(OrdersEvent::Revoked) if frees_stock => {
                self.once(Kind::ReleaseProducts, by_order, Handling::Release(held))
            }
            OrderAction::Event(_) | OrderAction::Reinstate { .. } => Handling::Keep,
            _ if order.0.guid().is_none() => Handling::BeyondOldService,
            OrderAction::Reserve { .. } | OrderAction::Release { .. } if !self.served => {
                self.once(kind, by_id, Handling::Forward)
            }
            OrderAction::Reserve { terms, .. } if unreserved && *terms != Terms::default() => {
                Handling::BeyondOldService
            }
            OrderAction::Reserve { .. } if unreserved => {
                self.once(kind, by_order, Handling::Forward)
            }
            // Its answer may never have been published, and a redrive would give it.
            OrderAction::Reserve { .. } if target == State::Held => Handling::BeyondOldService,
            OrderAction::Reserve { .. } if target.is_turned_down() => Handling::Rejected,
            OrderAction::Release { .. } if unreserved && self.reserving.contains(order) => {
                self.once(kind, by_order, Handling::Forward)
            }
            OrderAction::Release { .. } | OrderAction::Expire if frees_stock => {
                self.once(kind, by_order, Handling::Release(held))
            }
            // Orders would not know of this release, so a later `adopt` could not either.
            OrderAction::Release { force, .. }
                if !held.is_empty() && (*force || target == State::Held) =>
            {
                Handling::BeyondOldService
            }
            OrderAction::Reserve { .. } | OrderAction::Release { .. } | OrderAction::Expire => {
                Handling::NoEffect
            }
            OrderAction::Amend { .. }
            | OrderAction::Confirm
            | OrderAction::Ship { .. }
            | OrderAction::Fulfil { .. }
            | OrderAction::Return { .. } => Handling::BeyondOldService,
        }
    }

    fn once(&mut self, kind: Kind, identity: Option<String>, handling: Handling) -> Handling {
        let is_first = identity.is_none_or(|identity| self.carried_out.insert((kind, identity)));
        if is_first { handling } else { Handling::NoEffect }
    }
}

/// Whether the old service would do just what it says.
fn is_plain(action: &ProductAction) -> bool {
    match action {
        ProductAction::Create { location, settings, .. } => {
            location.is_main() && settings.is_empty()
        }
        // It always sets the quantity, and takes none for zero.
        ProductAction::Update { quantity, .. } => {
            quantity.keep != Some(true)
                && quantity.expected.is_none()
                && (quantity.stated.is_some() || quantity.omits_zero)
        }
        ProductAction::Delete => true,
        ProductAction::Configure(_) | ProductAction::Adjust(_) | ProductAction::FillBackorders => {
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::{Handling::*, *};
    use crate::domain::{Id, Line, ProductId, Step};

    const ORDER: OrderId = OrderId(Id::Guid(Uuid::max()));
    const MUG: ProductId = ProductId(Uuid::max());

    fn two_mugs() -> Lines {
        Lines::new(vec![(MUG, 2)]).unwrap()
    }

    /// Sorts a queue, for an order that has these facts and holds these units.
    fn sorted(
        facts: &[Fact],
        held: u32,
        says: Option<OrdersStatus>,
        queue: &[&Action],
    ) -> Vec<Handling> {
        let step = |fact: &Fact| Step::new(*fact, Default::default());
        let lines = vec![Line { held, ..Line::new(MUG, 2) }];
        let entry = Order { lines, steps: facts.iter().map(step).collect(), ..Order::new(ORDER) };
        let mut sorter = Sorter::new(true);
        queue.iter().for_each(|action| sorter.note(action));
        says.into_iter().for_each(|status| sorter.orders_says(ORDER, status));
        queue.iter().map(|action| sorter.sort(action, None, Some(&entry))).collect()
    }

    #[test]
    fn a_reserve_goes_through_once_and_only_if_it_has_had_no_effect() {
        let reserve = &Action::Order(ORDER, OrderAction::reserve(two_mugs()));
        assert_eq!(sorted(&[], 0, None, &[reserve, reserve]), [Forward, NoEffect]);
        assert_eq!(sorted(&[Fact::ReserveAsked], 2, None, &[reserve]), [BeyondOldService]);
        assert_eq!(sorted(&[Fact::ReserveAsked, Fact::Approved], 2, None, &[reserve]), [NoEffect]);
        assert_eq!(sorted(&[Fact::ReserveAsked, Fact::Rejected], 0, None, &[reserve]), [Rejected]);
    }

    #[test]
    fn held_units_go_back_once_and_only_if_orders_has_ended_the_order() {
        let release = &Action::Order(ORDER, OrderAction::release(false));
        let [cancel, revoke] = &[OrdersEvent::Canceled, OrdersEvent::Revoked]
            .map(|event| Action::Order(ORDER, OrderAction::Event(event)));
        let approved =
            |says, queue: &[&Action]| sorted(&[Fact::ReserveAsked, Fact::Approved], 2, says, queue);
        assert_eq!(approved(None, &[release]), [NoEffect]);
        assert_eq!(
            approved(None, &[release, cancel, release]),
            [Release(two_mugs()), Keep, NoEffect]
        );
        assert_eq!(approved(None, &[revoke, release]), [Release(two_mugs()), NoEffect]);
        assert_eq!(approved(Some(OrdersStatus::Canceled), &[release]), [Release(two_mugs())]);
        assert_eq!(approved(Some(OrdersStatus::Approved), &[cancel, release]), [Keep, NoEffect]);
        assert_eq!(sorted(&[Fact::ReserveAsked], 2, None, &[release]), [BeyondOldService]);
    }
}
