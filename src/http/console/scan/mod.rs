//! Receiving, writing off, transferring and counting, from a list that is scanned or typed.

mod booking;
mod list;
mod pages;

pub use list::Task;
pub use pages::{book, get_server_time, show};
