//! A private RabbitMQ: one node or a cluster.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{network::Network, port_mapper::Detour};
use crate::{Process, Scratch, amqp, free_port, tools};

#[derive(Clone, Debug)]
pub struct RabbitOptions {
    pub nodes: usize,
    /// A conda-forge package such as `rabbitmq-server=3.10`, in place of the usual version.
    pub package: Option<&'static str>,
    /// More lines for every node's `rabbitmq.conf`.
    pub config: String,
    /// Puts proxies between the nodes, so that one can be cut off.
    pub splittable: bool,
}

impl Default for RabbitOptions {
    fn default() -> Self {
        Self { nodes: 1, package: None, config: String::new(), splittable: false }
    }
}

struct Node {
    port: u16,
    command: Command,
    process: Process,
}

/// Nodes are numbered from 0.
pub struct Rabbit {
    nodes: Vec<Node>,
    _port_mapper: Process,
    _detour: Option<Detour>,
    erlang: Erlang,
    pub network: Network,
}

impl Rabbit {
    pub async fn start() -> Result<Self> {
        Self::start_with(RabbitOptions::default()).await
    }

    /// A cluster of three.
    pub async fn cluster() -> Result<Self> {
        Self::start_with(RabbitOptions { nodes: 3, ..RabbitOptions::default() }).await
    }

    pub async fn start_with(options: RabbitOptions) -> Result<Self> {
        let mut erlang = Erlang::new(options.package)?;
        // Left to itself Erlang starts this as a daemon, which would outlive us.
        let mut port_mapper =
            Process::spawn(&mut erlang.command("epmd"), &erlang.file("epmd.log"))?;
        let address = ("127.0.0.1", erlang.mapper_port);
        let listens = async |_: &Process| Ok(std::net::TcpStream::connect(address).is_ok());
        port_mapper.wait_until("epmd listens", listens).await?;

        let peer_ports: Vec<_> = (0..options.nodes).map(|_| free_port()).collect();
        let named = peer_ports.iter().copied().zip((0..).map(node_name));
        let network = Network::of(named.filter(|_| options.splittable)).await?;
        let proxied = (0..).map_while(|node| Some((*peer_ports.get(node)?, network.port(node)?)));
        let mut detour = None;
        if options.splittable {
            erlang.mapper_port =
                detour.insert(Detour::start(erlang.mapper_port, proxied.collect()).await?).port;
        }

        let mut nodes = Vec::new();
        // One at a time, so that each finds a cluster to join instead of founding its own.
        for (number, peer_port) in peer_ports.into_iter().enumerate() {
            let mut node = Node::spawn(&erlang, number, peer_port, &options)?;
            node.accepting().await?;
            nodes.push(node);
        }
        Ok(Self { nodes, _port_mapper: port_mapper, _detour: detour, erlang, network })
    }

    /// Every node's URL, separated by commas.
    pub fn url(&self) -> String {
        let urls: Vec<_> = self.nodes.iter().map(|node| node_url(node.port)).collect();
        urls.join(",")
    }

    /// A node's process: to kill, terminate, freeze or measure.
    pub fn node(&mut self, node: usize) -> &mut Process {
        &mut self.nodes[node].process
    }

    /// Shuts every node down cleanly.
    pub async fn stop(&mut self) -> Result<()> {
        for node in &mut self.nodes {
            node.process.terminate().await?;
        }
        Ok(())
    }

    /// kill -9 for every node.
    pub fn kill(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.process.kill());
    }

    /// Starts the nodes that are down, on their old ports and data, and waits for them.
    pub async fn revive(&mut self) -> Result<()> {
        for (number, node) in self.nodes.iter_mut().enumerate() {
            if node.process.exit_status().is_some() {
                node.process = Process::spawn(&mut node.command, &self.erlang.log(number))?;
            }
        }
        for node in &mut self.nodes {
            node.accepting().await?;
        }
        Ok(())
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await?;
        self.revive().await
    }

    /// Runs `rabbitmqctl` against the first node and returns its output.
    pub async fn ctl(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.erlang.command("rabbitmqctl");
        command.args(["--quiet", "--node", &node_name(0)]).args(arguments);
        let output = tokio::process::Command::from(command).kill_on_drop(true).output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "rabbitmqctl {arguments:?} failed: {complaint}");
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The node that leads a quorum queue, as far as the first node knows.
    pub async fn leader(&self, queue: &str) -> Result<usize> {
        let said =
            self.ctl(&["eval", &format!("ra_leaderboard:lookup_leader('%2F_{queue}').")]).await?;
        let leader = (0..self.nodes.len()).find(|node| said.contains(&node_name(*node)));
        leader.with_context(|| format!("{queue} has no leader: {said}"))
    }

    /// Asks a quorum queue's leader to give way to this node.
    pub async fn offer_lead(&self, queue: &str, node: usize) -> Result<()> {
        let (name, node) = (format!("'%2F_{queue}'"), node_name(node));
        let call = format!("ra:transfer_leadership({{{name}, node()}}, {{{name}, '{node}'}}).");
        self.ctl(&["eval", &call]).await.map(drop)
    }

    /// Raises or clears a memory alarm, which blocks every publisher.
    pub async fn set_memory_alarm(&self, raised: bool) -> Result<()> {
        let share_of_memory = if raised { "0.0000001" } else { "0.6" };
        self.ctl(&["set_vm_memory_high_watermark", share_of_memory]).await.map(drop)
    }
}

