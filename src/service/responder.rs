//! The last stage: publishes what a batch decided, and acknowledges it once that is confirmed.
//!
//! The unacknowledged delivery is the outbox. A crash here costs a redelivery, which the ledger
//! answers again, and loses nothing.

use std::{pin::pin, time::Duration};

use tokio::{sync::mpsc::Receiver, time::timeout};
use tracing::warn;

use super::{Service, backlog::Batch, outbound::publications_for, record::record};
use crate::{
    broker::{BrokerError, Publication, Publisher, Receipt, Result, Subscription},
    domain::{Map, Outcome},
    schedule::Schedule,
};

const SLOW_CONFIRM: Duration = Duration::from_secs(2);

pub struct Responder {
    pub service: Service,
    pub publisher: Publisher,
    pub subscription: Subscription,
}

impl Responder {
    pub async fn run(self, mut batches: Receiver<Batch>) -> Result<()> {
        while let Some(batch) = batches.recv().await {
            self.respond(batch).await?;
        }
        Ok(())
    }

    async fn respond(&self, mut batch: Batch) -> Result<()> {
        // `owners` says which delivery each publication is for.
        let (mut owners, mut publications) = (Vec::new(), Vec::with_capacity(batch.decided.len()));
        for (index, (job, outcome)) in batch.decided.iter_mut().enumerate() {
            // Only HTTP and the console set `role`. They show the rejection to their caller, so an
            // operator has nothing to do about it, and it is not dead-lettered.
            if let Outcome::Invalid(rejection) = outcome
                && job.message.role.is_some()
                && job.subject.is_some()
            {
                *outcome = rejection.clone().into();
            }
            publications.extend(publications_for(job, outcome, &self.service));
            owners.resize(publications.len(), index);
        }
        let receipts = std::mem::take(&mut batch.receipts);
        let stored = self.publish(&publications).await?;
        if stored.contains(&false) {
            let refused =
                owners.into_iter().zip(publications).zip(stored).filter(|(_, stored)| !stored);
            let (owners, publications) = refused.map(|(refused, _)| refused).unzip();
            self.publish_again(receipts, owners, publications).await?;
        } else {
            drop(publications);
            self.subscription.ack_through(receipts).await?;
        }
        self.service.answers_flow();
        record(&self.service, &batch);
        Ok(())
    }

    /// Publishes again what some full queue refused. The other subscribers did get it, so one
    /// goes first, and the rest follow only as fast as they are confirmed.
    async fn publish_again(
        &self,
        receipts: Vec<Receipt>,
        mut owners: Vec<usize>,
        mut publications: Vec<Publication>,
    ) -> Result<()> {
        self.service.answers_are_stuck(
            "RabbitMQ refuses our messages: a queue that they are routed to is full",
        );
        let mut receipts: Map<usize, Receipt> = receipts.into_iter().enumerate().collect();
        let mut schedule = Schedule::new(Duration::from_millis(500), Duration::from_secs(5));
        let mut window = 0;
        loop {
            for (_, receipt) in receipts
                .extract_if(|owner, _| owners.binary_search(owner).is_err())
                .collect::<Vec<_>>()
            {
                self.subscription.ack(receipt).await?;
            }
            if publications.is_empty() {
                return Ok(());
            }
            if window == 0 {
                schedule.pause().await;
            }
            let stored = self.publish(&publications[..window.clamp(1, publications.len())]).await?;
            window = if stored.contains(&false) { 0 } else { 2 * stored.len() };
            for index in (0..stored.len()).rev().filter(|index| stored[*index]) {
                owners.remove(index);
                publications.remove(index);
            }
        }
    }

    async fn publish(&self, publications: &[Publication]) -> Result<Vec<bool>> {
        // The broker has given these deliveries to someone else, who will answer them.
        if !self.subscription.is_alive() {
            return Err(BrokerError::Unavailable("the consuming channel closed".into()));
        }
        let telemetry = &self.service.telemetry;
        let mut publishing = pin!(self.publisher.publish(publications));
        let confirm = match timeout(SLOW_CONFIRM, &mut publishing).await {
            Ok(confirm) => confirm?,
            Err(_) => {
                self.service.answers_are_stuck(
                    "RabbitMQ is not confirming our messages: it may have a memory or disk alarm",
                );
                publishing.await?
            }
        };
        if let Some(first) = confirm.unrouted.first() {
            telemetry.metrics.unrouted_answers.inc_by(confirm.unrouted.len() as u64);
            warn!(
                count = confirm.unrouted.len(),
                routing_key = first.routing_key,
                causation_id = first.causation_id,
                "no queue took these answers; sending a command again gets its answer again"
            );
        }
        Ok(confirm.stored)
    }
}
