//! What a chaos run found.

use std::{collections::BTreeMap, fmt, time::Duration};

use super::{Fault, RECOVERY_TARGET};
use crate::figures::{grouped, quantile};

const EXAMPLES_PER_RULE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    NoOversell,
    NoShortfall,
    UnitsAccountedFor,
    OrdersEndAsRuled,
    ChangesOnce,
    BackordersFilled,
    JournalAddsUp,
    ListenersEndUpRight,
    CommandsAnswered,
    AnswersTrue,
    AnswersHarmless,
    OnlyBadMessagesDeadLettered,
    InstancesBehave,
}

const RULES: [(Rule, &str); 13] = [
    (Rule::NoOversell, "no reserve is granted beyond the stock"),
    (Rule::NoShortfall, "no fault causes a shortfall"),
    (Rule::UnitsAccountedFor, "every unit is accounted for"),
    (Rule::OrdersEndAsRuled, "every order ends as Orders ruled, with all its lines or none"),
    (Rule::ChangesOnce, "every revision, shipment and return that is granted counts once"),
    (
        Rule::BackordersFilled,
        "backorders stay within their limit, and are told when they are filled",
    ),
    (Rule::JournalAddsUp, "the journal adds up at every location"),
    (
        Rule::ListenersEndUpRight,
        "each product's last stock events have its true figures and status",
    ),
    (Rule::CommandsAnswered, "every command is answered"),
    (Rule::AnswersTrue, "no answer is untrue"),
    (Rule::AnswersHarmless, "DShop's consumers can read every answer"),
    (Rule::OnlyBadMessagesDeadLettered, "every bad message is dead-lettered, and no good one"),
    (Rule::InstancesBehave, "instances resume, never crash, and stop cleanly within 10 s"),
];

#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

#[derive(Debug)]
pub struct Report {
    pub seed: u64,
    pub elapsed: Duration,
    pub messages: usize,
    pub bad_messages: usize,
    pub answers: usize,
    /// How many orders ended in each state.
    pub orders: BTreeMap<String, usize>,
    /// Each fault, with the time from its healing until the service had resumed.
    pub recoveries: Vec<(Fault, Duration)>,
    pub violations: Vec<Violation>,
}

impl Report {
    pub fn broke(&self, rule: Rule) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }

    fn write_recoveries(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some((fault, slowest)) = self.recoveries.iter().max_by_key(|(_, time)| *time) else {
            return Ok(());
        };
        let mut kinds: Vec<_> = self.recoveries.iter().map(|(fault, _)| *fault).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let seconds: Vec<_> = self.recoveries.iter().map(|(_, time)| time.as_secs_f64()).collect();
        let late = self.recoveries.iter().filter(|(_, time)| *time > RECOVERY_TARGET).count();
        writeln!(out, "faults     {} of {} kinds", self.recoveries.len(), kinds.len())?;
        writeln!(
            out,
            "recovery   median {:.1} s, slowest {:.1} s ({fault}), {late} over {RECOVERY_TARGET:?}",
            quantile(&seconds, 0.5),
            slowest.as_secs_f64(),
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let count = |number: usize| grouped(number as f64);
        let states: Vec<_> = self
            .orders
            .iter()
            .map(|(state, orders)| format!("{} {state}", count(*orders)))
            .collect();
        writeln!(out, "seed       {}", self.seed)?;
        writeln!(out, "duration   {:.1} minutes", self.elapsed.as_secs_f64() / 60.0)?;
        writeln!(
            out,
            "messages   {}, of which {} bad",
            count(self.messages),
            count(self.bad_messages)
        )?;
        writeln!(out, "answers    {}", count(self.answers))?;
        writeln!(out, "orders     {}: {}", count(self.orders.values().sum()), states.join(", "))?;
        self.write_recoveries(out)?;
        for (rule, promise) in RULES {
            let found: Vec<_> = self.violations.iter().filter(|found| found.rule == rule).collect();
            match found.len() {
                0 => write!(out, "\nkept       {promise}")?,
                times => write!(out, "\nBROKEN     {promise} ({} times)", count(times))?,
            }
            for violation in found.iter().take(EXAMPLES_PER_RULE) {
                write!(out, "\n             {}", violation.detail)?;
            }
        }
        Ok(())
    }
}
