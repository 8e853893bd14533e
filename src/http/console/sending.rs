//! Sends one form's command.

use std::time::Duration;

use crate::{
    client::{Servers, ask_one},
    domain::{Action, Code, Command, Outcome},
    error::Result,
    service::preview,
};

/// How long a page waits for the answer.
pub const PATIENCE: Duration = Duration::from_secs(12);

pub enum Sent {
    Done {
        replay: bool,
    },
    /// `for_good` if this id will always be refused, so that another try needs a new one.
    Refused {
        code: Option<Code>,
        reason: String,
        for_good: bool,
    },
}

/// It is rehearsed first, so that a slip leaves no refusal on record.
pub async fn send(servers: &Servers, action: Action) -> Result<Sent> {
    let command = [Command { role: servers.role, ..Command::new(action.clone(), None) }];
    for outcome in preview(&servers.store, &command, servers.config.rules()).await? {
        if let Some(refusal) = outcome.refusal() {
            let reason = if matches!(outcome, Outcome::Invalid(_)) {
                "This form was sent before with other numbers, by you or a colleague, and those stand.".into()
            } else {
                refusal.reason.clone()
            };
            return Ok(Sent::Refused {
                code: Some(refusal.code),
                reason,
                for_good: outcome.is_replay(),
            });
        }
    }
    let answered = ask_one(servers, action.into(), PATIENCE, false).await?;
    Ok(match answered.reply.code {
        Some(code) => {
            Sent::Refused { code: code.parse().ok(), reason: answered.reply.reason, for_good: true }
        }
        None => Sent::Done { replay: answered.replay },
    })
}
