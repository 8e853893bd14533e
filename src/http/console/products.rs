//! The catalogue, and finding a product or an order.

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;

use super::{
    frame::Frame,
    parts::{order_address, order_link, product_address, product_table},
};
use crate::{
    contract::Name,
    domain::{Details, OrderId},
    http::{paging::Paging, parameters::Parameters, problem::Problem, reads::books::ProductSearch},
    service::Service,
    views::{ProductView, products_called},
};

pub async fn list(
    State(Service { store, .. }): State<Service>,
    Parameters(search): Parameters<ProductSearch>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Result<Response, Problem> {
    let (mut order, mut by_code) = (None, Vec::new());
    if let Some(text) = &search.q {
        if let Ok(id) = text.parse::<OrderId>() {
            order = store.order(&id).await?.map(|order| Name(order.id.0));
        }
        by_code = products_called(&store, text).await?;
        // "lamp" may be one product's whole name, and still a word of others'.
        by_code.retain(|product| product.details.name != Details::normalise(text));
    }
    let page = match (&order, &by_code[..]) {
        (None, [product]) => {
            return Ok(Redirect::to(&product_address(product.id.0)).into_response());
        }
        (_, []) => search.read(&store, paging).await?,
        (_, [..]) => paging.cut(by_code.into_iter().map(ProductView::from)),
    };
    if let (Some(order), []) = (&order, &page.items[..]) {
        return Ok(Redirect::to(&order_address(order)).into_response());
    }
    let (title, none) = match &search.q {
        Some(text) => (format!("Found for “{text}”"), "No product or order matches."),
        None => ("Products".into(), "There are no products yet. Upload a catalogue."),
    };
    let content = html! {
        @if let Some(order) = &order { p.notice { "There is also an order " (order_link(order)) "." } }
        section.card { (product_table(&page.items, none)) (frame.pager(&page)) }
    };
    Ok(frame.page(&title, content).into_response())
}
