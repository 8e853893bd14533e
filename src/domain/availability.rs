//! What a reserve would find, without making it.

use super::{Books, Command, Id, LocationCode, Refusal, Stock, resolve::resolve};

pub struct Availability {
    /// As the question named it.
    pub product: Id,
    pub wanted: u32,
    /// The most that an order could have, backorders included. None of a product that does not exist.
    pub available: i64,
}

/// `books` were loaded for `reserve`.
pub fn availability(
    books: &Books,
    reserve: &Command,
    location: Option<LocationCode>,
) -> Result<Vec<Availability>, Refusal> {
    let (reserve, location) = (resolve(books, reserve)?, books.locations.named(location)?);
    let most = |stock: &Stock| location.map_or(stock.orderable(), |at| stock.available_at(at));
    let lines = reserve.action.lines().into_iter().flat_map(|lines| lines.iter());
    let line = |(product, wanted)| Availability {
        product: reserve.skus.name(product),
        wanted,
        available: books.stocks.peek(&product).map_or(0, most),
    };
    Ok(lines.map(line).collect())
}
