//! What the pages are made of. `html!` escapes whatever is put into it.

use indicatif::HumanCount;
use jiff::{Timestamp, tz::TimeZone};
use maud::{Html, html};
use serde::Serialize;
use uuid::Uuid;

use crate::{contract::Name, domain::Locations, views::ProductView};

/// A row of a table. A cell may be anything that `html!` takes.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$(maud::ToHtml::to_html(&$cell)),*] };
}
pub(super) use cells;

/// A heading that begins with `#` is that of numbers. On a phone each row becomes a card, with the
/// headings as labels. A column with nothing in it is left out.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Html>>, none: &str) -> Html {
    let rows: Vec<_> = rows.into_iter().collect();
    let is_used = |place: usize| {
        rows.iter()
            .any(|row| row.get(place).is_some_and(|cell| !cell.clone().into_string().is_empty()))
    };
    let columns: Vec<_> = (headings.iter().enumerate())
        .filter(|(place, _)| is_used(*place))
        .map(|(place, heading)| (place, heading.trim_start_matches('#'), heading.starts_with('#')))
        .collect();
    html! {
        @if rows.is_empty() {
            p.none { (none) }
        } @else {
            table {
                thead { tr { @for &(_, heading, is_number) in &columns { th.number[is_number] { (heading) } } } }
                tbody { @for row in &rows { tr { @for &(place, heading, is_number) in &columns {
                    td.number[is_number] data-label=(heading) { (or_blank(row.get(place))) }
                } } } }
            }
        }
    }
}

pub fn address(path: &str, query: impl Serialize) -> String {
    format!("{path}?{}", serde_urlencoded::to_string(query).unwrap_or_default())
}

pub fn product_address(id: Uuid) -> String {
    format!("/console/product?id={id}")
}

pub fn order_address(id: &Name) -> String {
    address("/console/order", [("id", id.to_string())])
}

pub fn product_link(id: Uuid, name: &str, sku: Option<&str>) -> Html {
    html! {
        a href=(product_address(id)) { @if name.trim().is_empty() { (id) } @else { (name) } }
        @if let Some(sku) = sku { " " code { (sku) } }
    }
}

pub fn order_link(id: &Name) -> Html {
    html! { a href=(order_address(id)) { (id) } }
}

pub fn product_table(products: &[ProductView], none: &str) -> Html {
    let row = |product: &ProductView| {
        let figure = |units: Option<i64>| units.map_or("unreadable".into(), number);
        cells![
            product_link(product.id, &product.name, product.sku.as_deref()),
            figure(product.available),
            figure(product.held),
            figure(product.on_hand),
            trouble(product.shortfall.unwrap_or(0)),
        ]
    };
    table(&["Product", "#Available", "#Held", "#On hand", "#Short"], products.iter().map(row), none)
}

pub fn number(number: impl Into<i64>) -> String {
    let number = number.into();
    format!("{}{}", if number < 0 { "−" } else { "" }, HumanCount(number.unsigned_abs()))
}

pub fn change(units: i64) -> Html {
    html! { span.good[units > 0].faint[units == 0] { @if units > 0 { "+" } (number(units)) } }
}

/// A number that should be zero, and then is left out.
pub fn trouble(units: impl Into<i64>) -> Html {
    let units = units.into();
    html! { @if units != 0 { b.bad { (number(units)) } } }
}

pub fn or_blank(text: Option<impl maud::ToHtml>) -> Html {
    html! { @if let Some(text) = text { (text) } }
}

/// The script rewrites it in the reader's own zone.
pub fn time(time: Timestamp) -> Html {
    let shown =
        time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string();
    html! { time datetime=(time) { (shown) } }
}

pub fn state(state: &str) -> Html {
    html! { span.pill data-state=(state) { (state) } }
}

/// `None` where it is not known.
pub fn figure(label: &str, value: Option<String>, is_bad: bool, leads_to: Option<&str>) -> Html {
    let content = html! {
        span { (label) }
        b.bad[is_bad && value.is_some()].faint[value.is_none()] { (value.as_deref().unwrap_or("unknown")) }
    };
    html! { @if let Some(to) = leads_to { a href=(to) { (content) } } @else { div { (content) } } }
}

/// `unchosen` is what it means to choose none. Without that, one must be chosen.
pub fn choose_location(
    locations: &Locations,
    (name, label): (&str, &str),
    chosen: Option<&str>,
    unchosen: Option<&str>,
) -> Html {
    html! {
        @if locations.are_several() {
            label { (label)
                select name=(name) required[unchosen.is_none()] {
                    option value="" { (unchosen.unwrap_or("Choose…")) }
                    @for location in locations.iter() {
                        option selected[chosen == Some(location.code.as_str())] { (location.code) }
                    }
                }
            }
        }
    }
}

/// Each is an address, a name, and whether it is the current one.
pub fn tabs<'a>(all: impl IntoIterator<Item = (String, &'a str, bool)>) -> Html {
    html! { nav.tabs { @for (to, name, is_current) in all {
        a href=(to) aria-current=[is_current.then_some("page")] { (name) }
    } } }
}

/// The script fills it in, so that a time is read as its typist means it.
pub fn own_zone() -> Html {
    html! { input type="hidden" name="zone"; }
}
