//! Streaming a large object to Cloud Storage, in bounded memory.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use google_cloud_storage::streaming_source::{SizeHint, StreamingSource};
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use super::GcsStore;
use super::client::explain;
use crate::store::cloud::{self, PART, write_limit};
use crate::store::{Content, Progress};
use crate::{Error, ErrorKind, Result};

impl GcsStore {
    pub(super) async fn put_resumable(
        &self,
        key: &str,
        content: Content,
        progress: &Progress,
    ) -> Result<()> {
        let object = self.uri.object(key);
        let taken = Arc::new(Notify::new());
        let source = Source {
            size: content.size(),
            pieces: Mutex::new(cloud::pieces(content, PART)),
            progress: progress.clone(),
            taken: taken.clone(),
        };
        let storage = self.connection.storage().await?;
        let upload = storage.write_object(&self.bucket, self.path.name(key), source);
        // The upload as a whole may take any time, as long as it keeps asking for pieces.
        let stalled = async { while timeout(write_limit(PART), taken.notified()).await.is_ok() {} };
        tokio::select! {
            sent = Box::pin(upload.send_buffered()) => {
                sent.map(drop).map_err(|error| explain(&object, &error))
            }
            () = stalled => Err(Error::new(ErrorKind::Unavailable, object, "the upload stalled")),
        }
    }
}

struct Source {
    size: u64,
    /// The SDK wants a source that is `Sync`.
    pieces: Mutex<BoxStream<'static, Result<Bytes>>>,
    progress: Progress,
    taken: Arc<Notify>,
}

impl StreamingSource for Source {
    type Error = Error;

    async fn next(&mut self) -> Option<Result<Bytes>> {
        self.taken.notify_one();
        let piece = self.pieces.get_mut().next().await?;
        Some(piece.inspect(|piece| (self.progress)(piece.len() as u64)))
    }

    async fn size_hint(&self) -> Result<SizeHint> {
        Ok(SizeHint::with_exact(self.size))
    }
}
