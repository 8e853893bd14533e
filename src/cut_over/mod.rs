//! Taking the products over from DShop's own service, and giving them back.
//!
//! `adoption` and `sorting` make the decisions, and do no I/O. `adopt` and `hand_back` carry them out.

mod adopt;
pub mod adoption;
mod hand_back;
mod obstacles;
pub mod old_queues;
mod sorting;

pub use adopt::{Adoption, adopt};
pub use hand_back::{HandedBack, hand_back};
