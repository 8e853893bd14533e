//! The catalogue: DShop's collection `Products`, and our `ProductRecords`.

pub(super) mod document;
mod pages;
mod queries;
pub(super) mod record;
mod total;

pub use pages::{PagePart, PriceRange};
pub(super) use total::ProductTotal;
