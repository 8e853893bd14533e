//! Bounds how many requests of a kind are under way, and for how long.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::problem::Problem;

#[derive(Clone)]
pub struct Gate {
    places: Arc<Semaphore>,
    deadline: Duration,
}

/// A request's place. Work that goes on after the response has begun keeps a copy.
pub type Place = Arc<OwnedSemaphorePermit>;

impl Gate {
    /// For what reads by an index.
    pub fn quick() -> Self {
        Self { places: Arc::new(Semaphore::new(64)), deadline: Duration::from_secs(30) }
    }

    /// For what may read all the books, or take in a file.
    pub fn slow() -> Self {
        Self { places: Arc::new(Semaphore::new(4)), deadline: Duration::from_secs(300) }
    }
}

tokio::task_local! {
    /// Set while a handler runs behind a [`Gate`].
    static REQUEST_PERMIT: Place;
}

/// Runs `work` on a blocking thread, which holds the current request's permit until it ends.
/// Dropping the future cancels `work` at its next await point.
pub async fn run_on_blocking_thread<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (permit, cancellation) = (REQUEST_PERMIT.try_get().ok(), CancellationToken::new());
    let _cancel_on_drop = cancellation.clone().drop_guard();
    let thread = spawn_blocking(move || {
        let _permit = permit;
        Handle::current().block_on(cancellation.run_until_cancelled(work()))
    });
    thread.await.ok().flatten()
}

/// The handler runs as a task that holds the permit, so that neither a client that hangs up nor the
/// deadline cuts a change or the MongoDB driver off half-way. Only a handler that is still running
/// at twice the deadline is cancelled, since a silent socket would otherwise keep its permit.
pub async fn pass(
    State(Gate { places, deadline }): State<Gate>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let permit: Place = Arc::new(places.try_acquire_owned().map_err(|_| Problem::busy())?);
    request.extensions_mut().insert(permit.clone());
    let is_change = request.method() == Method::POST;
    let handler = REQUEST_PERMIT.scope(permit, timeout(2 * deadline, next.run(request)));
    match timeout(deadline, tokio::spawn(handler)).await {
        Ok(Ok(Ok(response))) => Ok(response),
        _ if is_change => Err(Problem::pending(
            "The change timed out, and may still be applied. Check its result before you repeat it.",
        )),
        _ => Err(Problem::unavailable("It took too long. Try again shortly.")),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use axum::{
        Router, body::Body, http::StatusCode, middleware::from_fn_with_state, routing::any,
    };
    use hyper::service::Service;
    use hyper_util::service::TowerToHyperService;

    use super::*;

    #[tokio::test]
    async fn timed_out_request_holds_its_permit_until_its_thread_ends() -> anyhow::Result<()> {
        for (method, expected) in
            [("GET", StatusCode::SERVICE_UNAVAILABLE), ("POST", StatusCode::GATEWAY_TIMEOUT)]
        {
            let (permits, barrier) = (Arc::new(Semaphore::new(1)), Arc::new(Barrier::new(2)));
            let gate = Gate { places: permits.clone(), deadline: Duration::from_millis(500) };
            let thread_barrier = barrier.clone();
            let handler = async move || {
                run_on_blocking_thread(async move || thread_barrier.wait()).await;
            };
            let router = Router::new().route("/", any(handler));
            let service = TowerToHyperService::new(router.layer(from_fn_with_state(gate, pass)));
            let response = service.call(Request::builder().method(method).body(Body::empty())?);
            let status = response.await?.status();
            // This outlasts the cancellation of the handler, at twice the deadline.
            let is_permit_held = timeout(Duration::from_secs(1), permits.acquire()).await.is_err();
            barrier.wait();
            assert_eq!(status, expected);
            assert!(is_permit_held);
            drop(timeout(Duration::from_secs(30), permits.acquire()).await??);
        }
        Ok(())
    }
}
