//! Why a command was not carried out. `docs/messages.md` gives each code's cause and remedy.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::ProductId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InsufficientStock,
    ProductNotFound,
    ProductUnavailable,
    InvalidProductQuantity,
    NoProducts,
    OrderApproved,
    OrderAlreadyFulfilled,
    OrderAlreadyReleased,
    OrderNotHeld,
    OrderConflict,
    OrderTooLong,
    StaleRevision,
    AlreadyShipped,
    MoreThanHeld,
    MoreThanShipped,
    NotOnHand,
    RestockNotAllowed,
    EmptyProductName,
    EmptyProductVendor,
    EmptyProductDescription,
    InvalidProductPrice,
    ProductAlreadyExists,
    ProductDeleted,
    SkuInUse,
    BarcodeInUse,
    StaleUpdate,
    AdjustmentConflict,
    TransferConflict,
    LocationNotFound,
    LocationRequired,
    SellableIsFixed,
    TooManyLocations,
    QuantityChanged,
    StaleCount,
    CountBelowShipped,
    InvalidCountTime,
    MessageConflict,
    InvalidMessage,
    MessageTooLarge,
    CommandFailed,
    HandedBack,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: Code,
    /// A sentence that names the cause. It quotes nothing of the message but ids.
    pub reason: String,
    pub shortages: Vec<Shortage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub product: ProductId,
    pub wanted: i64,
    pub available: i64,
}

impl Refusal {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), shortages: Vec::new() }
    }

    pub(super) fn not_found(product: ProductId) -> Self {
        Self::new(Code::ProductNotFound, format!("Product {product} was not found."))
    }

    pub(super) fn unavailable(product: ProductId) -> Self {
        let reason = format!("The document of product {product} cannot be read or written.");
        Self::new(Code::ProductUnavailable, reason)
    }

    pub(super) fn unexpected(product: ProductId, expected: i64, available: i64) -> Self {
        let reason = format!("Product {product} has {available} available, not {expected}.");
        Self::new(Code::QuantityChanged, reason)
    }

    /// More shortages may be added. The reason names the first.
    pub(super) fn insufficient(shortage: Shortage) -> Self {
        let Shortage { product, wanted, available } = shortage;
        let reason =
            format!("Not enough of product {product}: {wanted} wanted, {available} available.");
        Self { shortages: vec![shortage], ..Self::new(Code::InsufficientStock, reason) }
    }
}
