//! What is running low.

use std::sync::Arc;

use axum::{Extension, extract::State};
use maud::{Html, html};

use super::{
    frame::Frame,
    job::Latest,
    parts::{cells, number, or_blank, product_link, table, time, trouble},
};
use crate::{
    clock,
    http::{paging::Paging, parameters::Parameters, problem::Problem, reads::reports::SALES_DAYS},
    service::Service,
    views::{ReorderRow, to_reorder},
};

pub type Kept = Arc<Latest<Vec<ReorderRow>>>;

pub async fn list(
    State(Service { store, .. }): State<Service>,
    Extension(kept): Extension<Kept>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Result<Html, Problem> {
    let ended =
        match kept.get(async move || Ok(to_reorder(&store, SALES_DAYS, clock::now()).await?)).await
        {
            Ok(ended) => ended,
            Err(progress) => return Ok(frame.page("Reorder", progress)),
        };
    let page = paging.cut(ended.result.as_ref()?);
    let rows = page.items.iter().map(|row| {
        let called = &row.called;
        cells![
            product_link(
                called.product,
                called.name.as_deref().unwrap_or_default(),
                called.sku.as_deref()
            ),
            number(row.available),
            trouble(row.shortfall),
            number(row.reorder_point),
            number(row.sold),
            or_blank(row.days_of_cover.map(number)),
        ]
    });
    let sold = format!("#Shipped in {SALES_DAYS} days");
    let headings = ["Product", "#Available", "#Short", "#Reorder point", &sold, "#Days of cover"];
    let content = html! {
        section #reorder .card data-live="10" {
            h2 { "Most urgent first" small { "as of " (time(ended.began)) } a href="/stock/reorder?csv=true" { "Download" } }
            (table(&headings, rows, "Nothing is at or below its reorder point."))
            (frame.pager(&page))
        }
    };
    Ok(frame.page("Reorder", content))
}
