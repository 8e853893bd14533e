//! A TCP proxy that breaks the link to one server.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{mpsc, oneshot, watch},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use crate::PATIENCE;

const COMMIT: &[u8] = b"commitTransaction";
const ABORT: &[u8] = b"abortTransaction";
const CHUNK_BYTES: usize = 64 * 1024;
const CHUNKS_IN_FLIGHT: usize = 256;

/// Bytes to look for, and as many to put in their place.
pub(crate) type Replacement = ([u8; 8], [u8; 8]);

#[derive(Clone, Copy, Default)]
struct Conditions {
    refusing: bool,
    silent: bool,
    /// A bit for each of the callers that it is silent to.
    silent_to: u32,
    latency: Duration,
    replacement: Option<Replacement>,
    // Each of these counts events, so that a connection can tell those that came after it.
    cuts: u64,
    strandings: u64,
    heals: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    StallRequest,
    StallReply,
    LoseReply,
}

struct Armed {
    command: &'static [u8],
    /// How many such commands are yet to pass unharmed.
    spare: usize,
    fault: Fault,
    sprung: oneshot::Sender<()>,
}

struct Shared {
    conditions: watch::Sender<Conditions>,
    armed: Mutex<Option<Armed>>,
    /// What each caller that can be told from the rest says in its first message.
    callers: Vec<String>,
}

/// A fault that is waiting for the end of a transaction.
pub struct Trap(oneshot::Receiver<()>);

impl Trap {
    /// Waits until one has run into it.
    pub async fn sprung(self) -> Result<()> {
        let sprung =
            tokio::time::timeout(PATIENCE, self.0).await.context("no transaction ended")?;
        sprung.context("the trap was disarmed")
    }
}

/// Passes traffic on until told otherwise. Dropping it closes every connection.
pub struct Proxy {
    url: String,
    port: u16,
    shared: Arc<Shared>,
    _acceptor: AbortOnDropHandle<()>,
}

impl Proxy {
    /// Stands in front of the one server that a `mongodb://` or `amqp://` URL names.
    pub async fn to(url: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (upstream, url) = redirect(url, listener.local_addr()?)?;
        Ok(Self { url, ..Self::on(listener, upstream, Vec::new())? })
    }

    /// Stands in front of a port on loopback. `callers` has what each says in its first message.
    pub(crate) async fn to_port(port: u16, callers: Vec<String>) -> Result<Self> {
        Self::on(TcpListener::bind("127.0.0.1:0").await?, format!("127.0.0.1:{port}"), callers)
    }

