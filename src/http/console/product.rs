//! One product: its stock, who holds it, and its history.

use axum::extract::State;
use jiff::Timestamp;
use maud::{Html, html};
use serde::Deserialize;

use super::{
    chart::chart,
    frame::Frame,
    parts::{
        address, cells, change, figure, number, or_blank, order_link, state, table, time, trouble,
    },
    scan::Task,
};
use crate::{
    clock,
    domain::{Kind, Product, ProductId},
    http::{
        paging::{Page, Paging},
        parameters::Parameters,
        problem::Problem,
        reads::books::product_id,
    },
    printable::words,
    service::Service,
    views::{self, HistoryEntry, Holder, ProductDetail, ProductView},
};

const HOLDERS: usize = 8;
const HISTORY_ROWS: u32 = 25;

/// Bounds what is read for a product that moves all the time.
const CHART_CHANGES: u32 = 500;

#[derive(Deserialize)]
pub struct Which {
    id: String,
}

pub async fn show(
    State(Service { store, .. }): State<Service>,
    Parameters(Which { id }): Parameters<Which>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Result<Html, Problem> {
    let id = product_id(&store, &id).await?;
    let read_history =
        async { paging.of(HISTORY_ROWS).read(views::history(&store, id).await?).await };
    let (product, history, locations) =
        tokio::try_join!(store.product(id), read_history, store.locations())?;
    let history = history_card(&frame, id, &history, locations.are_several());
    let Some(product) = product else {
        let name = store.deleted_among(&[id]).await?.remove(&id);
        let name = name.ok_or(Problem::not_found("No product has this id."))?;
        let content = html! { p.notice { "This product has been deleted." } (history) };
        return Ok(frame.page(&name.unwrap_or_else(|| id.to_string()), content));
    };
    let changes = store.latest_changes(id, CHART_CHANGES).await?;
    let (levels, is_cut) = (levels(&product, &changes), changes.len() == CHART_CHANGES as usize);
    let ProductDetail { product, holders } =
        ProductDetail::load(&store, product, HOLDERS as u32 + 1).await?;
    let code = product.sku.clone().unwrap_or_else(|| id.to_string());
    let tasks = Task::offered(&locations).filter(|_| frame.visitor.may_send(Kind::AdjustStock));
    let content = html! {
        div #stock .stack data-live="5" { (stock(&product)) }
        div.actions { @for task in tasks {
            a.button.plain href=(address("/console/scan", [("task", task.into()), ("code", &*code)])) { (task.name()) }
        } }
        div #past .stack data-live="5" {
            div.columns {
                section.card {
                    h2 { "On hand over time" @if is_cut { small { "its latest changes" } } }
                    @if levels.len() > 1 { (chart("On hand", &levels)) } @else { p.none { "It has not changed yet." } }
                }
                (holders_card(id, &holders))
            }
            (facts(&product))
            (history)
        }
    };
    Ok(frame.page(&product.name, content))
}

/// What was on hand after each change, and then now.
fn levels(product: &Product, newest_first: &[(Timestamp, i64)]) -> Vec<(Timestamp, i64)> {
    let Some(stock) = &product.stock else { return Vec::new() };
    let (mut levels, mut level) = (vec![(clock::now(), stock.on_hand())], stock.journal_total());
    for &(at, units) in newest_first {
        levels.push((at, level));
        level = level.saturating_sub(units);
    }
    // A transfer leaves one location and reaches the other in the same moment.
    levels.dedup_by_key(|(at, _)| *at);
    levels.reverse();
    levels
}

fn facts(product: &ProductView) -> Html {
    let facts = [
        ("SKU", product.sku.clone()),
        ("Barcodes", Some(product.barcodes.join(", ")).filter(|all| !all.is_empty())),
        ("Vendor", Some(product.vendor.clone())),
        ("Price", Some(product.price.to_string())),
        ("Reorder point", product.reorder_point.map(number)),
        ("Backorder limit", Some(product.backorder_limit).filter(|limit| *limit > 0).map(number)),
    ];
    html! {
        dl.facts.card {
            @for (label, value) in facts { @if let Some(value) = value { div { dt { (label) } dd { (value) } } } }
            @if let Some(at) = product.counted_at { div { dt { "Last counted" } dd { (time(at)) } } }
            div { dt { "Id" } dd { (product.id) } }
        }
    }
}

fn stock(product: &ProductView) -> Html {
    let (available, shortfall) = (product.available, product.shortfall);
    let is_low = available <= Some(product.reorder_point.unwrap_or(0).into());
    let locations = product.locations.iter().map(|at| {
        let name = html! { (at.location) @if !at.sellable { " " small { "not for sale" } } };
        cells![name, number(at.quantity), number(at.held), number(at.on_hand)]
    });
    html! {
        @if available.is_none() {
            p.notice.bad { "Its stored quantity is not a whole number. Its document in MongoDB must be corrected." }
        }
        @if product.changed_outside != 0 {
            p.notice.warning {
                "Another program changed its quantity by " (change(product.changed_outside))
                ". The history will show that after " code { "stockroom verify --repair" } "."
            }
        }
        div.figures {
            (figure("Available", available.map(number), is_low, None))
            (figure("Held for orders", product.held.map(number), false, None))
            (figure("On hand", product.on_hand.map(number), false, None))
            @if shortfall > Some(0) { (figure("Short", shortfall.map(number), true, None)) }
            @if product.backordered > Some(0) { (figure("Of that, backordered", product.backordered.map(number), false, None)) }
        }
        @if !product.locations.is_empty() {
            section.card { (table(&["Location", "#Available", "#Held", "#On hand"], locations, "")) }
        }
    }
}

fn holders_card(id: ProductId, holders: &[Holder]) -> Html {
    let rows = holders.iter().take(HOLDERS).map(|holder| {
        cells![
            order_link(&holder.order_id),
            state(holder.state),
            number(holder.units),
            trouble(holder.short)
        ]
    });
    html! {
        section.card {
            h2 {
                "Held by" @if holders.len() > HOLDERS { small { "the newest " (HOLDERS) } }
                a href={ "/console/orders?product=" (id) } { "All its orders" }
            }
            (table(&["Order", "State", "#Units", "#Short"], rows, "No order holds any."))
        }
    }
}

fn history_card(
    frame: &Frame,
    id: ProductId,
    history: &Page<HistoryEntry>,
    by_location: bool,
) -> Html {
    let rows = history.items.iter().map(|entry| {
        let what = html! { (words(entry.cause)) @if by_location { " " small { "at " (entry.location) } } };
        let when = html! { (time(entry.at)) @if let Some(at) = entry.if_late() { br; small { "happened " (time(at)) } } };
        let about = html! { @if let Some(order) = &entry.order_id { (order_link(order)) @if entry.note.is_some() { " " } } (or_blank(entry.note.as_ref())) };
        cells![what, change(entry.change), change(entry.on_hand_change), when, or_blank(entry.who.as_ref()), about]
    });
    let headings =
        ["What", "#Change of available", "#Change of on hand", "Recorded", "By", "Order or note"];
    html! {
        section.card {
            h2 { "History" a data-zoned href={ "/stock/movements?csv=true&product=" (id) } { "Download movements" } }
            (table(&headings, rows, "Nothing has moved yet."))
            (frame.pager(history))
        }
    }
}
