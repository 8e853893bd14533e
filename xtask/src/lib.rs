//! Stockroom's test rig and chores.
//!
//! Everything here is a black-box client: it runs the real binary against real servers and shares
//! no code with the service, so a mistake in the service cannot hide itself in a check.

pub mod amqp;
pub mod asyncapi;
pub mod bench;
mod browser;
pub mod cargo;
pub mod chaos;
pub mod demo;
mod figures;
pub mod guid;
mod instance;
mod message;
mod process;
mod proxy;
pub mod reference;
pub mod schemas;
pub mod servers;
mod shop;
pub mod timings;
pub mod tools;
pub mod up;
mod visitor;
mod wait;

pub use browser::Browser;
pub use fantoccini::Locator;
pub use instance::{HTTP, Instance, Program};
pub use message::{Message, Received};
pub use process::{Process, Scratch, free_port};
pub use proxy::{Proxy, Trap};
pub use servers::{Endpoints, Mongo, MongoOptions, Rabbit, RabbitOptions, Servers};
pub use shop::{Books, Entry, Line, Listener, Output, Product, Settings, Shop, Stock};
pub use visitor::{Visitor, get_field_value};
pub use wait::{PATIENCE, eventually, eventually_within};
