//! Repeats trials for each contender, and remembers the figures that several rows need.

use std::{collections::HashMap, env, fmt, thread, time::Duration};

use anyhow::{Result, bail};

use super::{
    Options, history,
    idle::{self, Idle},
    load::{Load, Shape},
    report::Sample,
    trial::{Drained, Trial, WARM_UP},
};
use crate::{
    Product, Program, Proxy, Servers, Shop, eventually,
    figures::{grouped, quantile},
    reference::Reference,
};

const TEXTBOOK_CONCURRENCIES: [u16; 4] = [1, 4, 16, 64];
const RELAY_CONCURRENCY: u16 = 2000;
/// The textbook consumer would take minutes over a whole backlog, so it is stopped by the clock.
const TEXTBOOK_TRYOUT: Duration = Duration::from_secs(2);
const TEXTBOOK_RUN: Duration = Duration::from_secs(3);
const SLOW_LINK_RUN: Duration = Duration::from_secs(5);
const PACED_RUN: Duration = Duration::from_secs(5);
const LONG_LEDGER: usize = 1_000_000;
pub const MEBIBYTE: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Contender {
    Stockroom { instances: usize },
    Textbook { concurrency: u16 },
    Relay,
}

pub const ONE: Contender = Contender::Stockroom { instances: 1 };
pub const FOUR: Contender = Contender::Stockroom { instances: 4 };

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&match self {
            Self::Stockroom { instances } => format!("stockroom x{instances}"),
            Self::Textbook { concurrency } => format!("textbook at {concurrency}"),
            Self::Relay => "relay".into(),
        })
    }
}

/// Several runs of one contender over one backlog.
#[derive(Clone)]
pub struct Throughput {
    pub per_second: Sample,
    pub smallest_share: f64,
}

/// What is special about a run.
#[derive(Clone, Copy, Default)]
struct Conditions {
    limit: Option<Duration>,
    /// Added to each direction of the link to MongoDB.
    latency: Option<Duration>,
    without_stock_events: bool,
}

/// A steady rate of Zipf orders.
#[derive(Clone, Copy)]
pub struct Pace {
    pub per_second: f64,
    /// Added to each direction of the link to MongoDB.
    pub latency: Option<Duration>,
    /// Whether each is followed at once by a twin, as from a saga that is registered twice.
    pub doubled: bool,
    /// Whether the shop has worked off a backlog before. In a new database each table is one page in
    /// memory, and MongoDB stops writers for a few hundred milliseconds when it first splits it.
    pub has_a_past: bool,
}

impl Pace {
    pub fn at(per_second: f64) -> Self {
        Self { per_second, latency: None, doubled: false, has_a_past: false }
    }
}

