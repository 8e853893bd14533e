//! `cargo xtask`: the project's chores.

use std::{
    env,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, ExitCode},
};

use anyhow::{Result, bail, ensure};
use clap::Parser;
use xtask::{
    Servers, bench,
    cargo::{self, Profile},
    chaos, demo,
    reference::{self, Reference},
    schemas, timings, up,
};

/// Stockroom's chores. Each starts the servers that it needs, and stops them afterwards.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Watch two instances handle repeats, a flash sale and a crash
    Demo,
    /// Keep a seeded stack running, to try by hand
    Up,
    /// Run every test against real servers
    Test {
        /// Gives the property tests other cases. It must come first
        #[arg(long)]
        seed: Option<u64>,
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check both listeners against their OpenAPI descriptions. It needs schemathesis on PATH
    Schemas,
    /// Measure the release binary beside a textbook consumer and a bare relay
    Bench {
        #[command(flatten)]
        options: bench::Options,
        /// Measure this binary instead of building one
        #[arg(long, value_name = "PATH")]
        binary: Option<PathBuf>,
    },
    /// Time every message, route and command, at a usual size and at a large one
    Timings {
        /// Only these tables, with commas between them
        #[arg(long, value_name = "TABLE", value_delimiter = ',')]
        only: Vec<timings::Table>,
        /// Measure this binary instead of building one
        #[arg(long, value_name = "PATH")]
        binary: Option<PathBuf>,
    },
    /// Inject faults under saga traffic, then check every promise
    Chaos {
        #[command(flatten)]
        options: chaos::Options,
        /// Run a deliberately naive consumer, to see the checker fail
        #[arg(long)]
        naive: bool,
        /// Use unoptimised builds, which are ready sooner and need a lower --rate
        #[arg(long)]
        debug: bool,
    },
    #[command(hide = true)]
    Reference(reference::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    // Cancelling the chore drops what it started, which tidies up on other people's servers too.
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => return ExitCode::from(130),
        outcome = run(Chore::parse()) => outcome,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(chore: Chore) -> Result<()> {
    let stockroom = |profile| cargo::build("stockroom", profile);
    let measured = |binary: Option<PathBuf>| binary.map_or_else(|| stockroom(Profile::Release), Ok);
    match chore {
        Chore::Demo => demo::run(stockroom(Profile::Dev)?.into()).await,
        Chore::Up => up::run(&stockroom(Profile::Dev)?).await,
        Chore::Schemas => schemas::run(&stockroom(Profile::Dev)?).await,
        // Clap swallows a leading `--`, which Cargo needs to see.
        Chore::Test { seed, arguments } => {
            let mut own: Vec<_> = env::args().collect();
            let dashes = own.iter().rev().nth(arguments.len()).is_some_and(|word| word == "--");
            test(seed, own.split_off(own.len() - arguments.len() - usize::from(dashes))).await
        }
        Chore::Bench { options, binary } => {
            become_optimised()?;
            bench::run(options, measured(binary)?.into()).await
        }
        Chore::Timings { only, binary } => {
            become_optimised()?;
            timings::run(measured(binary)?.into(), &only).await
        }
        Chore::Chaos { options, naive, debug } => {
            if !debug {
                become_optimised()?;
            }
            let program = match (naive, debug) {
                (true, _) => Reference::Naive.program(env::current_exe()?, 16),
                (false, true) => stockroom(Profile::Dev)?.into(),
                (false, false) => stockroom(Profile::Release)?.into(),
            };
            let report = chaos::run(&options, program).await?;
            println!("\n{report}");
            if !report.violations.is_empty() {
                bail!("promises were broken; `--seed {}` repeats the faults", report.seed);
            }
            Ok(())
        }
        Chore::Reference(options) => reference::run(options).await,
    }
}

/// Replaces this process with its release build, since load generation shares the cores.
fn become_optimised() -> Result<()> {
    const MARK: &str = "XTASK_OPTIMISED";
    if cfg!(debug_assertions) && env::var_os(MARK).is_none() {
        let mut optimised = Command::new(cargo::build("xtask", Profile::Release)?);
        return Err(optimised.args(env::args_os().skip(1)).env(MARK, "1").exec().into());
    }
    Ok(())
}

async fn test(seed: Option<u64>, arguments: Vec<String>) -> Result<()> {
    let servers = Servers::provide().await?;
    let mut cargo = cargo::command();
    cargo.arg("test").args(arguments).envs(servers.endpoints.environment());
    cargo.envs(seed.map(|seed| ("PROPTEST_RNG_SEED", seed.to_string())));
    let status = tokio::process::Command::from(cargo).status().await?;
    ensure!(status.success(), "the tests failed");
    Ok(())
}
