//! The reports, a page at a time as JSON, or whole as CSV.

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, TryStreamExt, future::ready, stream};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{books::only_product, csv::stream_rows};
use crate::{
    clock,
    domain::LocationCode,
    http::{
        gate::Place,
        paging::{Page, Paging},
        parameters::{Parameters, parsed, time, zone},
        problem::Problem,
    },
    service::Service,
    sheets::{Field, parse_end, parse_start},
    store::{self, MovementFilter, Store},
    views::{self, ExportLayout, MovementRow, OnHandRow, ReorderRow},
};

pub const SALES_DAYS: u16 = 30;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Format {
    /// All of it as a CSV file, instead of one page as JSON.
    #[serde(default)]
    #[param(required = false)]
    csv: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Where {
    /// Only this location.
    location: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct AsOf {
    /// Up to and including this time, by when things happened. A day alone means its end.
    as_of: Option<String>,
    /// For a time that names none, such as Europe/Warsaw. The service's own by default.
    zone: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// After this time. A day alone means its start.
    from: Option<String>,
    /// Up to and including this time. A day alone means its end.
    to: Option<String>,
    /// The time zone of the CSV's times, and of a `from` or `to` that names none, such as
    /// Europe/Warsaw. The service's own by default.
    zone: Option<String>,
    /// Its id, SKU, barcode or name.
    product: Option<String>,
    /// Only these kinds, with commas between them.
    kind: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Sales {
    /// How many days of shipments to judge the sales by. 30 by default.
    #[param(minimum = 1, maximum = 3660)]
    days: Option<u16>,
}

impl Where {
    async fn read(&self, store: &Store) -> Result<Option<LocationCode>, Problem> {
        let location = parsed("location", self.location.as_deref())?;
        store.locations().await?.named(location)?;
        Ok(location)
    }
}

async fn respond<T: Serialize + 'static>(
    (Format { csv }, paging, place): (Format, Paging, Place),
    (name, headings, time_zone): (&'static str, &[&str], TimeZone),
    rows: impl Stream<Item = store::Result<T>> + Send + 'static,
    fields: fn(&T) -> Vec<Field>,
) -> Result<Response, Problem> {
    if !csv {
        return Ok(Json(paging.read(rows).await?).into_response());
    }
    let headings = headings.iter().map(ToString::to_string).collect();
    Ok(stream_rows(name, headings, time_zone, rows.map_ok(move |row| fields(&row)), place))
}

/// What is on hand of every product at each location, or what was
#[utoipa::path(get, path = "/stock/report", params(AsOf, Where, Format, Paging), responses(
    (status = OK, content((Page<OnHandRow> = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem),
))]
pub async fn on_hand(
    State(Service { store, .. }): State<Service>,
    Parameters(asked): Parameters<AsOf>,
    Parameters(at): Parameters<Where>,
    Parameters(format): Parameters<Format>,
    Parameters(paging): Parameters<Paging>,
    Extension(place): Extension<Place>,
) -> Result<Response, Problem> {
    let zone = zone(asked.zone.as_deref())?;
    let as_of = time("asOf", asked.as_of.as_deref(), &zone, parse_end)?;
    let rows = views::on_hand(&store, as_of, at.read(&store).await?).await?;
    respond(
        (format, paging, place),
        ("on-hand", &OnHandRow::HEADINGS, zone),
        rows,
        OnHandRow::fields,
    )
    .await
}

/// Every change of what is on hand, in the order in which they happened
#[utoipa::path(get, path = "/stock/movements", params(Period, Where, Format, Paging), responses(
    (status = OK, content((Page<MovementRow> = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem),
))]
pub async fn movements(
    State(Service { store, .. }): State<Service>,
    Parameters(asked): Parameters<Period>,
    Parameters(at): Parameters<Where>,
    Parameters(format): Parameters<Format>,
    Parameters(paging): Parameters<Paging>,
    Extension(place): Extension<Place>,
) -> Result<Response, Problem> {
    let zone = zone(asked.zone.as_deref())?;
    let from = time("from", asked.from.as_deref(), &zone, parse_start)?;
    let to = time("to", asked.to.as_deref(), &zone, parse_end)?;
    if from.zip(to).is_some_and(|(from, to)| to < from) {
        return Err(Problem::bad_request("'to' is before 'from'."));
    }
    let kinds: Vec<_> = asked
        .kind
        .iter()
        .flat_map(|all| all.split(','))
        .map(|kind| kind.trim().to_lowercase())
        .collect();
    let known: Vec<_> = views::movement_kinds().collect();
    if kinds.iter().any(|kind| !known.contains(&kind.as_str())) {
        return Err(Problem::bad_request(format!("'kind' must be among {}.", known.join(", "))));
    }
    let filter = MovementFilter {
        from,
        to,
        product: only_product(&store, asked.product.as_deref()).await?,
        location: at.read(&store).await?,
        kinds: views::kinds_called(&kinds),
    };
    let rows = views::movements(&store, &filter).await?;
    respond(
        (format, paging, place),
        ("movements", &MovementRow::HEADINGS, zone),
        rows,
        MovementRow::fields,
    )
    .await
}

/// What is at or below its reorder point, the most urgent first
#[utoipa::path(get, path = "/stock/reorder", params(Sales, Format, Paging), responses(
    (status = OK, content((Page<ReorderRow> = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem),
))]
pub async fn reorder(
    State(Service { store, .. }): State<Service>,
    Parameters(Sales { days }): Parameters<Sales>,
    Parameters(format): Parameters<Format>,
    Parameters(paging): Parameters<Paging>,
    Extension(place): Extension<Place>,
) -> Result<Response, Problem> {
    let days = Some(days.unwrap_or(SALES_DAYS)).filter(|days| (1..=3_660).contains(days));
    let days = days.ok_or(Problem::bad_request("'days' must be from 1 to 3660."))?;
    let rows =
        stream::iter(views::to_reorder(&store, days, clock::now()).await?.into_iter().map(Ok));
    respond(
        (format, paging, place),
        ("reorder", &ReorderRow::HEADINGS, TimeZone::system()),
        rows,
        ReorderRow::fields,
    )
    .await
}

/// The catalogue as CSV, which an import and a count read back
#[utoipa::path(get, path = "/export", params(Where), responses(
    (status = OK, body = String, content_type = "text/csv"), (status = "default", body = Problem),
))]
pub async fn export(
    State(Service { store, .. }): State<Service>,
    Parameters(at): Parameters<Where>,
    Extension(place): Extension<Place>,
) -> Result<Response, Problem> {
    let layout = ExportLayout::load(&store, at.read(&store).await?).await?;
    let (headings, products) = (layout.headings(), store.products_by_name("", None).await?);
    let rows = products.try_filter_map(move |product| ready(Ok(layout.row(&product))));
    Ok(stream_rows("catalogue", headings, TimeZone::system(), rows, place))
}
