//! One isolated estate: a database, a queue and two exchanges that nothing else uses.

mod books;
mod catalogue;
mod listener;
mod queues;

use std::{
    collections::HashMap,
    env,
    process::Command,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use mongodb::{Client, Collection, Database, bson::Document};
use serde_json::Value;
use uuid::Uuid;

pub use self::{
    books::{Books, Entry, Line},
    catalogue::{Product, Stock},
    listener::Listener,
};
use crate::{Endpoints, Instance, PATIENCE, Program, amqp::Link};

/// Settings by their names in the configuration file: `&[("orders.release_grace", "2s")]`.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// A server may be gone, or a killed instance's transaction may be holding up the drop.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Everything that it made on the servers is removed on drop, after a panic too.
pub struct Shop {
    pub endpoints: Endpoints,
    /// The name of both the database and the service's queue.
    pub name: String,
    pub products_exchange: String,
    pub orders_exchange: String,
    pub database: Database,
    program: Program,
    link: tokio::sync::Mutex<Option<Arc<Link>>>,
    /// Hears the answers to [`Shop::ask`].
    asker: tokio::sync::Mutex<Option<Listener>>,
    own_queues: Mutex<Vec<String>>,
    sent_undecodable: AtomicBool,
    /// The units of each product that the books have to account for.
    supplied: Mutex<HashMap<Uuid, i64>>,
}

impl Shop {
    /// A migrated shop on the shared servers. `program` is `env!("CARGO_BIN_EXE_stockroom")`.
    pub async fn open(program: impl Into<Program>) -> Result<Self> {
        Self::on(&Endpoints::shared()?, program).await
    }

    /// A migrated shop on the given servers.
    pub async fn on(endpoints: &Endpoints, program: impl Into<Program>) -> Result<Self> {
        let shop = Self::unmigrated(endpoints, program).await?;
        shop.run(&["migrate"]).await?.success()?;
        Ok(shop)
    }

    /// A shop with an empty database. Neither server has to be up yet.
    pub async fn unmigrated(endpoints: &Endpoints, program: impl Into<Program>) -> Result<Self> {
        let name = format!("shop-{:012x}", rand::random::<u64>() >> 16);
        Ok(Self {
            endpoints: endpoints.clone(),
            products_exchange: format!("{name}-products"),
            orders_exchange: format!("{name}-orders"),
            database: Client::with_uri_str(&endpoints.mongo).await?.database(&name),
            name,
            program: program.into(),
            link: Default::default(),
            asker: Default::default(),
            own_queues: Mutex::default(),
            sent_undecodable: AtomicBool::new(false),
            supplied: Mutex::default(),
        })
    }

    /// Takes the names that the service has by default. Only for servers of our own, since
    /// everything of those names is deleted on drop.
    pub(crate) fn take_default_names(&mut self) {
        self.name = "products-service".into();
        self.products_exchange = "products".into();
        self.orders_exchange = "orders".into();
        self.database = self.database.client().database(&self.name);
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }

    /// Starts an instance and waits until it is ready.
    pub async fn start(&self) -> Result<Instance> {
        self.start_with(&[]).await
    }

    pub async fn start_with(&self, settings: Settings<'_>) -> Result<Instance> {
        let mut instance = self.spawn(settings)?;
        instance.ready().await?;
        Ok(instance)
    }

    /// Starts several instances at once and waits until all are ready.
    pub async fn start_many(&self, count: usize, settings: Settings<'_>) -> Result<Vec<Instance>> {
        let mut instances = (0..count).map(|_| self.spawn(settings)).collect::<Result<Vec<_>>>()?;
        for instance in &mut instances {
            instance.ready().await?;
        }
        Ok(instances)
    }

    /// Starts an instance without waiting for it.
    pub fn spawn(&self, settings: Settings) -> Result<Instance> {
        Instance::spawn(self.command(settings))
    }

    /// The same, on a clock that is this many seconds ahead.
    pub fn spawn_skewed(&self, settings: Settings, seconds: i32) -> Result<Instance> {
        let mut command = self.command(settings);
        crate::tools::skew_clock(&mut command, seconds)?;
        Instance::spawn(command)
    }

    /// Runs a command line, such as `["reservation", "show", id]`, to its end.
    pub async fn run(&self, arguments: &[&str]) -> Result<Output> {
        self.run_with(arguments, &[]).await
    }

    pub async fn run_with(&self, arguments: &[&str], settings: Settings<'_>) -> Result<Output> {
        let mut command = tokio::process::Command::from(self.command(settings));
        let running = command.args(arguments).kill_on_drop(true).output();
        let output = tokio::time::timeout(2 * PATIENCE, running)
            .await
            .with_context(|| format!("{arguments:?} did not end"))??;
        Ok(Output {
            code: output.status.code().with_context(|| format!("{arguments:?} was killed"))?,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// The program, pointed at this shop and deaf to the caller's own settings.
    pub fn command(&self, settings: Settings) -> Command {
        let mut command = self.program.command();
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("STOCKROOM_") {
                command.env_remove(name);
            }
        }
        let own = [
            ("http.listen", "127.0.0.1:0"),
            ("admin.listen", "127.0.0.1:0"),
            ("log.format", "json"),
        ];
        command.envs(self.environment()).envs(variables(&own)).envs(variables(settings));
        command
    }

    /// The variables that point the program at this shop.
    pub fn environment(&self) -> Vec<(String, String)> {
        variables(&[
            ("mongo.url", &self.endpoints.mongo),
            ("mongo.database", &self.name),
            ("rabbitmq.url", &self.endpoints.rabbitmq),
            ("rabbitmq.queue", &self.name),
            ("rabbitmq.exchange", &self.products_exchange),
            ("orders.exchange", &self.orders_exchange),
        ])
    }

    async fn drop_database(&self) -> Result<()> {
        let client = Client::with_uri_str(&self.endpoints.mongo).await?;
        Ok(client.database(&self.name).drop().await?)
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        // The caller's runtime cannot be blocked on, and our connections belong to it.
        let clean_up = || -> Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let both = async { tokio::join!(self.drop_database(), self.delete_topology()) };
            let (database, topology) =
                runtime.block_on(async { tokio::time::timeout(CLEANUP_TIMEOUT, both).await })?;
            database.and(topology)
        };
        // What is left on a server that is down has a name that nothing will use again.
        let _ = std::thread::scope(|scope| scope.spawn(clean_up).join());
    }
}

fn variables(settings: Settings) -> Vec<(String, String)> {
    let name = |key: &str| format!("STOCKROOM__{}", key.replace('.', "__").to_uppercase());
    settings.iter().map(|(key, value)| (name(key), value.to_string())).collect()
}

/// What a command line left behind.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Fails, quoting the output, unless the exit status was 0.
    pub fn success(self) -> Result<Self> {
        ensure!(self.code == 0, "exit status {}\n{}{}", self.code, self.stdout, self.stderr);
        Ok(self)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("not JSON: {self:?}"))
    }
}
