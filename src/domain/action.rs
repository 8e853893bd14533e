//! What a command asks for.

use super::{
    Definition, Fingerprint, Id, Kind, Lines, OrderAction, OrderId, ProductAction, ProductId,
    Refusal, Transfer, fingerprint::optional,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Order(OrderId, OrderAction),
    Product(ProductId, ProductAction),
    Transfer(Box<Transfer>),
    Define(Definition),
}

impl Action {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Order(_, action) => action.kind(),
            Self::Product(_, action) => action.kind(),
            Self::Transfer(_) => Kind::TransferStock,
            Self::Define(_) => Kind::DefineLocation,
        }
    }

    /// The order, product, transfer or location that it is about.
    pub fn subject(&self) -> Id {
        match self {
            Self::Order(order, _) => order.0.clone(),
            Self::Product(product, _) => (*product).into(),
            Self::Transfer(transfer) => transfer.id.clone(),
            Self::Define(definition) => Id::Text(definition.code.as_str().into()),
        }
    }

    pub fn order(&self) -> Option<&OrderId> {
        match self {
            Self::Order(order, _) => Some(order),
            Self::Product(..) | Self::Transfer(_) | Self::Define(_) => None,
        }
    }

    pub fn product(&self) -> Option<ProductId> {
        match self {
            Self::Order(..) | Self::Transfer(_) | Self::Define(_) => None,
            Self::Product(product, _) => Some(*product),
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match self {
            Self::Order(_, action) => action.lines(),
            Self::Transfer(transfer) => Some(&transfer.lines),
            Self::Product(..) | Self::Define(_) => None,
        }
    }

    pub fn line_count(&self) -> usize {
        self.lines().map_or(1, |lines| lines.iter().len().max(1))
    }

    /// The order that must be looked up in Orders' database before this is decided.
    pub fn asks_orders_about(&self) -> Option<&OrderId> {
        self.order().filter(|_| matches!(self, Self::Order(_, action) if action.asks_orders()))
    }

    /// The same action, with each product replaced.
    pub(super) fn with_products(
        &self,
        replace: &impl Fn(ProductId) -> ProductId,
    ) -> Result<Self, Refusal> {
        let mut action = self.clone();
        match &mut action {
            Self::Order(_, action) => {
                if let Some(lines) = action.lines_mut() {
                    *lines = lines.with_products(replace)?;
                }
            }
            Self::Product(product, _) => *product = replace(*product),
            Self::Transfer(transfer) => transfer.lines = transfer.lines.with_products(replace)?,
            Self::Define(_) => {}
        }
        Ok(action)
    }

    /// Stored in the inbox and with adjustments, so what goes into it may never change.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Order(order, action) => action.fingerprint(order),
            Self::Product(product, action) => action.fingerprint(*product),
            Self::Transfer(transfer) => transfer.fingerprint(),
            Self::Define(Definition { code, priority, sellable }) => {
                Fingerprint::of([code.as_str().into(), optional(*priority), optional(*sellable)])
            }
        }
    }
}
