//! Times one thing at a time, and lays the figures out as tables.

use std::{
    convert::Infallible,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::time::sleep;
use uuid::Uuid;

use crate::{
    Message, Process, Scratch, Shop, eventually,
    figures::{grouped, quantile},
    message::random_id,
};

/// The `admin.token` of an instance whose routes are timed.
pub const ADMIN_TOKEN: &str = "sesame";

const REQUESTS: usize = 21;

#[derive(Default)]
pub struct Stopwatch {
    tables: Vec<Table>,
    current: usize,
}

/// Its first row is the heading. Each row is a name and a figure for each size.
type Table = Vec<Vec<String>>;

fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

/// Places an order every 50 ms, and notes how long each answer takes.
async fn keep_ordering(
    shop: &Shop,
    product: Uuid,
    times: &mut Vec<Duration>,
) -> Result<Infallible> {
    loop {
        let started = Instant::now();
        shop.ask(&Message::reserve(random_id(), &[(product, 1)])).await?;
        times.push(started.elapsed());
        sleep(Duration::from_millis(50)).await;
    }
}

/// What the work gives, and the slowest answer meanwhile.
async fn while_ordering<T>(
    shop: &Shop,
    product: Uuid,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Duration)> {
    let mut times = Vec::new();
    let working = async {
        let done = work.await?;
        // The order that was under way may be the one that was held up.
        sleep(Duration::from_secs(1)).await;
        anyhow::Ok(done)
    };
    let done = tokio::select! {
        done = working => done?,
        failure = keep_ordering(shop, product, &mut times) => match failure? {},
    };
    Ok((done, times.into_iter().max().unwrap_or_default()))
}

impl Stopwatch {
    /// Starts a column, in the table of this title.
    pub fn begin(&mut self, title: &str, size: String) {
        let known = self.tables.iter().position(|table| table[0][0] == title);
        self.current = known.unwrap_or(self.tables.len());
        if known.is_none() {
            self.tables.push(Vec::new());
        }
        self.note(title, size);
    }

    fn note(&mut self, name: &str, figure: String) {
        eprintln!("{name}: {figure}");
        let table = &mut self.tables[self.current];
        match table.iter_mut().find(|row| row[0] == name) {
            Some(row) => row.push(figure),
            None => table.push(vec![name.into(), figure]),
        }
    }

    /// The rate at which one instance works these off.
    pub async fn backlog(&mut self, name: &str, shop: &Shop, messages: &[Message]) -> Result<()> {
        shop.send_all(messages).await?;
        let (started, mut instance) = (Instant::now(), shop.start().await?);
        let count = messages.len() as f64;
        let settled = async || {
            let passes = instance.metric("stockroom_commands_total", &[]).await?;
            let waits = instance.metric("stockroom_commands_total", &[("outcome", "waiting")]);
            Ok(passes - waits.await? >= count)
        };
        eventually("all are settled", settled).await?;
        self.rate(name, messages.len(), started.elapsed());
        let refused =
            instance.metric("stockroom_commands_total", &[("outcome", "refused")]).await?;
        ensure!(refused == 0.0, "{name}: {refused} were refused");
        instance.terminate().await.map(drop)
    }

    /// The time and peak memory of a command line, which must succeed.
    pub async fn command(&mut self, name: &str, shop: &Shop, line: &str) -> Result<()> {
        let (scratch, started) = (Scratch::new()?, Instant::now());
        let log = scratch.path().join("output");
        let mut process = Process::spawn(shop.command(&[]).args(line.split(' ')), &log)?;
        let mut peak = 0;
        while process.exit_status().is_none() {
            peak = peak.max(process.peak_resident_bytes().unwrap_or(0));
            sleep(Duration::from_millis(2)).await;
        }
        self.note(name, format!("{}, {} MiB", duration(started.elapsed()), peak >> 20));
        ensure!(process.wait().await?.success(), "{line}: {}", process.last_words());
        Ok(())
    }

    /// Named command lines, one after another, and how long they hold up orders for `product`.
    pub async fn commands_beside_orders(
        &mut self,
        shop: &Shop,
        product: Uuid,
        commands: &[(&str, String)],
    ) -> Result<()> {
        let working = async {
            for (name, line) in commands {
                self.command(name, shop, line).await?;
            }
            Ok(())
        };
        let ((), slowest) = while_ordering(shop, product, working).await?;
        self.note("slowest live order meanwhile", duration(slowest));
        Ok(())
    }

    /// The same, for work that times itself.
    pub async fn beside_orders(
        &mut self,
        name: &str,
        shop: &Shop,
        product: Uuid,
        work: impl Future<Output = Result<Duration>>,
    ) -> Result<()> {
        let (took, slowest) = while_ordering(shop, product, work).await?;
        self.time(name, took);
        self.time("slowest live order meanwhile", slowest);
        Ok(())
    }

    /// The median time of a request on an open connection.
    pub async fn route(&mut self, name: &str, url: &str) -> Result<()> {
        let client = reqwest::Client::new();
        let get = async || {
            let response = client.get(url).bearer_auth(ADMIN_TOKEN).send().await?;
            Ok(response.error_for_status()?.bytes().await.map(drop)?)
        };
        self.median(name, get).await
    }

    pub fn time(&mut self, name: &str, time: Duration) {
        self.note(name, duration(time));
    }

    pub fn rate(&mut self, name: &str, count: usize, time: Duration) {
        self.note(name, grouped(count as f64 / time.as_secs_f64()));
    }

    pub async fn median(
        &mut self,
        name: &str,
        mut work: impl AsyncFnMut() -> Result<()>,
    ) -> Result<()> {
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let started = Instant::now();
            work().await?;
            times.push(started.elapsed().as_secs_f64());
        }
        self.time(name, Duration::from_secs_f64(quantile(&times, 0.5)));
        Ok(())
    }
}

impl fmt::Display for Stopwatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, row) in self.tables.iter().flat_map(|table| table.iter().enumerate()) {
            match index {
                0 => writeln!(out, "\n| {} |\n|{}", row.join(" | "), "---|".repeat(row.len()))?,
                _ => writeln!(out, "| {} |", row.join(" | "))?,
            }
        }
        Ok(())
    }
}
