//! The books as people read them. The command line and the admin listener share these.

mod export;
mod history;
mod lists;
mod product;
mod reports;
mod reservation;
mod short_orders;

pub use export::ExportLayout;
pub use history::{HistoryEntry, history};
pub use lists::{LocationView, TokenView};
pub use product::{Holder, ProductDetail, ProductView, find_product, holders, products_called};
pub use reports::{
    MovementRow, OnHandRow, ReorderRow, kinds_called, movement_kinds, movements, on_hand,
    to_reorder,
};
pub use reservation::{LineView, ReservationSummary, ReservationView};
pub use short_orders::find_short_orders;
