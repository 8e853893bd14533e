//! A product's stock in one word, for other services.

use strum::{EnumString, IntoStaticStr};

use super::Stock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    InStock,
    Low,
    OutOfStock,
    Short,
    Deleted,
}

impl Status {
    pub fn of(stock: Option<&Stock>, reorder_point: Option<u32>) -> Self {
        match stock.map(|stock| stock.balance) {
            None => Self::Deleted,
            Some(..0) => Self::Short,
            Some(0) => Self::OutOfStock,
            Some(available) if reorder_point.is_some_and(|point| available <= point.into()) => {
                Self::Low
            }
            Some(_) => Self::InStock,
        }
    }
}
