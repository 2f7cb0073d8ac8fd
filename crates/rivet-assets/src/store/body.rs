//! An object's bytes as they arrive.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use rivet_catalog::{Digest, Hasher};

use crate::{Error, Result};

/// A stream of an object's bytes.
pub struct Body {
    object: String,
    size: Option<u64>,
    chunks: BoxStream<'static, Result<Bytes>>,
}

impl Body {
    /// The bytes of the object that errors should call `object`.
    pub fn new(
        object: String,
        size: Option<u64>,
        chunks: impl Stream<Item = Result<Bytes>> + Send + 'static,
    ) -> Self {
        Self { object, size, chunks: chunks.fuse().boxed() }
    }

    /// The number of bytes to come, where it is known. It is for any asset of a release.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Fails the stream as soon as it is known to be longer than `limit`.
    pub(crate) fn capped(self, limit: u64) -> Self {
        let Self { object, size, chunks } = self;
        let too_large = Error::corrupt(&object, format!("it is larger than {limit} bytes"));
        if size.is_some_and(|size| size > limit) {
            return Self::new(object, size, stream::iter([Err(too_large)]));
        }
        let mut left = limit;
        let chunks = chunks.map(move |chunk| {
            let chunk = chunk?;
            left = left.checked_sub(chunk.len() as u64).ok_or_else(|| too_large.clone())?;
            Ok(chunk)
        });
        Self::new(object, size, chunks)
    }

    /// Fails the stream unless its bytes have this digest. The last piece is held back until
    /// that is known, so that no reader ever has the whole of a wrong object.
    pub(crate) fn verified(self, digest: Digest) -> Self {
        let (object, size) = (self.object.clone(), self.size);
        let start = Some((self, Hasher::new(), None));
        let chunks = stream::try_unfold(start, move |state| async move {
            let Some((mut body, mut hasher, mut held)) = state else { return Ok(None) };
            while let Some(chunk) = body.try_next().await? {
                hasher.update(&chunk);
                if !chunk.is_empty()
                    && let Some(earlier) = held.replace(chunk)
                {
                    return Ok(Some((earlier, Some((body, hasher, held)))));
                }
            }
            let found = hasher.finish();
            if found != digest {
                let cause = format!("its digest is {found}, but should be {digest}");
                return Err(Error::corrupt(&body.object, cause));
            }
            Ok(held.map(|last| (last, None)))
        });
        Self::new(object, size, chunks)
    }

    /// Fails the stream unless it is exactly the object with this digest and size.
    pub(crate) fn exactly(self, digest: Digest, size: u64) -> Self {
        Self { size: Some(size), ..self.capped(size).verified(digest) }
    }

    /// Gathers the whole object, which may be at most `limit` bytes.
    pub async fn bytes(self, limit: u64) -> Result<Bytes> {
        let mut all = Vec::with_capacity(self.size.unwrap_or(0).min(limit).min(4 << 20) as usize);
        let mut body = self.capped(limit);
        while let Some(chunk) = body.try_next().await? {
            all.extend_from_slice(&chunk);
        }
        Ok(all.into())
    }
}

impl Stream for Body {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.chunks.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Body({})", self.object)
    }
}
