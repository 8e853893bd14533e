//! Logs go to standard error from a thread of their own, many lines to a write. When nobody reads
//! them, lines are dropped and counted, so that no order waits for the log.

use std::{
    io::{BufWriter, IsTerminal, stderr},
    sync::mpsc,
    time::Duration,
};

use tracing::error;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use super::log_fields::EscapedFields;
use crate::{
    config::{Log, LogFormat},
    printable::Escaping,
};

/// About a second's worth at the highest rate.
const BUFFERED_LINES: usize = 16_384;
const FLUSH_DEADLINE: Duration = Duration::from_secs(1);

pub struct Logs {
    writer: WorkerGuard,
    pub dropped_lines: ErrorCounter,
}

impl Logs {
    /// Writes out what is left. Says whether standard error took it in time.
    pub fn finish(self) -> bool {
        let (done, wait) = mpsc::channel();
        std::thread::spawn(move || {
            drop(self.writer);
            drop(stderr().lock());
            done.send(())
        });
        wait.recv_timeout(FLUSH_DEADLINE).is_ok()
    }
}

pub fn log_filter(log: &Log) -> Result<EnvFilter, String> {
    // A bare word that is no level would be taken for a module's name, and silence everything.
    let well_formed =
        log.level.split(',').all(|part| part.contains('=') || part.parse::<LevelFilter>().is_ok());
    // The AMQP client logs every failed attempt, and at its finest the messages themselves.
    let filter =
        EnvFilter::try_new(format!("lapin=off,{}", log.level)).ok().filter(|_| well_formed);
    filter.ok_or_else(|| {
        "log.level must be error, warn, info or debug, or a filter such as info,lapin=debug".into()
    })
}

pub fn start_logging(log: &Log) -> Result<Logs, String> {
    let filter = log_filter(log)?;
    let (writer, guard) = NonBlockingBuilder::default()
        .lossy(true)
        .buffered_lines_limit(BUFFERED_LINES)
        .finish(Escaping(BufWriter::new(stderr())));
    let dropped_lines = writer.error_counter();
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).with_target(false);
    match log.format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).fmt_fields(EscapedFields).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    // The default hook writes to standard error itself, and would wait for it.
    std::panic::set_hook(Box::new(|panic| error!("{panic}")));
    Ok(Logs { writer: guard, dropped_lines })
}
