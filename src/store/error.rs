//! Sorts the driver's errors by what the caller should do about them.

use mongodb::{
    bson::RawDocument,
    error::{ErrorKind, TRANSIENT_TRANSACTION_ERROR, WriteFailure},
};

use super::Collection;
use crate::domain::Bug;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Another transaction holds a document, or ours was ended. Trying again may do.
    #[error("a transaction conflicted with another")]
    Conflict,
    /// A conflict that is over: the other transaction has committed.
    #[error("another transaction stored the same document first")]
    AlreadyStored,
    /// One document may be at fault, or the whole collection.
    #[error("MongoDB refused a write to {}: {reason}", collection.name())]
    Refused { collection: Collection, reason: String },
    #[error("the transaction was too large")]
    TooLarge,
    #[error("a bug in Stockroom stopped the transaction: {0}")]
    Bug(#[from] Bug),
    #[error("MongoDB did not answer in time")]
    TimedOut,
    #[error("MongoDB is unavailable: {0}")]
    Unavailable(String),
    #[error("MongoDB denied access: {0}. Grant the user the roles in docs/configuration.md")]
    Denied(String),
    /// Waiting will not help. The text names the remedy.
    #[error("{0}")]
    Misconfigured(String),
    #[error("a stored document is malformed: {0}")]
    Malformed(String),
}

const UNAUTHORIZED: i32 = 13;
const LOCK_TIMEOUT: i32 = 24;
const WRITE_CONFLICT: i32 = 112;
const NO_SUCH_TRANSACTION: i32 = 251;
const TOO_LARGE_FOR_CACHE: i32 = 388;
const OBJECT_TOO_LARGE: i32 = 10334;
const JOIN_TOO_LARGE: i32 = 4568;
/// What `mongos` reports among a write's errors when a shard is away. No document is at fault.
const SHARD_AWAY: [i32; 4] = [6, 7, 89, 133];
/// `CommandNotFound`, `CommandNotSupported` and `AtlasError`
const WITHHELD: [i32; 3] = [59, 115, 8000];
pub(super) const DUPLICATE_KEY: i32 = 11000;

pub(super) fn code_of(error: &mongodb::error::Error) -> Option<i32> {
    match &*error.kind {
        ErrorKind::Command(error) => Some(error.code),
        ErrorKind::Write(WriteFailure::WriteError(error)) => Some(error.code),
        _ => None,
    }
}

/// A hosted server that withholds a command says so with codes of its own, and that is no outage.
pub(super) fn convert_denial(error: mongodb::error::Error) -> StoreError {
    match &*error.kind {
        ErrorKind::Command(error) if WITHHELD.contains(&error.code) => {
            StoreError::Denied(error.message.clone())
        }
        _ => error.into(),
    }
}

/// The driver returns `Ok` for a raw command whose `reply` has a `writeConcernError`.
pub(super) fn check_write_concern(reply: &RawDocument) -> Result<()> {
    let Ok(error) = reply.get_document("writeConcernError") else { return Ok(()) };
    let message = error.get_str("errmsg").unwrap_or_default();
    Err(StoreError::Unavailable(format!("a majority did not acknowledge a write: {message}")))
}

impl StoreError {
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict | Self::AlreadyStored)
    }

    pub(super) fn of_write(collection: Collection, code: i32, reason: &str) -> Self {
        if SHARD_AWAY.contains(&code) {
            return Self::Unavailable(reason.to_owned());
        }
        Self::of_code(code)
            .unwrap_or_else(|| Self::Refused { collection, reason: reason.to_owned() })
    }

    fn of_code(code: i32) -> Option<Self> {
        match code {
            WRITE_CONFLICT | LOCK_TIMEOUT | NO_SUCH_TRANSACTION => Some(Self::Conflict),
            TOO_LARGE_FOR_CACHE | OBJECT_TOO_LARGE | JOIN_TOO_LARGE => Some(Self::TooLarge),
            _ => None,
        }
    }
}

impl From<mongodb::error::Error> for StoreError {
    fn from(error: mongodb::error::Error) -> Self {
        if let Some(known) = code_of(&error).and_then(Self::of_code) {
            return known;
        }
        let login = || {
            Self::Misconfigured(
                "MongoDB refused the login. Check the user, password and authSource in mongo.url"
                    .into(),
            )
        };
        // The error as a whole prints the server's reply, which may quote documents.
        match &*error.kind {
            ErrorKind::Authentication { .. } => login(),
            ErrorKind::Command(refusal) if refusal.code == UNAUTHORIZED => {
                if refusal.message.contains("requires authentication") {
                    return login();
                }
                let without_command = refusal.message.split(" {").next().unwrap_or_default();
                Self::Denied(without_command.to_owned())
            }
            ErrorKind::IncompatibleServer { message, .. } => Self::Misconfigured(format!(
                "{message}. Upgrade MongoDB to 5.0 or later, as docs/cut-over.md describes"
            )),
            ErrorKind::InvalidTlsConfig { message, .. } => {
                Self::Misconfigured(format!("the TLS options in mongo.url are wrong: {message}"))
            }
            ErrorKind::ServerSelection { message, .. } => Self::Unavailable(why_no_server(message)),
            ErrorKind::Command(refusal) if error.contains_label(TRANSIENT_TRANSACTION_ERROR) => {
                Self::Unavailable(refusal.code_name.clone())
            }
            kind => Self::Unavailable(kind.to_string()),
        }
    }
}

/// The driver describes the whole topology. The first server's address and error say enough.
fn why_no_server(description: &str) -> String {
    let after = |label: &str, end: &[char]| description.split_once(label)?.1.split(end).next();
    let address = after("Address: ", &[',', ' ']).unwrap_or("mongo.url");
    let cause = after("Error: Kind: ", &[','])
        .unwrap_or("it is not the primary of an initiated replica set");
    format!("no primary at {address} ({cause})")
}
