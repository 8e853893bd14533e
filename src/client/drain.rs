//! Takes messages off a queue, each only after whatever replaces it has been confirmed. An
//! interruption can therefore repeat a message, and cannot lose one.

use super::progress;
use crate::{
    broker::{Broker, Delivery, Destination, Message, Publication, Reader, Taken},
    error::Result,
};

/// One consumer, so that what is only looked at goes back in its order.
pub const LOOKING_WINDOW: u16 = u16::MAX;

pub enum Fate {
    /// It stays in the queue.
    Keep,
    Drop,
    /// It goes, once these have been confirmed.
    Send(Vec<Publication>),
}

impl Fate {
    pub fn send(to: Destination, message: Message) -> Self {
        Self::Send(vec![Publication { to, message }])
    }
}

#[derive(Debug, Default)]
pub struct Drained {
    pub sent: u64,
    pub seen: u64,
    pub undecodable: u64,
}

/// `judge` gets the messages a chunk at a time, and gives one fate for each.
pub async fn drain(
    broker: &Broker,
    mut reader: Reader,
    mut judge: impl AsyncFnMut(Vec<Message>) -> Result<Vec<Fate>>,
) -> Result<Drained> {
    let link = broker.connect("drain").await?;
    let publisher = link.publisher().await?;
    let bar = progress("Reading messages", reader.unread().into());
    let mut drained = Drained::default();
    while let Some(taken) = reader.next().await? {
        let Taken::Messages(deliveries) = taken else {
            drained.undecodable += 1;
            continue;
        };
        bar.inc(deliveries.len() as u64);
        drained.seen += deliveries.len() as u64;
        let split = |Delivery { message, receipt }| (message, receipt);
        let (messages, receipts): (Vec<_>, Vec<_>) = deliveries.into_iter().map(split).unzip();
        let (mut publications, mut done) = (Vec::new(), Vec::new());
        for (fate, receipt) in judge(messages).await?.into_iter().zip(receipts) {
            match fate {
                Fate::Keep => continue,
                Fate::Drop => {}
                Fate::Send(replacements) => publications.extend(replacements),
            }
            done.push(receipt);
        }
        publisher.store_all(&publications).await?;
        drained.sent += publications.len() as u64;
        reader.ack(done).await?;
    }
    reader.close(&link).await?;
    link.close().await;
    Ok(drained)
}
