//! Lets instances that write the same products take turns, by passing a token through a queue.
//!
//! Retrying with jitter would starve whoever has the larger batch; a queue's consumers are served
//! in order. A turn is only advice: MongoDB's own conflict detection keeps the books right, so
//! every failure here is passed over, and costs nothing but time.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lapin::{
    BasicProperties,
    options::{BasicPublishOptions, BasicQosOptions},
};
use serde::{Deserialize, Serialize};
use tokio::time::{interval, timeout};
use tracing::{debug, warn};

use super::{
    Broker, BrokerError, Deliveries, Names, Receipt, Result, Subscription, topology::bind,
};
use crate::{clock, schedule::Schedule};

/// Turns are taken only for a spell after a conflict, so that instances with nothing in common
/// commit side by side. The spell doubles whenever a conflict follows its end.
const FIRST_SPELL: Duration = Duration::from_secs(8);
const LONGEST_SPELL: Duration = Duration::from_secs(120);

/// Under an alarm the broker reads nothing from us.
const SEND_DEADLINE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Turns {
    names: Arc<Names>,
    state: Arc<Mutex<State>>,
}

struct State {
    subscription: Option<Subscription>,
    spell: Duration,
    until: Instant,
    /// Whoever has seen a later token drops an earlier one.
    latest_token: i64,
}

/// The body of a token, and of the announcement of it.
#[derive(Deserialize, Serialize)]
struct Token {
    number: i64,
    /// How long to take turns for, from now.
    spell_ms: u32,
}

pub struct Turn {
    subscription: Subscription,
    deliveries: Deliveries,
    receipt: Receipt,
}

impl Turns {
    pub fn new(broker: &Broker) -> Self {
        let state = State {
            subscription: None,
            spell: Duration::ZERO,
            until: Instant::now(),
            latest_token: 0,
        };
        Self { names: broker.names.clone(), state: Arc::new(Mutex::new(state)) }
    }

    /// Listens for conflicts, on a connection of its own so that no token waits behind commands.
    pub async fn keep_listening(&self, broker: &Broker) -> ! {
        let mut schedule = Schedule::for_outage();
        let mut has_declared = false;
        loop {
            if let Err(error) = self.listen(broker, &mut has_declared).await {
                debug!(%error, "turns are unavailable");
            }
            self.state().subscription = None;
            schedule.pause().await;
        }
    }

    async fn listen(&self, broker: &Broker, has_declared: &mut bool) -> Result<()> {
        let (link, names) = (broker.connect("turns").await?, &*self.names);
        let was_there = *has_declared;
        link.declare_turns(|queue| {
            if was_there {
                warn!(queue, "declared a queue again that had gone")
            }
        })
        .await?;
        *has_declared = true;
        let subscription = link.subscription().await?;
        let queue = subscription.private_queue(&names.queue).await?;
        let mut announcements = subscription.start(queue.as_str(), true).await?;
        subscription.channel.basic_qos(1, BasicQosOptions::default()).await?;
        self.state().subscription = Some(subscription.clone());

        let mut rebind = interval(Duration::from_secs(5));
        loop {
            tokio::select! {
                _ = rebind.tick() => {
                    bind(&subscription.channel, &names.turn, &names.turn, "").await?;
                    bind(&subscription.channel, queue.as_str(), &names.conflicts, "").await?;
                }
                announcement = announcements.next() => {
                    let Some(announcement) = announcement? else { return Ok(()) };
                    if let Ok(token) = serde_json::from_slice::<Token>(&announcement.message.body) {
                        self.state().hear(&token);
                    }
                }
            }
        }
    }

    /// `None` at once outside a spell, and after `patience` where the token is lost or frozen.
    pub async fn take(&self, patience: Duration) -> Option<Turn> {
        let subscription = {
            let state = self.state();
            state.subscription.clone().filter(|_| Instant::now() < state.until)?
        };
        let waited = timeout(patience, self.wait_for_token(subscription)).await;
        if waited.is_err() {
            self.replace_token(None).await;
        }
        waited.ok()?.ok()
    }

    async fn wait_for_token(&self, subscription: Subscription) -> Result<Turn> {
        let mut deliveries = subscription.start(&self.names.turn, false).await?;
        while let Some(delivery) = deliveries.next().await? {
            let number = serde_json::from_slice::<Token>(&delivery.message.body)
                .map_or(-1, |token| token.number);
            if self.state().is_current(number) {
                return Ok(Turn { subscription, deliveries, receipt: delivery.receipt });
            }
            subscription.ack(delivery.receipt).await?;
        }
        Err(BrokerError::NotFound("no queue of turns".into()))
    }

    /// Starts a spell everywhere, with a new token. A conflict during one's own turn may mean
    /// that there are two tokens, and the new one retires both.
    pub async fn announce_conflict(&self, turn: Option<Turn>) {
        self.state().begin_spell();
        self.replace_token(turn).await;
    }

    /// For when an attempt was cut off, and the token may have gone with it.
    pub async fn replace_lost_token(&self) {
        let in_spell = Instant::now() < self.state().until;
        if in_spell {
            self.replace_token(None).await;
        }
    }

    async fn replace_token(&self, turn: Option<Turn>) {
        let (token, subscription) = {
            let mut state = self.state();
            (state.next_token(), state.subscription.clone())
        };
        let Some(subscription) = subscription else {
            return;
        };
        let body = serde_json::to_vec(&token).expect("numbers always serialise");
        let send = async {
            if let Some(turn) = turn {
                turn.deliveries.cancel().await?;
                turn.subscription.ack(turn.receipt).await?;
            }
            for exchange in [self.names.conflicts.as_str(), self.names.turn.as_str()] {
                let options = BasicPublishOptions::default();
                subscription
                    .channel
                    .basic_publish(
                        exchange.into(),
                        "".into(),
                        options,
                        &body,
                        BasicProperties::default(),
                    )
                    .await?;
            }
            Ok::<_, BrokerError>(())
        };
        let _ = timeout(SEND_DEADLINE, send).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    pub async fn give_back(self) {
        let _ = timeout(SEND_DEADLINE, async {
            self.deliveries.cancel().await?;
            self.subscription.requeue(self.receipt).await
        })
        .await;
    }
}

impl State {
    fn begin_spell(&mut self) {
        let now = Instant::now();
        if now >= self.until {
            let follows_the_last = now < self.until + self.spell;
            self.spell = if follows_the_last {
                (2 * self.spell).clamp(FIRST_SPELL, LONGEST_SPELL)
            } else {
                FIRST_SPELL
            };
        }
        self.until = now + self.spell;
    }

    fn hear(&mut self, token: &Token) {
        self.is_current(token.number);
        let spell = Duration::from_millis(token.spell_ms.into()).min(LONGEST_SPELL);
        if Instant::now() + spell > self.until {
            self.until = Instant::now() + spell;
            self.spell = self.spell.max(spell);
        }
    }

    fn is_current(&mut self, number: i64) -> bool {
        self.latest_token = self.latest_token.max(number);
        number == self.latest_token
    }

    fn next_token(&mut self) -> Token {
        self.latest_token = clock::unique_moment().max(self.latest_token.saturating_add(1));
        let left = self.until.saturating_duration_since(Instant::now());
        Token { number: self.latest_token, spell_ms: left.as_millis() as u32 }
    }
}
