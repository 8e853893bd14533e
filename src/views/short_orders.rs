//! The orders that a product's stock cannot serve, if older orders are served first.

use futures_util::TryStreamExt;

use super::{Holder, holders};
use crate::{
    contract::Name,
    domain::{LocationCode, Map, ProductId, State, Stock},
    store::{OrderFilter, Result, Store},
};

const MAX_ORDERS: usize = 100;

/// Newest first, and at most [`MAX_ORDERS`]. An order that names a location is short if that
/// location is. Any other is reallocated when it ships, so it is short only if the product is.
pub async fn find_short_orders(
    store: &Store,
    product: ProductId,
    stock: &Stock,
) -> Result<Vec<Holder>> {
    let has_short_location = stock.locations().any(|location| stock.free_at(location.code) < 0);
    let mut orders = if has_short_location && !stock.shelves.is_empty() {
        distribute_across_locations(store, product, stock).await?
    } else if stock.shortfall() > 0 {
        let limit = stock.shortfall().min(MAX_ORDERS as i64) as u32;
        let mut orders = holders(store, product, stock.oversold(), limit).await?;
        // A delivery that has just been entered may not have been assigned to its backorders yet.
        let mut remaining = stock.shortfall();
        orders.iter_mut().for_each(|order| order.short = take_up_to(&mut remaining, order.short));
        orders
    } else {
        Vec::new()
    };
    orders.retain(|order| order.short > 0);
    orders.truncate(MAX_ORDERS);
    Ok(orders)
}

struct Demand {
    holder: Holder,
    pinned_location: Option<LocationCode>,
    backordered_quantity: i64,
}

async fn distribute_across_locations(
    store: &Store,
    product: ProductId,
    stock: &Stock,
) -> Result<Vec<Holder>> {
    let demands = load_demands(store, product).await?;
    let mut deficits = Map::<LocationCode, i64>::default();
    for Demand { holder, pinned_location, .. } in &demands {
        if let Some(location) = *pinned_location {
            *deficits.entry(location).or_insert(-stock.on_hand_at(location).max(0)) +=
                i64::from(holder.units);
        }
    }
    let pinned_deficit: i64 = deficits.values().map(|deficit| (*deficit).max(0)).sum();
    let mut unpinned_deficit = stock.oversold() - pinned_deficit;
    let mut backorder_deficit = stock.shortfall() - stock.oversold();
    let assign_deficit = |Demand { holder, pinned_location, backordered_quantity }| {
        let deficit = match pinned_location {
            Some(location) => deficits.entry(location).or_default(),
            None => &mut unpinned_deficit,
        };
        let short = take_up_to(deficit, i64::from(holder.units) - backordered_quantity)
            + take_up_to(&mut backorder_deficit, backordered_quantity);
        Holder { short, ..holder }
    };
    Ok(demands.into_iter().map(assign_deficit).collect())
}

/// Every order that has units of `product` reserved, newest first.
async fn load_demands(store: &Store, product: ProductId) -> Result<Vec<Demand>> {
    let filter = OrderFilter { product: Some(product), ..OrderFilter::in_states(State::HOLDING) };
    let (mut orders, mut demands) = (store.orders(&filter).await?, Vec::new());
    while let Some(order) = orders.try_next().await? {
        let line = order.lines.iter().find(|line| line.product == product && line.held > 0);
        demands.extend(line.map(|line| Demand {
            holder: Holder {
                order_id: Name(order.id.0.clone()),
                state: order.state().into(),
                since: order.since(),
                units: line.held,
                short: 0,
            },
            pinned_location: order.location,
            backordered_quantity: order.owed().units_of(product).into(),
        }));
    }
    Ok(demands)
}

/// Subtracts at most `limit` from `remaining`, and returns what it subtracted.
fn take_up_to(remaining: &mut i64, limit: i64) -> i64 {
    let taken = limit.min(*remaining).max(0);
    *remaining -= taken;
    taken
}
