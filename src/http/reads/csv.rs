//! Sends a report as a CSV file, while it is being read.

use std::{io, pin::pin, time::Duration};

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, TryStreamExt, stream};
use jiff::tz::TimeZone;
use tokio::{sync::mpsc, time::timeout};

use crate::{
    http::gate::Place,
    sheets::{CsvWriter, Field},
    store,
};

const ROWS_TO_A_PART: usize = 1_000;

/// For the next rows. Past it, MongoDB's socket has gone silent.
const READ_WITHIN: Duration = Duration::from_secs(120);

pub fn attachment(name: &'static str, body: Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, body).into_response()
}

/// A failure on the way breaks the connection, so that half a file is never taken for a whole one.
/// HTTP/1.0 cannot signal that, and needs `spool_for_http_10`.
pub fn stream_rows(
    name: &'static str,
    headings: Vec<String>,
    time_zone: TimeZone,
    rows: impl Stream<Item = store::Result<Vec<Field>>> + Send + 'static,
    place: Place,
) -> Response {
    let (parts, mut written) = mpsc::channel(1);
    tokio::spawn(async move {
        let (_place, mut rows) = (place, pin!(rows.try_chunks(ROWS_TO_A_PART)));
        let write = async {
            let mut writer = CsvWriter::new(Vec::new(), headings)?.with_time_zone(time_zone);
            while parts.send(Ok(writer.take())).await.is_ok()
                && let Some(rows) = timeout(READ_WITHIN, rows.try_next())
                    .await?
                    .map_err(|error| io::Error::other(error.1))?
            {
                rows.into_iter().try_for_each(|row| writer.write(row))?;
            }
            io::Result::Ok(())
        };
        if let Err(failure) = write.await {
            let _ = parts.send(Err(failure)).await;
        }
    });
    attachment(name, Body::from_stream(stream::poll_fn(move |waker| written.poll_recv(waker))))
}
