//! Takes a file in, and moves it from one pass to the next.

use std::{io::Write, sync::Arc};

use axum::{
    Extension,
    body::{Body, HttpBody},
    extract::{FromRequest, Multipart, Request, State, multipart::MultipartError},
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use maud::Html;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use super::{
    kept::{Pass, Upload, Uploads},
    options::{Options, Sort},
    pages,
};
use crate::{
    clock,
    domain::Kind,
    error::Error,
    http::{
        access::Visitor,
        console::{
            form::{Fields, Posted, not_signed_in, signed_in},
            frame::Frame,
        },
        parameters::{Parameters, parsed},
        problem::Problem,
        reads::csv::attachment,
    },
    service::Service,
};

/// Of the whole form. It is about 100,000 products; the command line takes larger files.
pub const MAX_BYTES: usize = 16 << 20;

const MAX_FIELDS: usize = 20;
const MAX_NAME_CHARS: usize = 200;

#[derive(Deserialize)]
pub struct Which {
    id: Uuid,
    /// Confirming led here, and may have applied nothing.
    #[serde(default)]
    confirmed: bool,
}

#[derive(Deserialize)]
pub struct Tab {
    sort: Option<String>,
}

/// The name of someone who may upload.
fn uploader(visitor: &Visitor) -> Result<&str, Problem> {
    let caller = visitor.signed_in().ok_or_else(not_signed_in)?;
    if !visitor.may_send(Kind::AdjustStock) {
        return Err(Problem::forbidden(format!("The role {} may not upload.", caller.role)));
    }
    Ok(&caller.name)
}

fn find(uploads: &Uploads, visitor: &Visitor, id: Uuid) -> Result<Upload, Problem> {
    let gone = "This upload is no longer kept. Upload the file again: nothing is applied twice.";
    uploads
        .of(uploader(visitor)?)
        .into_iter()
        .find(|one| one.id == id)
        .ok_or(Problem::not_found(gone))
}

pub async fn list(
    State(Service { store, .. }): State<Service>,
    Extension(uploads): Extension<Uploads>,
    Parameters(Tab { sort }): Parameters<Tab>,
    frame: Frame,
) -> Result<Html, Problem> {
    let (own, sort) = (uploads.of(uploader(&frame.visitor)?), parsed("sort", sort.as_deref())?);
    Ok(pages::list(&frame, sort.unwrap_or_default(), &store.locations().await?, &own))
}

pub async fn begin(
    State(service): State<Service>,
    Extension(uploads): Extension<Uploads>,
    request: Request,
) -> Result<Redirect, Problem> {
    let visitor = signed_in(&request)?;
    let owner = uploader(&visitor)?.into();
    let (fields, name, file) = receive(request).await?;
    let posted = Posted::new(&visitor, fields)?;
    let options = Options::read(posted.fields.needed::<Sort>("sort")?, &posted.fields, None)?;
    let (servers, file) = (posted.servers(&service, Kind::AdjustStock)?, Arc::new(file));
    let id = uploads.add(|| {
        let pass = Pass::start(servers, file.clone(), options, None);
        Upload { id: Uuid::new_v4(), owner, name, at: clock::now(), file, pass }
    })?;
    Ok(Redirect::to(&pages::address_of(id)))
}

/// The file goes to disk as it arrives. Also gives its name.
async fn receive(request: Request) -> Result<(Fields, String, NamedTempFile), Problem> {
    let too_large = || {
        let message = format!(
            "The file is larger than {} MiB. Split it, or use the command line.",
            MAX_BYTES >> 20
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "file_too_large", message)
    };
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Problem::bad_request(error.body_text()),
    };
    if request.body().size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    let mut parts = Multipart::from_request(request, &())
        .await
        .map_err(|bad| Problem::bad_request(bad.body_text()))?;
    let (mut fields, mut name, mut file) =
        (Fields::default(), None, NamedTempFile::new().map_err(Error::from)?);
    while fields.0.len() < MAX_FIELDS
        && let Some(mut part) = parts.next_field().await.map_err(broken)?
    {
        if let (Some(own), None) = (part.file_name(), &name) {
            name = Some(own.chars().take(MAX_NAME_CHARS).collect());
            while let Some(chunk) = part.chunk().await.map_err(broken)? {
                file.write_all(&chunk).map_err(Error::from)?;
            }
        } else {
            fields
                .0
                .push((part.name().unwrap_or_default().into(), part.text().await.map_err(broken)?));
        }
    }
    Ok((fields, name.ok_or(Problem::bad_request("Choose a file."))?, file))
}

pub async fn show(
    State(Service { store, .. }): State<Service>,
    Extension(uploads): Extension<Uploads>,
    Parameters(Which { id, confirmed }): Parameters<Which>,
    frame: Frame,
) -> Result<Html, Problem> {
    let upload = find(&uploads, &frame.visitor, id)?;
    Ok(match upload.pass.job.clone().soon().await {
        Ok(ended) => pages::passed(
            &frame,
            &upload,
            ended.result.as_ref()?,
            &store.locations().await?,
            confirmed,
        ),
        Err(progress) => frame.page(&pages::title(&upload), progress),
    })
}

/// Applies the file only with the options and the plan of its last check. Otherwise it is checked again.
pub async fn change(
    State(service): State<Service>,
    Extension(uploads): Extension<Uploads>,
    Extension(visitor): Extension<Visitor>,
    Parameters(Which { id, .. }): Parameters<Which>,
    posted: Posted,
) -> Result<Redirect, Problem> {
    let (Upload { file, pass, .. }, fields) = (find(&uploads, &visitor, id)?, &posted.fields);
    let options = Options::read(pass.options.sort, fields, Some(&pass.options))?;
    let confirmed = fields.text("do") == Some("apply");
    let confirmed_plan = pass.get_plan().filter(|_| confirmed && options == pass.options);
    let servers = posted.servers(&service, Kind::AdjustStock)?;
    uploads.go_on(id, fields.key()?, || Pass::start(servers, file, options, confirmed_plan));
    Ok(Redirect::to(&format!("{}&confirmed={confirmed}", pages::address_of(id))))
}

pub async fn download(
    Extension(uploads): Extension<Uploads>,
    Extension(visitor): Extension<Visitor>,
    Parameters(Which { id, .. }): Parameters<Which>,
) -> Result<Response, Problem> {
    let ended = find(&uploads, &visitor, id)?.pass.job.ended();
    let ended = ended.ok_or(Problem::not_found("The file is still being worked on."))?;
    let file = ended.result.as_ref()?.report.as_ref()?.file.reopen().map_err(Error::from)?;
    let content_length = [(header::CONTENT_LENGTH, file.metadata().map_err(Error::from)?.len())];
    let body = Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file)));
    Ok((content_length, attachment("rows", body)).into_response())
}
