//! The list's form, and the receipt.

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Html, html};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    booking::{Booked, Booking, with_names},
    list::{MAX_ROWS, Row, Task},
};
use crate::{
    clock,
    contract::MAX_REASON_CHARS,
    domain::Locations,
    error::Error,
    http::{
        console::{
            form::{Fields, Posted, not_signed_in},
            frame::Frame,
            parts::{
                address, cells, change, choose_location, number, order_link, product_link, table,
                tabs,
            },
        },
        parameters::Parameters,
        problem::{Problem, RETRY_AFTER_HEADER},
        reads::operations::apart,
    },
    imports::Line,
    service::Service,
};

/// For typing where there is no script to add rows.
const BLANK_ROWS: usize = 5;

#[derive(Deserialize)]
pub struct Which {
    #[serde(default)]
    task: Task,
    /// A product to begin with.
    code: Option<String>,
}

struct Form<'a> {
    task: Task,
    key: Uuid,
    /// As they were sent, if they were.
    fields: Option<&'a Fields>,
    rows: Vec<Row>,
    problem: Option<String>,
    /// It got no answer, so it may only be sent again as it is.
    is_in_doubt: bool,
}

pub async fn show(
    State(Service { store, .. }): State<Service>,
    Parameters(Which { task, code }): Parameters<Which>,
    frame: Frame,
) -> Result<Html, Problem> {
    let role = frame.visitor.signed_in().ok_or_else(not_signed_in)?.role;
    if !role.may_send(task.kind()) {
        return Err(Problem::forbidden(format!("The role {role} may not change stock.")));
    }
    let rows = code.map(|code| Row { code, ..Row::default() }).into_iter().collect();
    Ok(Form { task, key: Uuid::new_v4(), fields: None, rows, problem: None, is_in_doubt: false }
        .page(&frame, &store.locations().await?))
}

pub async fn book(
    State(service): State<Service>,
    Parameters(Which { task, .. }): Parameters<Which>,
    frame: Frame,
    posted: Posted,
) -> Result<Response, Problem> {
    let (servers, fields) = (posted.servers(&service, task.kind())?, &posted.fields);
    let (booking, mut rows, mut key) =
        (Booking::read(task, fields)?, Row::all_in(fields)?, fields.key()?);
    let locations = service.store.locations().await?;
    let (booked, rows) =
        apart(async move || Ok((booking.send(&servers, &mut rows).await, rows))).await?;
    let (status, problem) = match booked {
        Ok(Booked::Done(lines)) => {
            let places = [fields.text("location"), fields.text("to")];
            return Ok(receipt(&frame, task, key, places, &lines).into_response());
        }
        Ok(Booked::Nothing { why, is_key_used_up }) => {
            key = if is_key_used_up { Uuid::new_v4() } else { key };
            let why = why.unwrap_or("Correct or remove the marked rows.".into());
            (StatusCode::CONFLICT, format!("Nothing was changed. {why}"))
        }
        Err(Error::Refused(why) | Error::Usage(why)) => {
            (StatusCode::CONFLICT, format!("Nothing was changed. {why}"))
        }
        Err(error @ (Error::Unreachable(_) | Error::Output(_))) => {
            (StatusCode::GATEWAY_TIMEOUT, format!("There was no answer: {error}."))
        }
    };
    let is_in_doubt = status == StatusCode::GATEWAY_TIMEOUT;
    let form = Form { task, key, fields: Some(fields), rows, problem: Some(problem), is_in_doubt };
    Ok((status, is_in_doubt.then_some(RETRY_AFTER_HEADER), form.page(&frame, &locations))
        .into_response())
}

fn address_of(task: Task) -> String {
    address("/console/scan", [("task", <&str>::from(task))])
}

/// Under this name the browser keeps the list until it is booked.
fn draft_name(frame: &Frame, task: Task) -> String {
    let name = frame.visitor.signed_in().map_or("", |caller| &caller.name);
    format!("{} by {name}", <&str>::from(task))
}

