//! Whether there is stock for all that a command wants.

use super::Stock;
use crate::domain::{Books, Bug, Code, Obstacle, ProductId, Refusal, Shortage};

pub enum Supply {
    Enough,
    /// A product that is set aside may yet have its units.
    Unknown,
    Lacking(Refusal),
}

/// `available` is what a product has for this purpose. The first line that lacks something gives the
/// refusal its code.
pub fn supply(
    books: &Books,
    wanted: impl IntoIterator<Item = (ProductId, u32)>,
    may_backorder: bool,
    available: impl Fn(ProductId, &Stock) -> i64,
) -> Result<Supply, Bug> {
    let mut supply = Supply::Enough;
    for (product, units) in wanted.into_iter().filter(|(_, units)| *units > 0) {
        let lack = match (books.line_obstacle(product), books.stocks.get(&product)?) {
            (Some(Obstacle::SetAside), _) => None,
            (Some(Obstacle::GivenUp), _) => Some(Refusal::unavailable(product)),
            (None, None) => Some(Refusal::not_found(product)),
            (None, Some(stock)) if may_backorder && stock.orderable() >= units.into() => continue,
            (None, Some(stock)) if available(product, stock) < units.into() => {
                let (wanted, available) = (units.into(), available(product, stock));
                Some(Refusal::insufficient(Shortage { product, wanted, available }))
            }
            (None, Some(_)) => continue,
        };
        match (&mut supply, lack) {
            (Supply::Lacking(first), Some(lack)) if first.code == Code::InsufficientStock => {
                first.shortages.extend(lack.shortages)
            }
            (Supply::Lacking(_), _) => {}
            (Supply::Enough | Supply::Unknown, lack) => {
                supply = lack.map_or(Supply::Unknown, Supply::Lacking)
            }
        }
    }
    Ok(supply)
}
