//! The rules once more, as plainly as they can be put: one message at a time, whole orders only,
//! and what is held worked out afresh from the orders whenever it is wanted.

use super::*;

pub struct Model {
    shelves: Map<ProductId, Shelf>,
    orders: Map<OrderId, Facts>,
    /// Adjustments, updates, and fulfils that were refused, with what they were told.
    decided: Map<Option<String>, &'static str>,
    /// All times are in seconds.
    now: i64,
    adopted_at: i64,
}

#[derive(Default)]
struct Shelf {
    on_hand: i64,
    /// When goods came or went, and how many.
    goods: Vec<(i64, i64)>,
    counted_at: i64,
    set_at: i64,
    last_update: Option<(i64, Fingerprint)>,
}

impl Shelf {
    fn take_in(&mut self, time: i64, units: i64) {
        self.goods.push((time, units));
        self.on_hand += if time < self.counted_at { 0 } else { units };
    }
}

#[derive(Clone, Default)]
struct Facts {
    lines: Lines,
    reserve_asked: bool,
    completed_at: Option<i64>,
    has_left_the_shelf: bool,
    ended: bool,
    approved: bool,
    rejected: bool,
    release_asked: bool,
}

impl Facts {
    fn state(&self) -> State {
        let rows = [
            (self.completed_at.is_some(), State::Fulfilled),
            (self.ended, State::Released),
            (self.approved, State::Approved),
            (self.rejected, State::Rejected),
            (self.release_asked, State::Released),
            (self.reserve_asked, State::Held),
        ];
        rows.into_iter().find(|row| row.0).map_or(State::Open, |row| row.1)
    }
}

impl Model {
    pub fn with(quantities: &[i64], now: i64) -> Self {
        let shelves = quantities.iter().map(|&on_hand| Shelf { on_hand, ..Shelf::default() });
        Self {
            shelves: (0..).map(product).zip(shelves).collect(),
            orders: Map::default(),
            decided: Map::default(),
            now,
            adopted_at: 0,
        }
    }

    /// The old service has taken what is sold off its quantities, and nothing else for certain.
    pub fn adopt(&mut self, records: &[OrdersRecord], at: i64) {
        self.adopted_at = at;
        for OrdersRecord { id, status, lines, .. } in records {
            let facts = Facts {
                lines: lines.clone(),
                completed_at: (*status == OrdersStatus::Completed).then_some(at),
                has_left_the_shelf: *status == OrdersStatus::Completed,
                approved: *status == OrdersStatus::Approved,
                ended: *status == OrdersStatus::Canceled,
                ..Facts::default()
            };
            for (product, units) in lines.iter().filter(|_| facts.approved) {
                self.shelf(product).on_hand += i64::from(units);
            }
            self.orders.insert(id.clone(), facts);
        }
    }

    fn shelf(&mut self, product: ProductId) -> &mut Shelf {
        self.shelves.get_mut(&product).unwrap()
    }

    pub fn balance(&self, product: ProductId) -> i64 {
        let holds = |facts: &&Facts| matches!(facts.state(), State::Held | State::Approved);
        let lines = self.orders.values().filter(holds).flat_map(|facts| facts.lines.iter());
        let held: i64 = lines.filter(|line| line.0 == product).map(|line| i64::from(line.1)).sum();
        self.shelves[&product].on_hand - held
    }

    /// The state of an order on which Orders has ruled.
    pub fn ruling(&self, order: &OrderId) -> Option<State> {
        self.orders
            .get(order)
            .filter(|facts| facts.completed_at.is_some() || facts.ended || facts.approved)
            .map(Facts::state)
    }

