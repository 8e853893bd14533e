//! Sorts the client's errors by what the caller should do about them.

use lapin::{
    ErrorKind,
    protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError},
};

pub type Result<T, E = BrokerError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BrokerError {
    #[error("RabbitMQ is unavailable: {0}")]
    Unavailable(String),
    /// With the name of the event.
    #[error("RabbitMQ nacked {0}: a queue that is bound to it is full")]
    Nacked(&'static str),
    #[error("RabbitMQ has {0}")]
    NotFound(String),
    /// One message ended the channel or the connection, and there is no telling which.
    #[error("a message broke the connection to RabbitMQ: {0}")]
    Poisoned(String),
    /// This kind of queue cannot do that. It ends the connection.
    #[error("RabbitMQ refused us: {0}")]
    Unsupported(String),
    /// Waiting will not help. The text names the remedy.
    #[error("{0}")]
    Misconfigured(String),
}

impl From<lapin::Error> for BrokerError {
    fn from(error: lapin::Error) -> Self {
        let refusal = match error.kind() {
            // The parser's own text quotes the message.
            ErrorKind::ParsingError(_) => return Self::Poisoned("it cannot be decoded".into()),
            ErrorKind::ProtocolError(refusal) => refusal,
            _ => return Self::Unavailable(error.to_string()),
        };
        let text = refusal.get_message().as_str();
        let text = text.split_once(" - ").map_or(text, |(_, said)| said);
        match refusal.kind() {
            AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND) if text.starts_with("no ") => {
                Self::NotFound(text.into())
            }
            AMQPErrorKind::Soft(AMQPSoftError::PRECONDITIONFAILED)
                if text.starts_with("message size") =>
            {
                Self::Poisoned(text.into())
            }
            AMQPErrorKind::Soft(AMQPSoftError::ACCESSREFUSED)
            | AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED) => Self::Misconfigured(format!(
                "RabbitMQ refused us: {}. Check the user, password and virtual host in \
                 rabbitmq.url, and the permissions in docs/configuration.md",
                text.trim_end_matches('.')
            )),
            AMQPErrorKind::Hard(AMQPHardError::NOTIMPLEMENTED) => Self::Unsupported(text.into()),
            _ => Self::Unavailable(text.into()),
        }
    }
}

pub(super) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(BrokerError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
