//! Reading answers from a queue, through broker restarts.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use lapin::options::BasicAckOptions;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Message, PATIENCE, Received, amqp::Link};

const PREFETCH: u16 = 2000;
const SUBSCRIBE_WITHIN: Duration = Duration::from_secs(5);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// Answers in order of arrival. Each is handed out once.
pub struct Listener {
    arriving: mpsc::UnboundedReceiver<Received>,
    passed_over: VecDeque<Received>,
    _reader: AbortOnDropHandle<()>,
}

impl Listener {
    /// Reads a queue that exists.
    pub fn start(rabbitmq_url: &str, queue: String) -> Self {
        Self::start_filtered(rabbitmq_url, queue, |_| true)
    }

    /// The same, without the periodic `product_updated`, which replies to no command.
    pub fn start_without_refreshes(rabbitmq_url: &str, queue: String) -> Self {
        let predicate =
            |event: &Received| event.name() != "product_updated" || event.cause().is_some();
        Self::start_filtered(rabbitmq_url, queue, predicate)
    }

    fn start_filtered(rabbitmq_url: &str, queue: String, predicate: fn(&Received) -> bool) -> Self {
        let (sender, arriving) = mpsc::unbounded_channel();
        let url = rabbitmq_url.to_owned();
        let reader = tokio::spawn(async move {
            loop {
                // Broker faults are the point of many tests. A lasting one shows as a missing answer.
                let _ = read(&url, &queue, &sender, predicate).await;
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
        });
        Self { arriving, passed_over: VecDeque::new(), _reader: AbortOnDropHandle::new(reader) }
    }

    pub async fn next(&mut self) -> Result<Received> {
        self.next_within(PATIENCE).await.context("no answer came")
    }

    /// The next answer, or `None` if there is silence for this long.
    pub async fn next_within(&mut self, limit: Duration) -> Option<Received> {
        match self.passed_over.pop_front() {
            Some(answer) => Some(answer),
            None => tokio::time::timeout(limit, self.arriving.recv()).await.ok()?,
        }
    }

    /// The next `count` answers.
    pub async fn take(&mut self, count: usize) -> Result<Vec<Received>> {
        let mut answers = Vec::with_capacity(count);
        while answers.len() < count {
            let answer = self.next().await;
            answers.push(answer.with_context(|| format!("after {} of {count}", answers.len()))?);
        }
        Ok(answers)
    }

    /// The first answer that names `command` as its cause. Others stay to be read.
    pub async fn answer_to(&mut self, command: &Message) -> Result<Received> {
        let answers_it = |answer: &Received| {
            let follows_the_answer = answer.name() == "product_updated"
                && !command.routing_key.ends_with("update_product");
            answer.cause().unwrap_or_default() == command.id() && !follows_the_answer
        };
        self.find(answers_it).await.with_context(|| format!("waiting on {}", command.routing_key))
    }

    /// The first answer that is `wanted`. Others stay to be read.
    pub async fn find(&mut self, wanted: impl Fn(&Received) -> bool) -> Result<Received> {
        let earlier = self.passed_over.iter().position(&wanted);
        if let Some(answer) = earlier.and_then(|index| self.passed_over.remove(index)) {
            return Ok(answer);
        }
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let arrival = tokio::time::timeout_at(deadline, self.arriving.recv()).await;
            let answer = arrival.ok().flatten().context("no such answer came")?;
            if wanted(&answer) {
                return Ok(answer);
            }
            self.passed_over.push_back(answer);
        }
    }

    /// Whatever has arrived, without waiting.
    pub fn drain(&mut self) -> Vec<Received> {
        let arrived = std::iter::from_fn(|| self.arriving.try_recv().ok());
        self.passed_over.drain(..).chain(arrived).collect()
    }
}

async fn read(
    url: &str,
    queue: &str,
    answers: &mpsc::UnboundedSender<Received>,
    predicate: fn(&Received) -> bool,
) -> Result<()> {
    let link = Link::open(url).await?;
    // While a quorum queue has no leader, a subscription can go unanswered for a minute.
    let deliveries = timeout(SUBSCRIBE_WITHIN, link.consume(queue, PREFETCH)).await??;
    let mut batches = deliveries.ready_chunks(PREFETCH.into());
    while let Some(batch) = batches.next().await {
        let mut last_tag = 0;
        for delivery in batch {
            let delivery = delivery?;
            last_tag = delivery.delivery_tag;
            let event = Received::from(delivery);
            if predicate(&event) {
                answers.send(event)?;
            }
        }
        link.channel.basic_ack(last_tag, BasicAckOptions { multiple: true }).await?;
    }
    Ok(())
}
