//! Checking the books.

use axum::{Extension, extract::State, response::Redirect};
use indicatif::HumanCount;
use maud::{Html, html};

use super::{
    form::Posted,
    frame::Frame,
    job::{Ended, Job, Shared},
    parts::{address, cells, or_blank, table, time},
};
use crate::{
    client::Servers,
    http::{
        paging::Paging, parameters::Parameters, problem::Problem, reads::operations::check_books,
    },
    operations::verify::Verification,
    printable::words,
    service::Service,
};

/// This instance's last run.
pub type Kept = Shared<Option<Job<Verification>>>;

pub async fn begin(
    State(service): State<Service>,
    Extension(kept): Extension<Kept>,
    posted: Posted,
) -> Result<Redirect, Problem> {
    posted.fields.check_names(&["seal"])?;
    let (mut last, servers) = (kept.lock(), Servers::of(&service, None));
    if last.as_ref().is_none_or(|job| job.ended().is_some()) {
        *last = Some(Job::start(async || check_books(servers).await));
    }
    Ok(Redirect::to("/console/verify"))
}

pub async fn show(
    Extension(kept): Extension<Kept>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Html {
    let job = kept.lock().clone();
    let last = match job {
        Some(job) => match job.soon().await {
            Ok(ended) => report(&frame, &ended, paging),
            Err(progress) => return frame.page("Verify", progress),
        },
        None => html! {},
    };
    let content = html! {
        form.card method="post" {
            p { "It compares every product with its orders and its journal, and the orders with the shop’s. It changes nothing, and orders go on meanwhile." }
            @if frame.visitor.signed_in().is_some() {
                (frame.seal()) button { "Check the books" }
            } @else {
                p.faint { "Sign in to run it." }
            }
        }
        (last)
    };
    frame.page("Verify", content)
}

fn report(frame: &Frame, ended: &Ended<Verification>, paging: Paging) -> Html {
    let report = match &ended.result {
        Ok(report) => report,
        Err(error) => {
            return html! { p.notice.bad role="alert" { "It could not finish: " (error) } };
        }
    };
    let page = paging.cut(&report.findings);
    let rows = page.items.iter().map(|finding| {
        let search = address("/console/products", [("q", finding.subject.to_string())]);
        let subject = html! {
            @if finding.kind == "restored" { (finding.subject) } @else { a href=(search) { (finding.subject) } }
        };
        cells![words(finding.kind), subject, finding.detail, or_blank(finding.repair.as_ref().map(ToString::to_string))]
    });
    html! {
        @if report.orders_unjudged > 0 {
            p.notice.warning { "Orders that could not be judged, because the queue is not being cleared: " (report.orders_unjudged) "." }
        } @else if report.findings.is_empty() {
            p.notice.good role="status" { "The books balance." }
        }
        section.card {
            h2 {
                "Findings"
                small { (HumanCount(report.products_checked)) " products and " (HumanCount(report.orders_compared)) " of the shop’s orders, at " (time(ended.began)) }
            }
            (table(&["Finding", "Product or order", "Detail", "Repair"], rows, "There are none."))
            (frame.pager(&page))
            @if report.findings.iter().any(|finding| finding.repair.is_some()) {
                p.faint { code { "stockroom verify --repair" } " makes the repairs." }
            }
        }
    }
}
