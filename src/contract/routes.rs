//! The names under which messages travel.

use crate::domain::{Family, Kind};

/// The key of a message that means nothing. Its arrival shows that those ahead of it have arrived.
pub const MARKER: &str = "stockroom.marker";

/// How the queues of all DShop's own services begin.
pub const OLD_QUEUE_PREFIX: &str = "dshop.services.";

pub(super) const BACKORDER_FILLED: &str = "products.backorder_filled";
pub(super) const PRODUCT_UPDATED: &str = "products.product_updated";
pub(super) const STOCK_CHANGED: &str = "products.stock_changed";
pub(super) const STOCK_STATUS_CHANGED: &str = "products.stock_status_changed";

fn namespace(kind: Kind) -> &'static str {
    match kind.family() {
        Family::OrderCommand
        | Family::ProductCommand
        | Family::TransferCommand
        | Family::LocationCommand => "products",
        Family::Internal => "stockroom",
        Family::OrdersEvent => "orders",
    }
}

pub fn routing_key(kind: Kind) -> String {
    format!("{}.{kind}", namespace(kind))
}

pub fn kind_of(routing_key: &str) -> Option<Kind> {
    let (prefix, name) = routing_key.split_once('.')?;
    name.parse().ok().filter(|kind| namespace(*kind) == prefix)
}

/// The routing keys of a command's success and of its refusal. Not every message has them.
pub fn answer_keys(kind: Kind) -> Option<[&'static str; 2]> {
    Some(match kind {
        Kind::ReserveProducts => {
            ["products.products_reserved", "products.reserve_products_rejected"]
        }
        Kind::ReleaseProducts => {
            ["products.products_released", "products.release_products_rejected"]
        }
        Kind::AmendOrder => ["products.order_amended", "products.amend_order_rejected"],
        Kind::ConfirmOrder => ["products.order_confirmed", "products.confirm_order_rejected"],
        Kind::ShipProducts => ["products.products_shipped", "products.ship_products_rejected"],
        Kind::ReturnProducts => ["products.products_returned", "products.return_products_rejected"],
        Kind::ConfigureProduct => {
            ["products.product_configured", "products.configure_product_rejected"]
        }
        Kind::FulfilOrder => ["products.order_fulfilled", "products.fulfil_order_rejected"],
        Kind::CreateProduct => ["products.product_created", "products.create_product_rejected"],
        Kind::UpdateProduct => [PRODUCT_UPDATED, "products.update_product_rejected"],
        Kind::DeleteProduct => ["products.product_deleted", "products.delete_product_rejected"],
        Kind::AdjustStock => ["products.stock_adjusted", "products.adjust_stock_rejected"],
        Kind::TransferStock => ["products.stock_transferred", "products.transfer_stock_rejected"],
        Kind::DefineLocation => ["products.location_defined", "products.define_location_rejected"],
        Kind::FillBackorders
        | Kind::OrderApproved
        | Kind::OrderCanceled
        | Kind::OrderRevoked
        | Kind::OrderCompleted => {
            return None;
        }
    })
}

/// The queues of DShop's own Products service, in an order that is safe to replay them in.
pub fn old_queues(exchange: &str) -> [(Kind, String); 5] {
    [
        Kind::CreateProduct,
        Kind::UpdateProduct,
        Kind::ReserveProducts,
        Kind::ReleaseProducts,
        Kind::DeleteProduct,
    ]
    .map(|kind| (kind, old_queue(exchange, kind)))
}

pub fn old_queue(exchange: &str, kind: Kind) -> String {
    format!("{OLD_QUEUE_PREFIX}products/{exchange}.{kind}")
}
