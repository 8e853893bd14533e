//! Finds the orders that a count leaves short.

use super::Line;
use crate::{
    client::BULK_WINDOW,
    domain::{Map, Place, ProductId},
    error::Result,
    store::Store,
    views::find_short_orders,
};

/// Each takes a query. `verify` lists every shortfall.
const MAX_PRODUCTS: usize = 100;

/// Sets `short_orders` on the first of each product's `lines` that leaves the product or its
/// location short. With `dry_run`, the lines are first applied to a copy of the stock.
pub async fn fill_short_orders(store: &Store, lines: &mut [Line], dry_run: bool) -> Result<()> {
    let (locations, mut stocks) = (store.locations().await?, Map::default());
    for chunk in lines.chunks(BULK_WINDOW) {
        let ids: Vec<_> = chunk.iter().map(|line| ProductId(line.id)).collect();
        for (id, product) in store.product_map(&ids).await? {
            if let Some(stock) = product.stock.filter(|stock| stock.held > 0) {
                stocks.entry(id).or_insert(stock);
            }
        }
        for line in chunk.iter().filter(|_| dry_run) {
            if let Some(stock) = stocks.get_mut(&ProductId(line.id)) {
                let delta = line.on_hand - stock.on_hand_at(line.location);
                let location = locations.find(line.location)?;
                stock.shift(location, delta, (Place::Outside, Place::Available));
            }
        }
    }
    let short_lines = lines.iter_mut().filter_map(|line| {
        let id = ProductId(line.id);
        let stock = stocks.get(&id)?;
        let is_short = stock.shortfall() > 0 || stock.free_at(line.location) < 0;
        Some((line, is_short.then(|| stocks.remove(&id))??))
    });
    for (line, stock) in short_lines.take(MAX_PRODUCTS) {
        line.short_orders = find_short_orders(store, ProductId(line.id), &stock).await?;
    }
    Ok(())
}
