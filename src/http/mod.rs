//! The two listeners: DShop's read API, and the admin listener with its JSON and its console.

mod access;
mod admin;
mod api;
mod availability;
mod bodies;
mod browse;
mod command_fields;
mod commands;
mod console;
mod description;
mod gate;
mod known_names;
mod listener;
mod paging;
mod parameters;
mod problem;
mod reads;
mod session_id;

pub use admin::admin;
pub use api::api;
pub use listener::{listen, serve};
