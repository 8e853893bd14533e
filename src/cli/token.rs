//! `token create`, `list`, `enable` and `revoke`

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::stream;
use serde_json::json;
use uuid::Uuid;

use super::output::{Length, Output, remark, row, say};
use crate::{
    client::Servers,
    clock,
    domain::Role,
    error::{Error, Result},
    store::Token,
    views::TokenView,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    #[command(after_help = "Example:\n  stockroom token create checkout --role orders")]
    Create {
        /// Whose it is. The journal records it with every change
        #[arg(value_parser = name)]
        name: String,
        /// viewer, orders, warehouse or admin
        #[arg(long, value_parser = role)]
        role: Role,
    },
    /// Their names and roles
    List,
    /// After a restore: accept these suspended tokens again
    #[command(after_help = "Example:\n  stockroom token enable checkout warehouse")]
    Enable {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// End a token, on every instance within five seconds
    Revoke { name: String },
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_sound = (1..=64).contains(&name.chars().count()) && !name.contains(char::is_control);
    is_sound.then(|| name.into()).ok_or("expected 1 to 64 printable characters")
}

fn role(text: &str) -> Result<Role, &'static str> {
    text.to_lowercase().parse().map_err(|_| "expected viewer, orders, warehouse or admin")
}

fn build_not_found_error(name: &str) -> Error {
    Error::Refused(format!("there is no token {name:?}. `stockroom token list` shows them"))
}

impl Command {
    pub async fn run(self, Servers { store, .. }: &Servers, output: Output) -> Result<()> {
        match self {
            Self::Create { name, role } => {
                store.set_clock().await?;
                // These come from the operating system's generator, and have 244 random bits.
                let random = [Uuid::new_v4(), Uuid::new_v4()].map(Uuid::into_bytes).concat();
                let secret = format!("stockroom_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
                let token = Token {
                    name,
                    role,
                    hash: Token::hash(secret.as_bytes()),
                    created_at: clock::now(),
                };
                if !store.add_token(&token).await? {
                    let name = token.name;
                    return Err(Error::Refused(format!(
                        "there is a token {name:?} already. Revoke it, or choose another name"
                    )));
                }
                output.show(&json!({ "token": secret }), |_| {
                    remark("This is the only time that it is shown.");
                    say(&secret)
                })
            }
            Self::Enable { names } => {
                for name in &names {
                    if !store.enable_token(name.trim()).await? {
                        return Err(build_not_found_error(name));
                    }
                }
                output.show(&json!({ "enabled": names }), |_| {
                    say(format!("Enabled: {}.", names.join(", ")))
                })
            }
            Self::List => {
                let suspended = store.list_suspended_tokens().await?;
                if !suspended.is_empty() {
                    remark(format!("Suspended since a restore: {}.", suspended.join(", ")));
                }
                let listed =
                    store.tokens().await?.into_iter().map(|one| Ok::<_, Error>(one.into()));
                let row = |token: &TokenView| row![token.name, token.role, token.created_at];
                output
                    .list(stream::iter(listed), Length::ALL, &["name", "role", "created"], row)
                    .await
            }
            Self::Revoke { name } => {
                if !store.remove_token(name.trim()).await? {
                    return Err(build_not_found_error(&name));
                }
                output.show(&json!({ "revoked": name }), |_| {
                    say(format!("The token {name} is revoked."))
                })
            }
        }
    }
}
