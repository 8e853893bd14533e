//! One timed run, and the checks without which it has no figure.

use std::{
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::Exp1;

use super::load::Load;
use crate::{
    Instance, Listener, PATIENCE, Received, Servers, Settings, Shop, eventually, process::cpu_time,
};

/// Orders in this first part of a paced run open connections and fill caches, and do not count.
pub const WARM_UP: Duration = Duration::from_secs(1);

pub struct Trial<'a> {
    pub servers: &'a mut Servers,
    pub shop: &'a Shop,
    pub load: &'a Load,
    pub instances: usize,
    pub settings: Settings<'a>,
    /// False for the relay, which has no database.
    pub keeps_books: bool,
}

/// What came of working off a backlog.
pub struct Drained {
    pub per_second: f64,
    pub elapsed: Duration,
    pub cpu: Cpu,
    pub peak_resident_bytes: u64,
    /// The part of the commands that the least busy instance handled.
    pub smallest_share: f64,
}

/// Processor time. That of servers which were not started here is unknown, and counts as none.
#[derive(Clone, Copy)]
pub struct Cpu([Duration; 4]);

impl Cpu {
    fn read(servers: &mut Servers, instances: &[Instance]) -> Result<Self> {
        let mongo = servers.mongo.as_mut().map(|mongo| mongo.member(0).cpu_time());
        let broker = servers.rabbit.as_mut().map(|rabbit| rabbit.node(0).cpu_time());
        Ok(Self([
            mongo.transpose()?.unwrap_or_default(),
            broker.transpose()?.unwrap_or_default(),
            instances.iter().map(|instance| instance.cpu_time()).sum::<Result<_>>()?,
            cpu_time(std::process::id())?,
        ]))
    }

    fn since(self, earlier: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part] - earlier.0[part]))
    }

    pub fn total(self) -> Duration {
        self.0.iter().sum()
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [mongo, broker, instances, own] = self.0.map(|time| time.as_secs_f64());
        write!(
            out,
            "mongod {mongo:.2}, broker {broker:.2}, instances {instances:.2}, load {own:.2}"
        )
    }
}

/// When each command was first answered, by message id.
type Arrivals<'a> = HashMap<&'a str, Instant>;

