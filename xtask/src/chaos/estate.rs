//! The servers, the three instances, and the breakable links between them.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::report::{Rule, Violation};
use crate::{Endpoints, Instance, Mongo, MongoOptions, Proxy, Rabbit, RabbitOptions, Shop};

pub const INSTANCES: usize = 3;
/// Far below the default of half an hour, so that an outage can outlast it.
pub const CONSUMER_TIMEOUT: Duration = Duration::from_secs(30);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(10);

pub struct PrivateServers {
    pub mongo: Mongo,
    pub rabbit: Rabbit,
    /// Members of the replica set, and nodes of the broker.
    pub size: usize,
}

impl PrivateServers {
    pub async fn start(cluster: bool) -> Result<Self> {
        let size = if cluster { 3 } else { 1 };
        let config = format!("consumer_timeout = {}", CONSUMER_TIMEOUT.as_millis());
        let (mongo, rabbit) = tokio::try_join!(
            Mongo::start_with(MongoOptions {
                members: size,
                splittable: cluster,
                ..Default::default()
            }),
            Rabbit::start_with(RabbitOptions {
                nodes: size,
                config,
                splittable: cluster,
                package: None
            }),
        )?;
        Ok(Self { mongo, rabbit, size })
    }

    pub fn endpoints(&self) -> Endpoints {
        Endpoints { mongo: self.mongo.url(), rabbitmq: self.rabbit.url() }
    }
}

/// One instance's own links.
pub struct Links {
    /// None to a replica set of several, whose members the driver finds and dials by itself.
    pub mongo: Option<Proxy>,
    /// One for each node.
    pub rabbit: Vec<Proxy>,
    /// Its `rabbitmq.prefetch`.
    window: &'static str,
}

impl Links {
    async fn to(servers: &PrivateServers, instance: usize) -> Result<Self> {
        // Instances collide only once the favourite's window is full, so most have a small one.
        let window = ["4000", "8", "40"][instance % 3];
        let mut links = Self { mongo: None, rabbit: Vec::new(), window };
        if servers.size == 1 {
            links.mongo = Some(Proxy::to(&servers.mongo.url()).await?);
        }
        for url in servers.rabbit.url().split(',') {
            links.rabbit.push(Proxy::to(url).await?);
        }
        // Each instance prefers another node.
        links.rabbit.rotate_left(instance % servers.size);
        Ok(links)
    }

    /// `skew` is how many seconds its clock is ahead.
    fn spawn(&self, shop: &Shop, skew: i32) -> Result<Instance> {
        let nodes = self.rabbit.iter().map(Proxy::url).collect::<Vec<_>>().join(",");
        let mongo = self.mongo.as_ref().map_or(&*shop.endpoints.mongo, Proxy::url);
        let settings = [
            ("mongo.url", mongo),
            ("rabbitmq.url", &nodes),
            ("orders.database", &shop.name),
            ("rabbitmq.prefetch", self.window),
        ];
        if skew == 0 { shop.spawn(&settings) } else { shop.spawn_skewed(&settings, skew) }
    }
}

pub struct Estate<'a> {
    pub shop: &'a Shop,
    pub servers: &'a mut PrivateServers,
    pub links: Vec<Links>,
    pub instances: Vec<Instance>,
    pub violations: Vec<Violation>,
    /// What the instances that have ended wrote.
    pub logs: String,
}

impl<'a> Estate<'a> {
    pub async fn start(shop: &'a Shop, servers: &'a mut PrivateServers) -> Result<Self> {
        let mut links = Vec::new();
        for instance in 0..INSTANCES {
            links.push(Links::to(servers, instance).await?);
        }
        let mut instances =
            links.iter().map(|links| links.spawn(shop, 0)).collect::<Result<Vec<_>>>()?;
        for instance in &mut instances {
            instance.ready().await?;
        }
        Ok(Self { shop, servers, links, instances, violations: Vec::new(), logs: String::new() })
    }

    pub fn misbehaved(&mut self, detail: String) {
        self.violations.push(Violation { rule: Rule::InstancesBehave, detail });
    }

    pub fn kill(&mut self, number: usize) {
        self.instances[number].kill();
        self.keep_logs(number);
    }

    /// SIGTERM, after which it has to exit with status 0, in time.
    pub async fn stop(&mut self, number: usize) {
        let asked = Instant::now();
        let status = self.instances[number].terminate().await.ok();
        let took = asked.elapsed();
        if !status.is_some_and(|status| status.success()) || took > SHUTDOWN_LIMIT {
            self.misbehaved(format!(
                "instance {number} met SIGTERM with {status:?} after {took:.1?}"
            ));
        }
        self.kill(number);
    }

    /// Starts another instance in the place of one that has ended, without waiting for it.
    pub fn replace(&mut self, number: usize) -> Result<()> {
        self.replace_skewed(number, 0)
    }

    pub fn replace_skewed(&mut self, number: usize, seconds: i32) -> Result<()> {
        self.instances[number] = self.links[number].spawn(self.shop, seconds)?;
        Ok(())
    }

    /// An instance that has ended by itself is reported, and replaced as a supervisor would.
    pub async fn all_ready(&mut self) -> Result<bool> {
        for number in 0..INSTANCES {
            if let Some(status) = self.instances[number].exit_status() {
                let logs = self.instances[number].logs();
                let last_line = logs.lines().last().unwrap_or_default();
                self.misbehaved(format!("instance {number} ended with {status}: {last_line}"));
                self.keep_logs(number);
                self.replace(number)?;
            }
            if !self.instances[number].is_ready().await {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn keep_logs(&mut self, number: usize) {
        let logs = self.instances[number].logs();
        if let Some(panic) = logs.lines().find(|line| line.contains("panicked")) {
            self.misbehaved(format!("instance {number}: {panic}"));
        }
        self.logs += &format!("--- instance {number} ---\n{logs}");
    }
}
