//! A shop's books, and what surrounds them.

use std::time::Duration;

use super::{memory::Memory, mongodb::MongoDb, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stores {
    Memory,
    Both,
}

pub struct World {
    pub rules: Rules,
    pub obstacles: Map<Key, Obstacle>,
    pub orders_word: OrdersWord,
    /// In seconds. At first it is later than any date that a test gives.
    pub now: i64,
    memory: Memory,
    mongodb: Option<MongoDb>,
}

impl World {
    /// With these quantities of `product(0)`, `product(1)` and so on.
    pub fn with(quantities: &[i64]) -> Self {
        Self::in_stores(Stores::Both, quantities)
    }

    pub fn in_stores(stores: Stores, quantities: &[i64]) -> Self {
        let mut world = Self {
            rules: Rules {
                release_grace: Duration::ZERO,
                hold_for: None,
                update_sets_quantity: true,
            },
            obstacles: Map::default(),
            orders_word: OrdersWord::Absent,
            now: 1_000,
            memory: Memory::default(),
            mongodb: (stores == Stores::Both).then(|| MongoDb::open().unwrap()),
        };
        (0..).zip(quantities).for_each(|(number, units)| world.add(product(number), *units));
        world
    }

    /// As another program would.
    pub fn add(&mut self, product: ProductId, quantity: i64) {
        self.memory.add(product, quantity);
        self.mongodb.iter().for_each(|mongodb| mongodb.add(product, quantity).unwrap());
    }

    /// Takes the products over at this time, with these ledger entries.
    pub fn adopt(&mut self, orders: &[Order], at: i64) {
        self.memory.adopt(orders, second(at));
        self.mongodb.iter().for_each(|mongodb| mongodb.adopt(orders, second(at)).unwrap());
    }

    /// Decides one batch, and gives its outcomes in words.
    pub fn decide(&mut self, commands: &[Command]) -> Vec<String> {
        self.plan(commands).iter().map(word).collect()
    }

    pub fn plan(&mut self, commands: &[Command]) -> Vec<Outcome> {
        let (commands, now): (Vec<_>, _) = (commands.iter().collect(), second(self.now));
        let books = Books {
            obstacles: self.obstacles.clone(),
            orders_word: self.orders_word.clone(),
            ..Books::default()
        };
        let outcomes = self.memory.plan(books.clone(), &commands, self.rules, now).unwrap();
        if let Some(mongodb) = &self.mongodb {
            assert_eq!(mongodb.plan(books, &commands, self.rules, now).unwrap(), outcomes);
            mongodb.check_holds(&self.memory).unwrap();
        }
        outcomes
    }

    /// Does what the service does after a commit, and gives the orders that it has filled.
    pub fn fill_backorders(&mut self) -> Vec<OrderId> {
        while let Some((product, _)) =
            self.stocks.iter().find(|(_, stock)| stock.has_backorders_to_fill())
        {
            self.plan(&[send(Action::Product(*product, ProductAction::FillBackorders))]);
        }
        std::mem::take(&mut self.memory.filled)
    }

    /// The sum of something over this product's ledger lines.
    pub fn units(&self, product: ProductId, of: impl Fn(&Order, &Line) -> u32) -> i64 {
        let of_order = |order: &Order| {
            let lines = order.lines.iter().filter(|line| line.product == product);
            lines.map(|line| i64::from(of(order, line))).sum::<i64>()
        };
        self.ledger.values().map(of_order).sum()
    }

    /// Available, held and shortfall.
    pub fn stock(&self, product: ProductId) -> (i64, i64, i64) {
        let stock = &self.stocks[&product];
        (stock.available(), stock.held, stock.shortfall())
    }

    pub fn state(&self, number: u8) -> State {
        self.ledger[&order(number)].state()
    }
}

impl std::ops::Deref for World {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}
