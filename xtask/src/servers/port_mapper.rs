//! Erlang nodes find one another through a port mapper. This stands in front of it, and registers
//! each node under its proxy's port, so that the others dial the proxy.

use std::{collections::HashMap, io};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

const REGISTER: u8 = b'x';
const LIST_NAMES: u8 = b'n';

pub(super) struct Detour {
    pub port: u16,
    _acceptor: AbortOnDropHandle<()>,
}

impl Detour {
    /// `proxies` has the port of each node's proxy, by the node's own.
    pub async fn start(mapper: u16, proxies: HashMap<u16, u16>) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let acceptor = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(relay(node, mapper, proxies.clone()));
            }
        });
        Ok(Self { port, _acceptor: AbortOnDropHandle::new(acceptor) })
    }
}

async fn relay(mut node: TcpStream, mapper: u16, proxies: HashMap<u16, u16>) -> io::Result<()> {
    let length = node.read_u16().await?;
    let mut request = vec![0; length.into()];
    node.read_exact(&mut request).await?;
    if let [REGISTER, high, low, ..] = &mut request[..]
        && let Some(proxy) = proxies.get(&u16::from_be_bytes([*high, *low]))
    {
        [*high, *low] = proxy.to_be_bytes();
    }
    let mut mapper = TcpStream::connect(("127.0.0.1", mapper)).await?;
    mapper.write_all(&[&length.to_be_bytes(), &request[..]].concat()).await?;
    if request == [LIST_NAMES] {
        // The list begins with the mapper's port, and a node checks that it dialled that one.
        mapper.read_u32().await?;
        node.write_u32(node.local_addr()?.port().into()).await?;
    }
    copy_bidirectional(&mut node, &mut mapper).await.map(drop)
}
