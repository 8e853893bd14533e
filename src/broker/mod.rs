//! RabbitMQ: connections, topology, deliveries and confirms. It knows no business rule.

mod backpressure;
mod connection;
mod depth;
mod error;
mod inspect;
mod mark;
mod message;
mod names;
mod overdue;
mod publisher;
mod reader;
mod replies;
mod subscription;
mod topology;
mod turns;

pub use connection::{Broker, HEARTBEAT_SECONDS, Link};
pub use depth::Depth;
pub use error::{BrokerError, Result};
pub use message::{Death, Message, Parked};
pub use names::{Binding, Names, Source};
pub use publisher::{Destination, Publication, Publisher};
pub use reader::{Reader, Taken};
pub use replies::Replies;
pub use subscription::{Deliveries, Delivery, Rank, Receipt, Subscription};
pub use turns::{Turn, Turns};
