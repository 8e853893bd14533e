//! The catalogue: what a product is, and the handlers that create, change and delete one.

mod action;
mod configure;
mod create;
mod delete;
mod product;
mod settings;
mod update;

pub use action::{Adjustment, Change, ProductAction, QuantityUpdate};
pub use product::{Details, LastUpdate, Product, ProductRecord};
pub use settings::{MAX_BARCODES, Settings, SettingsChange};
pub(super) use {
    configure::configure_product, create::create_product, delete::delete_product,
    update::update_product,
};
