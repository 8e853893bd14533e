//! A private MongoDB: one member, a replica set, or shards behind a router.

use std::{fs, process::Command, time::Duration};

use anyhow::{Context, Result};
use mongodb::{
    Client,
    bson::{Document, doc},
};

use super::network::Network;
use crate::{Process, Scratch, eventually, free_port, tools};

#[derive(Clone, Debug)]
pub struct MongoOptions {
    pub members: usize,
    /// `None` starts a standalone server, which has no transactions.
    pub replica_set: Option<String>,
    /// A conda-forge package such as `mongodb=5.0`, in place of the usual version.
    pub package: Option<&'static str>,
    /// More arguments for every `mongod`.
    pub arguments: Vec<String>,
    /// Puts proxies between the members, so that one can be cut off.
    pub splittable: bool,
}

impl Default for MongoOptions {
    fn default() -> Self {
        Self {
            members: 1,
            replica_set: Some("rs0".into()),
            package: None,
            arguments: Vec::new(),
            splittable: false,
        }
    }
}

struct Member {
    port: u16,
    command: Command,
    process: Process,
    directory: Scratch,
}

/// Members are numbered from 0. Fail points (`configureFailPoint`) are enabled.
pub struct Mongo {
    members: Vec<Member>,
    options: MongoOptions,
    pub network: Network,
}

impl Mongo {
    /// A replica set of one.
    pub async fn start() -> Result<Self> {
        Self::start_with(MongoOptions::default()).await
    }

    /// A replica set of three.
    pub async fn cluster() -> Result<Self> {
        Self::start_with(MongoOptions { members: 3, ..MongoOptions::default() }).await
    }

