//! Why a command of the program failed, sorted by exit status.

use std::io;

use crate::{broker::BrokerError, domain::Refusal, store::StoreError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was refused, or something was found.
    #[error("{0}")]
    Refused(String),
    /// Wrong usage or configuration. The text names the remedy.
    #[error("{0}")]
    Usage(String),
    /// A server could not be reached, or no answer came.
    #[error("{0}")]
    Unreachable(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl From<Refusal> for Error {
    fn from(Refusal { code, reason, .. }: Refusal) -> Self {
        Self::Refused(format!("refused ({code}): {reason}"))
    }
}

impl Error {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Refused(_) | Self::Output(_) => 1,
            Self::Usage(_) => 2,
            Self::Unreachable(_) => 3,
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Misconfigured(_) | StoreError::Denied(_) => Self::Usage(error.to_string()),
            StoreError::Malformed(_) | StoreError::Refused { .. } => {
                Self::Refused(error.to_string())
            }
            StoreError::Unavailable(ref why) if why.contains("initiated") => Self::Unreachable(
                format!("{error}. If the replica set is new, run rs.initiate() on it"),
            ),
            StoreError::Unavailable(_) | StoreError::TimedOut => {
                Self::Unreachable(format!("{error}. Start it, or correct its URL"))
            }
            StoreError::Conflict
            | StoreError::AlreadyStored
            | StoreError::TooLarge
            | StoreError::Bug(_) => Self::Unreachable(format!("{error}. Try again")),
        }
    }
}

impl From<BrokerError> for Error {
    fn from(error: BrokerError) -> Self {
        match error {
            BrokerError::Misconfigured(_) => Self::Usage(error.to_string()),
            BrokerError::NotFound(_) => Self::Unreachable(format!(
                "{error}. Check rabbitmq.exchange and rabbitmq.queue, or start `stockroom serve`, \
                 which declares them"
            )),
            BrokerError::Unavailable(_) => Self::Unreachable(format!(
                "{error}. Start it, clear its alarms, or correct rabbitmq.url, and try again"
            )),
            BrokerError::Nacked(_) => {
                Self::Unreachable(format!("{error}. Consume that queue, or unbind it"))
            }
            BrokerError::Poisoned(_) | BrokerError::Unsupported(_) => {
                Self::Unreachable(format!("{error}. Run `stockroom doctor`"))
            }
        }
    }
}
