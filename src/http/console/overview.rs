//! The first page: whether all is well, and what needs someone.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use axum::{Extension, extract::State};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use maud::{Html, html};
use tokio::time::{sleep, timeout};

use super::{
    chart::chart,
    frame::Frame,
    job::{Latest, Shared},
    orders::order_table,
    parts::{figure, number, product_table},
};
use crate::{
    clock,
    http::{gate::Place, paging::Paging, reads::books::OrderSearch},
    service::Service,
    store::Store,
    telemetry::Part,
    views::ProductView,
};

const ROWS: u32 = 8;
const CHART_SECONDS: usize = 300;

/// This page says what is wrong, so it cannot wait long for MongoDB.
const READ_WITHIN: Duration = Duration::from_secs(1);

pub struct Kept {
    /// The answers in each second.
    rates: Shared<VecDeque<(Timestamp, i64)>>,
    lowest: Latest<Vec<ProductView>>,
}

impl Kept {
    pub fn start(service: &Service) -> Arc<Self> {
        let (rates, answers) =
            (Shared::<VecDeque<_>>::default(), service.telemetry.metrics.answers.clone());
        let kept = Arc::new(Self { rates: rates.clone(), lowest: Latest::default() });
        tokio::spawn(async move {
            loop {
                let (began, before) = (clock::now(), answers.get());
                sleep(Duration::from_secs(1)).await;
                let mut rates = rates.lock();
                if rates.len() == CHART_SECONDS {
                    rates.pop_front();
                }
                rates.push_back((began, (answers.get() - before).cast_signed()));
            }
        });
        kept
    }
}

pub async fn show(
    State(service): State<Service>,
    Extension(kept): Extension<Arc<Kept>>,
    Extension(permit): Extension<Place>,
    frame: Frame,
) -> Html {
    let store = service.store.clone();
    let read_lowest = async move || {
        Ok(store.lowest_in_stock(Some(ROWS)).await?.map_ok(Into::into).try_collect().await?)
    };
    let store = service.store.clone();
    let read_orders = async move {
        let read_page = |store: Store| async move {
            let _permit = permit;
            Ok(OrderSearch::default().read(&store, Paging::default().of(ROWS)).await)
        };
        store.promptly(read_page).await?
    };
    let (lowest, orders) =
        tokio::join!(kept.lowest.get(read_lowest), timeout(READ_WITHIN, tokio::spawn(read_orders)));
    let unknown = html! { p.none { "Unknown, until MongoDB answers." } };
    let lowest = match lowest.as_deref().map(|ended| &ended.result) {
        Ok(Ok(products)) => product_table(products, "There are no products yet."),
        Ok(Err(_)) | Err(_) => unknown.clone(),
    };
    let orders = if let Ok(Ok(Ok(page))) = orders { order_table(&page.items) } else { unknown };
    let (problems, rates) =
        (service.telemetry.health.problems(), Vec::from(kept.rates.lock().clone()));
    let content = html! {
        div #overview .stack data-live="2" {
            @if problems.is_empty() {
                p.notice.good { "Ready, and taking orders." }
            } @else {
                p.notice.bad role="alert" { "Not ready: " (problems.join(". ")) }
            }
            (figures(&service))
            section.card {
                h2 { "Answers per second" small { "by this instance" } }
                (chart("Answers per second", &rates))
            }
            div.columns {
                section.card { h2 { "Latest orders" a href="/console/orders" { "All orders" } } (orders) }
                section.card { h2 { "Lowest in stock" a href="/console/reorder" { "What to reorder" } } (lowest) }
            }
        }
    };
    frame.page("Overview", content)
}

fn figures(Service { telemetry, .. }: &Service) -> Html {
    let (metrics, health) = (&telemetry.metrics, &telemetry.health);
    let of_broker = |count: i64| (!health.is_failing(Part::Broker)).then(|| number(count));
    let (dead, set_aside) = (metrics.dead_letters.get(), metrics.products_set_aside.get());
    let oldest =
        (!health.is_failing(Part::Database)).then(|| age(metrics.oldest_hold_seconds.get()));
    let pending = "/console/orders?state=reserving,releasing";
    html! {
        div.figures {
            (figure("Queued", of_broker(metrics.backlog.get()), false, None))
            (figure("In hand here", Some(number(metrics.in_hand.get())), false, None))
            (figure("Waiting", of_broker(metrics.waiting.get()), false, None))
            (figure("Dead letters", of_broker(dead), dead > 0, Some("/console/dead-letters")))
            (figure("Products set aside", Some(number(set_aside)), set_aside > 0, Some(pending)))
            (figure("Oldest unpaid hold", oldest, false, Some("/console/orders?state=held&oldest=true")))
        }
    }
}

fn age(seconds: i64) -> String {
    match seconds {
        ..=0 => "none".into(),
        1..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}
