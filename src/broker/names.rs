//! What the queues and exchanges are called.

use crate::config::Config;

/// What follows the service's queue in the name of a listener's own.
pub(super) const LISTENER: &str = ".listener.";

#[derive(Debug)]
pub struct Names {
    pub queue: String,
    /// Of a queue and of its exchange.
    pub waiting: String,
    /// Of a queue and of its exchange.
    pub grace: String,
    /// Of a queue and of its exchange.
    pub dead_letters: String,
    /// Of a queue and of its exchange.
    pub(super) turn: String,
    /// Of a queue and of its exchange.
    pub mark: String,
    pub products: String,
    /// Empty where Orders' events are turned off.
    pub orders: String,
    pub(super) direct: String,
    pub(super) conflicts: String,
    /// The exchange through which an instance's own listener gets its replies.
    pub(super) replies: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Products,
    Orders,
    /// What is sent to the service's queue alone, or comes back to it from waiting.
    Service,
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub source: Source,
    pub routing_key: String,
}

impl Names {
    pub(super) fn new(config: &Config) -> Self {
        let queue = config.rabbitmq.queue.clone();
        Self {
            waiting: format!("{queue}.waiting"),
            grace: format!("{queue}.grace"),
            dead_letters: format!("{queue}.dead-letters"),
            turn: format!("{queue}.turn"),
            mark: format!("{queue}.mark"),
            direct: format!("{queue}.direct"),
            conflicts: format!("{queue}.conflicts"),
            replies: format!("{queue}.replies"),
            products: config.rabbitmq.exchange.clone(),
            orders: config.orders.exchange.clone(),
            queue,
        }
    }

    pub fn is_own_queue(&self, name: &str) -> bool {
        [&self.queue, &self.waiting, &self.grace, &self.dead_letters, &self.turn, &self.mark]
            .iter()
            .any(|own| *own == name)
    }

    pub(super) fn is_listener(&self, name: &str) -> bool {
        name.strip_prefix(&self.queue).is_some_and(|rest| rest.starts_with(LISTENER))
    }

    pub(super) fn exchange(&self, source: Source) -> Option<&str> {
        let name = match source {
            Source::Products => &self.products,
            Source::Orders => &self.orders,
            Source::Service => &self.direct,
        };
        (!name.is_empty()).then_some(name)
    }
}
