//! Orders: their ledger entries, and the handlers of the messages about them.

mod action;
mod amend;
mod backorders;
mod confirm;
mod draft;
mod events;
mod facts;
mod fulfil;
mod handle;
mod instruction;
mod line;
mod lines;
mod moves;
mod order;
mod orders_service;
mod picking;
mod reconcile;
mod release;
mod reserve;
mod returns;
mod ship;

pub use action::{OrderAction, OrdersEvent, Parcel, Terms};
pub use facts::{Fact, State};
pub use instruction::{Instruction, InstructionId, MAX_INSTRUCTIONS};
pub use line::{Line, LineMove, LineState, Move, Share};
pub use lines::{Lines, MAX_UNITS};
pub use order::{Backorder, Doubt, Order, Step};
pub use orders_service::{ORDERS_SETTLE_IN, OrdersRecord, OrdersStatus, OrdersWord};
pub use reconcile::Difference;
pub(super) use {backorders::fill_backorders, handle::handle_order};
