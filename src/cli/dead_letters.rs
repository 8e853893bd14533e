//! `dead-letters list`, `show`, `redrive` and `discard`

use std::io::{IsTerminal, stdin};

use futures_util::stream;
use serde_json::json;

use super::output::{Length, Output, confirm, local, or_blank, remark, row, say, table};
use crate::{
    client::Servers,
    error::{Error, Result},
    operations::dead_letters::{self, DeadLetter},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// All of them, oldest first. Looking loses none
    List,
    /// Everything about some of them, with their bodies
    #[command(after_help = "Example:\n  stockroom dead-letters show 4f0c2a9be713")]
    Show {
        /// From `list`; or the id of the message, its order or its product
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Send them to the service's queue again, and to no other
    #[command(after_help = "Example:\n  stockroom dead-letters redrive --all")]
    Redrive(Choice),
    /// Drop them for good
    #[command(after_help = "Example:\n  stockroom dead-letters discard 4f0c2a9be713")]
    Discard {
        #[command(flatten)]
        choice: Choice,
        /// On a terminal, do not ask before dropping all
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Choice {
    /// From `list`; or the id of the message, its order or its product
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every one
    #[arg(long)]
    all: bool,
}

impl Command {
    pub async fn run(self, Servers { broker, .. }: &Servers, output: Output) -> Result<()> {
        let (verb, count) = match self {
            Self::List => {
                let (letters, undecodable) = dead_letters::look(broker, &[]).await?;
                if undecodable > 0 {
                    remark(format!(
                        "Not shown, because their AMQP properties cannot be decoded: \
                         {undecodable}. `discard --all` drops them too."
                    ));
                }
                let row = |l: &DeadLetter| {
                    row![
                        l.id,
                        or_blank(l.at.map(local)),
                        l.routing_key,
                        or_blank(l.subject.as_ref()),
                        or_blank(l.code.as_ref()),
                        or_blank(l.reason.as_ref())
                    ]
                };
                let letters = stream::iter(letters.into_iter().map(Ok::<_, Error>));
                return output
                    .list(
                        letters,
                        Length::ALL,
                        &["id", "when", "message", "about", "code", "reason"],
                        row,
                    )
                    .await;
            }
            Self::Show { ids } => {
                return output.show(&dead_letters::look(broker, &ids).await?.0, |letters| {
                    letters.iter().try_for_each(print)
                });
            }
            Self::Redrive(choice) => {
                ("redriven", dead_letters::redrive(broker, &choice.ids).await?)
            }
            Self::Discard { choice, yes } => {
                if choice.all
                    && !yes
                    && stdin().is_terminal()
                    && !confirm("Drop every dead letter for good?")
                {
                    return Err(Error::Refused("nothing was dropped".into()));
                }
                ("discarded", dead_letters::discard(broker, &choice.ids).await?)
            }
        };
        output.show(&json!({ verb: count }), |_| say(format!("{count} {verb}.")))
    }
}

fn print(letter: &DeadLetter) -> Result<()> {
    table(
        &[],
        [
            row!["id", letter.id],
            row!["when", or_blank(letter.at.map(local))],
            row!["code", or_blank(letter.code.as_ref())],
            row!["reason", or_blank(letter.reason.as_ref())],
            row!["routing key", letter.routing_key],
            row!["message id", or_blank(letter.message_id.as_ref())],
            row!["bytes", letter.bytes],
        ],
    )?;
    say("")?;
    letter.body.as_deref().unwrap_or_default().lines().try_for_each(say)
}