impl Form<'_> {
    fn page(&self, frame: &Frame, locations: &Locations) -> Html {
        let Self { task, key, fields, rows, problem, is_in_doubt } = self;
        let (task, sent) = (*task, |name| fields.and_then(|fields| fields.text(name)));
        let choose = |name, label| choose_location(locations, (name, label), sent(name), None);
        let (hint, button) = match task {
            Task::Receive => ("Each scan adds one unit to the stock.", "Add to stock"),
            Task::WriteOff => ("Each scan takes one unit off the stock.", "Write off"),
            Task::Transfer => ("Each scan moves one unit. All move, or none.", "Move"),
            Task::Count => (
                "Count all that is on the shelf, held units too. Products that you do not list stay as they are.",
                "Book the count",
            ),
        };
        let content = html! {
            (tabs(Task::offered(locations).map(|one| (address_of(one), one.name(), one == task))))
            @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
            p #doubt .notice.warning role="status" hidden[!is_in_doubt] {
                "This list has been sent, and may have been booked. Send it again as it is: nothing is booked twice."
            }
            p #twin .notice.warning role="alert" hidden { "Another tab has changed this list. Check its location and its rows." }
            form #list .card method="post" action=(address_of(task)) autocomplete="off" data-draft=(draft_name(frame, task))
                data-now=(clock::now().as_millisecond()) data-most=(MAX_ROWS) data-sent[fields.is_some()] {
                (frame.seal())
                input type="hidden" name="key" value=(key);
                div.fields {
                    (choose("location", if task == Task::Transfer { "From" } else { "Location" }))
                    @if task == Task::Transfer { (choose("to", "To")) }
                    @if task == Task::WriteOff {
                        label { "Why" select name="why" {
                            @for why in ["damaged", "lost"] { option selected[sent("why") == Some(why)] { (why) } }
                        } }
                    }
                    @if task != Task::Transfer {
                        div data-confirmable {
                            label { "Note" input name="note" maxlength=(MAX_REASON_CHARS) value=[sent("note")] placeholder="Optional"; }
                            (render_confirmation("note"))
                        }
                    }
                }
                div.scanner hidden {
                    input #scanner list="suggestions" aria-label="Barcode, SKU or name" placeholder="Scan or type"
                        autocapitalize="off" spellcheck="false" enterkeyhint="enter";
                    button #add .plain type="button" { "Add" }
                    datalist #suggestions {}
                }
                p.faint { (hint) }
                ol #rows { @for row in rows { (self.row(row)) } }
                noscript { ol { @for _ in 0..BLANK_ROWS { (self.row(&Row::default())) } } }
                div.actions.last {
                    button #book { (button) }
                    button #clear .plain type="button" hidden { "Clear" }
                    output #total .faint {}
                }
            }
            template #row { (self.row(&Row::default())) }
            script type="module" src="/console/scan.js" {}
        };
        frame.page(task.name(), content)
    }

    fn row(&self, Row { code, units, at, problem }: &Row) -> Html {
        html! {
            li.wrong[problem.is_some()] data-confirmable {
                div {
                    b.name {}
                    input name="code" value=(code) aria-label="Barcode, SKU or name" placeholder="Barcode, SKU or name";
                    small.problem { @if let Some(problem) = problem { (problem) } }
                }
                // A number field would drop the letters of a scan, and keep its digits.
                input name="units" value=(units) inputmode="numeric" pattern="[0-9]*" aria-label="Units";
                input type="hidden" name="at" value=[at];
                button.plain.remove type="button" aria-label="Remove" { "×" }
                (render_confirmation("number"))
            }
        }
    }
}

/// The script shows it when an edit ends with Enter or Tab, as a scan does.
fn render_confirmation(field_description: &str) -> Html {
    html! {
        p.confirmation.notice.warning role="alert" hidden {
            "Check this " (field_description) ". If a scan went into it, correct it and scan that item again. "
            button.plain.keep type="button" { "Keep this " (field_description) }
        }
    }
}

/// MongoDB's time in milliseconds since the epoch, by which the script corrects the device's clock.
pub async fn get_server_time() -> Json<i64> {
    Json(clock::now().as_millisecond())
}

fn receipt(
    frame: &Frame,
    task: Task,
    key: Uuid,
    places: [Option<&str>; 2],
    lines: &[Line],
) -> Html {
    let rows = lines.iter().map(|line| {
        let note = html! {
            @if let Some(refusal) = &line.refusal { b.bad { "Not booked. " (with_names(refusal, std::slice::from_ref(line))) } }
            @else if line.already_applied { "booked before" }
            @else if line.shortfall > 0 { b.bad { (number(line.shortfall)) " more are promised than are on hand" } }
            @for order in &line.short_orders {
                p.bad { "Order " (order_link(&order.order_id)) " is short by " (number(order.short)) }
            }
        };
        let mut row = cells![product_link(line.id, &line.name, None), number(line.units), note];
        if task != Task::Transfer {
            let moved = if line.already_applied { 0 } else { line.on_hand - line.on_hand_before };
            row.splice(2..2, cells![change(moved), number(line.on_hand)]);
        }
        row
    });
    let headings: &[&str] = match task {
        Task::Transfer => &["Product", "#Units", "Note"],
        Task::Receive | Task::WriteOff | Task::Count => {
            &["Product", "#Units", "#Change", "#On hand now", "Note"]
        }
    };
    let content = html! {
        div data-booked=(draft_name(frame, task)) data-key=(key) {
            @if lines.iter().any(|line| line.refusal.is_some()) {
                p.notice.bad role="alert" { "Stock changed meanwhile, and the marked products were not booked. The others were." }
            } @else if lines.iter().any(|line| line.already_applied) {
                p.notice.good role="status" { "Booked. What this list had booked before was not booked again." }
            } @else {
                p.notice.good role="status" { "Booked." }
            }
        }
        section.card {
            @match places {
                [Some(from), Some(to)] => h2 { "From " (from) " to " (to) },
                [Some(location), None] => h2 { "At " (location) },
                [None, _] => {},
            }
            (table(headings, rows, ""))
        }
        div.actions { a.button href=(address_of(task)) { "Start another" } }
    };
    frame.page(task.name(), content)
}
