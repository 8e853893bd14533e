//! Works the dead-letter queue.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    broker::{Broker, Destination, Message, Reader},
    client::{Drained, Fate, LOOKING_WINDOW, drain, tell},
    clock,
    contract::{self, Name},
    domain::Fingerprint,
    error::{Error, Result},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetter {
    /// Made from its content, since a message need have no id of its own.
    pub id: String,
    pub at: Option<Timestamp>,
    pub code: Option<String>,
    pub reason: Option<String>,
    pub routing_key: String,
    pub message_id: Option<String>,
    /// The order or product that it is about.
    pub subject: Option<Name>,
    pub bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

impl DeadLetter {
    fn of(message: &Message) -> Self {
        let death = message.death.as_deref();
        let at = death.map(|death| death.at);
        let identity = format!("{at:?} {:?} {}", message.message_id, message.routing_key);
        let id = Uuid::from_bytes(Fingerprint::of([identity.as_bytes(), &message.body]).short());
        let decoded = contract::kind_of(&message.routing_key)
            .map(|kind| contract::decode(kind, &message.body, clock::now()));
        Self {
            id: id.simple().to_string()[..12].into(),
            at,
            code: death.map(|death| death.code.clone()),
            reason: death.map(|death| death.reason.clone()),
            routing_key: message.routing_key.clone(),
            message_id: message.message_id.clone(),
            subject: decoded.and_then(|decoded| {
                decoded.map_or_else(|error| error.subject, |asked| Some(asked.subject())).map(Name)
            }),
            bytes: message.body.len(),
            body: None,
        }
    }

    fn is_among(&self, ids: &[String]) -> bool {
        let is_subject =
            |id: &str| self.subject.is_some() && id.parse().ok().map(Name) == self.subject;
        ids.iter().any(|id| {
            id.eq_ignore_ascii_case(&self.id)
                || self.message_id.as_ref() == Some(id)
                || is_subject(id)
        })
    }
}

/// Oldest first, and the number that cannot be decoded. With `ids`, only those, and with bodies.
pub async fn look(broker: &Broker, ids: &[String]) -> Result<(Vec<DeadLetter>, u64)> {
    let link = broker.connect("dead letters").await?;
    if !link.has_queue(&broker.names.dead_letters).await? {
        tell(format!("There is no queue {}. Check rabbitmq.queue.", broker.names.dead_letters));
    }
    link.close().await;
    let (mut letters, drained) = visit(broker, |mut letter, message| {
        let chosen = letter.is_among(ids);
        letter.body = chosen.then(|| String::from_utf8_lossy(&message.body).into_owned());
        ((chosen || ids.is_empty()).then_some(letter), Fate::Keep)
    })
    .await?;
    letters.sort_by_key(|letter| letter.at);
    check_all_found(ids, &letters)?;
    Ok((letters, drained.undecodable))
}

/// Without `ids`, all of them. Gives their number.
pub async fn redrive(broker: &Broker, ids: &[String]) -> Result<u64> {
    take(broker, ids, |message| Fate::send(Destination::Service, message.into_original())).await
}

/// Without `ids`, all of them. Gives their number.
pub async fn discard(broker: &Broker, ids: &[String]) -> Result<u64> {
    if !ids.is_empty() {
        return take(broker, ids, |_| Fate::Drop).await;
    }
    let link = broker.connect("dead letters").await?;
    let exists = link.has_queue(&broker.names.dead_letters).await?;
    Ok(if exists { link.purge(&broker.names.dead_letters).await?.into() } else { 0 })
}

async fn take(broker: &Broker, ids: &[String], fate: impl Fn(Message) -> Fate) -> Result<u64> {
    // Looking first means that one mistyped id stops the whole request.
    if !ids.is_empty() {
        look(broker, ids).await?;
    }
    let mut taken = 0;
    visit(broker, |letter, message| {
        let chosen = ids.is_empty() || letter.is_among(ids);
        taken += u64::from(chosen);
        (None, if chosen { fate(message) } else { Fate::Keep })
    })
    .await?;
    if taken == 0 && !ids.is_empty() {
        return Err(Error::Refused("another reader has these dead letters. Try again".into()));
    }
    Ok(taken)
}

fn check_all_found(ids: &[String], letters: &[DeadLetter]) -> Result<()> {
    match ids
        .iter()
        .find(|id| !letters.iter().any(|letter| letter.is_among(std::slice::from_ref(id))))
    {
        Some(id) => Err(Error::Refused(format!(
            "no dead letter has the id {id:?}. `stockroom dead-letters list` shows the ids"
        ))),
        None => Ok(()),
    }
}

/// Always reads the whole queue: putting back only a part would reorder it.
async fn visit(
    broker: &Broker,
    mut each: impl FnMut(DeadLetter, Message) -> (Option<DeadLetter>, Fate),
) -> Result<(Vec<DeadLetter>, Drained)> {
    let queue = &broker.names.dead_letters;
    let mut pass = async |reader| {
        let mut letters = Vec::new();
        let judge = async |messages: Vec<Message>| {
            let judged =
                messages.into_iter().map(|message| each(DeadLetter::of(&message), message));
            let (chosen, fates): (Vec<_>, Vec<_>) = judged.unzip();
            letters.extend(chosen.into_iter().flatten());
            Ok(fates)
        };
        let drained = drain(broker, reader, judge).await?;
        Ok((letters, drained))
    };
    let reader = Reader::open(broker, queue, LOOKING_WINDOW).await?;
    match pass(reader).await {
        Err(Error::Unreachable(_)) => {
            // The broker needs a moment to take back what the broken connection had.
            tokio::time::sleep(Duration::from_secs(1)).await;
            pass(Reader::open_singly(broker, queue).await?).await
        }
        finished => finished,
    }
}
