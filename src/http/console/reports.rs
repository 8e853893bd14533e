//! Forms that download the reports.

use axum::extract::State;
use maud::{Html, html};

use super::{
    frame::Frame,
    parts::{choose_location, own_zone},
};
use crate::{http::problem::Problem, printable::words, service::Service, views::movement_kinds};

pub async fn show(
    State(Service { store, .. }): State<Service>,
    frame: Frame,
) -> Result<Html, Problem> {
    let location =
        choose_location(&store.locations().await?, ("location", "Location"), None, Some("All"));
    let form = |action: &str, title: &str, about: &str, fields: Html| {
        html! {
            form.card action=(action) {
                h2 { (title) }
                p.faint { (about) }
                div.fields { (fields) (location) }
                button { "Download CSV" }
            }
        }
    };
    let report_fields = html! { input type="hidden" name="csv" value="true"; (own_zone()) };
    let content = html! {
        (form("/stock/report", "On hand", "What is on the shelves now, or was at the end of a day.", html! {
            (report_fields)
            label { "At the end of" input type="date" name="asOf"; }
        }))
        (form("/stock/movements", "Movements", "Every unit that came or went, with who and why.", html! {
            (report_fields)
            label { "From" input type="date" name="from"; }
            label { "To" input type="date" name="to"; }
            label { "Kind" select name="kind" {
                option value="" { "All" }
                @for kind in movement_kinds() { option value=(kind) { (words(kind)) } }
            } }
        }))
        (form("/export", "Catalogue", "Every product with its stock. Edit it, or add a “count” column, and upload it again.", html! {}))
    };
    Ok(frame.page("Reports", content))
}
