//! An answer, and the reading of its body.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout};

use crate::error::{Error, ErrorKind};

/// An answer whose head has arrived.
pub struct Response {
    inner: http::Response<Incoming>,
    length: Option<u64>,
    place: String,
    patience: Patience,
}

impl Response {
    pub(crate) fn new(inner: http::Response<Incoming>, place: String, patience: Patience) -> Self {
        Self { length: inner.body().size_hint().exact(), inner, place, patience }
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// The HTTP version that was spoken.
    pub fn version(&self) -> Version {
        self.inner.version()
    }

    /// All headers.
    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// A header's first value, if it is text.
    pub fn header(&self, name: impl AsRef<str>) -> Option<&str> {
        self.headers().get(name.as_ref())?.to_str().ok()
    }

    /// The length that the server announced for the body.
    pub fn content_length(&self) -> Option<u64> {
        self.length
    }

    /// Turns any status but 2xx into an error.
    pub fn success(self) -> Result<Self, Error> {
        let status = self.status();
        if status.is_success() {
            return Ok(self);
        }
        let note = if status.is_redirection() { "; redirects are not followed" } else { "" };
        let cause = format!("the server answered {status}{note}");
        Err(Error::new(ErrorKind::Status(status), &self.place, cause))
    }

    /// The body's next piece, or `None` at its end. A body cut short is an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            let next = self.inner.body_mut().frame();
            let Some(frame) = self.patience.wait(&self.place, Duration::ZERO, next).await? else {
                return Ok(None);
            };
            let frame = frame.map_err(|e| Error::of(ErrorKind::Interrupted, &self.place, &e))?;
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
    }

    /// The whole body, refused as soon as it is known to be longer than `limit` bytes.
    pub async fn bytes(mut self, limit: usize) -> Result<Bytes, Error> {
        let too_large = |place: &str| {
            let cause = format!("the answer is larger than the limit of {limit} bytes");
            Error::new(ErrorKind::TooLarge, place, cause)
        };
        let announced = usize::try_from(self.length.unwrap_or(0)).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(too_large(&self.place));
        }
        // The announcement is only a claim, so it reserves little.
        let mut body = Vec::with_capacity(announced.min(4 << 20));
        while let Some(chunk) = self.chunk().await? {
            if chunk.len() > limit - body.len() {
                return Err(too_large(&self.place));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Response({} from {})", self.status(), self.place)
    }
}

/// How long one exchange may be silent, and how long it may take in all.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    idle: Duration,
    total: Option<Duration>,
    started: Instant,
}

impl Patience {
    pub(crate) fn new(idle: Duration, total: Option<Duration>) -> Self {
        Self { idle, total, started: Instant::now() }
    }

    /// Awaits one step, which may be silent for `extra` longer than usual.
    pub(crate) async fn wait<T>(
        self,
        place: &str,
        extra: Duration,
        step: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let silence = self.idle.saturating_add(extra);
        let left = self.total.map_or(silence, |total| total.saturating_sub(self.started.elapsed()));
        timeout(left.min(silence), step).await.map_err(|_| {
            let cause = match self.total {
                Some(total) if left < silence => format!("no complete answer within {total:?}"),
                _ => format!("the server sent nothing for {silence:?}"),
            };
            Error::new(ErrorKind::Timeout, place, cause)
        })
    }
}
