//! What the planner decided about one command.

use jiff::Timestamp;

use super::{
    AdjustmentId, Details, Id, Lines, Location, LocationCode, ProductId, Refusal, Settings, Sku,
    Skus, Stock,
};

#[must_use]
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// `replay` says that the decision had been made before, and `skus` what to call the products.
    Answered { answer: Answer, replay: bool, skus: Skus },
    /// It was taken in, and has no answer.
    Noted { replay: bool },
    /// It cannot be answered yet.
    Wait(Wait),
    /// The message itself is wrong: it is refused, and then dead-lettered.
    Invalid(Refusal),
    /// The database will not have it: dead-lettered, with no answer since none would be true.
    Failed(Refusal),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Reserved(Hold),
    Amended {
        revision: u32,
        hold: Hold,
    },
    Confirmed(Lines),
    Released {
        lines: Lines,
        expired: bool,
    },
    Shipped {
        id: Id,
        lines: Lines,
        remaining: Lines,
    },
    Fulfilled(Lines),
    Returned {
        id: Id,
        lines: Lines,
        restock: bool,
        updates: Vec<ProductUpdate>,
    },
    Created {
        details: Box<Details>,
        quantity: i64,
        settings: Box<Settings>,
    },
    Updated(Box<ProductUpdate>),
    Configured(Box<Settings>),
    Deleted {
        product: ProductId,
        sku: Option<Sku>,
    },
    /// It has its location where there are several.
    Adjusted {
        id: AdjustmentId,
        location: Option<LocationCode>,
        stock: Box<Stock>,
        updates: Vec<ProductUpdate>,
    },
    Transferred {
        id: Id,
        from: LocationCode,
        to: LocationCode,
        lines: Lines,
        updates: Vec<ProductUpdate>,
    },
    Defined(Location),
    Refused(Refusal),
}

/// What an order has been granted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hold {
    pub lines: Lines,
    pub expires_at: Option<Timestamp>,
    pub backordered: Lines,
    /// Where its units are held, once there are several locations.
    pub allocations: Option<Vec<(ProductId, LocationCode, u32)>>,
}

/// The content of a `product_updated` event.
#[derive(Clone, Debug, PartialEq)]
pub struct ProductUpdate {
    pub product: ProductId,
    pub sku: Option<Sku>,
    pub details: Details,
    pub quantity: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// For Orders to say whether the order is sold.
    Grace,
    /// For Orders' own updates of the order to be over, so that its database can be believed.
    AskingOrders,
    /// For a document that is being retried.
    SetAside,
    /// For another try of its own change, which the database has refused or not finished in time.
    Refused,
    /// For `fill_backorders` to decide which backorders get the units that have arrived.
    BackorderFill,
    /// For a long range of the journal to be summed in the background.
    JournalSum,
}

impl Answer {
    pub fn updates(&self) -> &[ProductUpdate] {
        let (Self::Returned { updates, .. }
        | Self::Adjusted { updates, .. }
        | Self::Transferred { updates, .. }) = self
        else {
            return &[];
        };
        updates
    }
}

impl Outcome {
    pub fn fresh(answer: Answer) -> Self {
        Self::Answered { answer, replay: false, skus: Skus::default() }
    }

    pub(super) fn replayed(answer: Answer) -> Self {
        Self::Answered { answer, replay: true, skus: Skus::default() }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Answered { answer: Answer::Refused(refusal), .. }
            | Self::Invalid(refusal)
            | Self::Failed(refusal) => Some(refusal),
            Self::Answered { .. } | Self::Noted { .. } | Self::Wait(_) => None,
        }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self, Self::Answered { replay: true, .. } | Self::Noted { replay: true })
    }

    /// Has it call these products by their SKUs.
    pub fn with_skus(mut self, names: Skus) -> Self {
        match &mut self {
            Self::Answered { answer, skus, .. } => {
                if let Answer::Refused(refusal) = answer {
                    names.respell(&mut refusal.reason);
                }
                *skus = names;
            }
            Self::Invalid(refusal) | Self::Failed(refusal) => names.respell(&mut refusal.reason),
            Self::Noted { .. } | Self::Wait(_) => {}
        }
        self
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::fresh(Answer::Refused(refusal))
    }
}
