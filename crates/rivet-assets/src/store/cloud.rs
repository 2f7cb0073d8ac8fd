//! What the S3 and GCS stores share: time limits, and the reading of a file's pieces.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use tokio::time::timeout;

use super::{Body, Content, blocking};
use crate::{Error, ErrorKind, Result};

/// Attempts at one request, the first included.
pub(super) const ATTEMPTS: u32 = 5;
/// The longest that a read may take to begin, retries included, or a body may be silent.
pub(super) const READ_LIMIT: Duration = Duration::from_secs(20);
/// The size of an upload's parts, and so of its buffers.
pub(super) const PART: u64 = 8 << 20;

/// The longest that a write of `size` bytes may take: a minute, and more for a very slow line.
pub(super) fn write_limit(size: u64) -> Duration {
    Duration::from_secs(60 + size / (8 << 10))
}

/// Gives up on `request` after `limit`. The SDKs would wait on a silent store for ever.
pub(super) async fn within<T>(
    limit: Duration,
    object: &str,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    // The SDKs' futures are tens of kilobytes, which would be copied through every caller.
    timeout(limit, Box::pin(request)).await.unwrap_or_else(|_| {
        let cause = format!("the store did not answer within {} seconds", limit.as_secs());
        Err(Error::new(ErrorKind::Unavailable, object, cause))
    })
}

/// An SDK's stream as a [`Body`] that fails if it stalls.
pub(super) fn body<E: std::error::Error + Send + 'static>(
    object: String,
    size: Option<u64>,
    chunks: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
) -> Body {
    let chunks = stream::try_unfold((chunks.boxed(), object.clone()), |state| async move {
        let (mut chunks, object) = state;
        let cause = match timeout(READ_LIMIT, chunks.next()).await {
            Ok(None) => return Ok(None),
            Ok(Some(Ok(chunk))) => return Ok(Some((chunk, (chunks, object)))),
            Ok(Some(Err(error))) => rivet_http::describe(&error),
            Err(_) => format!("nothing came for {} seconds", READ_LIMIT.as_secs()),
        };
        Err(Error::new(ErrorKind::Interrupted, object, format!("the download broke off: {cause}")))
    });
    Body::new(object, size, chunks)
}

/// The content in pieces of `length` bytes, each read when it is asked for.
pub(super) fn pieces(content: Content, length: u64) -> BoxStream<'static, Result<Bytes>> {
    stream::unfold(content.pieces(length), |mut pieces| {
        blocking(move || pieces.next().map(|piece| (piece, pieces)))
    })
    .fuse()
    .boxed()
}

/// The whole of content that is no larger than a [`PART`].
pub(super) async fn whole(content: Content) -> Result<Bytes> {
    match content {
        Content::Bytes(bytes) => Ok(bytes),
        file => pieces(file, u64::MAX).next().await.unwrap_or(Ok(Bytes::new())),
    }
}

/// Turns the error for a missing object, and no other, into `None`.
pub(super) fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Missing => Ok(None),
        outcome => outcome.map(Some),
    }
}
