//! Control over a connection's socket, which the AMQP client does not offer.
//!
//! The client reads as fast as the broker sends, and the prefetch window counts messages, not
//! bytes. A window full of huge messages would exhaust memory, so reading stops while
//! too many bytes are in hand.

use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
    pin::Pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use async_rs::{Runtime, Tokio, traits::Reactor, util::RuntimeParts};
use futures_util::{AsyncRead, AsyncWrite, Stream, task::AtomicWaker};

const MAX_BYTES_IN_HAND: usize = 16 << 20;
const MAX_BYTES_QUEUED: usize = 1 << 20;

/// Even then one read gets through this often, or the client would take the broker for dead.
const DRIP_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Backpressure {
    bytes_in_hand: AtomicUsize,
    /// Read from the socket since the consumer last had nothing to take. It stands for the
    /// deliveries that the client has queued, which it gives no count of.
    bytes_queued: AtomicUsize,
    /// Set by the first consumer that paces the reading.
    paced: AtomicBool,
    consumer: AtomicWaker,
    severed: AtomicBool,
    reader: AtomicWaker,
    /// Keeps the socket open after the client has given it up, so that the broker hands its
    /// deliveries to no one else until this is dropped.
    socket: OnceLock<OwnedFd>,
}

/// Counts as bytes in hand until it is dropped.
#[derive(Debug)]
pub struct InHand {
    backpressure: Arc<Backpressure>,
    bytes: usize,
}

impl Backpressure {
    pub fn hold(self: &Arc<Self>, bytes: usize) -> InHand {
        self.bytes_in_hand.fetch_add(bytes, SeqCst);
        InHand { backpressure: self.clone(), bytes }
    }

    /// For a consumer that has taken all there was. Until it calls again, little more is read.
    pub fn wants_more(&self, consumer: &Waker) {
        self.paced.store(true, SeqCst);
        self.consumer.register(consumer);
        if self.bytes_queued.swap(0, SeqCst) > MAX_BYTES_QUEUED {
            self.reader.wake();
        }
    }

    fn is_shut(&self) -> bool {
        let is_ahead = self.paced.load(SeqCst) && self.bytes_queued.load(SeqCst) > MAX_BYTES_QUEUED;
        if is_ahead {
            // It may be waiting for the rest of one large message.
            self.consumer.wake();
        }
        is_ahead || self.bytes_in_hand.load(SeqCst) > MAX_BYTES_IN_HAND
    }

    /// Ends the connection at once, even one that is blocked or silent.
    pub fn sever(&self) {
        self.severed.store(true, SeqCst);
        self.reader.wake();
        if let Some(socket) = self.socket.get().and_then(|socket| socket.try_clone().ok()) {
            let _ = std::net::TcpStream::from(socket).shutdown(std::net::Shutdown::Both);
        }
    }

    pub fn runtime(self: &Arc<Self>) -> Runtime<RuntimeParts<Tokio, PacedReactor>> {
        Runtime::new(RuntimeParts::new(
            Tokio::current(),
            PacedReactor { tokio: Tokio::current(), backpressure: self.clone() },
        ))
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        if self.backpressure.bytes_in_hand.fetch_sub(self.bytes, SeqCst) > MAX_BYTES_IN_HAND {
            self.backpressure.reader.wake();
        }
    }
}

#[derive(Clone, Debug)]
pub struct PacedReactor {
    tokio: Tokio,
    backpressure: Arc<Backpressure>,
}

impl Reactor for PacedReactor {
    type TcpStream = PacedStream;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H: Read + Write + AsFd + std::os::fd::AsRawFd + Send + 'static>(
        &self,
        socket: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        self.tokio.register(socket)
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.tokio.sleep(duration)
    }

    fn interval(&self, duration: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.tokio.interval(duration)
    }

    fn tcp_connect_addr(
        &self,
        address: SocketAddr,
    ) -> impl Future<Output = io::Result<PacedStream>> + Send + 'static {
        let (connecting, backpressure) =
            (self.tokio.tcp_connect_addr(address), self.backpressure.clone());
        let drip = Box::pin(self.tokio.sleep(DRIP_EVERY));
        async move {
            let stream = connecting.await?;
            let _ = backpressure.socket.set(stream.get_ref().as_fd().try_clone_to_owned()?);
            Ok(PacedStream { stream, backpressure, drip })
        }
    }
}

pub struct PacedStream {
    stream: <Tokio as Reactor>::TcpStream,
    backpressure: Arc<Backpressure>,
    drip: Pin<Box<tokio::time::Sleep>>,
}

impl AsyncRead for PacedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.backpressure.reader.register(context.waker());
        if self.backpressure.severed.load(SeqCst) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        if self.backpressure.is_shut() {
            ready!(self.drip.as_mut().poll(context));
            self.drip.as_mut().reset(tokio::time::Instant::now() + DRIP_EVERY);
        }
        let read = ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.backpressure.bytes_queued.fetch_add(read, SeqCst);
        Poll::Ready(Ok(read))
    }
}

impl AsyncWrite for PacedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, buffer)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// The socket closes only when its `Backpressure` is dropped.
    fn poll_close(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
