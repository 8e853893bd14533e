//! The messages that the service takes, by their names on the wire.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    ReserveProducts,
    AmendOrder,
    ConfirmOrder,
    ReleaseProducts,
    ShipProducts,
    FulfilOrder,
    ReturnProducts,
    CreateProduct,
    UpdateProduct,
    ConfigureProduct,
    DeleteProduct,
    AdjustStock,
    TransferStock,
    DefineLocation,
    FillBackorders,
    OrderApproved,
    OrderCanceled,
    OrderRevoked,
    OrderCompleted,
}

/// Who sends a kind of message, and what it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OrderCommand,
    ProductCommand,
    TransferCommand,
    LocationCommand,
    /// From the service to itself, about a product. It is not answered.
    Internal,
    /// It is not answered.
    OrdersEvent,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn family(self) -> Family {
        match self {
            Self::ReserveProducts
            | Self::AmendOrder
            | Self::ConfirmOrder
            | Self::ReleaseProducts
            | Self::ShipProducts
            | Self::FulfilOrder
            | Self::ReturnProducts => Family::OrderCommand,
            Self::CreateProduct
            | Self::UpdateProduct
            | Self::ConfigureProduct
            | Self::DeleteProduct
            | Self::AdjustStock => Family::ProductCommand,
            Self::TransferStock => Family::TransferCommand,
            Self::DefineLocation => Family::LocationCommand,
            Self::FillBackorders => Family::Internal,
            Self::OrderApproved
            | Self::OrderCanceled
            | Self::OrderRevoked
            | Self::OrderCompleted => Family::OrdersEvent,
        }
    }

    pub fn is_about_an_order(self) -> bool {
        matches!(self.family(), Family::OrderCommand | Family::OrdersEvent)
    }

    pub fn is_orders_event(self) -> bool {
        self.family() == Family::OrdersEvent
    }
}
