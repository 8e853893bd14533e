//! The collections that Stockroom writes.

use strum::{EnumIter, IntoStaticStr};

/// In the order in which a transaction writes them: the likeliest conflict comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
pub enum Collection {
    /// The few documents that belong to the service as a whole.
    #[strum(serialize = "Stockroom")]
    Shared,
    Products,
    #[strum(serialize = "Reservations")]
    Ledger,
    Inbox,
    #[strum(serialize = "Movements")]
    Journal,
    ProductRecords,
    Transfers,
    Outbox,
    Announced,
}

impl Collection {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
