//! Causing each fault, and healing it again.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result};
use mongodb::bson::{Document, doc};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use tokio::time::sleep;

use super::{
    Fault, bad_messages,
    estate::{CONSUMER_TIMEOUT, Estate, INSTANCES},
    history::Request,
    partition,
    saga::Saga,
};
use crate::{Message, Product, Proxy, Trap, eventually, guid, message::random_id};

/// Long enough for the broker to miss the instance's heartbeats, and within a release's grace.
const LONG_FREEZE: Duration = Duration::from_secs(20);
/// An instance that gets no work makes no commit to catch.
const TRAP_PATIENCE: Duration = Duration::from_secs(5);
/// A cluster gives a silent node up after about 70 s, and only then takes its deliveries back.
const NODE_FREEZE: Duration = Duration::from_secs(80);
const LOST_CANCELS: usize = 30;
const UNAUTHORIZED: i32 = 13;

/// One fault's circumstances. They are drawn before it starts, so that timing cannot alter them.
pub struct Injection<'a, 'e> {
    estate: &'a mut Estate<'e>,
    saga: &'a RefCell<Saga>,
    random: StdRng,
    victim: usize,
    node: usize,
    lasts: Duration,
}

impl<'a, 'e> Injection<'a, 'e> {
    pub fn new(estate: &'a mut Estate<'e>, saga: &'a RefCell<Saga>, mut random: StdRng) -> Self {
        Self {
            victim: random.random_range(0..INSTANCES),
            node: random.random_range(0..estate.servers.size),
            lasts: Duration::from_millis(random.random_range(1000..5000)),
            estate,
            saga,
            random,
        }
    }

