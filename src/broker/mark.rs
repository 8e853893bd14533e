//! A queue of one message, which keeps a copy of the database's mark where no restore reaches it.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use lapin::options::BasicGetOptions;
use tokio::time::{sleep, timeout};

use super::{Broker, BrokerError, Destination, Link, Message, Publication, Result};

/// The queue looks empty while another process is reading it, or has only just declared it.
const LOOKS: u32 = 30;

/// Longer than an election. A queue that was declared just before a crash may never answer.
const DEADLINE: Duration = Duration::from_secs(10);

impl Broker {
    /// 1970 where the broker has none, and `None` where its queue does not answer.
    pub async fn read_mark(&self) -> Result<Option<Timestamp>> {
        let started = Instant::now();
        while let Some(left) = DEADLINE.checked_sub(started.elapsed()) {
            // The broker closes the connection over a queue that is down.
            let link = self.connect("mark").await?;
            let read = timeout(left, link.read_mark()).await;
            link.close().await;
            if let Ok(Ok(mark)) = read {
                return Ok(mark);
            }
            sleep(Duration::from_millis(500)).await;
        }
        Ok(None)
    }
}

impl Link {
    /// The message goes back as the channel closes.
    async fn read_mark(&self) -> Result<Option<Timestamp>> {
        let queue = self.names.mark.as_str();
        if !self.has_queue(queue).await? {
            return Ok(Some(Timestamp::UNIX_EPOCH));
        }
        for _ in 0..LOOKS {
            let channel = self.channel().await?;
            let got = channel.basic_get(queue.into(), BasicGetOptions::default()).await?;
            channel.close(200, "done".into()).await?;
            if let Some(got) = got {
                return Ok(String::from_utf8_lossy(&got.delivery.data).parse().ok());
            }
            sleep(Duration::from_millis(100)).await;
        }
        Ok(None)
    }

    pub async fn write_mark(&self, mark: Timestamp) -> Result<()> {
        let silent = |_| BrokerError::Unavailable("the mark's queue does not answer".into());
        timeout(DEADLINE, self.declare_mark()).await.map_err(silent)??;
        let message = Message { body: mark.to_string().into(), ..Message::default() };
        let publisher = self.publisher().await?;
        publisher.store_all(&[Publication { to: Destination::Mark, message }]).await?;
        publisher.close().await
    }
}
