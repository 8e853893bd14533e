//! `cargo xtask chaos`: saga traffic, one fault after another, and then an audit.

mod bad_messages;
mod checker;
mod checkouts;
mod estate;
mod fault;
mod history;
mod inject;
mod partition;
mod report;
mod saga;
mod subscriber;
mod traffic;
mod warehouse;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    fs, mem,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use mongodb::bson::doc;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::time::sleep;

use self::{
    checkouts::Checkouts,
    estate::{Estate, INSTANCES, PrivateServers},
    history::{Event, Request},
    inject::Injection,
    saga::Saga,
    subscriber::Subscriber,
};
pub use self::{
    fault::Fault,
    report::{Report, Rule, Violation},
};
use crate::{
    Listener, PATIENCE, Program, Shop, cargo::workspace_root, eventually, eventually_within,
    figures::grouped, guid,
};

const RECOVERY_TARGET: Duration = Duration::from_secs(10);
const FIRST_APPROVAL: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(10);
/// Customers stop ordering while this many seconds' worth of messages are unanswered.
const BACKLOG_SECONDS: f64 = 5.0;
/// For each of DShop's orders.
const CHECKOUTS_PER_ORDER: f64 = 0.1;
/// Longer than what a stopped instance has left in the outbox stays its own.
const TAKE_OVER: Duration = Duration::from_secs(7);
/// Longer than a message stays in the service's waiting queue.
const WAITING_PASS: Duration = Duration::from_millis(1500);

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// Decides the faults and their order [default: a random one]
    #[arg(long)]
    pub seed: Option<u64>,
    /// How long to inject faults for
    #[arg(long, default_value_t = 2.0)]
    pub minutes: f64,
    /// Use a replica set of three and a RabbitMQ cluster of three
    #[arg(long)]
    pub cluster: bool,
    /// Messages per second, on average
    #[arg(long, default_value_t = 1000)]
    pub rate: u32,
    /// Inject only these faults
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    pub only: Vec<Fault>,
}

/// Runs `program` on servers of its own, printing a timeline. A broken promise is in the report;
/// an error means that the run itself could not be carried out.
pub async fn run(options: &Options, program: Program) -> Result<Report> {
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let duration = Duration::try_from_secs_f64(options.minutes * 60.0)?;
    let mut deck = options.only.clone();
    if deck.is_empty() {
        deck.extend(
            Fault::value_variants().iter().filter(|fault| fault.fits_in(duration, options.cluster)),
        );
    }
    deck.retain(|fault| fault.is_possible(options.cluster));
    ensure!(!deck.is_empty(), "none of those faults is possible on these servers");

    println!("Seed {seed}. Starting the servers and {INSTANCES} instances...");
    let mut servers = PrivateServers::start(options.cluster).await?;
    let is_stockroom = program.is_stockroom();
    let shop = Shop::on(&servers.endpoints(), program).await?;
    let (saga, products) = Saga::new(seed);
    shop.seed(&products).await?;
    shop.database.create_collection("Orders").await?;
    let mut estate = Estate::start(&shop, &mut servers).await?;
    // The reference consumers know only DShop's commands.
    let checkouts = is_stockroom.then(|| Checkouts::new(seed));
    if let Some(checkouts) = &checkouts {
        shop.seed(&checkouts.products).await?;
        for command in checkouts.setup() {
            shop.ask(&command).await?;
        }
    }
    let listener = shop.listen().await?;

    let run = Run {
        shop: &shop,
        saga: RefCell::new(saga),
        checkouts: RefCell::new(checkouts),
        subscriber: RefCell::new(Subscriber::start(&shop).await?),
        started: Instant::now(),
        rate: Cell::new(options.rate.into()),
        shortfalls: RefCell::default(),
    };
    let faults = async {
        let recoveries = run.inject_faults(&mut estate, deck, seed, duration).await?;
        run.come_to_rest(&mut estate).await?;
        anyhow::Ok(recoveries)
    };
    let recoveries = tokio::select! {
        recoveries = faults => recoveries?,
        never = run.converse(listener) => match never {},
        never = run.publish() => match never {},
        never = run.watch_for_shortfalls() => match never {},
    };

    let mut report = run.audit(seed, recoveries).await?;
    report.violations.append(&mut estate.violations);
    let logs = workspace_root().join("target/chaos.log");
    fs::create_dir_all(workspace_root().join("target"))?;
    fs::write(&logs, &estate.logs)?;
    println!("The instances' logs are in {}", logs.display());
    Ok(report)
}

