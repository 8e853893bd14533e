//! `fill_backorders`: tells the oldest backorders of a product that their units have come.
//!
//! The units paid off the shortfall when they came in, so no one else could take them. Now they are
//! held where they lie.

use super::{Move, draft::Draft};
use crate::domain::{
    Books, Key, Map, Outcome, ProductId,
    decision::{Decided, Decision, Effect},
    request::Request,
    stock::allocate,
};

pub fn fill_backorders(books: &Books, request: &Request, product: ProductId) -> Decided {
    let (Some(stock), Some(&until)) =
        (books.stocks.get(&product)?, books.backorders_until.peek(&product))
    else {
        return Err(Outcome::Noted { replay: true }.into());
    };
    let all = books
        .ledger
        .iter()
        .flat_map(|(id, order)| order.backorders.iter().map(move |one| (id, one)));
    let mut queue: Vec<_> =
        all.filter(|(_, one)| one.product == product && one.ticket < until).collect();
    queue.sort_unstable_by_key(|(_, backorder)| backorder.ticket);

    let (mut here, mut oldest_ticket) = (stock.owed_and_here(), until.max(stock.oldest_ticket));
    let (mut drafts, mut shelves) = (Map::default(), stock.clone());
    let sources: Vec<_> = books.locations.sellable().collect();
    for (id, backorder) in queue {
        let units = u32::try_from(here).map_or(backorder.units, |here| here.min(backorder.units));
        if units > 0 {
            let key = Key::Order(id.clone());
            if let Some(obstacle) = books.obstacles.get(&key) {
                return Err(obstacle.outcome(&key).into());
            }
            let draft = drafts.entry(id).or_insert(Draft::new(books, request, id)?);
            for (_, location, units) in allocate(&sources, &[(&shelves, units)]) {
                draft.fill(product, backorder.ticket, location, units);
                shelves.shift(location, units.into(), Move::Take.places());
            }
            here -= i64::from(units);
        }
        if units < backorder.units {
            oldest_ticket = backorder.ticket;
            break;
        }
    }
    let replay = drafts.is_empty() && oldest_ticket == stock.oldest_ticket;
    let orders = drafts.into_values().filter_map(Draft::into_effect).collect();
    let effect = (!replay).then_some(Effect::Filled { product, oldest_ticket, orders });
    Ok(Decision { outcome: Outcome::Noted { replay }, effect })
}
