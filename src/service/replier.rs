//! Sends a copy of an answer to the queue that its command named in `reply_to`.
//!
//! That name is the sender's word, so this has a connection of its own and nothing waits for it. A
//! reply that is lost is only counted: sending the command again gets another.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, mpsc},
    time::timeout,
};
use tracing::debug;

use crate::{
    broker::{Broker, BrokerError, Message, Replies},
    contract::OLD_QUEUE_PREFIX,
    telemetry::Telemetry,
};

/// Past this many that wait to be sent, more are dropped.
const MAX_WAITING: usize = 8_192;
const AT_A_TIME: usize = 512;
const DEADLINE: Duration = Duration::from_secs(5);

pub struct Replier {
    broker: Broker,
    telemetry: Arc<Telemetry>,
    sender: mpsc::Sender<(String, Message)>,
    waiting: Mutex<mpsc::Receiver<(String, Message)>>,
}

impl Replier {
    pub(super) fn new(broker: Broker, telemetry: Arc<Telemetry>) -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        Self { broker, telemetry, sender, waiting: Mutex::new(waiting) }
    }

    pub(super) fn push(&self, queue: String, answer: &Message) {
        // Whatever consumes those queues would take the answer for a command or an event.
        let is_harmful =
            self.broker.names.is_own_queue(&queue) || queue.starts_with(OLD_QUEUE_PREFIX);
        if is_harmful || self.sender.try_send((queue, answer.clone())).is_err() {
            self.telemetry.metrics.lost_replies.inc();
        }
    }

    pub async fn run(&self) -> ! {
        let (mut waiting, mut kept) = (self.waiting.lock().await, None::<Replies>);
        loop {
            let mut batch = Vec::new();
            waiting.recv_many(&mut batch, AT_A_TIME).await;
            let (count, lost) = (batch.len() as u64, self.telemetry.metrics.lost_replies.clone());
            let send = async {
                let mut replies = match kept.take().filter(Replies::is_alive) {
                    Some(replies) => replies,
                    None => self.broker.connect("replies").await?.replies().await?,
                };
                let confirms = replies.send(batch).await?;
                kept = Some(replies);
                Ok::<_, BrokerError>(confirms)
            };
            match timeout(DEADLINE, send).await {
                Ok(Ok(confirms)) => drop(tokio::spawn(async move {
                    lost.inc_by(timeout(DEADLINE, confirms.count_lost()).await.unwrap_or(count));
                })),
                failed => {
                    debug!(error = ?failed.map(Result::err), "could not send replies");
                    lost.inc_by(count);
                }
            }
        }
    }
}
