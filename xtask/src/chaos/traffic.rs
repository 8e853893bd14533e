//! The messages that are on their way out, and the record of all that was sent and answered.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use uuid::Uuid;

use super::history::{Answer, Event, History, Request};
use crate::Message;

#[derive(Default)]
pub struct Traffic {
    pub history: History,
    /// Published in this order, again and again until confirmed.
    pub outbox: Vec<Message>,
    pub sent: usize,
    pub unconfirmed: usize,
    pub unanswered: HashSet<Uuid>,
    later: Vec<(Instant, Message, Request)>,
}

impl Traffic {
    pub fn send(&mut self, message: Message, request: Request) {
        self.note(&message, request);
        self.publish(message);
    }

    /// Leaves it out of the history.
    pub fn publish(&mut self, message: Message) {
        self.unconfirmed += 1;
        self.outbox.push(message);
    }

    pub fn send_after(&mut self, delay: Duration, message: Message, request: Request) {
        self.later.push((Instant::now() + delay, message, request));
    }

    pub fn send_what_is_due(&mut self) {
        let now = Instant::now();
        let due: Vec<_> = self.later.extract_if(.., |(at, ..)| *at <= now).collect();
        for (_, message, request) in due {
            self.send(message, request);
        }
    }

    /// Records a message that the caller is about to publish.
    pub fn note(&mut self, message: &Message, request: Request) {
        let message_id = message.id().parse().expect("the saga's message ids are GUIDs");
        self.history.events.push(Event::Sent { message_id, request });
        self.sent += 1;
        if request.needs_answer() {
            self.unanswered.insert(message_id);
        }
    }

    pub fn hear(&mut self, answer: Answer) {
        if let Some(cause) = &answer.cause {
            self.unanswered.remove(cause);
        }
        self.history.events.push(Event::Answered(answer));
    }

    pub fn is_at_rest(&self) -> bool {
        self.later.is_empty() && self.unconfirmed == 0 && self.unanswered.is_empty()
    }
}
