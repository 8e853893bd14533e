//! Consuming from a queue.

use std::{future::poll_fn, sync::Arc, task::Poll};

use futures_util::StreamExt;
use lapin::{
    Channel, Consumer,
    options::{
        BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicQosOptions,
        BasicRejectOptions, QueueDeclareOptions,
    },
    types::{AMQPValue, FieldTable, ShortString},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Binding, Link, Message, Names, Result,
    backpressure::{Backpressure, InHand},
};
use crate::clock;

#[derive(Debug)]
pub struct Delivery {
    pub message: Message,
    pub receipt: Receipt,
}

/// Acknowledging takes it by value, so that no delivery is acknowledged twice.
#[derive(Debug)]
pub struct Receipt {
    tag: u64,
    _in_hand: InHand,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rank {
    Front,
    /// Behind every consumer in front, however early that subscribed.
    Back,
}

/// The channel on which deliveries are acknowledged.
#[derive(Clone)]
pub struct Subscription {
    pub(super) channel: Channel,
    backpressure: Arc<Backpressure>,
    names: Arc<Names>,
}

pub struct Deliveries {
    consumer: Consumer,
    /// Whether the socket is read only as fast as these are taken.
    paced: bool,
    subscription: Subscription,
    attached_task: Option<AbortOnDropHandle<()>>,
}

impl Link {
    pub async fn subscription(&self) -> Result<Subscription> {
        Ok(Subscription {
            channel: self.channel().await?,
            backpressure: self.backpressure.0.clone(),
            names: self.names.clone(),
        })
    }

    /// Listens on a queue of its own, which takes nothing from other subscribers and goes with
    /// the connection. Its deliveries need no acknowledgement.
    pub async fn listen(&self, bindings: &[Binding]) -> Result<Deliveries> {
        let subscription = self.subscription().await?;
        let queue = subscription.private_queue(&self.names.queue).await?;
        self.bind(queue.as_str(), bindings).await?;
        subscription.start(queue.as_str(), true).await
    }
}

impl Subscription {
    /// Goes ahead of earlier consumers of its rank. The broker fills one's window before it uses the next,
    /// so instances meet in the database only when there is more work than one can take.
    pub async fn consume(&self, queue: &str, prefetch: u16, rank: Rank) -> Result<Deliveries> {
        self.channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
        let mut arguments = FieldTable::default();
        let priority = clock::unique_moment() + if rank == Rank::Front { 1 << 60 } else { 0 };
        arguments.insert("x-priority".into(), AMQPValue::LongLongInt(priority));
        Ok(Deliveries { paced: true, ..self.start_with(queue, false, arguments).await? })
    }

    /// Named after the service's queue, so that one pattern of permissions covers it.
    pub(super) async fn private_queue(&self, prefix: &str) -> Result<ShortString> {
        let name: ShortString =
            format!("{prefix}{}{}", super::names::LISTENER, uuid::Uuid::new_v4().simple()).into();
        self.channel
            .queue_declare(name.clone(), QueueDeclareOptions::exclusive(), FieldTable::default())
            .await?;
        Ok(name)
    }

    pub(super) async fn start(&self, queue: &str, no_ack: bool) -> Result<Deliveries> {
        self.start_with(queue, no_ack, FieldTable::default()).await
    }

    async fn start_with(
        &self,
        queue: &str,
        no_ack: bool,
        arguments: FieldTable,
    ) -> Result<Deliveries> {
        let options = BasicConsumeOptions { no_ack, ..BasicConsumeOptions::default() };
        let consumer =
            self.channel.basic_consume(queue.into(), "".into(), options, arguments).await?;
        Ok(Deliveries { consumer, paced: false, subscription: self.clone(), attached_task: None })
    }

    pub(super) fn receive(&self, delivery: lapin::message::Delivery) -> Delivery {
        let message = Message::read(
            &delivery.routing_key,
            &delivery.properties,
            delivery.data,
            &self.names.queue,
        );
        let receipt = Receipt {
            tag: delivery.delivery_tag,
            _in_hand: self.backpressure.hold(message.size()),
        };
        Delivery { message: Message { redelivered: delivery.redelivered, ..message }, receipt }
    }

    /// Once it is not, the broker has taken its deliveries back.
    pub fn is_alive(&self) -> bool {
        self.channel.status().connected()
    }

    pub async fn ack(&self, receipt: Receipt) -> Result<()> {
        Ok(self.channel.basic_ack(receipt.tag, BasicAckOptions { multiple: false }).await?)
    }

    pub(super) async fn requeue(&self, receipt: Receipt) -> Result<()> {
        Ok(self.channel.basic_reject(receipt.tag, BasicRejectOptions { requeue: true }).await?)
    }

    /// Returns once the queue has stored every acknowledgement so far. Call it before closing.
    ///
    /// While 32 of a channel's requests to a quorum queue are under way, the broker holds further
    /// acknowledgements back, and closing the channel loses them. A `get` returns only after what
    /// was under way, which lets those go, and the next one after them. A third allows for the
    /// queue's notice coming just after its reply. What a `get` brings goes back at the close.
    pub async fn flush_acks(&self, queue: &str) -> Result<()> {
        for _ in 0..3 {
            self.channel.basic_get(queue.into(), BasicGetOptions::default()).await?;
        }
        Ok(())
    }

    /// Acknowledges in one frame, and with them every earlier delivery of this channel.
    pub async fn ack_through(&self, receipts: Vec<Receipt>) -> Result<()> {
        match receipts.iter().map(|receipt| receipt.tag).max() {
            Some(last) => {
                Ok(self.channel.basic_ack(last, BasicAckOptions { multiple: true }).await?)
            }
            None => Ok(()),
        }
    }
}

impl Deliveries {
    /// Runs `task` until these deliveries are dropped.
    pub(super) fn attach_task(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.attached_task = Some(AbortOnDropHandle::new(tokio::spawn(task)));
    }

    /// `None` once either side has cancelled, after what was already under way.
    pub async fn next(&mut self) -> Result<Option<Delivery>> {
        let next = poll_fn(|context| {
            let next = self.consumer.poll_next_unpin(context);
            if self.paced && !matches!(next, Poll::Ready(Some(_))) {
                self.subscription.backpressure.wants_more(context.waker());
            }
            next
        });
        Ok(next.await.transpose()?.map(|delivery| self.subscription.receive(delivery)))
    }

    /// Borrows nothing, so that deliveries can be taken in while the broker's reply is behind them.
    pub fn cancel(&self) -> impl Future<Output = Result<()>> + use<> {
        let (channel, tag) = (self.subscription.channel.clone(), self.consumer.tag());
        async move { Ok(channel.basic_cancel(tag, BasicCancelOptions::default()).await?) }
    }
}
