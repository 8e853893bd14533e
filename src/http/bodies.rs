//! Reads requests' bodies within one budget of memory.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody, to_bytes},
    http::StatusCode,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::problem::Problem;
use crate::contract::MAX_BODY_BYTES;

/// A request takes one share, or one for each such part of its body.
const SHARE_BYTES: usize = 32 << 10;
const SHARES: usize = 300;
const ARRIVE_WITHIN: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Bodies(Arc<Semaphore>);

impl Default for Bodies {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARES)))
    }
}

impl Bodies {
    /// Keep the permit until the request is answered.
    pub async fn read(&self, body: Body) -> Result<(Bytes, OwnedSemaphorePermit), Problem> {
        let too_large = || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "message_too_large",
                "The body is larger than 1 MiB.",
            )
        };
        let stated = body.size_hint().exact().map(|size| size as usize);
        if stated > Some(MAX_BODY_BYTES) {
            return Err(too_large());
        }
        let shares = |size: usize| size.div_ceil(SHARE_BYTES).max(1);
        let mut permit = (self
            .0
            .clone()
            .try_acquire_many_owned(shares(stated.unwrap_or(MAX_BODY_BYTES)) as u32))
        .map_err(|_| Problem::busy())?;
        let late = |_| {
            Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "The body did not arrive in time.")
        };
        let bytes = timeout(ARRIVE_WITHIN, to_bytes(body, MAX_BODY_BYTES))
            .await
            .map_err(late)?
            .map_err(|_| too_large())?;
        drop(permit.split(permit.num_permits().saturating_sub(shares(bytes.len()))));
        Ok((bytes, permit))
    }
}
