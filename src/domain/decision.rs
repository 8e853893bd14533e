//! What a handler returns: the command's outcome, and the effect that it is to have on the books.

use super::{
    AdjustmentId, AdjustmentRecord, Answer, Bug, Details, Id, JournalEntry, Location, Order,
    Outcome, Place, ProductId, ProductRecord, Refusal, TransferRecord,
};

pub type Decided = Result<Decision, Stop>;

pub struct Decision {
    pub outcome: Outcome,
    /// A command that has to wait can have one too: some of its lines may move.
    pub effect: Option<Effect>,
}

/// Ends a handler early, with no effect.
pub enum Stop {
    Refused(Refusal),
    With(Box<Outcome>),
    Bug(Bug),
}

pub enum Effect {
    Order(OrderEffect),
    Product(Box<ProductEffect>),
    Transfer {
        id: Id,
        record: TransferRecord,
        entries: Vec<(ProductId, JournalEntry)>,
    },
    Location(Location),
    /// Backorders were filled, and none before this ticket is left.
    Filled {
        product: ProductId,
        oldest_ticket: i64,
        orders: Vec<OrderEffect>,
    },
}

pub struct OrderEffect {
    /// As it is to be.
    pub order: Box<Order>,
    pub postings: Vec<Posting>,
}

/// What an order does to one product's stock.
pub struct Posting {
    pub product: ProductId,
    pub location: Location,
    pub units: u32,
    pub places: (Place, Place),
    /// The change in what is owed. Where it rises, the order has taken the product's next ticket.
    pub owed: i64,
    pub entry: Option<Box<JournalEntry>>,
}

pub struct ProductEffect {
    pub product: ProductId,
    pub details: Option<Details>,
    pub record: Option<ProductRecord>,
    /// What it does to stock. Their kind says whether that creates, sets, counts or deletes it.
    pub entries: Vec<JournalEntry>,
    pub adjustment: Option<(AdjustmentId, AdjustmentRecord)>,
}

impl ProductEffect {
    pub fn on(product: ProductId) -> Self {
        Self { product, details: None, record: None, entries: Vec::new(), adjustment: None }
    }
}

impl Decision {
    pub fn fresh(answer: Answer, effect: ProductEffect) -> Self {
        Self { outcome: Outcome::fresh(answer), effect: Some(Effect::Product(Box::new(effect))) }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Outcome> for Stop {
    fn from(outcome: Outcome) -> Self {
        Self::With(Box::new(outcome))
    }
}

impl From<Bug> for Stop {
    fn from(bug: Bug) -> Self {
        Self::Bug(bug)
    }
}
