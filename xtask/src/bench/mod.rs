//! `cargo xtask bench`: the workloads, and the target that each is held to.

mod chart;
mod curves;
pub(crate) mod history;
mod idle;
mod latency;
pub(crate) mod load;
mod report;
mod runner;
mod trial;

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};

use self::{
    chart::{Bar, Group},
    load::Shape,
    report::{Row, Sample, Target},
    runner::{Contender, FOUR, MEBIBYTE, ONE, Runner, Throughput},
};
use crate::{Program, Servers, cargo::workspace_root};

const CHART: &str = "docs/performance.svg";
const LATENCY_CHART: &str = "docs/latency.svg";
const RESIDENT_LIMIT_MEBIBYTES: f64 = 64.0;
/// An instance "takes a share" when it handles a fifth of what an even split would give it.
const SMALLEST_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Workload {
    /// A backlog for one product
    Hot,
    /// A backlog of three-line orders, with a few products far more popular than the rest
    Zipf,
    /// The same, with each product named by its SKU
    BySku,
    /// The same, with the stock at five locations
    FiveLocations,
    /// A backlog of three-line orders, with all products equally popular
    Uniform,
    /// A backlog of fifty-line orders
    Wide,
    /// Reserves, approvals, cancellations and completions, with repeats and rejections
    Saga,
    /// Those backlogs again, beside the same with stock events turned off
    StockEvents,
    /// Median latency at 50 orders a second
    Quiet,
    /// The 99th percentile of latency at a third of the peak rate
    Busy,
    /// One message at a time, with MongoDB 20 ms away and back
    FarIdle,
    /// Three instances beside one, at 100 orders a second and that distance
    FarBusy,
    /// The Zipf backlog, with MongoDB 56 ms away and back
    FarBacklog,
    /// Latency against load and against distance, for the chart
    Curves,
    /// Orders that share no product, with MongoDB far away
    SlowLink,
    /// The Zipf backlog with a million orders in the ledger
    Million,
}

#[derive(Args)]
pub struct Options {
    /// Run only these workloads
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    only: Vec<Workload>,
    /// Runs for each figure
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// Leave out the textbook consumer and the relay
    #[arg(long)]
    alone: bool,
    /// Leave out the runs with four instances
    #[arg(long)]
    single: bool,
    /// Try a setting other than the default, such as rabbitmq.prefetch=500
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
}

impl Options {
    fn settings(&self) -> Vec<(&str, &str)> {
        self.set.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    fn is_full_run(&self) -> bool {
        self.only.is_empty() && self.set.is_empty() && self.runs >= 3 && !self.alone && !self.single
    }
}

fn key_and_value(setting: &str) -> Result<(String, String)> {
    let (key, value) = setting.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// Progress goes to standard error, and the table to standard output.
pub async fn run(options: Options, stockroom: Program) -> Result<()> {
    let started = Instant::now();
    let runner = Runner::new(&options, stockroom, Servers::provide().await?);
    let mut bench = Bench {
        options: &options,
        runner,
        rows: Vec::new(),
        chart: Vec::new(),
        panels: Vec::new(),
    };
    let mut outcome = Ok(());
    for &workload in Workload::value_variants() {
        if outcome.is_ok() && (options.only.is_empty() || options.only.contains(&workload)) {
            eprintln!("{workload:?}");
            outcome = bench
                .measure(workload)
                .await
                .with_context(|| format!("{workload:?} has no figure"));
        }
    }
    bench.memory();

    println!("\n{}\n", report::table(&bench.rows));
    println!(
        "Medians of {} runs, with their range. {} cores for servers, instances and load together; \
         {:.0} s in all.",
        options.runs,
        thread::available_parallelism()?,
        started.elapsed().as_secs_f64(),
    );
    if outcome.is_ok() && options.is_full_run() {
        fs::write(workspace_root().join(CHART), chart::draw(&bench.chart))?;
        fs::write(workspace_root().join(LATENCY_CHART), curves::draw(&bench.panels))?;
        eprintln!("Drew {CHART} and {LATENCY_CHART}");
    }
    outcome
}

struct Bench<'a> {
    options: &'a Options,
    runner: Runner<'a>,
    rows: Vec<Row>,
    chart: Vec<Group>,
    panels: Vec<curves::Panel>,
}

impl Bench<'_> {
    async fn measure(&mut self, workload: Workload) -> Result<()> {
        match workload {
            Workload::Hot => self.backlog(Shape::Hot, Some(Target::AtLeast(45.0))).await,
            Workload::Zipf => self.backlog(Shape::Zipf, Some(Target::AtLeast(20.0))).await,
            Workload::BySku => self.beside_zipf(Shape::BySku, 0.85).await,
            Workload::FiveLocations => self.beside_zipf(Shape::FiveLocations, 0.8).await,
            Workload::StockEvents => self.stock_events().await,
            Workload::Uniform => self.backlog(Shape::Uniform, Some(Target::AtLeast(10.0))).await,
            Workload::Wide => self.backlog(Shape::Wide, None).await,
            Workload::Saga => self.saga().await,
            Workload::Quiet => self.quiet().await,
            Workload::Busy => self.busy().await,
            Workload::FarIdle => self.far_idle().await,
            Workload::FarBusy => self.far_busy().await,
            Workload::FarBacklog => self.far_backlog().await,
            Workload::Curves => self.curves().await,
            Workload::SlowLink => self.slow_link().await,
            Workload::Million => self.million().await,
        }
    }

    async fn rate(&mut self, contender: Contender, shape: Shape) -> Result<Sample> {
        Ok(self.runner.throughput(contender, shape).await?.per_second)
    }

