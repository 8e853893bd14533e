//! The life of an order once more, as plainly as it can be put: one message at a time, and what is
//! held worked out afresh from the orders whenever it is wanted. It has one pool of stock, since to an
//! order that names no location, several must behave as one.

use std::collections::BTreeMap;

use super::*;

type Units = BTreeMap<ProductId, i64>;

pub struct Model {
    pub now: i64,
    on_hand: Units,
    limits: Units,
    orders: BTreeMap<OrderId, Life>,
    /// Oldest first.
    backorders: Vec<(OrderId, ProductId, i64)>,
    /// What a message was refused with, which its redelivery is too.
    refused: Map<Option<String>, &'static str>,
    adjustments: Set<AdjustmentId>,
    filled: Vec<OrderId>,
}

#[derive(Clone, Default)]
struct Life {
    wanted: Units,
    shipped: Units,
    returned: Units,
    revisions: BTreeMap<u32, &'static str>,
    parcels: Vec<Id>,
    expires_at: Option<i64>,
    expires_in: Option<u32>,
    reserve_asked: bool,
    rejected: bool,
    release_asked: bool,
    ended: bool,
    approved: bool,
    confirmed: bool,
    expired: bool,
    too_late: bool,
    closed: bool,
}

fn of(units: &Units, product: ProductId) -> i64 {
    units.get(&product).copied().unwrap_or(0)
}

fn units(lines: &Lines) -> Units {
    lines.iter().map(|(product, units)| (product, units.into())).collect()
}

impl Life {
    fn state(&self) -> State {
        let has_shipped = !self.shipped.is_empty();
        let rows = [
            (self.closed || (has_shipped && self.shipped == self.wanted), State::Fulfilled),
            (self.ended, State::Released),
            (self.approved || self.confirmed || (has_shipped && !self.expired), State::Approved),
            (self.rejected, State::Rejected),
            (self.release_asked || self.expired, State::Released),
            (!self.wanted.is_empty(), State::Held),
        ];
        rows.into_iter().find(|row| row.0).map_or(State::Open, |row| row.1)
    }

    fn left(&self, product: ProductId) -> i64 {
        of(&self.wanted, product) - of(&self.shipped, product)
    }

    fn held(&self, product: ProductId) -> i64 {
        if matches!(self.state(), State::Held | State::Approved) { self.left(product) } else { 0 }
    }

    fn revision(&self) -> u32 {
        self.revisions
            .iter()
            .filter(|(_, said)| **said == "amended")
            .map(|one| *one.0)
            .max()
            .unwrap_or(0)
    }
}

impl Model {
    pub fn with(opening: &[i64], limits: &[u32], now: i64) -> Self {
        Self {
            now,
            on_hand: (0..).map(product).zip(opening.iter().copied()).collect(),
            limits: (0..).map(product).zip(limits.iter().map(|limit| i64::from(*limit))).collect(),
            orders: BTreeMap::new(),
            backorders: Vec::new(),
            refused: Map::default(),
            adjustments: Set::default(),
            filled: Vec::new(),
        }
    }

    pub fn balance(&self, product: ProductId) -> i64 {
        self.on_hand[&product] - self.orders.values().map(|life| life.held(product)).sum::<i64>()
    }

    /// Units that have come to the sellable locations, or with a minus sign, left them.
    pub fn supply(&mut self, product: ProductId, units: i64) {
        *self.on_hand.get_mut(&product).unwrap() += units;
    }

    pub fn state(&self, order: &OrderId) -> State {
        self.orders.get(order).map_or(State::Open, Life::state)
    }

    pub fn owed(&self, order: &OrderId, product: ProductId) -> i64 {
        self.backorders
            .iter()
            .filter(|one| (&one.0, one.1) == (order, product))
            .map(|one| one.2)
            .sum()
    }

    fn is_owed(&self, order: &OrderId) -> bool {
        self.backorders.iter().any(|one| one.0 == *order)
    }

    /// Gives the orders that are owed nothing more since it was last asked.
    pub fn fill_backorders(&mut self) -> Vec<OrderId> {
        let before: Set<_> = self.backorders.iter().map(|one| one.0.clone()).collect();
        for product in self.on_hand.clone().into_keys() {
            let mut missing = (-self.balance(product)).max(0);
            for (.., units) in self.backorders.iter_mut().rev().filter(|one| one.1 == product) {
                *units = missing.min(*units);
                missing -= *units;
            }
        }
        self.backorders.retain(|one| one.2 > 0);
        let filled: Vec<_> = before.into_iter().filter(|order| !self.is_owed(order)).collect();
        [std::mem::take(&mut self.filled), filled].concat()
    }

