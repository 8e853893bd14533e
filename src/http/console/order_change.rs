//! Handles the forms of an order's page.

use axum::{
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Html, html};

use super::{
    form::{Fields, Posted},
    frame::Frame,
    order::{Which, page},
    parts::order_address,
    sending::{Sent, send},
};
use crate::{
    domain::{self, Action, Code, Kind, Lines, OrderAction, OrderId, Parcel, ProductId},
    error::Error,
    http::{
        parameters::{Parameters, parsed},
        problem::{Problem, RETRY_AFTER_HEADER},
        reads::{books::order_called, operations::apart},
    },
    service::Service,
    views::ReservationView,
};

const FIELD_NAMES: &[&str] =
    &["seal", "key", "command", "product", "units", "location", "restock", "force"];

pub async fn submit_form(
    State(service): State<Service>,
    Parameters(Which { id, .. }): Parameters<Which>,
    frame: Frame,
    posted: Posted,
) -> Result<Response, Problem> {
    let (store, fields) = (&service.store, &posted.fields);
    fields.check_names(FIELD_NAMES)?;
    let kind = fields.needed("command")?;
    let servers = posted.servers(&service, kind)?;
    let order = order_called(store, &id).await?;
    let order_url = order_address(&order.summary.order_id);
    let (reason, can_force) = match parse_action(kind, fields)? {
        None => ("No units were entered.".into(), false),
        Some(action) if is_shipment_after_release(&order, &action) => {
            ("The order has been released, so its units are back on sale.".into(), true)
        }
        Some(action) => {
            let action = Action::Order(OrderId(order.summary.order_id.0), action);
            match apart(async move || send(&servers, action).await).await {
                Ok(Sent::Done { replay }) => {
                    let replay = replay && kind != Kind::ReleaseProducts;
                    let url = format!("{order_url}&done={kind}&replay={replay}");
                    return Ok(Redirect::to(&url).into_response());
                }
                Ok(Sent::Refused { code, reason, .. }) => (reason, code == Some(Code::NotOnHand)),
                Err(Error::Unreachable(cause)) => {
                    return Ok(render_pending_page(&frame, &order_url, fields, &cause));
                }
                Err(error) => return Err(error.into()),
            }
        }
    };
    let order = order_called(store, &id).await?;
    let notice = html! {
        p.notice.bad role="alert" { "Nothing was changed. " (order.with_names(&reason)) }
        @if can_force {
            (render_resubmit_form(&order_url, fields, html! {
                p { "If the goods have really left, record that all the same. It can leave other orders short, until the stock is counted or delivered." }
                label.check { input type="checkbox" name="force" required; "The goods have left" }
                button.danger { "Ship anyway" }
            }))
        }
    };
    Ok((StatusCode::CONFLICT, page(store, &frame, &order, notice).await?).into_response())
}

/// The service accepts such a shipment as a late report. In the console it more likely comes from a
/// page that was opened before the release.
fn is_shipment_after_release(order: &ReservationView, action: &OrderAction) -> bool {
    let OrderAction::Ship { parcel, force: false } = action else { return false };
    let is_released = matches!(
        order.summary.state.parse(),
        Ok(domain::State::Released | domain::State::Releasing)
    );
    is_released && !order.list_parcel_guids().any(|id| Some(id) == parcel.id.guid())
}

/// `None` for a shipment or return without units.
fn parse_action(kind: Kind, fields: &Fields) -> Result<Option<OrderAction>, Problem> {
    if kind == Kind::ReleaseProducts {
        // A person has confirmed it, so it does not wait for the grace period.
        return Ok(Some(OrderAction::release(true)));
    }
    let mut lines = Vec::<(ProductId, i64)>::new();
    for (product, units) in fields.all("product").zip(fields.all("units")) {
        let units = parsed("units", Some(units).filter(|units| !units.is_empty()))?;
        lines.extend(parsed("product", Some(product))?.zip(units.filter(|units| *units != 0)));
    }
    if lines.is_empty() {
        return Ok(None);
    }
    let (lines, location) = (Lines::new(lines)?, fields.parsed("location")?);
    let id = domain::Id::Guid(fields.key()?);
    let parcel = Box::new(Parcel { id, lines, location, happened_at: None });
    if kind == Kind::ShipProducts {
        Ok(Some(OrderAction::Ship { parcel, force: fields.text("force").is_some() }))
    } else if kind == Kind::ReturnProducts {
        Ok(Some(OrderAction::Return { parcel, restock: fields.text("restock").is_some() }))
    } else {
        Err(Problem::bad_request("This page has no such command."))
    }
}

/// It reads nothing, since the database may be the reason that no reply came.
fn render_pending_page(frame: &Frame, order_url: &str, fields: &Fields, cause: &str) -> Response {
    let content = html! {
        p.notice.warning role="alert" {
            "This may have been recorded, or may still be. Do not enter it anew. Send it again from here: nothing is booked twice."
        }
        (render_resubmit_form(order_url, fields, html! {
            p.faint { "Cause: " (cause) "." }
            div.actions { button { "Send it again" } a href=(order_url) { "Back to the order" } }
        }))
    };
    (StatusCode::GATEWAY_TIMEOUT, RETRY_AFTER_HEADER, frame.page("No reply yet", content))
        .into_response()
}

/// A form that posts `fields` again, with the same key, and the fields of `controls`.
fn render_resubmit_form(order_url: &str, fields: &Fields, controls: Html) -> Html {
    html! {
        form.card method="post" action=(order_url) {
            @for (name, value) in &fields.0 { input type="hidden" name=(name) value=(value); }
            (controls)
        }
    }
}