    /// Returns once the fault is healed and the servers are back.
    pub async fn cause(mut self, fault: Fault) -> Result<()> {
        let (victim, lasts) = (self.victim, self.lasts);
        let (shop, servers) = (self.estate.shop, &mut *self.estate.servers);
        match fault {
            Fault::Kill => self.crash(&[victim]).await?,
            Fault::KillAll => self.crash(&Vec::from_iter(0..INSTANCES)).await?,
            Fault::KillBeforeCommit => self.crash_at(Proxy::stall_before_next_commit).await?,
            Fault::KillAfterCommit => self.crash_at(Proxy::stall_after_next_commit).await?,
            Fault::Freeze => self.freeze(lasts).await,
            Fault::LongFreeze => self.freeze(LONG_FREEZE).await,
            Fault::SkewedClock => {
                self.estate.stop(victim).await;
                let seconds = *[-3_600, -8, 8, 3_600].choose(&mut self.random).expect("not empty");
                self.estate.replace_skewed(victim, seconds)?;
                sleep(lasts).await;
            }
            Fault::CancelsLost => {
                let orders = [(); LOST_CANCELS].map(|()| random_id());
                let approved =
                    orders.map(|id| doc! { "_id": guid::to_bson(id), "status": "Approved" });
                shop.collection("Orders").insert_many(approved).await?;
                orders.into_iter().for_each(|id| self.saga.borrow_mut().place_with_lost_cancel(id));
            }
            Fault::RollingRestart => {
                for number in 0..INSTANCES {
                    self.estate.stop(number).await;
                    self.estate.replace(number)?;
                    self.estate.instances[number].ready().await?;
                }
            }
            Fault::MongoRestart => servers.mongo.restart().await?,
            Fault::MongoKill => {
                let primary = servers.mongo.primary().await?;
                servers.mongo.member(primary).kill();
                sleep(lasts).await;
                servers.mongo.revive().await?;
            }
            Fault::MongoStepDown => servers.mongo.step_down().await?,
            Fault::MongoFreeze => {
                let primary = servers.mongo.primary().await?;
                servers.mongo.member(primary).freeze();
                sleep(lasts).await;
                servers.mongo.member(primary).thaw();
                servers.mongo.primary().await?;
            }
            Fault::MongoPartition => partition::cut_off_primary(&servers.mongo, lasts).await?,
            Fault::CommitReplyLost => self.spring(Proxy::lose_next_commit_reply).await?.heal(),
            Fault::MongoCut | Fault::MongoSilent | Fault::RabbitCut | Fault::RabbitSilent => {
                self.break_links(fault).await;
            }
            Fault::LongOutage => {
                servers.mongo.stop().await?;
                sleep(CONSUMER_TIMEOUT + Duration::from_secs(10)).await;
                servers.mongo.revive().await?;
            }
            Fault::WritesRefused => self.refuse_writes().await?,
            Fault::ProductLocked => self.lock_product().await?,
            Fault::ProductMalformed => self.order_damaged(doc! { "quantity": "a few" }).await?,
            Fault::ProductRefused => {
                let validator = doc! { "refused": { "$exists": false } };
                shop.database
                    .run_command(doc! { "collMod": "Products", "validator": validator })
                    .await?;
                self.order_damaged(doc! { "refused": true }).await?;
            }
            Fault::RabbitRestart => servers.rabbit.restart().await?,
            Fault::RabbitKill => {
                servers.rabbit.node(self.node).kill();
                sleep(lasts).await;
                servers.rabbit.revive().await?;
            }
            Fault::RabbitFreeze => {
                // In a cluster not the first node, through which the saga goes on sending.
                let (node, lasts) = if servers.size == 1 {
                    (0, 3 * lasts)
                } else {
                    (self.node.max(1), NODE_FREEZE)
                };
                servers.rabbit.node(node).freeze();
                sleep(lasts).await;
                servers.rabbit.node(node).thaw();
            }
            Fault::RabbitPartition | Fault::LongRabbitPartition => {
                let lasts = if fault == Fault::RabbitPartition { 2 * lasts } else { NODE_FREEZE };
                // Not the first node, as for a freeze.
                partition::cut_off_leader(&servers.rabbit, &shop.name, self.node.max(1), lasts)
                    .await?;
            }
            Fault::MemoryAlarm => {
                servers.rabbit.set_memory_alarm(true).await?;
                sleep(lasts).await;
                self.estate.stop(victim).await;
                self.estate.replace(victim)?;
                self.estate.servers.rabbit.set_memory_alarm(false).await?;
            }
            Fault::SubscriberFull => self.fill_a_subscriber().await?,
            Fault::TopologyDeleted => self.delete_topology().await?,
            Fault::StartBeforeServers => {
                tokio::try_join!(servers.mongo.stop(), servers.rabbit.stop())?;
                self.crash(&[victim]).await?;
                let servers = &mut *self.estate.servers;
                tokio::try_join!(servers.mongo.revive(), servers.rabbit.revive())?;
            }
            Fault::BadMessages => {
                let saga = &mut self.saga.borrow_mut();
                bad_messages::send_unacceptable(saga, &mut self.random);
                bad_messages::send_oddly_wrapped(saga);
            }
            Fault::Undecodable => {
                let message = Message::fulfil(random_id());
                self.saga.borrow_mut().traffic.note(&message, Request::Bad);
                shop.send_undecodable(&message).await?;
            }
        }
        Ok(())
    }

    async fn crash(&mut self, victims: &[usize]) -> Result<()> {
        victims.iter().for_each(|victim| self.estate.kill(*victim));
        sleep(self.lasts / 4).await;
        victims.iter().try_for_each(|victim| self.estate.replace(*victim))
    }

    async fn crash_at(&mut self, arm: fn(&Proxy) -> Trap) -> Result<()> {
        self.spring(arm).await?;
        self.estate.kill(self.victim);
        let link = self.mongo_link()?;
        link.cut();
        link.heal();
        self.estate.replace(self.victim)
    }

    async fn spring(&self, arm: fn(&Proxy) -> Trap) -> Result<&Proxy> {
        let link = self.mongo_link()?;
        if tokio::time::timeout(TRAP_PATIENCE, arm(link).sprung()).await.is_err() {
            println!("          instance {} made no commit to catch", self.victim);
        }
        Ok(link)
    }

    fn mongo_link(&self) -> Result<&Proxy> {
        self.estate.links[self.victim].mongo.as_ref().context("MongoDB has no proxy")
    }