pub struct Runner<'a> {
    options: &'a Options,
    stockroom: Program,
    servers: Servers,
    measured: HashMap<(Contender, Shape), Throughput>,
    /// The most that any instance of Stockroom had resident, over backlogs of ordinary orders.
    pub peak_resident_bytes: u64,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options, stockroom: Program, servers: Servers) -> Self {
        Self { options, stockroom, servers, measured: HashMap::new(), peak_resident_bytes: 0 }
    }

    pub async fn throughput(&mut self, contender: Contender, shape: Shape) -> Result<Throughput> {
        if !self.measured.contains_key(&(contender, shape)) {
            self.side_by_side(&[(contender, shape)]).await?;
        }
        Ok(self.measured[&(contender, shape)].clone())
    }

    /// Measures these in turns, for `throughput` to give. They replace any earlier figures.
    pub async fn side_by_side(&mut self, sides: &[(Contender, Shape)]) -> Result<()> {
        let usual = |&(contender, shape): &(Contender, Shape)| {
            let limit = matches!(contender, Contender::Textbook { .. }).then_some(TEXTBOOK_RUN);
            (contender, shape, Conditions { limit, ..Conditions::default() })
        };
        let all = self.in_turns(&sides.iter().map(usual).collect::<Vec<_>>()).await?;
        self.measured.extend(sides.iter().copied().zip(all));
        Ok(())
    }

    pub async fn with_and_without_stock_events(&mut self, shape: Shape) -> Result<[Sample; 2]> {
        let side = |without_stock_events| {
            (ONE, shape, Conditions { without_stock_events, ..Conditions::default() })
        };
        let both = self.in_turns(&[false, true].map(side)).await?;
        Ok([0, 1].map(|side| both[side].per_second.clone()))
    }

    /// Tries each concurrency briefly, and returns the one that did best.
    pub async fn best_textbook(&mut self, shape: Shape) -> Result<Contender> {
        let conditions = Conditions { limit: Some(TEXTBOOK_TRYOUT), ..Conditions::default() };
        let mut best = (0.0, Contender::Textbook { concurrency: 1 });
        for concurrency in TEXTBOOK_CONCURRENCIES {
            let contender = Contender::Textbook { concurrency };
            let per_second = self.drain_afresh(contender, shape, conditions).await?.per_second;
            if per_second > best.0 {
                best = (per_second, contender);
            }
        }
        Ok(best.1)
    }

    /// Slows the link to MongoDB until one instance leaves the cores three-quarters idle.
    pub async fn slow_enough_link(&mut self) -> Result<Duration> {
        let cores = thread::available_parallelism()?.get() as f64;
        let mut latency = Duration::from_millis(20);
        while latency < Duration::from_secs(1) {
            let conditions = Conditions {
                limit: Some(SLOW_LINK_RUN),
                latency: Some(latency),
                ..Conditions::default()
            };
            let run = self.drain_afresh(ONE, Shape::Disjoint, conditions).await?;
            let busy = run.cpu.total().div_duration_f64(run.elapsed) / cores;
            eprintln!("  {latency:?} each way keeps the cores {:.0}% busy", busy * 100.0);
            if busy <= 0.25 {
                return Ok(latency);
            }
            latency = Duration::from_millis((latency.as_millis() as f64 * (busy / 0.22)) as u64);
        }
        bail!("no link was slow enough to leave the cores idle")
    }

    pub async fn over_slow_link(
        &mut self,
        contender: Contender,
        shape: Shape,
        latency: Duration,
    ) -> Result<Throughput> {
        let conditions = Conditions {
            limit: Some(SLOW_LINK_RUN),
            latency: Some(latency),
            ..Conditions::default()
        };
        Ok(self.in_turns(&[(contender, shape, conditions)]).await?.remove(0))
    }

    /// The Zipf backlog on a ledger and an inbox that have a million records each, and the bytes
    /// that each of those orders takes.
    pub async fn with_long_ledger(&mut self) -> Result<(Sample, f64)> {
        let (shop, catalogue) = self.open(ONE, Shape::Zipf).await?;
        self.drain(&shop, &catalogue, ONE, Shape::Zipf, Conditions::default()).await?;
        eprintln!("  copying those orders until there are {}", grouped(LONG_LEDGER as f64));
        history::multiply(&shop, LONG_LEDGER).await?;
        let stats = shop.database.run_command(mongodb::bson::doc! { "dbStats": 1 }).await?;
        let orders = shop.collection("Reservations").estimated_document_count().await?;
        let (mut rates, bytes) = (Vec::new(), stats.get_f64("totalSize")? / orders as f64);
        for _ in 0..self.options.runs {
            let run =
                self.drain(&shop, &catalogue, ONE, Shape::Zipf, Conditions::default()).await?;
            rates.push(run.per_second);
        }
        Ok((Sample(rates), bytes))
    }

    /// Each run's median and 99th percentile, in milliseconds.
    pub async fn latency(&mut self, contender: Contender, pace: Pace) -> Result<[Sample; 2]> {
        let Pace { per_second, latency, doubled, has_a_past } = pace;
        let orders = (per_second * (WARM_UP + PACED_RUN).as_secs_f64()) as usize;
        let (mut medians, mut p99s) = (Vec::new(), Vec::new());
        for _ in 0..self.options.runs {
            let (shop, catalogue) = self.open(contender, Shape::Zipf).await?;
            for _ in 0..if has_a_past { 3 } else { 0 } {
                self.drain(&shop, &catalogue, ONE, Shape::Zipf, Conditions::default()).await?;
            }
            let mut load = Load::new(Shape::Zipf, &catalogue, orders);
            if doubled {
                load.double();
            }
            let (proxy, mut settings) = (slow_link(&shop, latency).await?, self.options.settings());
            settings.extend(proxy.as_ref().map(|proxy| ("mongo.url", proxy.url())));
            let latencies = self.trial(&shop, &load, contender, &settings).pace(per_second).await?;
            let [median, p99] = [0.5, 0.99].map(|share| quantile(&latencies, share));
            eprintln!(
                "  {contender:<14} {per_second:.0}/s: median {median:.1} ms, p99 {p99:.1} ms"
            );
            medians.push(median);
            p99s.push(p99);
        }
        Ok([Sample(medians), Sample(p99s)])
    }

    /// Each run's figures, and the link's round trip.
    pub async fn idle(
        &mut self,
        contender: Contender,
        latency: Duration,
    ) -> Result<(Vec<Idle>, Sample)> {
        let (mut runs, mut round_trips) = (Vec::new(), Vec::new());
        for _ in 0..self.options.runs {
            let (shop, catalogue) = self.open(contender, Shape::Zipf).await?;
            let proxy = slow_link(&shop, Some(latency).filter(|time| !time.is_zero())).await?;
            let url = proxy.as_ref().map_or(&*shop.endpoints.mongo, Proxy::url);
            let instance = shop
                .start_with(&[self.options.settings(), vec![("mongo.url", url)]].concat())
                .await?;
            let run =
                idle::measure(&shop, &catalogue, (contender == ONE).then_some(&instance)).await?;
            eprintln!("  {contender:<14} {latency:?} each way: {:.1} ms", run.reserve);
            runs.push(run);
            round_trips.push(idle::round_trip(url).await?);
        }
        Ok((runs, Sample(round_trips)))
    }

    /// One run of each, and then the next of each, since a shared machine's speed drifts by the minute.
    async fn in_turns(
        &mut self,
        sides: &[(Contender, Shape, Conditions)],
    ) -> Result<Vec<Throughput>> {
        let mut all =
            vec![Throughput { per_second: Sample(Vec::new()), smallest_share: 1.0 }; sides.len()];
        for _ in 0..self.options.runs {
            for (&(contender, shape, conditions), own) in sides.iter().zip(&mut all) {
                let run = self.drain_afresh(contender, shape, conditions).await?;
                own.per_second.0.push(run.per_second);
                own.smallest_share = own.smallest_share.min(run.smallest_share);
            }
        }
        Ok(all)
    }

    async fn drain_afresh(
        &mut self,
        contender: Contender,
        shape: Shape,
        conditions: Conditions,
    ) -> Result<Drained> {
        let (shop, catalogue) = self.open(contender, shape).await?;
        self.drain(&shop, &catalogue, contender, shape, conditions).await
    }

    async fn drain(
        &mut self,
        shop: &Shop,
        catalogue: &[Product],
        contender: Contender,
        shape: Shape,
        conditions: Conditions,
    ) -> Result<Drained> {
        let orders = match contender {
            Contender::Textbook { .. } => shape.backlog() / 6,
            _ => shape.backlog(),
        };
        let load = Load::new(shape, catalogue, orders);
        let (proxy, mut settings) =
            (slow_link(shop, conditions.latency).await?, self.options.settings());
        settings.extend(proxy.as_ref().map(|proxy| ("mongo.url", proxy.url())));
        settings.extend(
            conditions.without_stock_events.then_some(("products.announce_stock", "false")),
        );
        let run = self.trial(shop, &load, contender, &settings).drain(conditions.limit).await?;
        if matches!(contender, Contender::Stockroom { .. }) && shape != Shape::Wide {
            self.peak_resident_bytes = self.peak_resident_bytes.max(run.peak_resident_bytes);
        }
        eprintln!(
            "  {contender:<14} {:>7}/s in {:.2} s, {:.0} MiB; CPU seconds: {}",
            grouped(run.per_second),
            run.elapsed.as_secs_f64(),
            run.peak_resident_bytes as f64 / MEBIBYTE,
            run.cpu,
        );
        Ok(run)
    }

    async fn open(&self, contender: Contender, shape: Shape) -> Result<(Shop, Vec<Product>)> {
        let xtask = env::current_exe()?;
        let program = match contender {
            Contender::Stockroom { .. } => self.stockroom.clone(),
            Contender::Textbook { concurrency } => Reference::Textbook.program(xtask, concurrency),
            Contender::Relay => Reference::Relay.program(xtask, RELAY_CONCURRENCY),
        };
        let (shop, catalogue) =
            (Shop::unmigrated(&self.servers.endpoints, program).await?, shape.catalogue());
        shop.seed(&catalogue).await?;
        let is_ours = matches!(contender, Contender::Stockroom { .. });
        let set_up: &[_] = if is_ours { &["adopt", "--no-open-orders"] } else { &["migrate"] };
        shop.run(set_up).await?.success()?;
        let commands = shape.setup(&catalogue);
        if !commands.is_empty() {
            let mut instance = shop.start().await?;
            shop.send_all(&commands).await?;
            let done = async || {
                Ok(instance.metric("stockroom_commands_total", &[]).await? >= commands.len() as f64)
            };
            eventually("the shop is set up", done).await?;
            let outbox = shop.collection("Outbox");
            eventually("that is announced", async || {
                Ok(outbox.find_one(Default::default()).await?.is_none())
            })
            .await?;
            instance.terminate().await?;
        }
        Ok((shop, catalogue))
    }

    fn trial<'t>(
        &'t mut self,
        shop: &'t Shop,
        load: &'t Load,
        contender: Contender,
        settings: crate::Settings<'t>,
    ) -> Trial<'t> {
        let instances = match contender {
            Contender::Stockroom { instances } => instances,
            _ => 1,
        };
        let keeps_books = contender != Contender::Relay;
        Trial { servers: &mut self.servers, shop, load, instances, settings, keeps_books }
    }
}

async fn slow_link(shop: &Shop, latency: Option<Duration>) -> Result<Option<Proxy>> {
    let Some(latency) = latency else { return Ok(None) };
    let proxy = Proxy::to(&shop.endpoints.mongo).await?;
    proxy.add_latency(latency);
    Ok(Some(proxy))
}