    pub async fn start_with(options: MongoOptions) -> Result<Self> {
        let members = (0..options.members).map(|_| Member::spawn(&options));
        let members: Vec<_> = members.collect::<Result<_>>()?;
        // With test commands enabled, a member's greeting has its host and port.
        let named = members.iter().map(|member| (member.port, format!(":{}\0", member.port)));
        let network = Network::of(named.filter(|_| options.splittable)).await?;
        let mut mongo = Self { members, options, network };
        for member in &mut mongo.members {
            listening(&mut member.process, member.port).await?;
        }
        if let Some(name) = &mongo.options.replica_set {
            let members: Vec<_> = (0..)
                .zip(mongo.hosts())
                .map(|(id, host): (i32, _)| doc! { "_id": id, "host": host })
                .collect();
            // The default of ten seconds would be most of every failover test.
            let settings = doc! { "electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500 };
            let set = doc! { "_id": name, "members": members, "settings": settings };
            mongo.admin(0, doc! { "replSetInitiate": set }).await?;
        }
        mongo.primary().await?;
        Ok(mongo)
    }

    pub fn url(&self) -> String {
        match (&self.options.replica_set, self.members.len()) {
            (Some(name), 2..) => format!("mongodb://{}/?replicaSet={name}", self.hosts().join(",")),
            _ => self.member_url(0),
        }
    }

    pub fn member_url(&self, member: usize) -> String {
        direct_url(self.port(member))
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn port(&self, member: usize) -> u16 {
        self.members[member].port
    }

    /// A member's process: to kill, terminate, freeze or measure.
    pub fn member(&mut self, member: usize) -> &mut Process {
        &mut self.members[member].process
    }

    /// Shuts every member down cleanly.
    pub async fn stop(&mut self) -> Result<()> {
        for member in &mut self.members {
            member.process.terminate().await?;
        }
        Ok(())
    }

    /// kill -9 for every member.
    pub fn kill(&mut self) {
        self.members.iter_mut().for_each(|member| member.process.kill());
    }

    /// Starts the members that are down, on their old ports and data, and waits for a primary.
    pub async fn revive(&mut self) -> Result<()> {
        for member in &mut self.members {
            if member.process.exit_status().is_some() {
                member.process = Process::spawn(&mut member.command, &log(&member.directory))?;
                listening(&mut member.process, member.port).await?;
            }
        }
        self.primary().await.map(drop)
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await?;
        self.revive().await
    }

    /// Waits until a member takes writes, and returns its number.
    pub async fn primary(&self) -> Result<usize> {
        let mut primary = 0;
        eventually("MongoDB has a primary", async || {
            primary = (primary + 1) % self.members.len();
            self.is_primary(primary).await
        })
        .await?;
        Ok(primary)
    }

    /// By its own account.
    pub async fn is_primary(&self, member: usize) -> Result<bool> {
        Ok(self.admin(member, doc! { "isMaster": 1 }).await?.get_bool("ismaster")?)
    }

    /// Has the primary give way, and waits for the next one.
    pub async fn step_down(&self) -> Result<()> {
        let command = doc! { "replSetStepDown": 3, "secondaryCatchUpPeriodSecs": 2, "force": true };
        self.admin(self.primary().await?, command).await?;
        self.primary().await.map(drop)
    }

    /// Runs a command on one member's `admin` database.
    pub async fn admin(&self, member: usize, command: Document) -> Result<Document> {
        run_admin(&self.member_url(member), command).await
    }

    fn hosts(&self) -> Vec<String> {
        let port = |member| self.network.port(member).unwrap_or(self.port(member));
        (0..self.members.len()).map(|member| format!("127.0.0.1:{}", port(member))).collect()
    }

    /// The form in which a router is told of a replica set.
    fn seed_list(&self) -> String {
        let name = self.options.replica_set.as_deref().unwrap_or_default();
        format!("{name}/{}", self.hosts().join(","))
    }
}

impl Member {
    fn spawn(options: &MongoOptions) -> Result<Self> {
        let (directory, port) = (Scratch::new()?, free_port());
        let data = directory.path().join("data");
        fs::create_dir(&data)?;
        let mut command = Command::new(tools::server("mongod", options.package)?);
        listen_on(&mut command, port);
        command.arg("--dbpath").arg(data);
        command.args(["--setParameter", "enableTestCommands=1"]);
        if let Some(name) = &options.replica_set {
            command.args(["--replSet", name, "--oplogSize", "1024"]);
        }
        // Otherwise a member that is told to stop lingers for 15 s first.
        command.args(["--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100"]);
        command.args(&options.arguments);
        let process = Process::spawn(&mut command, &log(&directory))?;
        Ok(Self { port, command, process, directory })
    }
}

/// Two shards and a configuration server behind two `mongos` routers.
pub struct ShardedMongo {
    routers: Vec<Router>,
    _sets: [Mongo; 3],
}

struct Router {
    port: u16,
    _process: Process,
    _directory: Scratch,
}

impl ShardedMongo {
    pub async fn start() -> Result<Self> {
        let set = |name: &str, role: &str| {
            Mongo::start_with(MongoOptions {
                replica_set: Some(name.into()),
                arguments: vec![role.into()],
                ..MongoOptions::default()
            })
        };
        let (config, first, second) = tokio::try_join!(
            set("config", "--configsvr"),
            set("shard0", "--shardsvr"),
            set("shard1", "--shardsvr"),
        )?;
        let mut routers = Vec::new();
        for _ in 0..2 {
            let (directory, port) = (Scratch::new()?, free_port());
            let mut command = Command::new(tools::server("mongos", None)?);
            listen_on(&mut command, port).args(["--configdb", &config.seed_list()]);
            let mut process = Process::spawn(&mut command, &log(&directory))?;
            listening(&mut process, port).await?;
            routers.push(Router { port, _process: process, _directory: directory });
        }
        for shard in [&first, &second] {
            run_admin(&direct_url(routers[0].port), doc! { "addShard": shard.seed_list() }).await?;
        }
        Ok(Self { routers, _sets: [config, first, second] })
    }

    /// Of router 0 or 1.
    pub fn url(&self, router: usize) -> String {
        direct_url(self.routers[router].port)
    }

    /// Spreads a collection over both shards by its hashed `_id`.
    pub async fn shard(&self, database: &str, collection: &str) -> Result<()> {
        let key = doc! { "_id": "hashed" };
        let command = doc! { "shardCollection": format!("{database}.{collection}"), "key": key };
        run_admin(&self.url(0), command).await.map(drop)
    }
}

pub(super) fn direct_url(port: u16) -> String {
    format!("mongodb://127.0.0.1:{port}/?directConnection=true")
}

fn listen_on(command: &mut Command, port: u16) -> &mut Command {
    command.args(["--bind_ip", "127.0.0.1", "--nounixsocket", "--port", &port.to_string()])
}

fn log(directory: &Scratch) -> std::path::PathBuf {
    directory.path().join("server.log")
}

async fn listening(process: &mut Process, port: u16) -> Result<()> {
    let connect =
        async |_: &Process| Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok());
    process.wait_until("MongoDB listens", connect).await
}

async fn run_admin(url: &str, command: Document) -> Result<Document> {
    let mut options = mongodb::options::ClientOptions::parse(url).await?;
    options.server_selection_timeout = Some(Duration::from_secs(2));
    let name = command.keys().next().cloned().unwrap_or_default();
    let reply = Client::with_options(options)?.database("admin").run_command(command).await;
    reply.with_context(|| format!("running {name}"))
}
