//! Finds orders that were sold and have not taken their stock, for want of a product or of lines.

use futures_util::TryStreamExt;

use super::finding::{Finding, MAX_ORDERS, Repair, finding};
use crate::{
    domain::{Action, Map, Order, OrderAction, OrderId, OrdersEvent, ProductId, Set},
    error::Result,
    store::Store,
};

pub const SOLD_WITHOUT_PRODUCT: &str = "sold_without_product";

const CHUNK: usize = 500;

#[derive(Default)]
pub struct Unstocked {
    pub without_product: Vec<Finding>,
    /// Their reserves may only be late.
    pub without_lines: Vec<OrderId>,
}

/// What has become of a product that was missing.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Back,
    /// It cannot come back, and has no stock to take.
    Deleted,
}

pub async fn find(store: &Store) -> Result<Unstocked> {
    let mut found = Unstocked::default();
    let mut chunks = store.sold_without_stock().await?.try_chunks(CHUNK);
    while let Some(orders) = chunks.try_next().await.map_err(|error| error.1)? {
        let fates = fates(store, &orders).await?;
        for order in orders {
            found.without_product.extend(without_product(&order, &fates));
            found.without_lines.extend(order.is_sold_without_lines().then_some(order.id));
        }
        if found.without_product.len() + found.without_lines.len() >= MAX_ORDERS {
            break;
        }
    }
    Ok(found)
}

/// Those of these orders that could take more than they have.
pub async fn yet_to_take(store: &Store, orders: &[Order]) -> Result<Set<OrderId>> {
    let fates = fates(store, orders).await?;
    let can_take = |order: &&Order| {
        without_product(order, &fates).is_some_and(|finding| finding.repair.is_some())
    };
    Ok(orders.iter().filter(can_take).map(|order| order.id.clone()).collect())
}

/// Has a sold order take the void units whose product is back.
pub fn approval(order: OrderId) -> Action {
    Action::Order(order, OrderAction::Event(OrdersEvent::Approved))
}

async fn fates(store: &Store, orders: &[Order]) -> Result<Map<ProductId, Fate>> {
    let products = orders.iter().flat_map(Order::void_lines).map(|line| line.product);
    let products: Vec<_> = products.collect::<Set<_>>().into_iter().collect();
    let mut fates = Map::default();
    for ids in products.chunks(CHUNK) {
        fates.extend(store.deleted_among(ids).await?.into_keys().map(|id| (id, Fate::Deleted)));
        fates.extend(store.product_map(ids).await?.into_keys().map(|id| (id, Fate::Back)));
    }
    Ok(fates)
}

fn without_product(order: &Order, fates: &Map<ProductId, Fate>) -> Option<Finding> {
    let with_fate =
        |fate| order.void_lines().find(|line| fates.get(&line.product).copied() == fate);
    let back = with_fate(Some(Fate::Back));
    let line = back.or(with_fate(None)).filter(|_| order.target().is_granted())?;
    let now = match back {
        Some(_) => "It is back.",
        None => "Create it again under that id.",
    };
    let detail = format!("It was sold {} of {}, which was missing. {now}", line.void, line.product);
    let repair = back.map(|_| Repair::Send(vec![approval(order.id.clone())], None));
    Some(finding(SOLD_WITHOUT_PRODUCT, order.id.0.clone(), detail, repair))
}