impl<'a> Trial<'a> {
    /// Fills the queue, starts the instances, and times them until all is answered or `limit` ends.
    pub async fn drain(self, limit: Option<Duration>) -> Result<Drained> {
        // A first start declares the queue, as each contender sees fit.
        self.shop.start_with(self.settings).await?.terminate().await?;
        eventually("the queue has no consumer", async || Ok(self.shop.consumers().await? == 0))
            .await?;
        self.shop.send_all(&self.load.messages).await?;
        let (queue, mut listener) = self.listen().await?;

        let instances = (0..self.instances).map(|_| self.shop.spawn(self.settings));
        let instances = instances.collect::<Result<Vec<_>>>()?;
        let started = self.first_subscription().await?;
        let cpu_before = Cpu::read(self.servers, &instances)?;
        let arrivals = self.hear(&mut listener, limit.map(|limit| started + limit)).await?;
        let cpu = Cpu::read(self.servers, &instances)?.since(cpu_before);

        let elapsed = *arrivals.values().max().context("nothing was answered in time")? - started;
        let done = arrivals.len() as f64 / self.load.commands.len() as f64;
        let peaks = instances.iter().map(|instance| instance.peak_resident_bytes());
        let drained = Drained {
            per_second: done * self.load.timed_messages() as f64 / elapsed.as_secs_f64(),
            elapsed,
            cpu,
            peak_resident_bytes: peaks.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0),
            smallest_share: smallest_share(&instances).await?,
        };
        self.finish(instances, &arrivals, queue).await?;
        Ok(drained)
    }

    /// Sends orders at random moments, `per_second` on average, whether or not answers keep up. Returns
    /// the milliseconds from each scheduled send to its answer.
    pub async fn pace(self, per_second: f64) -> Result<Vec<f64>> {
        let instances = self.shop.start_many(self.instances, self.settings).await?;
        let (queue, mut listener) = self.listen().await?;
        let (started, mut random) = (Instant::now(), StdRng::seed_from_u64(1));
        let mut due = started;
        let (messages, orders) = (self.load.messages.len(), self.load.final_states.len());
        // Twins go together.
        let gap = |place| {
            if place % (messages / orders) == 0 {
                random.sample::<f64, _>(Exp1) / per_second
            } else {
                0.0
            }
        };
        let schedule: Vec<_> = (0..messages)
            .map(gap)
            .map(|gap| {
                due += Duration::from_secs_f64(gap);
                due
            })
            .collect();

        // Tokio's timer rounds up to a millisecond, which would be added to every latency.
        let (tick, mut ticks) = tokio::sync::mpsc::unbounded_channel();
        let moments = schedule.clone();
        std::thread::spawn(move || {
            moments.into_iter().enumerate().try_for_each(|(index, moment)| {
                std::thread::sleep(moment.saturating_duration_since(Instant::now()));
                tick.send(index)
            })
        });
        let send = stream::poll_fn(|context| ticks.poll_recv(context))
            .map(Ok)
            .try_for_each_concurrent(None, |index| self.shop.send(&self.load.messages[index]));
        let ((), arrivals) = tokio::try_join!(send, self.hear(&mut listener, None))?;

        let latencies = (self.load.messages.iter().zip(schedule))
            .filter(|(_, due)| *due >= started + WARM_UP)
            .map(|(message, due)| (arrivals[message.id()] - due).as_secs_f64() * 1000.0)
            .collect();
        self.finish(instances, &arrivals, queue).await?;
        Ok(latencies)
    }

    async fn listen(&self) -> Result<(String, Listener)> {
        let queue = self.shop.answer_queue().await?;
        let listener =
            Listener::start_without_refreshes(&self.shop.endpoints.rabbitmq, queue.clone());
        let link = self.shop.link().await?;
        let subscribed = async || Ok(link.inspect(&queue).await?.consumer_count() > 0);
        eventually("answers are being read", subscribed).await?;
        Ok((queue, listener))
    }

    /// The clock starts here for every contender: after start-up, before the first delivery.
    async fn first_subscription(&self) -> Result<Instant> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let asked = Instant::now();
            if self.shop.consumers().await? > 0 {
                return Ok(asked);
            }
            ensure!(asked < deadline, "no instance subscribed");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    async fn hear(&self, listener: &mut Listener, until: Option<Instant>) -> Result<Arrivals<'a>> {
        let mut arrivals = Arrivals::with_capacity(self.load.commands.len());
        while arrivals.len() < self.load.commands.len() {
            let answer = match until {
                None => listener.next().await?,
                Some(end) => {
                    match listener.next_within(end.saturating_duration_since(Instant::now())).await
                    {
                        Some(answer) if answer.arrived <= end => answer,
                        _ => break,
                    }
                }
            };
            arrivals.entry(self.command_answered_by(&answer)?).or_insert(answer.arrived);
        }
        Ok(arrivals)
    }

    fn command_answered_by(&self, answer: &Received) -> Result<&'a str> {
        let command = answer.cause().and_then(|id| self.load.commands.get_key_value(id));
        let (id, expected) = command.context("an answer to a command that was never sent")?;
        let as_expected = expected.event.is_none_or(|event| event == answer.name());
        ensure!(as_expected, "order {} was answered {}", expected.order, answer.json());
        Ok(id)
    }

    /// Stops the instances, and checks the books and the state of every order that was answered.
    async fn finish(
        &self,
        mut instances: Vec<Instance>,
        arrivals: &Arrivals<'_>,
        answer_queue: String,
    ) -> Result<()> {
        // Orders' events have no answer to wait for.
        if self.load.messages.len() > self.load.commands.len() {
            let unfinished = mongodb::bson::doc! { "state": { "$in": ["held", "approved"] } };
            let ledger = self.shop.collection("Reservations");
            let ended = async || Ok(ledger.find_one(unfinished.clone()).await?.is_none());
            eventually("every saga has ended", ended).await?;
        }
        instances.iter().for_each(|instance| instance.ask_to_stop());
        for instance in &mut instances {
            instance.wait().await?;
        }
        self.shop
            .link()
            .await?
            .channel
            .queue_delete(answer_queue.into(), Default::default())
            .await?;
        if !self.keeps_books {
            return Ok(());
        }
        let books = self.shop.check_books().await?;
        let states: HashMap<_, _> =
            books.ledger.iter().map(|entry| (entry.order(), entry.state.as_str())).collect();
        for id in arrivals.keys() {
            let order = self.load.commands[*id].order;
            let (stored, due) = (states.get(&order), self.load.final_states.get(&order));
            ensure!(stored == due, "order {order} is {stored:?} in the ledger, not {due:?}");
        }
        Ok(())
    }
}

async fn smallest_share(instances: &[Instance]) -> Result<f64> {
    if instances.len() == 1 {
        return Ok(1.0);
    }
    let mut handled = Vec::new();
    for instance in instances {
        handled.push(instance.metric("stockroom_commands_total", &[]).await?);
    }
    Ok(handled.iter().copied().fold(f64::INFINITY, f64::min) / handled.iter().sum::<f64>())
}
