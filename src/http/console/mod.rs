//! The console: pages for a desk, and for a phone with a scanner. They are rendered here, and every
//! change is a form that posts to its own page.

mod chart;
mod dead_letters;
mod form;
mod frame;
mod job;
mod order;
mod order_change;
mod orders;
mod overview;
mod parts;
mod product;
mod products;
mod reorder;
mod reports;
mod router;
mod scan;
mod sending;
mod sign_in;
mod upload;
mod verify;

pub use router::{problems_as_pages_for_browsers, routes};
