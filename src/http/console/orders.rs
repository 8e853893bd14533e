//! Lists of orders.

use axum::extract::State;
use maud::{Html, html};

use super::{
    frame::Frame,
    parts::{address, cells, number, order_link, state, table, tabs, time},
};
use crate::{
    http::{
        paging::Paging,
        parameters::Parameters,
        problem::Problem,
        reads::books::{OrderSearch, only_product},
    },
    service::Service,
    views::ReservationSummary,
};

const TABS: [(&str, &str); 7] = [
    ("", "All"),
    ("held", "Held"),
    ("approved", "Approved"),
    ("fulfilled", "Fulfilled"),
    ("released", "Released"),
    ("rejected", "Rejected"),
    ("reserving,releasing", "Waiting for a product"),
];

pub async fn list(
    State(Service { store, .. }): State<Service>,
    Parameters(search): Parameters<OrderSearch>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Result<Html, Problem> {
    let page = search.read(&store, paging).await?;
    let title = match only_product(&store, search.product.as_deref()).await? {
        Some(id) => {
            let name = store.product(id).await?.map(|product| product.details.name);
            format!("Orders for {}", name.unwrap_or_else(|| id.to_string()))
        }
        None => "Orders".into(),
    };
    let (chosen, oldest) = (search.state.as_deref().unwrap_or_default(), search.oldest);
    let to = |states, oldest: bool| {
        let query = [
            ("state", Some(states)),
            ("product", search.product.as_deref()),
            ("oldest", oldest.then_some("true")),
        ];
        address("/console/orders", query)
    };
    let content = html! {
        (tabs(TABS.map(|(states, name)| (to(states, oldest), name, states == chosen))))
        section #orders .card data-live="5" {
            h2 {
                @if oldest { "Oldest first" } @else { "Newest first" }
                a href=(to(chosen, !oldest)) { @if oldest { "Show newest" } @else { "Show oldest" } }
            }
            (order_table(&page.items))
            (frame.pager(&page))
        }
    };
    Ok(frame.page(&title, content))
}

pub fn order_table(orders: &[ReservationSummary]) -> Html {
    let rows = orders.iter().map(|order| {
        let units: i64 = order.products.values().copied().map(i64::from).sum();
        cells![order_link(&order.order_id), state(order.state), number(units), time(order.since)]
    });
    table(&["Order", "State", "#Units", "Last moved"], rows, "There are none.")
}
