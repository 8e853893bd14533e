//! What the command line and the console have in common: the servers, sending commands, and reading queues.
//!
//! Whatever changes stock sends commands like everyone else.

mod drain;
mod gateway;
mod progress;
mod sender;
mod servers;

pub use drain::{Drained, Fate, LOOKING_WINDOW, drain};
pub use gateway::{Gateway, Request};
pub use progress::{progress, tell, watched};
pub use sender::{Answered, BULK_WINDOW, Sender, ask_one};
pub use servers::Servers;
