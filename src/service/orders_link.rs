//! Looks orders up in the Orders service's database, and knows whether there is one.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::sleep;
use tracing::{info, warn};

use crate::{
    config::Config,
    domain::{OrderId, OrdersWord},
    store::{OrdersService, Result, StoreError},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct OrdersLink(Mutex<Presence>);

#[derive(Clone, Default)]
enum Presence {
    /// Turned off, or its server's name is not known.
    #[default]
    Unknown,
    NeverRead(OrdersService),
    /// It can be read, and has no orders.
    Empty(OrdersService),
    There(OrdersService),
    /// It was there, and cannot be read now.
    Lost(OrdersService),
}

impl OrdersLink {
    /// `None` unless it can be read just now.
    pub fn readable(&self) -> Option<OrdersService> {
        match &*self.presence() {
            Presence::There(orders) => Some(orders.clone()),
            Presence::Unknown | Presence::NeverRead(_) | Presence::Empty(_) | Presence::Lost(_) => {
                None
            }
        }
    }

    pub fn has_been_read(&self) -> bool {
        matches!(*self.presence(), Presence::There(_) | Presence::Lost(_))
    }

    pub fn is_out_of_reach(&self) -> bool {
        match &*self.presence() {
            Presence::Unknown | Presence::NeverRead(_) | Presence::Lost(_) => true,
            Presence::Empty(_) | Presence::There(_) => false,
        }
    }

    /// A shop that has approved no order yet may have had its very first one a moment ago.
    pub async fn look_up(&self, ids: &[OrderId], is_new_shop: bool) -> OrdersWord {
        let presence = self.presence().clone();
        if let (Presence::Empty(orders), true, false) = (presence, is_new_shop, ids.is_empty()) {
            self.take_in(orders.exists().await, orders);
        }
        let presence = self.presence().clone();
        match presence {
            Presence::Unknown | Presence::NeverRead(_) | Presence::Empty(_) => OrdersWord::Absent,
            Presence::There(_) if ids.is_empty() => OrdersWord::Read(Default::default()),
            Presence::Lost(_) => OrdersWord::Unreadable,
            Presence::There(orders) => match orders.by_id(ids).await {
                Ok(found) => {
                    OrdersWord::Read(found.into_iter().map(|one| (one.id, one.status)).collect())
                }
                Err(error) => {
                    self.take_in(Err(error), orders);
                    OrdersWord::Unreadable
                }
            },
        }
    }

    pub async fn keep_looking(&self, config: &Config) -> ! {
        loop {
            sleep(LOOK_EVERY).await;
            // A look-up finds out by itself if it has gone.
            if self.readable().is_none() {
                let _ = self.look(config).await;
            }
        }
    }

    /// Fails for a URL that cannot be used, and where it is our own MongoDB that is away.
    pub async fn look(&self, config: &Config) -> Result<()> {
        let presence = self.presence().clone();
        let orders = match presence {
            Presence::NeverRead(orders)
            | Presence::Empty(orders)
            | Presence::There(orders)
            | Presence::Lost(orders) => orders,
            Presence::Unknown => match OrdersService::configured(config).await {
                Ok(Some(orders)) => orders,
                Ok(None) | Err(StoreError::Unavailable(_)) => return Ok(()),
                Err(wrong) => return Err(wrong),
            },
        };
        let exists = orders.exists().await;
        self.take_in(exists.clone(), orders);
        match exists {
            Err(away @ (StoreError::Unavailable(_) | StoreError::TimedOut))
                if config.orders.url.is_empty() =>
            {
                Err(away)
            }
            _ => Ok(()),
        }
    }

    fn take_in(&self, exists: Result<bool>, orders: OrdersService) {
        let mut presence = self.presence();
        let database = orders.database_name();
        *presence = match (exists, &*presence) {
            (Ok(true), Presence::There(_)) => Presence::There(orders),
            (Ok(true), _) => {
                info!(database, "checking Orders' events against its database");
                Presence::There(orders)
            }
            (Ok(false), _) => Presence::Empty(orders),
            (Err(error), Presence::There(_)) => {
                warn!(database, %error, "cannot read Orders' database, so cancels wait for a grace");
                Presence::Lost(orders)
            }
            (Err(_), Presence::Lost(_)) => Presence::Lost(orders),
            (Err(_), _) => Presence::NeverRead(orders),
        };
    }

    fn presence(&self) -> MutexGuard<'_, Presence> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
