//! Child processes and directories that never outlive this process, however it ends.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::eventually;

/// A shell that runs a script once its input closes, which the kernel sees to even after kill -9.
pub(crate) struct Undertaker(Child);

impl Undertaker {
    pub fn hire(script: &str, arguments: &[&OsStr]) -> Result<Self> {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "stockroom-cleanup"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of the terminal's process group, so that Ctrl-C does not reach it.
            .process_group(0)
            .spawn()
            .context("starting sh")?;
        Ok(Self(shell))
    }

    /// Ends the shell without running its script.
    fn dismiss(&mut self) {
        let _ = self.0.kill();
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}

/// A temporary directory.
pub struct Scratch {
    path: PathBuf,
    _remover: Undertaker,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new().prefix("stockroom-").tempdir()?.keep();
        // A server that is being killed at the same moment may still add a file.
        let script = r#"rm -rf "$1" || { sleep 2; rm -rf "$1"; }"#;
        let _remover = Undertaker::hire(script, &[path.as_os_str()])?;
        Ok(Self { path, _remover })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A running program and its descendants, killed on drop.
pub struct Process {
    child: Child,
    log: PathBuf,
    undertaker: Undertaker,
    ended: Option<ExitStatus>,
}

impl Process {
    /// Starts `command`, appending both of its outputs to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .spawn()
            .with_context(|| format!("starting {}", command.get_program().display()))?;
        let group = format!("-{}", child.id());
        let undertaker = Undertaker::hire(r#"kill -s KILL -- "$1""#, &[group.as_ref()])?;
        Ok(Self { child, log: log.to_owned(), undertaker, ended: None })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has written so far.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The end of its output, for error messages.
    pub fn last_words(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// How it ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        if let Ok(Some(status)) = self.child.try_wait() {
            self.record_end(status);
        }
        self.ended
    }

    /// Waits for it to end by itself.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        eventually("the process exits", async || Ok(self.exit_status().is_some()))
            .await
            .with_context(|| self.last_words())?;
        Ok(self.child.wait()?)
    }

    /// Waits until `condition` holds, but fails at once if the process ends first.
    pub async fn wait_until(
        &mut self,
        what: &str,
        mut condition: impl AsyncFnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        eventually(what, async || Ok(self.exit_status().is_some() || condition(self).await?))
            .await
            .with_context(|| self.last_words())?;
        match self.ended {
            Some(status) => bail!("waited until {what}, but got {status}:\n{}", self.last_words()),
            None => Ok(()),
        }
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        self.ask_to_stop();
        self.wait().await
    }

    /// Sends SIGTERM without waiting.
    pub fn ask_to_stop(&self) {
        if self.ended.is_none() {
            let _ = rustix::process::kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
    }

    /// kill -9.
    pub fn kill(&mut self) {
        self.signal_group(Signal::KILL);
        if let Ok(status) = self.child.wait() {
            self.record_end(status);
        }
    }

    /// Suspends it, with its sockets left open.
    pub fn freeze(&self) {
        self.signal_group(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal_group(Signal::CONT);
    }

    /// The most memory that it has had resident. Linux only.
    pub fn peak_resident_bytes(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))
            .context("the process has ended")?;
        Ok(kibibytes.parse::<u64>()? * 1024)
    }

    /// The processor time that it has used, in user and kernel mode together. Linux only.
    pub fn cpu_time(&self) -> Result<Duration> {
        cpu_time(self.id())
    }

    fn signal_group(&self, signal: Signal) {
        // Once it has been reaped, its id may be someone else's.
        if self.ended.is_none() {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    fn record_end(&mut self, status: ExitStatus) {
        self.ended = Some(status);
        self.undertaker.dismiss();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn cpu_time(process: u32) -> Result<Duration> {
    // The kernel reports in hundredths of a second, whatever its own tick.
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("unreadable process status")?;
    let times = after_name.split(' ').skip(11).take(2);
    Ok(TICK * times.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

/// A loopback port that nothing listens on.
///
/// It lies below the range that the kernel gives to outgoing connections, so a server that
/// restarts finds it still free.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().expect("no holder panics");
    loop {
        let port = rand::random_range(10_000..32_000);
        if given.insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
