//! One order's page, with the forms that ship, take back or release it.

use axum::extract::State;
use maud::{Html, html};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    frame::Frame,
    parts::{
        cells, choose_location, number, or_blank, order_address, product_link, state, table, time,
        trouble,
    },
};
use crate::{
    domain::{Fingerprint, Kind, Locations, Set},
    http::{parameters::Parameters, problem::Problem, reads::books::order_called},
    service::Service,
    store::Store,
    views::{LineView, ReservationView},
};

#[derive(Deserialize)]
pub struct Which {
    pub id: String,
    /// The change that led here.
    done: Option<String>,
    /// Whether that change had been applied before.
    #[serde(default)]
    replay: bool,
}

pub async fn show(
    State(Service { store, .. }): State<Service>,
    Parameters(Which { id, done, replay }): Parameters<Which>,
    frame: Frame,
) -> Result<Html, Problem> {
    let done = match done.and_then(|kind| kind.parse().ok()) {
        Some(Kind::ShipProducts) => Some("The shipment is recorded."),
        Some(Kind::ReturnProducts) => Some("The return is recorded."),
        Some(Kind::ReleaseProducts) => Some("The order is released."),
        _ => None,
    };
    let notice = html! { @if let Some(done) = done {
        p.notice.good[!replay].warning[replay] role="status" {
            (done)
            @if replay { " It had been sent before, by you or a colleague, so nothing more was booked. If yours is another one, enter it below." }
        }
    } };
    page(&store, &frame, &order_called(&store, &id).await?, notice).await
}

/// The id of the order's next shipment or return of this `kind`. Every page has the same one until
/// it is recorded, so a form that is filled in again while the first is still queued is a repeat.
fn derive_next_parcel_id(order: &ReservationView, kind: Kind) -> Uuid {
    let (recorded_ids, order_id): (Set<_>, _) =
        (order.list_parcel_guids().collect(), order.summary.order_id.to_string());
    let derive_id = |sequence: usize| {
        let parts = ["console", kind.name(), &order_id, &sequence.to_string()];
        Uuid::new_v8(Fingerprint::of(parts).short())
    };
    (0..=recorded_ids.len())
        .map(derive_id)
        .find(|id| !recorded_ids.contains(id))
        .unwrap_or_default()
}

pub async fn page(
    store: &Store,
    frame: &Frame,
    order: &ReservationView,
    notice: Html,
) -> Result<Html, Problem> {
    let summary = &order.summary;
    let lines = order.lines.iter().map(|line| {
        cells![
            product_link(line.product, &line.shown_name(), line.sku.as_deref()),
            number(line.units),
            number(line.held),
            trouble(line.backordered),
            number(line.shipped),
            number(line.returned),
            line.note(),
        ]
    });
    let steps = order.story().map(|(step, what, moved)| {
        let message = html! { @if let Some(id) = &step.message_id { small { (id) } } };
        cells![what, moved, time(step.at), or_blank(step.who.as_ref()), message]
    });
    let content = html! {
        (notice)
        div #order .stack data-live="3" {
            dl.facts {
                div { dt { "State" } dd { (state(summary.state)) } }
                @if summary.revision > 0 { div { dt { "Revision" } dd { (summary.revision) } } }
                @if let Some(at) = summary.expires_at { div { dt { "Expires" } dd { (time(at)) } } }
            }
            @if let Some(reason) = &order.reason { p.notice.warning { (order.with_names(reason)) } }
            @if summary.undecided { p.notice.warning { "It was adopted as undecided: the old service may have taken its stock too." } }
            section.card {
                (table(&["Product", "#Ordered", "#Held", "#Backordered", "#Shipped", "#Returned", "Note"], lines, "It has no lines."))
            }
        }
        (forms(frame, order, &store.locations().await?))
        section #timeline .card data-live="3" {
            h2 { "Timeline" }
            (table(&["What", "Units", "When", "By", "Message"], steps, "Nothing has happened yet."))
        }
    };
    Ok(frame.page(&format!("Order {}", summary.order_id), content))
}

fn forms(frame: &Frame, order: &ReservationView, locations: &Locations) -> Html {
    let form = |kind: Kind, name: &str, fields: Html| {
        html! {
            @if frame.visitor.may_send(kind) {
                details.card {
                    summary { (name) }
                    form method="post" action=(order_address(&order.summary.order_id)) autocomplete="off" {
                        (frame.seal())
                        input type="hidden" name="key" value=(derive_next_parcel_id(order, kind));
                        input type="hidden" name="command" value=(kind);
                        (fields)
                    }
                }
            }
        }
    };
    let lines_with = |most: fn(&LineView) -> u32| -> Vec<_> {
        order.lines.iter().map(|line| (line, most(line))).filter(|(_, most)| *most > 0).collect()
    };
    let to_ship = lines_with(|line| line.held.saturating_sub(line.backordered));
    let to_return = lines_with(|line| line.shipped.saturating_sub(line.returned));
    let location = |label| {
        choose_location(locations, ("location", label), None, Some("Where the order had them"))
    };
    html! {
        @if !to_ship.is_empty() {
            (form(Kind::ShipProducts, "Ship", html! {
                (units(&to_ship, true)) (location("From")) button { "Record the shipment" }
            }))
        }
        @if !to_return.is_empty() {
            (form(Kind::ReturnProducts, "Take back", html! {
                (units(&to_return, false))
                (location("To"))
                label.check { input type="checkbox" name="restock" checked; "They can be sold again" }
                button { "Record the return" }
            }))
        }
        @if order.lines.iter().any(|line| line.held > 0) {
            (form(Kind::ReleaseProducts, "Release", html! {
                p { "All that this order holds goes back on sale, even if it has been paid. The shop is not told to cancel it." }
                button.danger { "Release the order" }
            }))
        }
    }
}

fn units(lines: &[(&LineView, u32)], filled: bool) -> Html {
    html! {
        @for (line, most) in lines {
            label.line {
                span { (line.shown_name()) " " small { "up to " (number(*most)) } }
                input type="hidden" name="product" value=(line.product);
                input type="number" name="units" min="0" max=(most) value=[filled.then_some(most)] placeholder="0";
            }
        }
    }
}
