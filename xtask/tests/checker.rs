//! A checker that cannot fail proves nothing.

use anyhow::Result;
use xtask::{
    chaos::{self, Fault, Options, Rule},
    reference::Reference,
};

#[tokio::test]
async fn the_checker_catches_the_naive_consumer() -> Result<()> {
    let options =
        Options { seed: Some(1), minutes: 0.0, cluster: false, rate: 100, only: vec![Fault::Kill] };
    let naive = Reference::Naive.program(env!("CARGO_BIN_EXE_xtask"), 4);
    let report = chaos::run(&options, naive).await?;
    for rule in [Rule::UnitsAccountedFor, Rule::OrdersEndAsRuled, Rule::AnswersTrue] {
        assert!(report.broke(rule), "{rule:?} went unnoticed:\n{report}");
    }
    // It is wrong, but it does answer, so the checker is not merely failing everything.
    assert!(!report.broke(Rule::CommandsAnswered), "{report}");
    Ok(())
}
