//! `migrate`, `doctor`, `config` and `health`

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use serde_json::json;

use super::output::{Output, row, say, table};
use crate::{
    client::Servers,
    config::Config,
    error::{Error, Result},
    operations::doctor::doctor,
    telemetry::log_filter,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create the collections and indexes, or upgrade the stored data. `serve` does this too
    #[command(after_help = "Example:\n  stockroom migrate --dry-run")]
    Migrate {
        /// List the pending migrations, and apply none
        #[arg(long)]
        dry_run: bool,
    },
    /// Check the servers, permissions and queues, and give a remedy for each problem
    Doctor,
}

impl Command {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        match self {
            Self::Migrate { dry_run } => {
                let store = &servers.store;
                store.hello().await?;
                let (verb, names) = if dry_run {
                    ("pending", store.pending_migrations().await?)
                } else {
                    ("applied", servers.migrate().await?)
                };
                output.show(&json!({ verb: names }), |_| match &names[..] {
                    [] => say("The database is up to date."),
                    names => table(&[], names.iter().map(|name| row![verb, name])),
                })
            }
            Self::Doctor => {
                let checkup = doctor(servers).await;
                output.show(&checkup, |checkup| {
                    let rows = checkup.checks.iter().flat_map(|check| {
                        let finding = row![
                            if check.ok { "ok" } else { "PROBLEM" },
                            check.check,
                            check.detail
                        ];
                        [finding].into_iter().chain(
                            check.remedy.as_ref().map(|remedy| row!["", "", format!("→ {remedy}")]),
                        )
                    });
                    table(&[], rows)
                })?;
                match checkup.checks.iter().filter(|check| !check.ok).count() {
                    0 => Ok(()),
                    _ if checkup.unreachable => {
                        Err(Error::Unreachable("a server could not be reached".into()))
                    }
                    problems => Err(Error::Refused(format!("problems found: {problems}"))),
                }
            }
        }
    }
}

/// For people it is TOML, so that it can start a file of one's own.
pub fn print_config(config: &Config, output: Output) -> Result<()> {
    log_filter(&config.log).map_err(Error::Usage)?;
    output.show(config, |config| {
        toml::to_string(config).map_err(std::io::Error::other)?.lines().try_for_each(say)
    })
}

pub async fn health(config: &Config, output: Output) -> Result<()> {
    let listen = config.admin.listen;
    let address = if listen.ip().is_unspecified() {
        SocketAddr::from((Ipv4Addr::LOCALHOST, listen.port()))
    } else {
        listen
    };
    let asked = async {
        // Plain HTTP needs no certificates, which a slim image may not have.
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(2))
            .build()?;
        client.get(format!("http://{address}/health")).send().await?.error_for_status()
    };
    asked.await.map_err(|_| {
        Error::Unreachable(format!(
            "no instance answers on {address}. Start one, or set admin.listen"
        ))
    })?;
    output.show(&json!({ "ok": true }), |_| say("ok"))
}
