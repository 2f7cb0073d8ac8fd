//! The contract that a folder, S3 and GCS all meet.

mod body;
#[cfg(any(feature = "s3", feature = "gcs"))]
mod cloud;
mod content;
mod folder;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "s3")]
mod s3;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rivet_protocol::SignedUrl;

pub use self::body::Body;
pub use self::content::{Content, Upload};
use crate::retry::retry;
use crate::{Credentials, Error, ErrorKind, Result, SourceConfig, StoreUri};

/// Small requests in flight at once: enough to hide a distant store's latency.
pub(crate) const PARALLEL_REQUESTS: usize = 32;
/// Uploads past this size are bound by bandwidth and memory rather than latency.
const LARGE_UPLOAD: u64 = 1 << 20;
const PARALLEL_LARGE_UPLOADS: usize = 3;

/// Objects under keys such as `assets/0a1b…`, with strongly consistent reads and listings.
///
/// A missing bucket or a refusal is always an error, and never reads as a missing object.
#[async_trait]
pub trait Store: Send + Sync {
    /// Where the store is.
    fn uri(&self) -> &StoreUri;

    /// Opens an object, if it exists.
    async fn get(&self, key: &str) -> Result<Option<Body>>;

    /// Reads a small object with its version, for [`Store::swap`].
    async fn get_versioned(&self, key: &str, limit: u64) -> Result<Option<(Bytes, Version)>>;

    /// Describes an object, if it exists.
    async fn stat(&self, key: &str) -> Result<Option<Entry>>;

    /// Every object directly in `folder`, which ends in a slash, in no particular order.
    async fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// Writes an object, replacing any other. It appears whole and durable, or not at all.
    async fn put(&self, upload: Upload, progress: &Progress) -> Result<()>;

    /// Writes many objects as [`Store::put`] does, in no particular order.
    async fn put_all(&self, uploads: Vec<Upload>, progress: &Progress) -> Result<()> {
        let send = |uploads: Vec<Upload>, parallel: usize| {
            let sent = stream::iter(uploads).map(|upload| self.put(upload, progress));
            sent.buffer_unordered(parallel).try_collect::<()>().boxed()
        };
        let is_large = |upload: &Upload| upload.content.size() > LARGE_UPLOAD;
        let (large, small) = uploads.into_iter().partition(is_large);
        tokio::try_join!(send(large, PARALLEL_LARGE_UPLOADS), send(small, PARALLEL_REQUESTS))?;
        Ok(())
    }

    /// Writes an object only if it is at the `expected` version, or with `None` only if it is
    /// absent. Otherwise the error is a [`ErrorKind::Conflict`], which a retried request can also
    /// get from its own first attempt: read the object to learn which.
    async fn swap(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<()>;

    /// Removes an object. Removing one that does not exist succeeds.
    async fn delete(&self, key: &str) -> Result<()>;

    /// The store's signer, unless it is a folder.
    fn signer(&self) -> Option<&dyn UrlSigner> {
        None
    }
}

/// Makes URLs with which anyone can download one object for a while.
#[async_trait]
pub trait UrlSigner: Send + Sync {
    /// Signs a `GET` of `key`.
    async fn sign(&self, key: &str, lifetime: Duration) -> Result<SignedUrl>;
}

/// Changes whenever an object's bytes do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version(String);

/// An object in a listing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its key.
    pub key: String,
    /// Its size in bytes.
    pub size: u64,
    /// When it was last written.
    pub modified: Timestamp,
}

/// Hears of each run of bytes that has been sent.
pub type Progress = Arc<dyn Fn(u64) + Send + Sync>;

/// A [`Progress`] that tells no one.
pub fn no_progress() -> Progress {
    Arc::new(|_| {})
}

/// Opens the configured store. Nothing is contacted, and no SDK set up, until it is first used.
pub fn open(config: &SourceConfig, credentials: &Credentials) -> Result<Arc<dyn Store>> {
    config.check().map_err(|why| Error::invalid(&config.uri, why))?;
    match (&config.uri, credentials) {
        (StoreUri::Folder(root), _) => Ok(Arc::new(folder::FolderStore::new(root))),
        #[cfg(feature = "s3")]
        (StoreUri::S3(path), _) => Ok(Arc::new(s3::S3Store::new(path, config, credentials))),
        #[cfg(feature = "gcs")]
        (StoreUri::Gcs(path), _) => Ok(Arc::new(gcs::GcsStore::new(path, config, credentials)?)),
        #[cfg(not(feature = "s3"))]
        (StoreUri::S3(_), _) => Err(Error::invalid(&config.uri, "built without the `s3` feature")),
        #[cfg(not(feature = "gcs"))]
        (StoreUri::Gcs(_), _) => {
            Err(Error::invalid(&config.uri, "built without the `gcs` feature"))
        }
    }
}

/// Repeats a read whose body broke off. The SDKs retry a request only until its body begins.
pub(crate) async fn reread<T, F: Future<Output = Result<T>>>(read: impl FnMut() -> F) -> Result<T> {
    retry(3, |error| error.kind() == ErrorKind::Interrupted, read).await
}

/// Runs `job` on each item, [`PARALLEL_REQUESTS`] at a time, and stops at the first failure.
pub(crate) async fn in_parallel<I, T, F: Future<Output = Result<T>>>(
    items: Vec<I>,
    job: impl FnMut(I) -> F,
) -> Result<Vec<T>> {
    stream::iter(items).map(job).buffered(PARALLEL_REQUESTS).try_collect().await
}

/// Runs file-system or hashing work off the runtime's threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
