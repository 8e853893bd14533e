//! Stock: a product's units at each location, the journal of what is on hand, adjustments and transfers.

mod adjust;
mod allocate;
mod define;
mod journal;
mod journal_sum;
mod levels;
mod location;
mod recent_quantities;
mod shelf;
mod status;
mod supply;
mod transfer;

pub use define::Definition;
pub use journal::{AdjustmentRecord, EntryKind, JournalEntry, TransferRecord};
pub use journal_sum::{JournalRange, JournalSum};
pub use levels::{Place, Stock};
pub use location::{Location, LocationCode, Locations, MAX_LOCATIONS};
pub use recent_quantities::{QuantityRange, RecentQuantities};
pub use shelf::{Counts, Shelf};
pub use status::Status;
pub use transfer::Transfer;
pub(super) use {
    adjust::{adjust_stock, is_count_too_old},
    allocate::allocate,
    define::define_location,
    supply::{Supply, supply},
    transfer::transfer_stock,
};
