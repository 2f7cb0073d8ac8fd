//! Reads requests' bodies, within limits on the size and time of each and the memory of all.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use rivet_protocol::ErrorCode;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Failure;
use crate::config::Limits;

/// So much of each body is never refused for want of memory. Most hosts' facts are within it.
const FREE_BYTES: usize = 64 << 10;
/// How many bodies of the greatest size may be held at once.
const LARGEST_AT_ONCE: usize = 8;
/// The same for callers who have yet to prove anything. A real proof takes a few KiB.
const STRANGER_FREE_BYTES: usize = 4 << 10;
const STRANGER_MOST_BYTES: usize = 64 << 10;
const STRANGER_SHARED_BYTES: usize = 16 << 20;

pub(crate) struct Intake {
    most_bytes: usize,
    /// What an error calls that limit.
    limit_name: &'static str,
    free_bytes: usize,
    patience: Duration,
    memory: Arc<Semaphore>,
}

/// A request's claim on the shared memory, to be held for as long as what was read from it.
#[derive(Default)]
pub(crate) struct Room(Option<OwnedSemaphorePermit>);

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body)
        .map_err(|error| Failure::new(ErrorCode::BadRequest, format!("invalid request: {error}")))
}

impl Intake {
    pub(crate) fn new(limits: &Limits) -> Self {
        let most_bytes = limits.request_bytes.get();
        let shared = most_bytes.saturating_mul(LARGEST_AT_ONCE).min(Semaphore::MAX_PERMITS);
        Self {
            most_bytes,
            limit_name: "`limits.request_bytes`",
            free_bytes: FREE_BYTES,
            patience: limits.request(),
            memory: Arc::new(Semaphore::new(shared)),
        }
    }

    pub(super) fn for_strangers(limits: &Limits) -> Self {
        Self {
            most_bytes: STRANGER_MOST_BYTES,
            limit_name: "the size limit for attestation",
            free_bytes: STRANGER_FREE_BYTES,
            patience: limits.handshake(),
            memory: Arc::new(Semaphore::new(STRANGER_SHARED_BYTES)),
        }
    }

    pub(super) async fn json<T: DeserializeOwned>(
        &self,
        body: &mut Incoming,
    ) -> Result<(T, Room), Failure> {
        let (bytes, room) = self.read(body).await?;
        Ok((parse(&bytes)?, room))
    }

    pub(super) async fn read(&self, body: &mut Incoming) -> Result<(Vec<u8>, Room), Failure> {
        let late = |_| Failure::new(ErrorCode::Timeout, "the request took too long to arrive");
        tokio::time::timeout(self.patience, self.bytes(body)).await.map_err(late)?
    }

    /// Reads the rest of a refused HTTP/2 request while its answer goes out, and keeps none of it.
    /// Dropping it would reset the stream, which curl 7.88 reports in place of the answer.
    pub(super) fn discard(&self, mut body: Incoming) {
        let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(self.patience, drain));
    }

    async fn bytes(&self, body: &mut Incoming) -> Result<(Vec<u8>, Room), Failure> {
        let mut room = Room::default();
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        self.reserve(&mut room, announced)?;
        let mut bytes = Vec::with_capacity(announced);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Failure::new(ErrorCode::BadRequest, "the request was cut short").because(error)
            })?;
            if let Some(data) = frame.data_ref() {
                self.reserve(&mut room, bytes.len() + data.len())?;
                bytes.extend_from_slice(data);
            }
        }
        Ok((bytes, room))
    }

    /// Grows `room` to hold a body of `size` bytes.
    fn reserve(&self, Room(held): &mut Room, size: usize) -> Result<(), Failure> {
        if size > self.most_bytes {
            let message =
                format!("the request is over {}, which is {}", self.limit_name, self.most_bytes);
            return Err(Failure::new(ErrorCode::TooLarge, message));
        }
        let covered = self.free_bytes + held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size <= covered {
            return Ok(());
        }
        let more = u32::try_from(size - covered).ok();
        let more = more.and_then(|more| Arc::clone(&self.memory).try_acquire_many_owned(more).ok());
        let more = more.ok_or_else(|| {
            Failure::new(ErrorCode::Overloaded, "too many large requests are in progress")
        })?;
        match held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
        Ok(())
    }
}