    async fn backlog(&mut self, shape: Shape, target: Option<Target>) -> Result<()> {
        let bar = |label, colour, per_second: &Sample| Bar {
            label,
            colour,
            per_second: per_second.clone(),
        };
        let best =
            if self.options.alone { None } else { Some(self.runner.best_textbook(shape).await?) };
        let sides = [best, Some(ONE), (!self.options.single).then_some(FOUR)];
        let sides: Vec<_> = sides.into_iter().flatten().map(|side| (side, shape)).collect();
        self.runner.side_by_side(&sides).await?;
        let one = self.rate(ONE, shape).await?;
        let row = || Row::new(format!("backlog, {}", shape.title()), "/s", one.clone());
        let mut bars = vec![bar("Stockroom", "#1f6feb", &one)];
        if let Some(best) = best {
            let textbook = self.rate(best, shape).await?;
            bars.insert(0, bar("textbook", "#d97706", &textbook));
            self.rows.push(row().against(best, textbook, target));
        } else {
            self.rows.push(row());
        }
        if let Some(four) = self.four_instances(shape).await? {
            bars.push(bar("Stockroom, 4 instances", "#79b0f7", &four));
        }
        // The relay never looks at products, so a uniform choice of them would tell nothing new.
        if !self.options.alone && shape != Shape::Uniform {
            let relay = self.rate(Contender::Relay, shape).await?;
            bars.push(bar("relay, no database", "#b6bcc4", &relay));
            self.rows.push(row().against(Contender::Relay, relay, None));
        }
        self.chart.push(Group { title: shape.title(), bars });
        Ok(())
    }

    async fn four_instances(&mut self, shape: Shape) -> Result<Option<Sample>> {
        if self.options.single {
            return Ok(None);
        }
        let one = self.rate(ONE, shape).await?;
        let Throughput { per_second, smallest_share } = self.runner.throughput(FOUR, shape).await?;
        let mut row =
            Row::new(format!("four instances, {}", shape.title()), "/s", per_second.clone());
        let is_ordinary = shape != Shape::Wide;
        row = row.against("one instance", one, is_ordinary.then_some(Target::AtLeast(0.85)));
        if is_ordinary {
            let shares = format!("each takes a share (smallest {:.0}%)", smallest_share * 100.0);
            row = row.provided(shares, smallest_share >= SMALLEST_SHARE);
        }
        self.rows.push(row);
        Ok(Some(per_second))
    }

    async fn beside_zipf(&mut self, shape: Shape, floor: f64) -> Result<()> {
        self.runner.side_by_side(&[(ONE, shape), (ONE, Shape::Zipf)]).await?;
        let measured = self.rate(ONE, shape).await?;
        self.compare_with_zipf(shape.title(), measured, floor).await
    }

    async fn stock_events(&mut self) -> Result<()> {
        for shape in [Shape::Hot, Shape::Zipf, Shape::Uniform, Shape::Wide, Shape::Saga] {
            let [with, without] = self.runner.with_and_without_stock_events(shape).await?;
            let row = Row::new(format!("with stock events, {}", shape.title()), "/s", with);
            self.rows.push(row.against("without", without, Some(Target::AtLeast(0.85))));
        }
        Ok(())
    }

    async fn saga(&mut self) -> Result<()> {
        let mix = self.rate(ONE, Shape::Saga).await?;
        self.compare_with_zipf("the saga's mix, in messages", mix, 0.7).await?;
        self.four_instances(Shape::Saga).await.map(drop)
    }

    async fn million(&mut self) -> Result<()> {
        // Measured first, so that it does not share the cache with the long ledger.
        self.rate(ONE, Shape::Zipf).await?;
        let (long, bytes) = self.runner.with_long_ledger().await?;
        self.compare_with_zipf("a million orders already in the ledger", long, 0.7).await?;
        self.rows.push(Row::new(
            "on disk for each of them, with indexes and inbox",
            " bytes",
            Sample(vec![bytes]),
        ));
        Ok(())
    }

    async fn compare_with_zipf(
        &mut self,
        workload: &str,
        measured: Sample,
        floor: f64,
    ) -> Result<()> {
        let zipf = self.rate(ONE, Shape::Zipf).await?;
        let row = Row::new(workload, "/s", measured);
        self.rows.push(row.against("the Zipf backlog", zipf, Some(Target::AtLeast(floor))));
        Ok(())
    }

    async fn far_backlog(&mut self) -> Result<()> {
        let far = self.runner.over_slow_link(ONE, Shape::Zipf, Duration::from_millis(28)).await?;
        self.compare_with_zipf("backlog, MongoDB 56 ms away and back", far.per_second, 0.5).await
    }

    async fn slow_link(&mut self) -> Result<()> {
        let latency = self.runner.slow_enough_link().await?;
        let workload =
            format!("{}, MongoDB {:?} away and back", Shape::Disjoint.title(), 2 * latency);
        let one = self.runner.over_slow_link(ONE, Shape::Disjoint, latency).await?.per_second;
        self.rows.push(if self.options.single {
            Row::new(workload, "/s", one)
        } else {
            let four = self.runner.over_slow_link(FOUR, Shape::Disjoint, latency).await?.per_second;
            let row = Row::new(format!("four instances, {workload}"), "/s", four);
            row.against("one instance", one, Some(Target::AtLeast(2.5)))
        });
        Ok(())
    }

    fn memory(&mut self) {
        let peak = self.runner.peak_resident_bytes as f64 / MEBIBYTE;
        if peak > 0.0 {
            let row = Row::new(
                "most resident memory of an instance, ordinary orders",
                " MiB",
                Sample(vec![peak]),
            );
            let limit = format!("at most {RESIDENT_LIMIT_MEBIBYTES} MiB");
            self.rows.push(row.provided(limit, peak <= RESIDENT_LIMIT_MEBIBYTES));
        }
    }
}
