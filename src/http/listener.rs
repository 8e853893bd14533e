//! Accepts connections, and bounds how many there are and how long each may idle.

use std::{
    future::ready,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Router, body::Body, http::header, middleware::map_response, response::Response, serve::Listener,
};
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutStream;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::info;

use crate::error::{Error, Result};

/// For each listener. Both together leave room for the servers' sockets among 1,024 open files.
const MAX_CONNECTIONS: usize = 320;

/// For a client to take any more of a response.
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);

/// Bounds a request's head, and what is kept of a response that the client is slow to take.
const BUFFER_BYTES: usize = 64 << 10;

/// `section` is where the address is configured.
pub async fn listen(section: &str, address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Error::Usage(format!(
            "cannot listen on {address}: {error}. Set {section}.listen to a free address, or to \
             port 0 for any"
        ))
    })?;
    info!(listener = section, address = %listener.local_addr()?, "listening");
    Ok(listener)
}

/// `idle_timeout` bounds the wait for the head of a connection's next request.
///
/// Serves until the handle is dropped. Once it is `leaving` it keeps no connection alive, so that
/// clients move to another instance between requests, and none is cut off by the exit.
pub fn serve(
    mut listener: TcpListener,
    routes: Router,
    idle_timeout: Duration,
    leaving: CancellationToken,
) -> AbortOnDropHandle<()> {
    let routes = routes.layer(map_response(move |response: Response| {
        ready((leaving.is_cancelled().then_some([(header::CONNECTION, "close")]), response))
    }));
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut open: Vec<Connection> = Vec::new();
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            open.retain(|connection| !connection.task.is_finished());
            // Making the newcomer wait would let idle clients keep a health check out.
            if open.len() >= MAX_CONNECTIONS
                && let Some(index) = (0..open.len()).min_by_key(|index| open[*index].get_state())
            {
                let closing = open.swap_remove(index).task;
                closing.abort();
                let _ = closing.await;
            }
            open.push(Connection::serve(stream, routes.clone(), idle_timeout));
        }
    }))
}

struct Connection {
    task: AbortOnDropHandle<()>,
    state: Arc<Mutex<ConnectionState>>,
}

/// Sorts in the order of eviction: idle connections first, and within each variant the oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ConnectionState {
    IdleSince(Instant),
    BusySince(Instant),
}

/// Marks a connection as busy until it is dropped.
struct BusyGuard(Arc<Mutex<ConnectionState>>);

impl BusyGuard {
    fn new(state: Arc<Mutex<ConnectionState>>) -> Self {
        let guard = Self(state);
        guard.set_state(ConnectionState::BusySince(Instant::now()));
        guard
    }

    fn set_state(&self, state: ConnectionState) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = state;
    }
}

impl Drop for BusyGuard {
    fn drop(&mut self) {
        self.set_state(ConnectionState::IdleSince(Instant::now()));
    }
}

impl Connection {
    fn serve(stream: TcpStream, routes: Router, idle_timeout: Duration) -> Self {
        // Otherwise the tail of a large response can wait for the client's delayed acknowledgement.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(WRITE_TIMEOUT));

        let state = Arc::new(Mutex::new(ConnectionState::IdleSince(Instant::now())));
        let (routes, shared_state) = (TowerToHyperService::new(routes), state.clone());
        let service = service_fn(move |request| {
            let guard = BusyGuard::new(shared_state.clone());
            routes.call(request).map_ok(|response| attach_to_body(response, guard))
        });
        let serving = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle_timeout)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Box::pin(stream)), service);
        Self { task: AbortOnDropHandle::new(tokio::spawn(async { drop(serving.await) })), state }
    }

    fn get_state(&self) -> ConnectionState {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps `guard` alive until the body of `response` has been sent or dropped.
pub fn attach_to_body(response: Response, guard: impl Send + 'static) -> Response {
    // Unlike the other combinators, `map_err` preserves the body's size hint.
    response.map(|body| {
        Body::new(body.map_err(move |error| {
            let _guard = &guard;
            error
        }))
    })
}
