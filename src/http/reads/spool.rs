//! Gives a streamed response a `Content-Length` for HTTP/1.0.
//!
//! That version has no chunked encoding. Closing the connection ends such a body, so one that fails
//! half-way would look complete. It is also what many proxies speak to their upstream.

use std::io;

use axum::{
    Extension,
    body::{Body, HttpBody},
    extract::Request,
    http::{Version, header},
    middleware::Next,
    response::Response,
};
use futures_util::TryStreamExt;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, copy_buf},
};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::http::{gate::Place, listener::attach_to_body, problem::Problem};

/// The response holds `permit` until it is sent, which bounds the number of temporary files.
pub async fn spool_for_http_10(
    Extension(permit): Extension<Place>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let is_http_10 = request.version() <= Version::HTTP_10;
    let response = next.run(request).await;
    if !is_http_10 || response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let (file, byte_count) = write_to_temporary_file(body)
        .await
        .map_err(|error| Problem::unavailable(format!("The download failed: {error}.")))?;
    head.headers.insert(header::CONTENT_LENGTH, byte_count.into());
    let response = Response::from_parts(head, Body::from_stream(ReaderStream::new(file)));
    Ok(attach_to_body(response, permit))
}

async fn write_to_temporary_file(body: Body) -> io::Result<(File, u64)> {
    let mut file = File::from_std(tempfile::tempfile()?);
    let mut reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let byte_count = copy_buf(&mut reader, &mut file).await?;
    file.rewind().await?;
    Ok((file, byte_count))
}