    fn on(listener: TcpListener, upstream: String, callers: Vec<String>) -> Result<Self> {
        let (conditions, port) = (watch::Sender::default(), listener.local_addr()?.port());
        let shared = Arc::new(Shared { conditions, armed: Mutex::default(), callers });
        let acceptor = tokio::spawn(accept(listener, upstream, shared.clone()));
        Ok(Self { url: String::new(), port, shared, _acceptor: AbortOnDropHandle::new(acceptor) })
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// The URL to give to an instance.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes the open connections, discarding what they had not passed on. New ones work.
    pub fn cut(&self) {
        self.change(|conditions| conditions.cuts += 1);
    }

    /// Closes the open connections, and every new one until healed.
    pub fn refuse(&self) {
        self.change(|conditions| conditions.refusing = true);
        self.cut();
    }

    /// Passes nothing on and closes nothing. Healing delivers what was held back.
    pub fn go_silent(&self) {
        self.change(|conditions| conditions.silent = true);
    }

    /// The same, for one of its callers alone.
    pub(crate) fn go_silent_to(&self, caller: usize) {
        self.change(|conditions| conditions.silent_to |= 1 << caller);
    }

    /// Silences the open connections for good, as a firewall that forgot them does. New ones work.
    pub fn strand(&self) {
        self.change(|conditions| conditions.strandings += 1);
    }

    /// Delays each direction, so a round trip takes twice this longer.
    pub fn add_latency(&self, latency: Duration) {
        self.change(|conditions| conditions.latency = latency);
    }

    /// Alters traffic in both directions, wherever the bytes arrive in one read.
    pub(crate) fn replace(&self, replacement: Replacement) {
        self.change(|conditions| conditions.replacement = Some(replacement));
    }

    /// Ends refusal, silence, latency and stalls, and disarms a trap.
    pub fn heal(&self) {
        self.shared.disarm();
        self.change(|conditions| {
            (conditions.refusing, conditions.silent, conditions.silent_to) = (false, false, 0);
            conditions.latency = Duration::ZERO;
            conditions.heals += 1;
        });
    }

    /// Lets the next commit through, then closes its connection in place of the reply.
    pub fn lose_next_commit_reply(&self) -> Trap {
        self.arm(COMMIT, 0, Fault::LoseReply)
    }

    /// Holds the next commit back, its transaction open. `heal` delivers it; `cut` discards it.
    pub fn stall_before_next_commit(&self) -> Trap {
        self.arm(COMMIT, 0, Fault::StallRequest)
    }

    /// Lets the next commit through and holds its reply back, until `heal` or `cut`.
    pub fn stall_after_next_commit(&self) -> Trap {
        self.arm(COMMIT, 0, Fault::StallReply)
    }

    /// Lets `spare` aborts pass, and holds back the reply to the next, until `heal` or `cut`.
    pub fn stall_after_abort(&self, spare: usize) -> Trap {
        self.arm(ABORT, spare, Fault::StallReply)
    }

    fn arm(&self, command: &'static [u8], spare: usize, fault: Fault) -> Trap {
        let (sprung, trap) = oneshot::channel();
        *self.shared.armed.lock().expect("no holder panics") =
            Some(Armed { command, spare, fault, sprung });
        Trap(trap)
    }

    fn change(&self, change: impl FnOnce(&mut Conditions)) {
        self.shared.conditions.send_modify(change);
    }
}

impl Shared {
    fn disarm(&self) -> Option<Armed> {
        self.armed.lock().expect("no holder panics").take()
    }

    /// Takes the armed fault if `request` is its command. That is small, so it arrives in one read.
    fn spring(&self, request: &[u8]) -> Option<Armed> {
        let mut armed = self.armed.lock().expect("no holder panics");
        armed.take_if(|Armed { command, spare, .. }| {
            contains(request, command) && std::mem::replace(spare, spare.saturating_sub(1)) == 0
        })
    }

    fn now(&self) -> Conditions {
        *self.conditions.borrow()
    }

    async fn until(&self, holds: impl FnMut(&Conditions) -> bool) {
        // The sender is ours, so the channel cannot close.
        let _ = self.conditions.subscribe().wait_for(holds).await;
    }

