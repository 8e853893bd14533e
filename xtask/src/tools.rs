//! Finds the programs that the rig runs, installing them from conda-forge where need be.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const SERVER_PACKAGES: [&str; 2] = ["mongodb=8.0", "rabbitmq-server"];

/// Debian's commands on PATH switch to a system user and its directories. These are the real ones.
const DEBIAN_RABBITMQ: &str = "/usr/lib/rabbitmq/bin";

/// `program` from PATH, or else from the conda-forge `package`.
pub fn find(program: &str, package: &str) -> Result<PathBuf> {
    which::which(program).or_else(|_| pinned(program, package))
}

/// `program` from a conda-forge `package` such as `mongodb=5.0`, whatever PATH has.
pub fn pinned(program: &str, package: &str) -> Result<PathBuf> {
    install(program, &package.replace('=', "-"), &[package])
}

/// Has the command's clock run this many seconds ahead, or with a minus sign, behind.
pub fn skew_clock(command: &mut Command, seconds: i32) -> Result<()> {
    let program = pinned("faketime", "libfaketime")?;
    let library = program.with_file_name("../lib/faketime/libfaketimeMT.so.1");
    command.env("LD_PRELOAD", library).env("FAKETIME", format!("{seconds:+}s"));
    command.env("DONT_FAKE_MONOTONIC", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Ok(())
}

/// `mongod`, `mongos` or `rabbitmq-server`: from `package` if there is one, else the usual version.
pub(crate) fn server(program: &str, package: Option<&str>) -> Result<PathBuf> {
    match package {
        Some(package) => pinned(program, package),
        None => which::which(Path::new(DEBIAN_RABBITMQ).join(program))
            .or_else(|_| which::which(program))
            .or_else(|_| install(program, "servers", &SERVER_PACKAGES)),
    }
}

/// `program` from these conda-forge packages, which share a `directory` of the cache.
pub fn install(program: &str, directory: &str, packages: &[&str]) -> Result<PathBuf> {
    let cache = cache()?;
    fs::create_dir_all(&cache)?;
    // Tests run side by side, and none may use a half-installed directory.
    let lock = File::create(cache.join(format!("{directory}.lock")))?;
    lock.lock()?;

    let prefix = cache.join(directory);
    let path = prefix.join("bin").join(program);
    let unfinished = cache.join(format!("{directory}.unfinished"));
    if path.exists() && !unfinished.exists() {
        return Ok(path);
    }
    let wanted = packages.join(" ");
    let installer = ["micromamba", "mamba", "conda"]
        .iter()
        .find_map(|name| which::which(name).ok())
        .with_context(|| {
            format!(
                "{program} is not on PATH, nor is micromamba, mamba or conda to install {wanted}"
            )
        })?;
    eprintln!("Installing {wanted} from conda-forge into {}", prefix.display());
    File::create(&unfinished)?;
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    let output = Command::new(installer)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(&prefix)
        .args(packages)
        .output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "could not install {wanted}: {complaint}");
    fs::remove_file(unfinished)?;
    ensure!(path.exists(), "{wanted} has no program called {program}");
    Ok(path)
}

fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .filter(|directory| !directory.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("set XDG_CACHE_HOME or HOME, so that there is somewhere to install to")?;
    Ok(base.join("stockroom"))
}
