//! Prints the answer to a command about an order.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    output::{Output, local, or_blank, remark, row, say, table},
    send::print_answer,
};
use crate::{
    client::{Answered, Servers},
    contract::Reply,
    domain::{Map, OrderId},
    error::Result,
    printable::words,
    views::{LineView, ReservationView},
};

pub async fn print_order_answer(
    servers: &Servers,
    output: Output,
    order: &OrderId,
    mut answered: Answered,
) -> Result<()> {
    let view = if output.json { None } else { view_if_at_hand(servers, order.clone()).await };
    let lines = view.iter().flat_map(|view| &view.lines);
    // The answer has either of a product's names.
    let by_sku = lines.clone().filter_map(|line| Some((line.sku.as_ref()?.to_lowercase(), line)));
    let lines: Map<String, &LineView> =
        lines.map(|line| (line.product.to_string(), line)).chain(by_sku).collect();
    let line_of = |product: &str| lines.get(&product.to_lowercase());
    let label = |product: &String| line_of(product).map_or(product.clone(), |line| line.label());
    if let Some(view) = &view {
        answered.reply.reason = view.with_names(&answered.reply.reason);
    }
    for short in answered.reply.shortages.iter().skip(1).filter(|_| !output.json) {
        let (product, wanted, available) = (label(&short.product), short.wanted, short.available);
        remark(format!("Not enough of product {product}: {wanted} wanted, {available} available."));
    }
    print_answer(output, &answered, |reply| {
        let Reply { products, remaining, backordered, expires_at, allocations, .. } = reply;
        let event = words(answered.routing_key.trim_start_matches("products."));
        let aside = match (answered.replay, products.is_empty()) {
            (true, _) => " (decided before; nothing moved now)",
            (false, true) => " (it held nothing)",
            (false, false) => "",
        };
        say(format!("Order {order}: {event}{aside}"))?;
        let rows = products.iter().map(|(product, units)| {
            let line = line_of(product);
            let name = line.and_then(|line| line.name.as_ref());
            row![line.and_then(|line| line.sku.as_ref()).unwrap_or(product), or_blank(name), units]
        });
        table(&["product", "name", "units"], rows)?;
        for held in allocations {
            say(format!("Held at {}: {} of {}.", held.location, held.units, label(&held.product)))?;
        }
        for (what, units) in [("Backordered", backordered), ("Still to ship", remaining)] {
            let listed: Vec<_> =
                units.iter().map(|(one, units)| format!("{units} of {}", label(one))).collect();
            if !listed.is_empty() {
                say(format!("{what}: {}.", listed.join(", ")))?;
            }
        }
        expires_at.map_or(Ok(()), |time| say(format!("It expires at {}.", local(time))))
    })
}

/// A command with ids needs RabbitMQ alone, so this does not wait for MongoDB to be found.
async fn view_if_at_hand(servers: &Servers, order: OrderId) -> Option<ReservationView> {
    let view =
        servers.store.promptly(|store| async move { ReservationView::load(&store, &order).await });
    timeout(Duration::from_millis(300), view).await.ok()?.ok()?
}