    async fn stall(&self, armed: Armed) {
        let heals = self.now().heals;
        let _ = armed.sprung.send(());
        self.until(|conditions| conditions.heals > heals).await;
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Splits off the server's address, and returns it with a URL that leads to `proxy` instead.
fn redirect(url: &str, proxy: SocketAddr) -> Result<(String, String)> {
    let mut url = reqwest::Url::parse(url).context("a proxy needs the URL of a single server")?;
    let is_mongo = url.scheme() == "mongodb";
    let port = url.port().unwrap_or(if is_mongo { 27017 } else { 5672 });
    let upstream = format!("{}:{port}", url.host_str().context("the URL has no host")?);
    if url.set_ip_host(proxy.ip()).and(url.set_port(Some(proxy.port()))).is_err() {
        bail!("the URL cannot take another host");
    }
    // Otherwise the driver learns the member's own address and goes round the proxy.
    if is_mongo && !url.query_pairs().any(|(name, _)| name == "directConnection") {
        if url.path().is_empty() {
            url.set_path("/");
        }
        url.query_pairs_mut().append_pair("directConnection", "true");
    }
    Ok((upstream, url.into()))
}

async fn accept(listener: TcpListener, upstream: String, shared: Arc<Shared>) {
    let mut connections = tokio::task::JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let opened = shared.now();
        if !opened.refusing {
            let connection = Connection { shared: shared.clone(), opened, caller: 0 };
            connections.spawn(connection.carry(client, upstream.clone()));
        }
    }
}

struct Connection {
    shared: Arc<Shared>,
    opened: Conditions,
    /// Its caller's bit, if it has one.
    caller: u32,
}

impl Connection {
    async fn carry(mut self, client: TcpStream, upstream: String) -> std::io::Result<()> {
        if !self.shared.callers.is_empty() {
            let mut greeting = [0; 4096];
            let length = client.peek(&mut greeting).await?;
            let is_named = |name: &String| contains(&greeting[..length], name.as_bytes());
            self.caller = self.shared.callers.iter().position(is_named).map_or(0, |at| 1 << at);
        }
        let server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.into_split();
        let (from_server, to_server) = server.into_split();
        let (for_reply, mut awaiting_reply) = mpsc::unbounded_channel();

        let requests = self.pump(from_client, to_server, |request| {
            let armed = self.shared.spring(request)?;
            if armed.fault == Fault::StallRequest {
                return Some(armed);
            }
            let _ = for_reply.send(armed);
            None
        });
        let replies = self.pump(from_server, to_client, |_| awaiting_reply.try_recv().ok());
        tokio::select! {
            biased;
            () = self.shared.until(|now| now.cuts > self.opened.cuts) => {}
            () = requests => {}
            () = replies => {}
        }
        Ok(())
    }

    /// Copies one direction until it closes. `fault_for` says what to do to a chunk on the way.
    async fn pump(
        &self,
        mut from: OwnedReadHalf,
        mut to: OwnedWriteHalf,
        mut fault_for: impl FnMut(&[u8]) -> Option<Armed>,
    ) {
        // Reading runs ahead of writing, so that latency does not also limit bandwidth.
        let (in_flight, mut arriving) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let read = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                let _ = in_flight.send((Instant::now(), buffer[..length].to_vec())).await;
            }
            drop(in_flight);
            std::future::pending().await
        };
        let write = async {
            while let Some((sent, mut chunk)) = arriving.recv().await {
                let Conditions { latency, replacement, .. } = self.shared.now();
                if let Some((old, new)) = replacement {
                    while let Some(at) = chunk.windows(old.len()).position(|bytes| bytes == old) {
                        chunk[at..at + new.len()].copy_from_slice(&new);
                    }
                }
                if !latency.is_zero() {
                    tokio::time::sleep_until(sent + latency).await;
                }
                self.audible().await;
                match fault_for(&chunk) {
                    Some(Armed { fault: Fault::LoseReply, sprung, .. }) => {
                        let _ = sprung.send(());
                        return;
                    }
                    Some(armed) => self.shared.stall(armed).await,
                    None => {}
                }
                if to.write_all(&chunk).await.is_err() {
                    break;
                }
            }
            // A silent link does not pass on the close either.
            self.audible().await;
        };
        tokio::select! {
            () = read => {}
            () = write => {}
        }
    }

    async fn audible(&self) {
        let is_silent = |now: &Conditions| now.silent || now.silent_to & self.caller != 0;
        self.shared.until(|now| !is_silent(now) && now.strandings == self.opened.strandings).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through_proxy(url: &str) -> (String, String) {
        redirect(url, ([127, 0, 0, 1], 9).into()).unwrap()
    }

    #[test]
    fn a_mongo_url_stays_on_the_proxy() {
        let (upstream, url) = through_proxy("mongodb://localhost");
        assert_eq!(upstream, "localhost:27017");
        assert_eq!(url, "mongodb://127.0.0.1:9/?directConnection=true");
    }

    #[test]
    fn an_amqp_url_keeps_its_login_and_virtual_host() {
        let (upstream, url) = through_proxy("amqp://a:b@localhost:1234/%2f");
        assert_eq!(upstream, "localhost:1234");
        assert_eq!(url, "amqp://a:b@127.0.0.1:9/%2f");
    }
}
