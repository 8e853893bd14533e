//! Connects to the first node that answers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use lapin::{Channel, Connection, ConnectionProperties, tcp::OwnedTLSConfig, uri::AMQPUri};
use tokio::time::timeout;

use super::{BrokerError, Names, Result, backpressure::Backpressure};
use crate::config::Config;

/// A dead peer is noticed after two of these. The broker's default would take two minutes.
pub const HEARTBEAT_SECONDS: u16 = 5;
const CONNECT_DEADLINE: Duration = Duration::from_secs(3);
const CLOSE_DEADLINE: Duration = Duration::from_secs(1);

const URL_FORM: &str = "rabbitmq.url must read amqp://user:password@host:5672/%2f, with the \
                        password percent-encoded";

#[derive(Clone)]
pub struct Broker {
    pub names: Arc<Names>,
    nodes: Arc<[AMQPUri]>,
    authorities: Option<String>,
    /// The node that answered last is tried first.
    preferred: Arc<AtomicUsize>,
}

/// One connection. Dropping it ends the connection, and the broker takes back its deliveries.
pub struct Link {
    pub names: Arc<Names>,
    connection: Connection,
    pub(super) backpressure: Severing,
}

pub(super) struct Severing(pub Arc<Backpressure>);

impl Drop for Severing {
    fn drop(&mut self) {
        self.0.sever();
    }
}

impl Broker {
    pub fn new(config: &Config) -> Result<Self> {
        let node = |url: &str| {
            // The parser's own text may quote the password.
            let malformed = |_| BrokerError::Misconfigured(URL_FORM.into());
            let mut node: AMQPUri = url.trim().parse().map_err(malformed)?;
            node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
            // By the letter a trailing slash names the empty virtual host, which nobody means.
            if node.vhost.is_empty() {
                node.vhost = "/".into();
            }
            Ok(node)
        };
        let ca_file = &config.rabbitmq.ca_file;
        let authorities =
            (!ca_file.is_empty()).then(|| std::fs::read_to_string(ca_file)).transpose();
        Ok(Self {
            names: Arc::new(Names::new(config)),
            nodes: config.rabbitmq.url.expose().split(',').map(node).collect::<Result<_>>()?,
            authorities: authorities.map_err(|error| {
                BrokerError::Misconfigured(format!("rabbitmq.ca_file cannot be read: {error}"))
            })?,
            preferred: Arc::default(),
        })
    }

    /// For a connection that must outlive its client, and so can send no heartbeats.
    pub(super) fn with_slow_heartbeats(&self) -> Self {
        let mut nodes = self.nodes.to_vec();
        nodes.iter_mut().for_each(|node| node.query.heartbeat = Some(600));
        Self { nodes: nodes.into(), ..self.clone() }
    }

    /// `purpose` names the connection in the broker's own lists.
    pub async fn connect(&self, purpose: &str) -> Result<Link> {
        let first = self.preferred.load(Relaxed);
        let mut failure = BrokerError::Unavailable("rabbitmq.url names no node".into());
        for index in (first..self.nodes.len()).chain(0..first) {
            match self.connect_to(&self.nodes[index], purpose).await {
                Ok(link) => {
                    self.preferred.store(index, Relaxed);
                    return Ok(link);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// A node that is cut off from its peers still takes connections, and can do nothing for them.
    pub fn prefer_next_node(&self) {
        self.preferred.store((self.preferred.load(Relaxed) + 1) % self.nodes.len(), Relaxed);
    }

    pub(super) fn preferred_node(&self) -> &AMQPUri {
        &self.nodes[self.preferred.load(Relaxed)]
    }

    pub(super) fn tls(&self) -> OwnedTLSConfig {
        OwnedTLSConfig { cert_chain: self.authorities.clone(), ..OwnedTLSConfig::default() }
    }

    async fn connect_to(&self, node: &AMQPUri, purpose: &str) -> Result<Link> {
        let backpressure = Severing(Arc::default());
        let properties = ConnectionProperties::default()
            .with_connection_name(format!("stockroom {purpose}").into());
        let connecting = Connection::connect_uri_with_config(
            node.clone(),
            properties,
            self.tls(),
            backpressure.0.runtime(),
        );
        let unavailable = |why: &str| {
            BrokerError::Unavailable(format!(
                "{}:{} ({why})",
                node.authority.host, node.authority.port
            ))
        };
        match timeout(CONNECT_DEADLINE, connecting)
            .await
            .map_err(|_| unavailable("no answer"))?
            .map_err(BrokerError::from)
        {
            Ok(connection) => Ok(Link { names: self.names.clone(), connection, backpressure }),
            Err(BrokerError::Unavailable(why)) => Err(unavailable(&why)),
            Err(other) => Err(other),
        }
    }
}

impl Link {
    pub(super) fn status(&self) -> lapin::ConnectionStatus {
        self.connection.status().clone()
    }

    pub(super) async fn channel(&self) -> Result<Channel> {
        Ok(self.connection.create_channel().await?)
    }

    /// A refusal closes the channel, so each request has one of its own.
    pub(super) async fn on_channel<T>(
        &self,
        request: impl AsyncFnOnce(&Channel) -> lapin::Result<T>,
    ) -> Result<T> {
        let channel = self.channel().await?;
        let result = request(&channel).await?;
        channel.close(200, "done".into()).await?;
        Ok(result)
    }

    /// Once this returns, the broker has read all that was sent, unless it is not listening.
    pub async fn close(&self) {
        let _ = timeout(CLOSE_DEADLINE, self.connection.close(200, "done".into())).await;
    }
}
