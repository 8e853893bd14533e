//! A running copy of the service.

use std::{
    net::SocketAddr,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Process, Scratch};

/// The service's binary, or a stand-in that takes the same commands and settings.
#[derive(Clone, Debug)]
pub struct Program {
    path: PathBuf,
    leading_arguments: Vec<String>,
}

impl Program {
    /// Arguments to put before `serve` or any other command, as when `self` is a wrapper.
    pub fn with_arguments(mut self, arguments: &[&str]) -> Self {
        self.leading_arguments.extend(arguments.iter().map(ToString::to_string));
        self
    }

    /// The reference consumers are subcommands of this program.
    pub(crate) fn is_stockroom(&self) -> bool {
        self.leading_arguments.is_empty()
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.leading_arguments);
        command
    }
}

impl<P: AsRef<Path>> From<P> for Program {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), leading_arguments: Vec::new() }
    }
}

/// One `serve`, killed on drop. Logs, signals and memory are on the [`Process`] that it derefs to.
pub struct Instance {
    process: Process,
    admin: Option<SocketAddr>,
    _directory: Scratch,
}

impl Instance {
    pub fn spawn(mut command: Command) -> Result<Self> {
        // No load balancer needs time to turn away.
        const DELAY: &str = "STOCKROOM__SHUTDOWN__DELAY";
        if !command.get_envs().any(|(name, value)| name == DELAY && value.is_some()) {
            command.env(DELAY, "0s");
        }
        let directory = Scratch::new()?;
        let process = Process::spawn(command.arg("serve"), &directory.path().join("log"))?;
        Ok(Self { process, admin: None, _directory: directory })
    }

    /// Waits until `/ready` says so.
    pub async fn ready(&mut self) -> Result<()> {
        self.listening().await?;
        let url = self.admin_url("/ready")?;
        self.process.wait_until("the instance is ready", async |_| succeeds(&url).await).await
    }

    /// Waits until the admin listener is up, which needs no server.
    pub async fn listening(&mut self) -> Result<()> {
        self.admin = Some(self.await_address("admin").await?);
        Ok(())
    }

    pub async fn is_ready(&self) -> bool {
        let Ok(url) = self.admin_url("/ready") else {
            return false;
        };
        succeeds(&url).await.unwrap_or(false)
    }

    /// Sends SIGINT, as Ctrl-C does, and waits for the exit.
    pub async fn interrupt(&mut self) -> Result<ExitStatus> {
        if self.exit_status().is_none() {
            let id = Pid::from_raw(self.id().cast_signed()).context("it has no process id")?;
            kill_process(id, Signal::INT)?;
        }
        self.wait().await
    }

    /// The URL of `path` on the admin listener.
    pub fn admin_url(&self, path: &str) -> Result<String> {
        let address = self.admin.or_else(|| logged_address(&self.logs(), "admin"));
        Ok(format!("http://{}{path}", address.context("the admin listener is not up")?))
    }

    /// The URL of `path` on the read API, once that is listening.
    pub async fn http_url(&mut self, path: &str) -> Result<String> {
        Ok(format!("http://{}{path}", self.await_address("http").await?))
    }

    /// The sum of a metric's samples that have all of `labels`.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        let response = HTTP
            .get(self.admin_url("/metrics")?)
            .timeout(FROZEN_AFTER)
            .send()
            .await?
            .error_for_status()?;
        let wanted: Vec<_> =
            labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
        Ok(response
            .text()
            .await?
            .lines()
            .filter_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' '])))
            .filter(|sample| wanted.iter().all(|label| sample.contains(label)))
            .filter_map(|sample| sample.rsplit(' ').next()?.parse::<f64>().ok())
            .sum())
    }

    async fn await_address(&mut self, listener: &str) -> Result<SocketAddr> {
        let mut address = None;
        let logged = async |process: &Process| {
            address = logged_address(&process.logs(), listener);
            Ok(address.is_some())
        };
        self.process.wait_until(&format!("the {listener} listener is up"), logged).await?;
        address.context("no address was logged")
    }
}

impl Deref for Instance {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Instance {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the last lines of instance {} ---\n{}", self.id(), self.last_words());
        }
    }
}

/// For requests that need no server.
const FROZEN_AFTER: Duration = Duration::from_secs(5);

/// It ignores any proxy in the environment, and does not wait for ever.
pub static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(crate::PATIENCE)
        // Each test has its own runtime, and a pooled connection would die with it.
        .pool_max_idle_per_host(0)
        .build()
        .expect("a plain HTTP client")
});

async fn succeeds(url: &str) -> Result<bool> {
    Ok(HTTP.get(url).timeout(FROZEN_AFTER).send().await?.status().is_success())
}

/// Reads the `listening` line, in either log format.
fn logged_address(logs: &str, listener: &str) -> Option<SocketAddr> {
    logs.lines().filter(|line| line.contains("listening")).find_map(|line| {
        let mut words = line.split([' ', '"', '=', ',']);
        let names_listener = words.clone().any(|word| word == listener);
        words.find_map(|word| word.parse().ok()).filter(|_| names_listener)
    })
}