    async fn freeze(&self, lasts: Duration) {
        self.estate.instances[self.victim].freeze();
        sleep(lasts).await;
        self.estate.instances[self.victim].thaw();
    }

    /// Breaks one instance's links to a server, or every instance's.
    async fn break_links(&mut self, fault: Fault) {
        let affected =
            if self.random.random() { 0..INSTANCES } else { self.victim..self.victim + 1 };
        let links = self.estate.links[affected].iter();
        let proxies: Vec<_> = match fault {
            Fault::MongoCut | Fault::MongoSilent => links.flat_map(|links| &links.mongo).collect(),
            _ => links.flat_map(|links| &links.rabbit).collect(),
        };
        let is_cut = matches!(fault, Fault::MongoCut | Fault::RabbitCut);
        let harm = if is_cut { Proxy::refuse } else { Proxy::go_silent };
        proxies.iter().copied().for_each(harm);
        // Silence takes a while to be noticed.
        sleep(if is_cut { self.lasts } else { 3 * self.lasts }).await;
        proxies.into_iter().for_each(Proxy::heal);
    }

    async fn refuse_writes(&self) -> Result<()> {
        let mongo = &self.estate.servers.mongo;
        let primary = mongo.primary().await?;
        let writes = ["insert", "update", "delete", "findAndModify", "bulkWrite"];
        let data = doc! { "failCommands": writes.to_vec(), "errorCode": UNAUTHORIZED };
        let fail_point =
            |mode| doc! { "configureFailPoint": "failCommand", "mode": mode, "data": &data };
        mongo.admin(primary, fail_point("alwaysOn")).await?;
        sleep(2 * self.lasts).await;
        mongo.admin(primary, fail_point("off")).await.map(drop)
    }

    async fn lock_product(&self) -> Result<()> {
        let shop = self.estate.shop;
        let mut session = shop.database.client().start_session().await?;
        eventually("a product is locked", async || {
            let _ = session.abort_transaction().await;
            session.start_transaction().await?;
            let (popular, touch) =
                (doc! { "stockroom.held": { "$gt": 0 } }, doc! { "$inc": { "edits": 1 } });
            shop.collection("Products").update_one(popular, touch).session(&mut session).await?;
            Ok(true)
        })
        .await?;
        sleep(2 * self.lasts).await;
        Ok(session.abort_transaction().await?)
    }

    /// Adds a product that stays damaged for good, and orders it along with sound ones.
    async fn order_damaged(&self, damage: Document) -> Result<()> {
        let product = Product::new(1000);
        let mut document = product.document()?;
        document.extend(damage);
        let products = self.estate.shop.collection("Products");
        products.insert_one(document).bypass_document_validation(true).await?;
        let mut saga = self.saga.borrow_mut();
        saga.traffic.history.damaged.insert(product.id);
        saga.traffic.history.opening_stock.insert(product.id, product.quantity.into());
        for _ in 0..3 {
            saga.place_special(&[(product.id, 1)], |reserve| reserve);
        }
        Ok(())
    }

    async fn fill_a_subscriber(&self) -> Result<()> {
        let shop = self.estate.shop;
        let (link, queue) = (shop.link().await?, shop.full_subscriber().await?);
        sleep(self.lasts).await;
        link.channel.queue_delete(queue.into(), Default::default()).await?;
        Ok(())
    }

    /// Not the queues that hold commands, nor their bindings: the broker would lose messages, and
    /// no consumer could make up for that.
    async fn delete_topology(&mut self) -> Result<()> {
        let shop = self.estate.shop;
        let link = shop.link().await?;
        let suffixes =
            [".turn", ".conflicts", ".direct", ".waiting", ".grace", ".dead-letters", ".mark"];
        let suffix = *suffixes.choose(&mut self.random).expect("not empty");
        let name = shop.queue(suffix).into();
        if suffix == ".turn" {
            link.channel.queue_delete(name, Default::default()).await?;
        } else {
            link.channel.exchange_delete(name, Default::default()).await?;
        }
        Ok(())
    }
}
