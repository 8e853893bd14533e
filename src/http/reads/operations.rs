//! Dead letters, checks and tokens.

use axum::{
    Extension, Json,
    extract::{Path, State, rejection::PathRejection},
};
use indicatif::ProgressBar;
use tokio::sync::Mutex;

use crate::{
    client::{Servers, watched},
    domain::Role,
    error::{Error, Result},
    http::{
        access::Visitor,
        gate::run_on_blocking_thread,
        paging::{Page, Paging},
        parameters::Parameters,
        problem::Problem,
    },
    operations::{
        dead_letters::{DeadLetter, look},
        doctor::{self as checks, Check},
        verify::{self as audit, Verification},
    },
    service::Service,
    views::TokenView,
};

/// Runs the command line's work on a thread of its own. Some of it reads a file for seconds, which
/// must hold up no order.
pub async fn apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let result = run_on_blocking_thread(async || watched(ProgressBar::hidden(), work()).await);
    result.await.ok_or_else(|| Error::Unreachable("the worker thread ended abnormally".into()))?
}

/// One at a time, since a second reader would find the queue empty.
pub async fn on_dead_letters<T: Send + 'static>(
    service: &Service,
    work: impl AsyncFnOnce(&Servers) -> Result<T> + Send + 'static,
) -> Result<T> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let (servers, lock) = (Servers::of(service, None), TURN.lock().await);
    apart(async move || {
        let _lock = lock;
        work(&servers).await
    })
    .await
}

pub async fn check_books(servers: Servers) -> Result<Verification> {
    audit::verify(&servers, servers.orders(None, None).await?.as_ref()).await
}

pub async fn letters_called(service: &Service, id: String) -> Result<Vec<DeadLetter>, Problem> {
    match on_dead_letters(service, async |servers| look(&servers.broker, &[id]).await).await {
        Err(Error::Refused(_)) => Err(Problem::not_found("No dead letter has this id.")),
        looked => Ok(looked?.0),
    }
}

/// The dead letters, oldest first
#[utoipa::path(get, path = "/dead-letters", params(Paging), responses(
    (status = OK, body = Page<DeadLetter>), (status = "default", body = Problem),
))]
pub async fn dead_letters(
    State(service): State<Service>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<DeadLetter>>, Problem> {
    let (all, _) =
        on_dead_letters(&service, async |servers| look(&servers.broker, &[]).await).await?;
    Ok(Json(paging.cut(all)))
}

/// Some dead letters, with their bodies
#[utoipa::path(get, path = "/dead-letters/{id}", params(("id" = String, Path, description = "Its own, or that of its message, order or product."), Paging), responses(
    (status = OK, body = Page<DeadLetter>), (status = "default", body = Problem),
))]
pub async fn dead_letter(
    State(service): State<Service>,
    id: Result<Path<String>, PathRejection>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<DeadLetter>>, Problem> {
    Ok(Json(paging.cut(letters_called(&service, id?.0).await?)))
}

/// Check the books. It changes nothing, and may take a minute
#[utoipa::path(get, path = "/verify", responses(
    (status = OK, body = Verification), (status = "default", body = Problem),
))]
pub async fn verify(State(service): State<Service>) -> Result<Json<Verification>, Problem> {
    let servers = Servers::of(&service, None);
    Ok(Json(apart(async || check_books(servers).await).await?))
}

/// Check the servers, the permissions and the queues
#[utoipa::path(get, path = "/doctor", responses(
    (status = OK, body = Vec<Check>), (status = "default", body = Problem),
))]
pub async fn doctor(State(service): State<Service>) -> Result<Json<Vec<Check>>, Problem> {
    let servers = Servers::of(&service, None);
    Ok(Json(apart(async move || Ok(checks::doctor(&servers).await.checks)).await?))
}

/// The tokens' names and roles, for an admin
#[utoipa::path(get, path = "/tokens", params(Paging), responses(
    (status = OK, body = Page<TokenView>), (status = "default", body = Problem),
))]
pub async fn tokens(
    State(Service { store, .. }): State<Service>,
    Extension(Visitor { caller, .. }): Extension<Visitor>,
    Parameters(paging): Parameters<Paging>,
) -> Result<Json<Page<TokenView>>, Problem> {
    if caller.is_none_or(|caller| caller.role != Role::Admin) {
        return Err(Problem::forbidden("Only an admin may list the tokens."));
    }
    Ok(Json(paging.cut(store.tokens().await?.into_iter().map(Into::into))))
}
