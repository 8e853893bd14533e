//! Sends the commands of many callers at once through the queue, over one connection.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::oneshot, time::timeout};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::Answered;
use crate::{
    broker::{Broker, Destination, Link, Message, Publication, Publisher},
    clock,
    contract::Reply,
    domain::{Kind, Map, Role},
    error::{Error, Result},
    service::{Service, written_command},
};

const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

pub struct Gateway {
    broker: Broker,
    /// Made when it is first needed.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

pub struct Request {
    pub kind: Kind,
    pub body: Vec<u8>,
    pub message_id: String,
    pub actor: String,
    pub role: Role,
    pub traceparent: Option<String>,
}

struct Connection {
    _link: Link,
    publisher: Publisher,
    reply_to: String,
    callers: Callers,
    listening: AbortOnDropHandle<()>,
}

/// By correlation id, since two callers may send one message id.
#[derive(Clone, Default)]
struct Callers(Arc<Mutex<Map<String, oneshot::Sender<Message>>>>);

/// Takes a caller off the list however its wait ends.
struct Waiting<'a>(&'a Callers, String);

impl Callers {
    fn lock(&self) -> MutexGuard<'_, Map<String, oneshot::Sender<Message>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl Gateway {
    pub fn new(service: &Service) -> Self {
        Self { broker: service.broker.clone(), connection: Default::default() }
    }

    /// `None` where it is queued, and no answer has come in time. After an error it may be queued too.
    pub async fn ask(
        &self,
        Request { kind, body, message_id, actor, role, traceparent }: Request,
    ) -> Result<Option<Answered>> {
        let late = |_| Error::Unreachable("RabbitMQ did not confirm the command".into());
        let connection = timeout(CONFIRM_WITHIN, self.connection()).await.map_err(late)??;
        let (waiting, (caller, answer)) =
            (Waiting(&connection.callers, Uuid::new_v4().to_string()), oneshot::channel());
        connection.callers.lock().insert(waiting.1.clone(), caller);
        let message = Message {
            correlation_id: Some(waiting.1.clone()),
            reply_to: Some(connection.reply_to.clone()),
            actor: Some(actor),
            role: Some(role.to_string()),
            traceparent,
            ..written_command(kind, body, message_id, clock::is_set().then(clock::now))
        };
        let publication = [Publication { to: Destination::Service, message }];
        timeout(CONFIRM_WITHIN, connection.publisher.store_all(&publication))
            .await
            .map_err(late)??;
        let Ok(Ok(Message { routing_key, body, replay, .. })) =
            timeout(ANSWER_WITHIN, answer).await
        else {
            return Ok(None);
        };
        Ok(Reply::read(&routing_key, &body).map(|reply| Answered {
            reply,
            replay,
            routing_key,
            body,
        }))
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut kept = self.connection.lock().await;
        let is_alive =
            |one: &Arc<Connection>| one.publisher.is_alive() && !one.listening.is_finished();
        if let Some(connection) = kept.clone().filter(is_alive) {
            return Ok(connection);
        }
        let link = self.broker.connect("http commands").await?;
        let ((reply_to, mut replies), callers) =
            (link.listen_for_replies().await?, Callers::default());
        let listeners = callers.clone();
        let listening = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Some(reply)) = replies.next().await {
                let caller = reply
                    .message
                    .correlation_id
                    .as_ref()
                    .and_then(|id| listeners.lock().remove(id));
                if let Some(caller) = caller {
                    let _ = caller.send(reply.message);
                }
            }
            listeners.lock().clear();
        }));
        let publisher = link.publisher().await?;
        Ok(kept
            .insert(Arc::new(Connection { _link: link, publisher, reply_to, callers, listening }))
            .clone())
    }
}
