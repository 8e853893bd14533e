//! The rules of the shop. Nothing here does I/O, reads a clock, or knows JSON or BSON.
//!
//! Start at [`plan`]: it takes loaded [`Books`] and a batch of [`Command`]s, changes the books in
//! memory, and gives one [`Outcome`] for each command.

mod action;
mod aliases;
mod availability;
mod books;
mod catalogue;
mod command;
mod decision;
mod fingerprint;
mod ids;
mod inbox;
mod kind;
mod orders;
mod outcome;
mod planner;
mod refusal;
mod request;
mod resolve;
mod roles;
mod stock;
mod text;

pub use action::Action;
pub use aliases::{Alias, Barcode, Sku, Skus};
pub use availability::{Availability, availability};
pub use books::{Books, Bug, Key, Obstacle, ReadSet, Row, Table};
pub use catalogue::{
    Adjustment, Change, Details, LastUpdate, MAX_BARCODES, Product, ProductAction, ProductRecord,
    QuantityUpdate, Settings, SettingsChange,
};
pub use command::Command;
pub use fingerprint::{Content, Fingerprint};
pub use ids::{AdjustmentId, Id, OrderId, ProductId, replace_product_ids};
pub use inbox::{InboxKey, InboxRecord};
pub use kind::{Family, Kind};
pub use orders::{
    Backorder, Difference, Doubt, Fact, Instruction, InstructionId, Line, LineMove, LineState,
    Lines, MAX_INSTRUCTIONS, MAX_UNITS, Move, ORDERS_SETTLE_IN, Order, OrderAction, OrdersEvent,
    OrdersRecord, OrdersStatus, OrdersWord, Parcel, Share, State, Step, Terms,
};
pub use outcome::{Answer, Hold, Outcome, ProductUpdate, Wait};
pub use planner::plan;
pub use refusal::{Code, Refusal, Shortage};
pub use request::Rules;
pub use roles::Role;
pub use stock::{
    AdjustmentRecord, Counts, Definition, EntryKind, JournalEntry, JournalRange, JournalSum,
    Location, LocationCode, Locations, MAX_LOCATIONS, Place, QuantityRange, RecentQuantities,
    Shelf, Status, Stock, Transfer, TransferRecord,
};
pub use text::name_key;

pub type Map<K, V> = foldhash::HashMap<K, V>;
pub type Set<K> = foldhash::HashSet<K>;
