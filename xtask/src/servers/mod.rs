//! Real MongoDB and RabbitMQ servers, on loopback and free ports.

mod compose;
mod mongo;
mod network;
mod port_mapper;
mod rabbit;

use std::env;

use anyhow::{Context, Result};

pub use self::{
    mongo::{Mongo, MongoOptions, ShardedMongo},
    rabbit::{Rabbit, RabbitOptions},
};
use crate::tools;

const MONGO_URL: &str = "STOCKROOM_TEST_MONGO_URL";
const RABBITMQ_URL: &str = "STOCKROOM_TEST_RABBITMQ_URL";

/// Where the servers are.
#[derive(Clone, Debug)]
pub struct Endpoints {
    pub mongo: String,
    /// One URL for each node, separated by commas.
    pub rabbitmq: String,
}

impl Endpoints {
    /// The servers that all tests share.
    pub fn shared() -> Result<Self> {
        let read = |name| {
            env::var(name).ok().with_context(|| {
                format!(
                    "this test needs servers: run `cargo xtask test`, which starts them, \
                     or set {MONGO_URL} (a replica set) and {RABBITMQ_URL}"
                )
            })
        };
        Ok(Self { mongo: read(MONGO_URL)?, rabbitmq: read(RABBITMQ_URL)? })
    }

    /// The same broker with another MongoDB.
    pub fn with_mongo(self, url: impl Into<String>) -> Self {
        Self { mongo: url.into(), ..self }
    }

    /// The same MongoDB with another broker.
    pub fn with_rabbitmq(self, url: impl Into<String>) -> Self {
        Self { rabbitmq: url.into(), ..self }
    }

    /// The variables that make these the shared servers of a child process.
    pub fn environment(&self) -> [(&str, &str); 2] {
        [(MONGO_URL, &self.mongo), (RABBITMQ_URL, &self.rabbitmq)]
    }
}

/// A pair of servers. Those that were started here end when it is dropped.
pub struct Servers {
    pub endpoints: Endpoints,
    /// `None` where the server is someone else's, or in a container.
    pub mongo: Option<Mongo>,
    pub rabbit: Option<Rabbit>,
    _containers: Option<compose::Containers>,
}

impl Servers {
    /// Uses the servers that the environment names, or else starts programs from PATH or
    /// conda-forge, or else containers.
    pub async fn provide() -> Result<Self> {
        let named_mongo = env::var(MONGO_URL).ok();
        let named_rabbit = env::var(RABBITMQ_URL).ok();
        let missing = [("mongod", &named_mongo), ("rabbitmq-server", &named_rabbit)]
            .into_iter()
            .filter(|(_, named)| named.is_none())
            .find_map(|(program, _)| tools::server(program, None).err());

        let (mut mongo, mut rabbit, mut containers) = (None, None, None);
        if let Some(cause) = missing {
            let started = compose::Containers::start().await;
            containers = Some(started.with_context(|| no_servers(&cause))?);
        } else {
            (mongo, rabbit) = tokio::try_join!(
                unless(named_mongo.is_some(), Mongo::start()),
                unless(named_rabbit.is_some(), Rabbit::start()),
            )?;
        }
        let contained = containers.as_ref().map(compose::Containers::endpoints);
        let endpoints = Endpoints {
            mongo: named_mongo
                .or(mongo.as_ref().map(Mongo::url))
                .or(contained.map(|endpoints| endpoints.mongo.clone()))
                .context("no MongoDB")?,
            rabbitmq: named_rabbit
                .or(rabbit.as_ref().map(Rabbit::url))
                .or(contained.map(|endpoints| endpoints.rabbitmq.clone()))
                .context("no RabbitMQ")?,
        };
        Ok(Self { endpoints, mongo, rabbit, _containers: containers })
    }
}

async fn unless<T>(skip: bool, start: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    if skip { Ok(None) } else { start.await.map(Some) }
}

fn no_servers(cause: &anyhow::Error) -> String {
    format!(
        "no servers to run against: {cause:#}.\nDo one of these:\n\
         - install micromamba, mamba or conda, and the servers are fetched for you\n\
         - put mongod (MongoDB 8.0) and rabbitmq-server on PATH\n\
         - start Docker, with its Compose plugin\n\
         - set {MONGO_URL} (a replica set) and {RABBITMQ_URL}"
    )
}