    /// Gives the first word of the outcome.
    pub fn apply(&mut self, command: &Command) -> &'static str {
        let dated = command.sent_at.map_or(self.now, |time| time.as_second());
        let (key, decide): (_, &dyn Fn(&mut Self) -> _) = match &command.action {
            Action::Product(product, ProductAction::Adjust(adjustment)) => {
                (Some(adjustment.id.to_string()), &move |model| {
                    model.adjust(*product, adjustment.change, dated)
                })
            }
            Action::Product(product, ProductAction::Update { quantity, .. }) => {
                (command.message_id.clone(), &move |model| {
                    model.update(*product, quantity.stated.unwrap(), (dated, command.fingerprint))
                })
            }
            Action::Order(order, action) => {
                return self.apply_to_order(order.clone(), action, command, dated);
            }
            other => panic!("the model has no {other:?}"),
        };
        let said = self.decided.get(&key).copied().unwrap_or_else(|| decide(self));
        self.decided.insert(key, said);
        said
    }

    fn apply_to_order(
        &mut self,
        id: OrderId,
        action: &OrderAction,
        command: &Command,
        dated: i64,
    ) -> &'static str {
        let mut facts = self.orders.get(&id).cloned().unwrap_or_default();
        let said = match action {
            OrderAction::Reserve { lines, .. } => {
                if !facts.reserve_asked {
                    let short =
                        lines.iter().any(|(product, units)| self.balance(product) < units.into());
                    facts.rejected = short && facts.state() == State::Open;
                    (facts.lines, facts.reserve_asked) = (lines.clone(), true);
                }
                match facts.state() {
                    State::Rejected => "insufficient_stock",
                    State::Released => "order_already_released",
                    _ => "reserved",
                }
            }
            OrderAction::Release { force, .. } => {
                *(if *force { &mut facts.ended } else { &mut facts.release_asked }) = true;
                match facts.state() {
                    State::Approved => "order_approved",
                    State::Fulfilled => "order_already_fulfilled",
                    _ => "released",
                }
            }
            OrderAction::Fulfil { .. } => {
                if matches!(facts.state(), State::Held | State::Approved)
                    && !self.decided.contains_key(&command.message_id)
                {
                    facts.completed_at = Some(dated);
                }
                if facts.completed_at.is_some() {
                    "fulfilled"
                } else {
                    self.decided.entry(command.message_id.clone()).or_insert("order_not_held")
                }
            }
            OrderAction::Event(event) => {
                match event {
                    OrdersEvent::Approved => facts.approved = true,
                    OrdersEvent::Completed => _ = facts.completed_at.get_or_insert(dated),
                    OrdersEvent::Canceled | OrdersEvent::Revoked => facts.ended = true,
                }
                "noted"
            }
            other => panic!("the model has no {other:?}"),
        };
        if let (Some(time), false) = (facts.completed_at, facts.has_left_the_shelf) {
            for (product, units) in facts.lines.iter() {
                self.shelf(product).take_in(time, -i64::from(units));
                facts.has_left_the_shelf = true;
            }
        }
        self.orders.insert(id, facts);
        said
    }

    fn adjust(&mut self, product: ProductId, change: Change, dated: i64) -> &'static str {
        let (available, now, adopted_at) =
            (self.balance(product).max(0), self.now, self.adopted_at);
        let shelf = self.shelf(product);
        match change {
            Change::Delta { units: delta, .. }
                if dated >= shelf.counted_at && available < (-delta).into() =>
            {
                return "insufficient_stock";
            }
            Change::Delta { units: delta, .. } => shelf.take_in(dated, delta.into()),
            Change::Count { on_hand, counted_at: None } => {
                (shelf.on_hand, shelf.counted_at) = (on_hand.into(), now);
            }
            Change::Count { on_hand, counted_at: Some(time) } => {
                let time = time.as_second();
                if time < shelf.counted_at.max(shelf.set_at).max(adopted_at) {
                    return "stale_count";
                }
                let since = shelf.goods.iter().filter(|goods| goods.0 >= time);
                let on_hand = i64::from(on_hand) + since.map(|goods| goods.1).sum::<i64>();
                if on_hand < 0 {
                    return "count_below_shipped";
                }
                (shelf.on_hand, shelf.counted_at) = (on_hand, time);
            }
        }
        "adjusted"
    }

    /// One that says outright that it sets the quantity.
    fn update(&mut self, product: ProductId, units: u32, this: (i64, Fingerprint)) -> &'static str {
        let available = self.balance(product).max(0);
        let shelf = self.shelf(product);
        if shelf.last_update.is_some_and(|last| this.0 < last.0) {
            return "stale_update";
        }
        if shelf.last_update.replace(this) != Some(this) && this.0 >= shelf.counted_at {
            shelf.on_hand += i64::from(units) - available;
            shelf.set_at = this.0;
        }
        "updated"
    }
}