    /// Gives the first word of the outcome. `actual` is the planner's, for the one case that depends
    /// on locations: who gets the units of a product that is oversold.
    pub fn apply(
        &mut self,
        action: &Action,
        message: &Option<String>,
        actual: &str,
    ) -> &'static str {
        let (id, action) = match action {
            Action::Order(id, action) => (id, action),
            Action::Product(product, ProductAction::Adjust(delivery)) => {
                if let (Change::Delta { units, .. }, true) =
                    (delivery.change, self.adjustments.insert(delivery.id.clone()))
                {
                    self.supply(*product, units.into());
                }
                return "adjusted";
            }
            other => panic!("the model has no {other:?}"),
        };
        let mut life = self.orders.get(id).cloned().unwrap_or_default();
        let mut said = self.decide(&mut life, action, self.refused.get(message).copied());
        if life.closed {
            life.shipped = life.wanted.clone();
        }
        if let OrderAction::Ship { force: false, .. } | OrderAction::Fulfil { force: false, .. } =
            action
            && let Some(outcome) = self.check_on_hand(id, &life, actual)
        {
            (said, life) = (outcome, self.orders[id].clone());
        }
        if said.contains('_') {
            self.refused.entry(message.clone()).or_insert(said);
        }
        self.enter(id, life);
        said
    }

    /// The outcome of a shipment that would leave the order as `after`, unless it may ship.
    fn check_on_hand(&self, id: &OrderId, after: &Life, actual: &str) -> Option<&'static str> {
        let before = self.orders.get(id)?;
        let check_line = |product: ProductId| {
            let quantity = of(&after.shipped, product) - of(&before.shipped, product);
            let (own_backordered, shortfall) = (self.owed(id, product), -self.balance(product));
            let backorders = self.backorders.iter().filter(|one| one.1 == product);
            let backordered: i64 = backorders.map(|one| one.2).sum();
            let is_backordered = own_backordered > 0
                && shortfall > 0
                && quantity > before.held(product) - own_backordered;
            if quantity == 0 {
                None
            } else if is_backordered && backordered > shortfall {
                Some("waits")
            } else if is_backordered || quantity > self.on_hand[&product] {
                Some("not_on_hand")
            } else {
                (shortfall > backordered && actual == "not_on_hand").then_some("not_on_hand")
            }
        };
        before.wanted.keys().copied().find_map(check_line)
    }

    fn has(&self, life: &Life, wanted: &Units, may_backorder: bool) -> bool {
        wanted.iter().all(|(&product, units)| {
            let more = units - of(&life.shipped, product) - life.held(product);
            more <= 0
                || more
                    <= self.balance(product) + if may_backorder { self.limits[&product] } else { 0 }
        })
    }

    fn decide(
        &self,
        life: &mut Life,
        action: &OrderAction,
        refused: Option<&'static str>,
    ) -> &'static str {
        let state = life.state();
        let expiry = |seconds: Option<u32>| seconds.map(|seconds| self.now + i64::from(seconds));
        match action {
            OrderAction::Reserve { lines, terms } => {
                if !life.reserve_asked && life.wanted.is_empty() {
                    life.rejected = state == State::Open && !self.has(life, &units(lines), true);
                    life.wanted = units(lines);
                }
                if !std::mem::replace(&mut life.reserve_asked, true) {
                    life.expires_at = life.expires_at.or(expiry(terms.expires_in));
                    life.expires_in = life.expires_in.or(terms.expires_in);
                }
                match life.state() {
                    State::Rejected => "insufficient_stock",
                    State::Released => "order_already_released",
                    _ => "reserved",
                }
            }
            OrderAction::Amend { revision, lines, terms } => {
                if let Some(said) = life.revisions.get(revision) {
                    return said;
                }
                let (wanted, is_over) =
                    (units(lines), life.ended || (life.release_asked && state.is_turned_down()));
                let changes = state != State::Fulfilled || wanted != life.wanted;
                let refusals = [
                    (*revision < life.revision(), "stale_revision"),
                    (
                        life.shipped.iter().any(|(product, units)| of(&wanted, *product) < *units),
                        "already_shipped",
                    ),
                    (life.closed && changes, "order_already_fulfilled"),
                    (is_over && changes, "order_already_released"),
                    (!self.has(life, &wanted, true), "insufficient_stock"),
                ];
                let said = refusals.into_iter().find(|row| row.0).map_or("amended", |row| row.1);
                life.revisions.insert(*revision, said);
                if said == "amended" {
                    life.expires_in = terms.expires_in.or(life.expires_in);
                    if terms.expires_in.is_some() || state.is_turned_down() {
                        life.expires_at = expiry(life.expires_in);
                    }
                    (life.wanted, life.rejected, life.expired, life.too_late) =
                        (wanted, false, false, false);
                }
                said
            }
            OrderAction::Confirm
                if !life.confirmed
                    && let Some(said) = refused =>
            {
                said
            }
            OrderAction::Confirm if state.is_granted() && !life.wanted.is_empty() => {
                life.confirmed |= state != State::Fulfilled;
                life.expired &= state == State::Fulfilled;
                "confirmed"
            }
            OrderAction::Confirm if life.expired && !life.release_asked && !life.ended => {
                life.too_late |= !self.has(life, &life.wanted, false);
                (life.confirmed, life.expired) = (!life.too_late, life.too_late);
                if life.too_late { "insufficient_stock" } else { "confirmed" }
            }
            OrderAction::Confirm => "order_not_held",
            OrderAction::Expire => {
                life.expired |=
                    state == State::Held && life.expires_at.is_some_and(|time| time <= self.now);
                if life.expired && life.state() == State::Released { "released" } else { "noted" }
            }
            OrderAction::Release { force, .. } => {
                *(if *force { &mut life.ended } else { &mut life.release_asked }) = true;
                match life.state() {
                    State::Approved => "order_approved",
                    State::Fulfilled => "order_already_fulfilled",
                    _ => "released",
                }
            }
            OrderAction::Ship { parcel, .. } if life.parcels.contains(&parcel.id) => "shipped",
            OrderAction::Return { parcel, .. } if life.parcels.contains(&parcel.id) => "returned",
            OrderAction::Fulfil { .. } if life.closed => "fulfilled",
            OrderAction::Ship { .. } | OrderAction::Return { .. } | OrderAction::Fulfil { .. }
                if let Some(said) = refused =>
            {
                said
            }
            OrderAction::Ship { parcel, .. } => {
                let overtaken = (life.ended || life.expired) && (life.approved || !life.rejected);
                let most =
                    |product| if overtaken { life.left(product) } else { life.held(product) };
                if parcel.lines.iter().any(|(product, units)| i64::from(units) > most(product)) {
                    return "more_than_held";
                }
                life.parcels.push(parcel.id.clone());
                add(&mut life.shipped, &parcel.lines);
                "shipped"
            }
            OrderAction::Return { parcel, .. } => {
                let most = |product| of(&life.shipped, product) - of(&life.returned, product);
                if parcel.lines.iter().any(|(product, units)| i64::from(units) > most(product)) {
                    return "more_than_shipped";
                }
                life.parcels.push(parcel.id.clone());
                add(&mut life.returned, &parcel.lines);
                "returned"
            }
            OrderAction::Fulfil { .. } => {
                life.closed = state.is_granted();
                if life.closed { "fulfilled" } else { "order_not_held" }
            }
            OrderAction::Event(OrdersEvent::Approved) => {
                life.approved = true;
                "noted"
            }
            OrderAction::Event(event) => {
                *(if *event == OrdersEvent::Completed {
                    &mut life.closed
                } else {
                    &mut life.ended
                }) = true;
                "noted"
            }
            OrderAction::Reinstate { .. } => panic!("the model has no {action:?}"),
        }
    }

    /// Stock and backorders follow from how the order has changed.
    fn enter(&mut self, id: &OrderId, life: Life) {
        let (before, was_owed) =
            (self.orders.get(id).cloned().unwrap_or_default(), self.is_owed(id));
        for product in self.on_hand.clone().into_keys() {
            let shipped = of(&life.shipped, product) - of(&before.shipped, product);
            let returned = of(&life.returned, product) - of(&before.returned, product);
            let (more, balance) =
                (life.held(product) - before.held(product), self.balance(product));
            if more > balance.max(0) && more <= balance + self.limits[&product] {
                self.backorders.push((id.clone(), product, more - balance.max(0)));
            }
            let owed = self.owed(id, product);
            let mut keep = life.held(product).min(if more < 0 && shipped == 0 {
                (owed + more).max(0)
            } else {
                owed
            });
            for (.., units) in
                self.backorders.iter_mut().filter(|one| (&one.0, one.1) == (id, product))
            {
                *units = keep.min(*units);
                keep -= *units;
            }
            self.supply(product, returned - shipped);
        }
        self.backorders.retain(|one| one.2 > 0);
        self.filled.extend(
            (was_owed && !self.is_owed(id) && life.state().is_granted()).then(|| id.clone()),
        );
        self.orders.insert(id.clone(), life);
    }
}

fn add(units: &mut Units, lines: &Lines) {
    lines.iter().for_each(|(product, more)| *units.entry(product).or_default() += i64::from(more));
}
