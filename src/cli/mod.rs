//! The command line. Each file has the arguments and the printing of one group of commands.

mod adjusted;
mod configure;
mod count;
mod cut_over;
mod dead_letters;
mod export;
mod import;
mod lines;
mod location;
mod order_answer;
mod orders;
mod output;
mod product;
mod receive;
mod reports;
mod reservation;
mod restore;
mod send;
mod setup;
mod shelf;
mod spreadsheets;
mod stock;
mod token;
mod transfer;
mod verify;

use std::{
    io::{ErrorKind, stdout},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use clap::{
    CommandFactory, Parser, Subcommand,
    error::{ContextKind, ContextValue},
};
use output::Output;

use crate::{
    app,
    client::Servers,
    config::Config,
    error::{Error, Result},
    telemetry::{Health, Metrics, Telemetry, Traces, start_logging},
};

/// Reserves and releases stock for a DShop-style shop, exactly once.
#[derive(Parser)]
#[command(
    name = "stockroom",
    version,
    max_term_width = 100,
    after_help = "\
Settings come from --config and from STOCKROOM__SECTION__KEY; `stockroom config` prints them.

Exit status: 0 done, 1 refused or something found, 2 wrong usage or configuration,
3 a server could not be reached or no answer came."
)]
struct Arguments {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    #[command(
        after_help = "Example:\n  STOCKROOM__LOG__FORMAT=json stockroom serve --config stockroom.toml"
    )]
    Serve,
    #[command(flatten)]
    OnServers(Box<OnServers>),
    /// Print the effective settings, without secrets
    Config,
    /// Ask the instance on this machine whether it is alive
    Health,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(stockroom completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The commands that work on the servers.
#[derive(Subcommand)]
enum OnServers {
    #[command(flatten)]
    Order(orders::Command),
    /// Read the ledger, or have an answer published again
    #[command(subcommand)]
    Reservation(reservation::Command),
    /// Read, configure, import and export the catalogue
    #[command(subcommand)]
    Product(product::Command),
    /// Record deliveries, breakage, transfers and counts, and report on them
    #[command(subcommand)]
    Stock(stock::Command),
    /// The places where stock is kept
    #[command(subcommand)]
    Location(location::Command),
    /// Who may use the admin listener, and for what
    #[command(subcommand)]
    Token(token::Command),
    Verify(verify::Verify),
    /// Look at, retry or drop messages that could not be carried out
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    #[command(flatten)]
    CutOver(cut_over::Command),
    #[command(flatten)]
    Restore(restore::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

pub fn main() -> ExitCode {
    match run(Arguments::try_parse().unwrap_or_else(|error| with_tip(error).exit())) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has seen enough.
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(format!("stockroom: {error}"));
            error.exit_status().into()
        }
    }
}

/// A stray word is nearly always the rest of a product's name.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let is_stray_word =
        error.get(ContextKind::InvalidArg).is_some_and(|word| !word.to_string().starts_with('-'));
    if error.kind() == clap::error::ErrorKind::UnknownArgument && is_stray_word {
        let tip = "put a name that has a space in quotes, like 'desk lamp'";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn run(Arguments { config, json, command }: Arguments) -> Result<()> {
    let output = Output { json };
    let config = || {
        Config::load(config.as_deref())
            .map_err(|problem| Error::Usage(format!("wrong configuration: {problem}")))
    };
    match command {
        Command::Serve => serve(config()?),
        Command::OnServers(command) => {
            block_on(async { command.run(&Servers::new(config()?).await?, output).await })
        }
        Command::Config => setup::print_config(&config()?, output),
        Command::Health => block_on(setup::health(&config()?, output)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "stockroom", &mut script);
            Ok(std::io::Write::write_all(&mut stdout(), &script)?)
        }
    }
}

fn serve(config: Config) -> Result<()> {
    let logs = start_logging(&config.log).map_err(Error::Usage)?;
    let traces = (!config.traces.url.is_empty()).then(|| Traces::start(config.traces.url.expose()));
    let traces = traces.transpose().map_err(Error::Usage)?;
    let telemetry = Arc::new(Telemetry {
        health: Health::default(),
        metrics: Metrics::default(),
        traces,
        dropped_log_lines: logs.dropped_lines.clone(),
    });
    let served = block_on(app::serve(config, telemetry.clone()));
    telemetry.traces.iter().for_each(Traces::finish);
    if !logs.finish() {
        // Printing an error would wait for standard error for ever.
        std::process::exit(served.map_or_else(|error| error.exit_status().into(), |()| 0));
    }
    served
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // The process is about to end. Shutting down would wait for a name look-up that hangs, and
    // makes the AMQP client's threads panic if they are still connecting.
    std::mem::forget(runtime);
    result
}

impl OnServers {
    async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        if matches!(self, Self::Reservation(_) | Self::Product(_) | Self::Verify(_)) {
            servers.store.check_upgraded().await?;
        }
        match self {
            Self::Order(command) => command.run(servers, output).await,
            Self::Reservation(command) => command.run(servers, output).await,
            Self::Product(command) => command.run(servers, output).await,
            Self::Stock(command) => command.run(servers, output).await,
            Self::Location(command) => command.run(servers, output).await,
            Self::Token(command) => command.run(servers, output).await,
            Self::Verify(command) => command.run(servers, output).await,
            Self::DeadLetters(command) => command.run(servers, output).await,
            Self::CutOver(command) => command.run(servers, output).await,
            Self::Restore(command) => command.run(servers, output).await,
            Self::Setup(command) => command.run(servers, output).await,
        }
    }
}
