//! The workloads that measure latency.

use std::time::Duration;

use anyhow::Result;

use super::{
    Bench,
    curves::{Curve, Panel},
    load::Shape,
    report::{Row, Sample, Target},
    runner::{Contender, FOUR, ONE, Pace},
};
use crate::figures::grouped;

/// Enough that no order waits for a worker, at these rates.
const TEXTBOOK: Contender = Contender::Textbook { concurrency: 4 };
const THREE: Contender = Contender::Stockroom { instances: 3 };

/// Each way.
const FAR: Duration = Duration::from_millis(10);

impl Bench<'_> {
    pub(super) async fn quiet(&mut self) -> Result<()> {
        let [median, _] = self.runner.latency(ONE, Pace::at(50.0)).await?;
        let mut row = Row::new("median latency at 50 orders/s", " ms", median);
        if !self.options.alone {
            let [median, _] = self.runner.latency(TEXTBOOK, Pace::at(50.0)).await?;
            row = row.against(TEXTBOOK, median, Some(Target::AtMost(1.2)));
        }
        self.rows.push(row);
        Ok(())
    }

    pub(super) async fn busy(&mut self) -> Result<()> {
        let rate = self.rate(ONE, Shape::Zipf).await?.median() / 3.0;
        let workload =
            format!("p99 latency at {} orders/s, a third of the Zipf peak", grouped(rate));
        let [median, one] = self.runner.latency(ONE, Pace::at(rate)).await?;
        let row = Row::new(&workload, " ms", one.clone());
        self.rows.push(row.against("the median", median, Some(Target::AtMost(5.0))));
        let [median, p99] =
            self.runner.latency(ONE, Pace { has_a_past: true, ..Pace::at(rate) }).await?;
        let row = Row::new("the same, in a database that has 90,000 orders", " ms", p99);
        self.rows.push(row.against("the median", median, Some(Target::AtMost(5.0))));
        if !self.options.single {
            let [_, four] = self.runner.latency(FOUR, Pace::at(rate)).await?;
            let row = Row::new(format!("four instances, {workload}"), " ms", four);
            self.rows.push(row.against("one instance", one, Some(Target::AtMost(5.0))));
        }
        Ok(())
    }

    pub(super) async fn far_idle(&mut self) -> Result<()> {
        let (runs, round_trip) = self.runner.idle(ONE, FAR).await?;
        let reserves =
            |runs: &[super::idle::Idle]| Sample(runs.iter().map(|run| run.reserve).collect());
        let mut row =
            Row::new("an idle reserve, MongoDB 20 ms away and back", " ms", reserves(&runs));
        if !self.options.alone {
            let (textbook, _) = self.runner.idle(TEXTBOOK, FAR).await?;
            row = row.against(TEXTBOOK, reserves(&textbook), Some(Target::AtMost(0.5)));
        }
        self.rows.push(row);
        for (place, event) in ["an approval", "a cancel", "a completion"].iter().enumerate() {
            let times = Sample(runs.iter().map(|run| run.events[place]).collect());
            let row =
                Row::new(format!("the transaction of {event}, at that distance"), " ms", times);
            self.rows.push(row.against(
                "a round trip",
                round_trip.clone(),
                Some(Target::AtMost(4.0)),
            ));
        }
        Ok(())
    }

    pub(super) async fn far_busy(&mut self) -> Result<()> {
        for (doubled, said, ceiling) in [(false, "", 1.15), (true, ", each sent twice", 1.25)] {
            let pace = Pace { latency: Some(FAR), doubled, ..Pace::at(100.0) };
            let [one, _] = self.runner.latency(ONE, pace).await?;
            let [three, _] = self.runner.latency(THREE, pace).await?;
            let workload = format!(
                "three instances, median at 100 orders/s{said}, MongoDB 20 ms away and back"
            );
            self.rows.push(Row::new(workload, " ms", three).against(
                "one instance",
                one,
                Some(Target::AtMost(ceiling)),
            ));
        }
        Ok(())
    }

    pub(super) async fn curves(&mut self) -> Result<()> {
        let curve = |label, colour| Curve { label, colour, points: Vec::new() };
        let mut by_load = [curve("99th percentile", "#79b0f7"), curve("median", "#1f6feb")];
        for rate in [100.0, 1_000.0, 2_000.0, 4_000.0, 6_000.0] {
            let [median, p99] = self.runner.latency(ONE, Pace::at(rate)).await?;
            by_load[0].points.push((rate, p99.median()));
            by_load[1].points.push((rate, median.median()));
        }
        let mut by_distance = [curve("textbook", "#d97706"), curve("Stockroom", "#1f6feb")];
        for (contender, curve) in [TEXTBOOK, ONE].into_iter().zip(&mut by_distance) {
            for each_way in [0, 4, 10, 18].map(Duration::from_millis) {
                let (runs, round_trip) = self.runner.idle(contender, each_way).await?;
                let reserves = Sample(runs.iter().map(|run| run.reserve).collect());
                curve.points.push((round_trip.median(), reserves.median()));
            }
        }
        self.panels = vec![
            Panel {
                title: "Under load, on loopback",
                across: "orders per second",
                curves: by_load.into(),
            },
            Panel {
                title: "Idle, with MongoDB at a distance",
                across: "round trip to MongoDB, in ms",
                curves: by_distance.into(),
            },
        ];
        Ok(())
    }
}
