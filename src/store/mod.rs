//! MongoDB: documents, transactions, queries and migrations. It knows no handler, and nothing of
//! AMQP or HTTP.

mod batch;
mod catalogue;
mod collection;
mod connection;
mod deadline;
mod error;
mod fence;
mod fields;
mod grace_clock;
mod job_lag;
mod mark;
mod migrations;
mod orders;
mod orders_service;
mod outbox;
mod ownership;
mod read;
mod schema;
mod sessions;
mod stock;
mod tokens;

pub use batch::{
    Aborted, Blocked, Culprit, DEAD_AFTER, Diagnosis, OtherTransactions, Transaction, Write,
};
pub use catalogue::{PagePart, PriceRange};
pub use collection::Collection;
pub use connection::Store;
pub use deadline::{DEADLINE, on_one_thread};
pub use error::{Result, StoreError};
pub use grace_clock::GraceReading;
pub use mark::Mark;
pub use migrations::Progress;
pub use orders::{CLAIM_SIZE, Chore, Claim, OrderFilter};
pub use orders_service::OrdersService;
pub use outbox::{Note, Refresh, Standing, Topic};
pub use ownership::Ownership;
pub use sessions::ConsoleSession;
pub use stock::{Audited, DeliveryRecord, Movement, MovementFilter};
pub use tokens::Token;
