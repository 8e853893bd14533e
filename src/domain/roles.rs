//! What the bearer of a token may do. Every role may read.

use strum::{Display, EnumString};

use super::{Family, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Viewer,
    Orders,
    Warehouse,
    Admin,
}

impl Role {
    pub fn may_send(self, kind: Kind) -> bool {
        let moves_goods =
            matches!(kind, Kind::ShipProducts | Kind::FulfilOrder | Kind::ReturnProducts);
        match self {
            Self::Viewer => false,
            Self::Orders => kind.family() == Family::OrderCommand,
            Self::Warehouse => {
                moves_goods
                    || matches!(kind.family(), Family::ProductCommand | Family::TransferCommand)
            }
            Self::Admin => true,
        }
    }
}
