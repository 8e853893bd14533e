//! The collection `Outbox`: notes of what must follow a commit, written in its transaction.
//!
//! The instance that wrote a note acts on it and deletes it. Any other takes over a note that is
//! left for too long, so everything in it is done at least once.

mod announced;
mod looks;
mod note;
mod queries;
mod refreshes;

pub use announced::Standing;
pub(super) use note::Outbox;
pub use note::{Note, Topic};
pub use refreshes::Refresh;