/// What the run's concurrent activities share. They all live in one task.
struct Run<'a> {
    shop: &'a Shop,
    saga: RefCell<Saga>,
    checkouts: RefCell<Option<Checkouts>>,
    subscriber: RefCell<Subscriber>,
    started: Instant,
    rate: Cell<f64>,
    /// Products that were seen with less than nothing available.
    shortfalls: RefCell<HashSet<String>>,
}

impl Run<'_> {
    fn announce(&self, what: &str) {
        let seconds = self.started.elapsed().as_secs_f64();
        println!("{:>3}:{:04.1}  {what}", (seconds / 60.0) as u64, seconds % 60.0);
    }

    /// Hears answers, takes the saga's next steps, and places orders to keep up the rate.
    async fn converse(&self, mut listener: Listener) -> Infallible {
        let mut ticks = tokio::time::interval(TICK);
        let (mut allowance, mut last_placed) = (0.0, Instant::now());
        loop {
            ticks.tick().await;
            let (mut saga, rate) = (self.saga.borrow_mut(), self.rate.get());
            let mut checkouts = self.checkouts.borrow_mut();
            for answer in listener.drain() {
                if !checkouts.as_mut().is_some_and(|checkouts| checkouts.hear(&answer)) {
                    saga.hear(&answer);
                }
            }
            saga.tick();
            self.subscriber.borrow_mut().catch_up();
            checkouts.iter_mut().flat_map(Checkouts::due).for_each(|one| saga.traffic.publish(one));
            // An order makes about four messages, so after an outage this catches up at twice the rate.
            allowance += rate * TICK.as_secs_f64() / 2.0;
            while allowance >= 1.0 {
                allowance -= 1.0;
                let is_behind =
                    (saga.traffic.sent as f64) < rate * self.started.elapsed().as_secs_f64();
                // Releases that sit out their grace can fill the backlog. An order now and then
                // still shows whether the service is answering.
                let has_room = (saga.traffic.unanswered.len() as f64) < rate * BACKLOG_SECONDS;
                if is_behind && (has_room || last_placed.elapsed() > Duration::from_millis(200)) {
                    last_placed = Instant::now();
                    saga.place_order();
                    checkouts
                        .iter_mut()
                        .filter(|_| rand::random_bool(CHECKOUTS_PER_ORDER))
                        .for_each(Checkouts::place_order);
                }
            }
        }
    }

    /// Publishes at least once: a batch that is not confirmed goes out again, whole.
    async fn publish(&self) -> Infallible {
        loop {
            sleep(TICK).await;
            let batch = mem::take(&mut self.saga.borrow_mut().traffic.outbox);
            while !batch.is_empty() && self.shop.send_all(&batch).await.is_err() {
                sleep(20 * TICK).await;
            }
            self.saga.borrow_mut().traffic.unconfirmed -= batch.len();
        }
    }

    /// A shortfall is paid off by the next units that come in, so the closing books may not show it.
    async fn watch_for_shortfalls(&self) -> Infallible {
        let short = doc! {
            "$or": [{ "stockroom.shortfall": { "$gt": 0 } }, { "quantity": { "$lt": 0 } }],
            "stockroom.backorderLimit": null,
        };
        loop {
            sleep(10 * TICK).await;
            if let Ok(Some(product)) =
                self.shop.collection("Products").find_one(short.clone()).await
            {
                let id = product.get("_id").and_then(|id| guid::from_bson(id).ok());
                self.shortfalls
                    .borrow_mut()
                    .extend(id.map(|id| format!("{id} was short during the run")));
            }
        }
    }

    /// Deals the faults like cards, so that each comes up once before any comes up twice.
    async fn inject_faults(
        &self,
        estate: &mut Estate<'_>,
        mut deck: Vec<Fault>,
        seed: u64,
        duration: Duration,
    ) -> Result<Vec<(Fault, Duration)>> {
        self.await_first_approval().await;
        let mut random = StdRng::seed_from_u64(seed);
        let mut recoveries = Vec::new();
        while recoveries.is_empty() || self.started.elapsed() < duration {
            let place = recoveries.len() % deck.len();
            if place == 0 {
                deck.shuffle(&mut random);
            }
            let fault = deck[place];
            sleep(Duration::from_millis(random.random_range(500..2000))).await;
            self.announce(&fault.to_string());
            Injection::new(estate, &self.saga, StdRng::from_rng(&mut random)).cause(fault).await?;

            let healed = Instant::now();
            let resumed = eventually("the service has resumed", async || {
                Ok(estate.all_ready().await? && self.saga.borrow().newest_answered >= Some(healed))
            });
            let resumed = resumed.await.is_ok();
            let took = healed.elapsed();
            recoveries.push((fault, took));
            if !resumed {
                estate.misbehaved(format!("the service had not resumed {took:.0?} after {fault}"));
                break;
            }
            let sent = grouped(self.saga.borrow().traffic.sent as f64);
            self.announce(&format!(
                "  resumed {:.1} s after healing; {sent} messages so far",
                took.as_secs_f64()
            ));
        }
        Ok(recoveries)
    }

    async fn await_first_approval(&self) {
        let ledger = self.shop.collection("Reservations");
        let seen = async || Ok(ledger.find_one(doc! { "state": "approved" }).await?.is_some());
        // A consumer that ignores approvals meets the strays all the same.
        let _ = eventually_within(FIRST_APPROVAL, "an order is approved", seen).await;
        self.saga.borrow_mut().sends_strays = true;
    }

    /// Ends the ordering, and stops the instances once nothing is left for them to do. Whatever
    /// never comes to rest is for the checker to report.
    async fn come_to_rest(&self, estate: &mut Estate<'_>) -> Result<()> {
        self.announce("no more faults or orders");
        self.rate.set(0.0);
        let at_rest = async || {
            Ok(self.saga.borrow().is_at_rest()
                && self.checkouts.borrow().iter().all(Checkouts::is_at_rest))
        };
        let _ = eventually_within(2 * PATIENCE, "every command is answered", at_rest).await;
        // Orders' events get no answer. A stopped instance holds none, so then the queues tell.
        let deadline = Instant::now() + PATIENCE;
        loop {
            sleep(WAITING_PASS).await;
            estate.all_ready().await?;
            for number in 0..INSTANCES {
                estate.stop(number).await;
            }
            sleep(WAITING_PASS).await;
            let mut left = self.shop.depth("").await?;
            for queue in [".waiting", ".grace"] {
                left += self.shop.depth(queue).await.unwrap_or(0);
            }
            let notes = self.shop.collection("Outbox").count_documents(doc! {}).await?;
            let owed = self
                .shop
                .collection("Announced")
                .count_documents(doc! { "due": { "$ne": null } })
                .await?;
            left += u32::try_from(notes + owed)?;
            if left == 0 {
                return Ok(());
            } else if Instant::now() > deadline {
                estate.misbehaved(format!("{left} messages never left the queues"));
                return Ok(());
            }
            (0..INSTANCES).try_for_each(|number| estate.replace(number))?;
            eventually("the instances are ready", async || estate.all_ready().await).await?;
            sleep(TAKE_OVER).await;
        }
    }

    async fn audit(self, seed: u64, recoveries: Vec<(Fault, Duration)>) -> Result<Report> {
        let elapsed = self.started.elapsed();
        let traffic = self.saga.into_inner().traffic;
        let history = &traffic.history;
        let damaged: Vec<_> = history.damaged.iter().copied().map(guid::to_bson).collect();
        self.shop.collection("Products").delete_many(doc! { "_id": { "$in": damaged } }).await?;
        let mut books = self.shop.books().await?;
        let letters = self.shop.take_dead_letters(0).await?;
        let letters: Vec<_> = letters.iter().map(|letter| letter.id().parse().ok()).collect();

        let mut orders = BTreeMap::new();
        for entry in &books.ledger {
            *orders.entry(entry.state.clone()).or_default() += 1;
        }
        let (checkouts, mut violations) = (self.checkouts.into_inner(), Vec::new());
        if let Some(checkouts) = &checkouts {
            let mut opening = history.opening_stock.clone();
            opening.extend(checkouts.products.iter().map(|one| (one.id, i64::from(one.quantity))));
            violations = self.subscriber.into_inner().audit(&books, &opening);
            violations.extend(subscriber::verify(self.shop, &history.damaged).await?);
            violations.extend(checkouts.audit(self.shop, &mut books).await?);
        }
        let (sent, answers) = checkouts.map_or((0, 0), |own| (own.sent, own.answers));
        violations.extend(checker::check(history, books, &letters));
        let shortfalls = self.shortfalls.into_inner().into_iter();
        violations.extend(shortfalls.map(|detail| Violation { rule: Rule::NoShortfall, detail }));
        let is_bad = |event: &&Event| matches!(event, Event::Sent { request: Request::Bad, .. });
        Ok(Report {
            seed,
            elapsed,
            messages: traffic.sent + sent,
            bad_messages: history.events.iter().filter(is_bad).count(),
            answers: history.events.len() - traffic.sent + answers,
            orders,
            recoveries,
            violations,
        })
    }
}
