//! What every part of the running service shares.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use uuid::Uuid;

use super::{
    grace_clock::GraceClock, orders_link::OrdersLink, replier::Replier, restore_guard::RestoreGuard,
};
use crate::{
    broker::{Broker, Rank},
    config::Config,
    store::Store,
    telemetry::{Part, Telemetry},
};

#[derive(Clone)]
pub struct Service {
    pub config: Arc<Config>,
    pub store: Store,
    pub broker: Broker,
    pub telemetry: Arc<Telemetry>,
    pub(super) instance: Uuid,
    pub(super) orders: Arc<OrdersLink>,
    pub(super) grace_clock: Arc<GraceClock>,
    pub(super) restore_guard: Arc<RestoreGuard>,
    pub replier: Arc<Replier>,
    answers_stuck: Arc<AtomicBool>,
}

impl Service {
    pub fn new(
        config: Config,
        store: Store,
        broker: Broker,
        telemetry: Arc<Telemetry>,
        instance: Uuid,
    ) -> Self {
        let (orders, grace_clock, restore_guard, answers_stuck) = Default::default();
        let replier = Arc::new(Replier::new(broker.clone(), telemetry.clone()));
        Self {
            config: Arc::new(config),
            store,
            broker,
            telemetry,
            instance,
            orders,
            grace_clock,
            restore_guard,
            replier,
            answers_stuck,
        }
    }

    /// An instance that cannot ask Orders leaves the cancels to those that can.
    pub(super) fn rank(&self) -> Rank {
        if self.orders.is_out_of_reach() { Rank::Back } else { Rank::Front }
    }

    /// Whether the products were adopted, or Orders' database is read.
    pub(super) fn has_dshop_consumers(&self) -> bool {
        self.store.is_adopted() || self.orders.has_been_read()
    }

    /// Whether a delivery has been received and not yet acknowledged.
    pub(super) fn has_unsettled_deliveries(&self) -> bool {
        self.telemetry.metrics.in_hand.get() > 0
    }

    /// Whether the broker is refusing our messages, or not confirming them.
    pub(super) fn has_stuck_answers(&self) -> bool {
        self.answers_stuck.load(Relaxed)
    }

    pub(super) fn answers_are_stuck(&self, why: &str) {
        self.answers_stuck.store(true, Relaxed);
        self.telemetry.health.failing(Part::Answers, &why);
    }

    pub(super) fn answers_flow(&self) {
        self.answers_stuck.store(false, Relaxed);
        self.telemetry.health.working(Part::Answers);
    }
}
