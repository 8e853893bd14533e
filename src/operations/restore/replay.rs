//! Has the planner decide lost commands again. They bypass the queue, where new orders are ahead of
//! them, and they are not answered, since their senders have had their answers.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use crate::{
    client::Servers,
    contract::{Asked, Name},
    domain::{Code, Command, OrderId, Outcome, Rules, Set},
    error::Result,
    service::{carry_out, preview},
    store::StoreError,
};

pub const BATCH: usize = 500;

/// A killed instance's transaction is ended after three seconds.
const CONFLICTS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CaughtUp {
    /// Within five seconds, where the backup says.
    pub backup_ends_at: Option<Timestamp>,
    pub orders_compared: u64,
    pub carried_out: u64,
    pub already_known: u64,
    pub left_out: Vec<LeftOut>,
    /// The orders that have had a line of the file left out.
    #[serde(skip)]
    pub(super) broken_off: Set<OrderId>,
}

#[derive(Serialize)]
pub struct LeftOut {
    /// In the file, if that is where it came from.
    pub line: Option<usize>,
    pub subject: Option<Name>,
    pub reason: String,
}

pub struct Lost {
    pub line: Option<usize>,
    pub asked: Asked,
    pub dated: Option<Timestamp>,
    /// Its message id is derived from this.
    pub id: Uuid,
    /// Whether the database has the effect of a later line, which this one would undo.
    pub is_superseded: bool,
    /// Whether this line or a later one deletes its product, which may therefore be missing.
    pub is_product_deleted_later: bool,
    /// Why it cannot be applied without a date.
    pub missing_date: Option<String>,
}

impl Lost {
    pub fn new(asked: Asked, dated: Option<Timestamp>) -> Self {
        Self {
            line: None,
            asked,
            dated,
            id: Uuid::new_v4(),
            is_superseded: false,
            is_product_deleted_later: false,
            missing_date: None,
        }
    }

    /// Whether `outcome` shows that the database already has this command, or a delete that follows it.
    fn is_already_applied(&self, outcome: &Outcome) -> bool {
        outcome.is_replay()
            || outcome.refusal().is_some_and(|refusal| {
                refusal.code == Code::ProductDeleted
                    || (refusal.code == Code::ProductNotFound && self.is_product_deleted_later)
            })
    }

    /// Orders' own word needs nothing before it, so only the file's lines have one.
    fn order_in_file(&self) -> Option<&OrderId> {
        self.line.and(self.asked.action.order())
    }

    fn command(&self) -> Command {
        let id = format!("catch-up:{}", self.id);
        Command {
            skus: self.asked.skus.clone(),
            sent_at: self.dated,
            actor: Some("catch-up".into()),
            is_historical: true,
            // It has done its waiting.
            waited: Duration::MAX,
            ..Command::new(self.asked.action.clone(), Some(id))
        }
    }
}

pub async fn replay(servers: &Servers, mut lost: &[Lost], report: &mut CaughtUp) -> Result<()> {
    let (mut size, mut conflicts) = (BATCH, 0);
    while !lost.is_empty() {
        let (batch, rest) = lost.split_at(size.min(lost.len()));
        match decide(servers, batch, &report.broken_off).await {
            Ok(outcomes) => {
                batch.iter().zip(outcomes).for_each(|(one, outcome)| report.count(one, outcome));
                (lost, conflicts) = (rest, 0);
            }
            Err(StoreError::TooLarge) if batch.len() > 1 => size = batch.len() / 2,
            Err(error) if error.is_conflict() && conflicts < CONFLICTS => {
                conflicts += 1;
                let _ = servers.store.end_dead_transactions().await;
                tokio::time::sleep(PAUSE).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// A refusal would stand for good, so a command that would get one is kept back for another run. So
/// are its order's later ones, which have no outcome: a release, say, would close the order.
async fn decide(
    servers: &Servers,
    batch: &[Lost],
    broken_off: &Set<OrderId>,
) -> Result<Vec<Option<Outcome>>, StoreError> {
    // An update has no id to tell a repeat by, so its quantity could undo later sales.
    let rules = Rules { update_sets_quantity: false, ..servers.config.rules() };
    let commands =
        |places: &[usize]| places.iter().map(|place| batch[*place].command()).collect::<Vec<_>>();
    let (mut outcomes, mut going): (Vec<_>, Vec<_>) =
        (0..batch.len()).map(|place| (None, place)).unzip();
    // What is kept back may have freed the units of a later command, so those are tried again.
    let mut is_settled = false;
    while !is_settled && !going.is_empty() {
        let previewed = preview(&servers.store, &commands(&going), rules).await?;
        let (mut refused, mut accepted) = (Set::default(), Vec::new());
        is_settled = true;
        for (place, outcome) in going.into_iter().zip(previewed) {
            let order = batch[place].order_in_file();
            if order.is_some_and(|order| broken_off.contains(order) || refused.contains(order)) {
                is_settled = false;
            } else if batch[place].missing_date.is_some() && !outcome.is_replay() {
                refused.extend(order);
                (outcomes[place], is_settled) = (Some(outcome), false);
            } else if outcome.refusal().is_some() {
                refused.extend(order.filter(|_| !outcome.is_replay()));
                outcomes[place] = Some(outcome);
            } else {
                accepted.push(place);
            }
        }
        going = accepted;
    }
    if !going.is_empty() {
        let decided = carry_out(&servers.store, &commands(&going), rules).await?;
        going.into_iter().zip(decided).for_each(|(place, outcome)| outcomes[place] = Some(outcome));
    }
    Ok(outcomes)
}

impl CaughtUp {
    fn count(&mut self, lost: &Lost, outcome: Option<Outcome>) {
        let reason = match outcome.as_ref().map(|outcome| (outcome, outcome.refusal())) {
            None => "An earlier line of its order was left out.".into(),
            Some((outcome, _)) if lost.is_already_applied(outcome) => {
                return self.already_known += 1;
            }
            Some(_) if let Some(reason) = &lost.missing_date => reason.clone(),
            Some((_, Some(refusal))) => format!("{}: {}", refusal.code, refusal.reason),
            Some((Outcome::Wait(_), None)) => {
                "An earlier command of its order was not finished. Run this again.".into()
            }
            Some((_, None)) => return self.carried_out += 1,
        };
        self.broken_off.extend(lost.order_in_file().cloned());
        let subject = Some(Name(lost.asked.subject()));
        self.left_out.push(LeftOut { line: lost.line, subject, reason });
    }
}