impl Node {
    fn spawn(
        erlang: &Erlang,
        number: usize,
        peer_port: u16,
        options: &RabbitOptions,
    ) -> Result<Self> {
        let port = free_port();
        let mut config = format!("listeners.tcp.1 = 127.0.0.1:{port}\n");
        if number > 0 {
            config += "cluster_formation.peer_discovery_backend = classic_config\n";
            for peer in 0..=number {
                let name = node_name(peer);
                config +=
                    &format!("cluster_formation.classic_config.nodes.{} = {name}\n", peer + 1);
            }
        }
        let config_file = erlang.file(&format!("node{number}.conf"));
        fs::write(&config_file, config + &options.config + "\n")?;

        let mut command = erlang.command("rabbitmq-server");
        command
            .env("RABBITMQ_NODENAME", node_name(number))
            .env("RABBITMQ_DIST_PORT", peer_port.to_string())
            .env("RABBITMQ_CONFIG_FILE", config_file)
            .env("RABBITMQ_ADVANCED_CONFIG_FILE", erlang.file("advanced.config"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", erlang.file("enabled_plugins"))
            .env("RABBITMQ_MNESIA_BASE", erlang.file("data"))
            .env("RABBITMQ_LOG_BASE", erlang.file("logs"))
            .env("RABBITMQ_LOGS", "-")
            // The cores are shared: schedulers must neither spin while idle nor be pinned.
            .env("RABBITMQ_SCHEDULER_BUSY_WAIT_THRESHOLD", "none")
            .env("RABBITMQ_SCHEDULER_BIND_TYPE", "u")
            // With this the script becomes the Erlang VM instead of forking it, so that our
            // process id is the broker's. The VM then needs telling that there is no terminal.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            .env("RABBITMQ_SERVER_START_ARGS", "-noinput")
            // `consumer_timeout` is only looked at on this tick, which is a minute by default.
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-rabbit channel_tick_interval 2000");
        let process = Process::spawn(&mut command, &erlang.log(number))?;
        Ok(Self { port, command, process })
    }

    async fn accepting(&mut self) -> Result<()> {
        let url = node_url(self.port);
        let connects = async |_: &Process| amqp::Link::open(&url).await.map(|_| true);
        self.process.wait_until("RabbitMQ accepts connections", connects).await
    }
}

/// What the nodes and tools of one cluster share, and nobody else does.
struct Erlang {
    programs: PathBuf,
    mapper_port: u16,
    /// Erlang keeps the cluster's cookie here.
    home: Scratch,
}

impl Erlang {
    fn new(package: Option<&str>) -> Result<Self> {
        let server = tools::server("rabbitmq-server", package)?;
        Ok(Self {
            programs: server
                .parent()
                .map(Path::to_owned)
                .context("rabbitmq-server has no directory")?,
            mapper_port: free_port(),
            home: Scratch::new()?,
        })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn log(&self, node: usize) -> PathBuf {
        self.file(&format!("node{node}.log"))
    }

    fn command(&self, program: &str) -> Command {
        let mut path = self.programs.clone().into_os_string();
        path.push(":");
        path.push(env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.home.path())
            .env("LANG", "C.UTF-8")
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.mapper_port.to_string())
            .env("ERL_AFLAGS", "-kernel inet_dist_use_interface {127,0,0,1}")
            .env("ERL_CRASH_DUMP_SECONDS", "0")
            .env("RABBITMQ_CONF_ENV_FILE", self.file("rabbitmq-env.conf"));
        command
    }
}

fn node_name(number: usize) -> String {
    format!("node{number}@localhost")
}

pub(super) fn node_url(port: u16) -> String {
    format!("amqp://guest:guest@127.0.0.1:{port}/%2f")
}
