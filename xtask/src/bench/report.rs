//! The benchmark's results as a Markdown table.

use std::fmt;

use crate::figures::{grouped, quantile};

/// One figure from each of several runs.
#[derive(Clone)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    /// Of an even number of runs, halfway between the middle two.
    pub fn median(&self) -> f64 {
        (quantile(&self.0, 0.5) + quantile(&self.0, 0.5 + f64::EPSILON)) / 2.0
    }

    pub fn range(&self) -> [f64; 2] {
        [quantile(&self.0, 0.0), quantile(&self.0, 1.0)]
    }

    /// `median unit (lowest to highest)`
    pub fn describe(&self, unit: &str) -> String {
        let show = |value: f64| {
            if value < 100.0 { format!("{value:.1}") } else { grouped(value) }
        };
        let [lowest, highest] = self.range();
        let spread = if self.0.len() > 1 {
            format!(" ({} to {})", show(lowest), show(highest))
        } else {
            String::new()
        };
        format!("{}{unit}{spread}", show(self.median()))
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    fn is_met_by(self, ratio: f64) -> bool {
        match self {
            Self::AtLeast(floor) => ratio >= floor,
            Self::AtMost(ceiling) => ratio <= ceiling,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AtLeast(floor) => write!(out, "at least {floor}x"),
            Self::AtMost(ceiling) => write!(out, "at most {ceiling}x"),
        }
    }
}

pub struct Row {
    workload: String,
    unit: &'static str,
    measured: Sample,
    baseline: Option<(String, Sample)>,
    target: Option<Target>,
    /// A second condition: how it reads, and whether it holds.
    proviso: Option<(String, bool)>,
}

impl Row {
    pub fn new(workload: impl Into<String>, unit: &'static str, measured: Sample) -> Self {
        Self {
            workload: workload.into(),
            unit,
            measured,
            baseline: None,
            target: None,
            proviso: None,
        }
    }

    pub fn against(self, name: impl ToString, baseline: Sample, target: Option<Target>) -> Self {
        Self { baseline: Some((name.to_string(), baseline)), target, ..self }
    }

    pub fn provided(self, condition: String, holds: bool) -> Self {
        Self { proviso: Some((condition, holds)), ..self }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ratio =
            self.baseline.as_ref().map(|(_, baseline)| self.measured.median() / baseline.median());
        let main = self
            .target
            .zip(ratio)
            .map(|(target, ratio)| (target.to_string(), target.is_met_by(ratio)));
        let (conditions, held): (Vec<_>, Vec<_>) =
            main.into_iter().chain(self.proviso.clone()).unzip();
        let verdict = match (held.is_empty(), held.contains(&false)) {
            (true, _) => "",
            (false, true) => "**missed**",
            (false, false) => "met",
        };
        let baseline = self
            .baseline
            .as_ref()
            .map(|(name, sample)| format!("{name}: {}", sample.describe(self.unit)));
        let cells = [
            self.workload.clone(),
            self.measured.describe(self.unit),
            baseline.unwrap_or_default(),
            ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default(),
            conditions.join(", "),
            verdict.into(),
        ];
        write!(out, "| {} |", cells.join(" | "))
    }
}

pub fn table(rows: &[Row]) -> String {
    let heading =
        "| workload | Stockroom | compared with | ratio | target | |\n|---|---|---|---|---|---|";
    rows.iter().fold(heading.into(), |table, row| format!("{table}\n{row}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_number_of_runs_lies_between_the_middle_two() {
        assert_eq!(Sample(vec![4.0, 1.0, 2.0, 9.0]).median(), 3.0);
        assert_eq!(Sample(vec![4.0, 1.0, 2.0]).median(), 2.0);
    }

    #[test]
    fn a_row_is_met_only_when_all_its_conditions_are() {
        let row = || {
            Row::new("hot", "/s", Sample(vec![900.0, 3000.0, 2000.0])).against(
                "textbook",
                Sample(vec![100.0]),
                Some(Target::AtLeast(20.0)),
            )
        };
        assert_eq!(
            row().to_string(),
            "| hot | 2,000/s (900 to 3,000) | textbook: 100/s | 20.00x | at least 20x | met |"
        );
        assert!(row().provided("all take a share".into(), false).to_string().contains("missed"));
    }
}
