//! The three stores, sites to publish, and a store that tests can watch and interrupt.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::SignedDuration;
use rivet_assets::store::{Content, Entry, Progress, Upload, Version, no_progress};
use rivet_assets::{
    Body, Credentials, Downloader, PruneOptions, PublishOptions, Releases, Result, Snapshot,
    SourceConfig, Store, StoreUri,
};
use rivet_catalog::{Digest, Environment, FolderTree};
use rivet_protocol::AssetLocation;
use rivet_testkit::{GcsServer, Minio, TestFolder};

pub(crate) enum Service {
    Folder(TestFolder),
    Gcs(GcsServer),
    Minio { _server: Minio },
}

/// An empty store.
pub(crate) struct Backend {
    pub(crate) service: Service,
    pub(crate) config: SourceConfig,
    pub(crate) credentials: Credentials,
}

impl Backend {
    pub(crate) fn folder() -> Self {
        let folder = TestFolder::new();
        let config = SourceConfig::new(StoreUri::folder(folder.folder("my store")));
        Self { service: Service::Folder(folder), config, credentials: Credentials::default() }
    }

    pub(crate) fn gcs() -> Self {
        let server = GcsServer::start();
        Self {
            config: cloud(&format!("gs://{}/my site+1", GcsServer::BUCKET), &server.endpoint()),
            credentials: Credentials::ServiceAccountKey(server.key_json().into()),
            service: Service::Gcs(server),
        }
    }

    pub(crate) fn minio() -> Self {
        let minio = Minio::start();
        Self {
            config: cloud(&format!("s3://{}/my site+1", Minio::BUCKET), &minio.endpoint()),
            credentials: access_key(Minio::SECRET),
            service: Service::Minio { _server: minio },
        }
    }

    /// A new client, which remembers nothing.
    pub(crate) fn releases(&self) -> Releases {
        Releases::open_with(&self.config, &self.credentials).unwrap()
    }

    pub(crate) fn store(&self) -> Arc<dyn Store> {
        self.releases().store().clone()
    }

    pub(crate) fn gcs_server(&self) -> &GcsServer {
        let Service::Gcs(server) = &self.service else { panic!("the store is not on GCS") };
        server
    }

    /// Publishes a site of these files to `production`.
    pub(crate) async fn deploy(&self, files: &[(&str, &str)]) -> Digest {
        deploy(&self.releases(), &Site::of(files).snapshot()).await.unwrap()
    }

    pub(crate) async fn live(&self) -> Digest {
        self.releases().existing_pointer(&production()).await.unwrap().live()
    }

    /// Reads all of a release, assets included.
    pub(crate) async fn verify(&self, release: Digest) -> Result<()> {
        let releases = self.releases();
        releases.verify_assets(&*releases.load(release).await?, &no_progress()).await
    }

    pub(crate) async fn put(&self, key: &str, bytes: impl Into<Bytes>) {
        self.store().put(upload(key, bytes), &no_progress()).await.unwrap();
    }

    pub(crate) async fn keys(&self, folder: &str) -> Vec<String> {
        let entries = self.store().list(folder).await.unwrap();
        let mut keys: Vec<_> = entries.into_iter().map(|entry| entry.key).collect();
        keys.sort();
        keys
    }

    /// Lets every signed URL of this lifetime expire.
    pub(crate) async fn outlive(&self, lifetime: Duration) {
        let past = lifetime + Duration::from_secs(1);
        match &self.service {
            Service::Gcs(server) => server.advance(past),
            _ => tokio::time::sleep(past).await,
        }
    }
}

pub(crate) fn cloud(uri: &str, endpoint: &str) -> SourceConfig {
    let endpoint = Some(endpoint.parse().unwrap());
    SourceConfig { endpoint, ..SourceConfig::new(uri.parse().unwrap()) }
}

pub(crate) fn access_key(secret: &str) -> Credentials {
    Credentials::AccessKey { id: Minio::KEY_ID.into(), secret: secret.into() }
}

pub(crate) fn production() -> Environment {
    Environment::default()
}

pub(crate) fn upload(key: &str, bytes: impl Into<Bytes>) -> Upload {
    Upload { key: key.into(), content: Content::Bytes(bytes.into()) }
}

pub(crate) fn asset_key(content: impl AsRef<[u8]>) -> String {
    format!("assets/{}", Digest::of(content).hex())
}

pub(crate) async fn deploy(releases: &Releases, snapshot: &Snapshot) -> Result<Digest> {
    let deployed = releases.deploy(snapshot, &production(), &PublishOptions::default()).await;
    Ok(deployed?.0.digest)
}

/// A prune for which nothing is recent.
pub(crate) fn ruthless(keep: usize) -> PruneOptions {
    PruneOptions { keep, grace: SignedDuration::from_hours(-1), dry_run: false }
}

/// Seeded bytes that differ all the way through.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut block = vec![0; 65_521];
    fastrand::Rng::with_seed(7).fill(&mut block);
    let mut bytes = block.repeat(length.div_ceil(block.len()));
    bytes.truncate(length);
    bytes
}

/// A downloader whose only way into a store is these credentials.
pub(crate) fn downloader(credentials: &Credentials) -> Downloader {
    let http = rivet_http::Client::builder().allow_http().build().unwrap();
    Downloader::with(http, credentials.clone())
}

/// Fetches what should be `content`, into a file that held something longer.
pub(crate) async fn fetch(
    downloader: &Downloader,
    location: &AssetLocation,
    content: &str,
) -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content.repeat(2)).unwrap();
    let size = Some(content.len() as u64);
    downloader.fetch(location, Digest::of(content), size, file.as_file()).await?;
    assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
    Ok(())
}

pub(crate) struct Site(pub(crate) TestFolder);

impl Site {
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let folder = TestFolder::new();
        for (path, content) in files {
            folder.write(path, content);
        }
        Self(folder)
    }

    pub(crate) fn read(&self) -> Result<Snapshot> {
        Snapshot::of(&FolderTree::open(&self.0).unwrap())
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.read().unwrap()
    }
}

type Hook = Box<dyn FnMut(&str) -> BoxFuture<'static, Result<()>> + Send>;

/// A real store that records each call, such as `put assets/…`, and runs a hook before it.
pub(crate) struct Watched {
    inner: Arc<dyn Store>,
    calls: Mutex<Vec<String>>,
    hook: Mutex<Hook>,
}

impl Watched {
    pub(crate) fn new(backend: &Backend) -> (Arc<Self>, Releases) {
        Self::with(backend, |_| async { Ok(()) }.boxed())
    }

    /// A swap also calls the hook afterwards, as `swapped KEY`.
    pub(crate) fn with(
        backend: &Backend,
        hook: impl FnMut(&str) -> BoxFuture<'static, Result<()>> + Send + 'static,
    ) -> (Arc<Self>, Releases) {
        let hook = Mutex::new(Box::new(hook) as Hook);
        let watched = Arc::new(Self { inner: backend.store(), calls: Mutex::default(), hook });
        (watched.clone(), Releases::new(watched))
    }

    /// Counts the calls that start with `prefix`, and forgets them.
    pub(crate) fn take(&self, prefix: &str) -> usize {
        self.calls.lock().unwrap().extract_if(.., |call| call.starts_with(prefix)).count()
    }

    async fn enter(&self, verb: &str, key: &str) -> Result<()> {
        let call = format!("{verb} {key}");
        let hook = (self.hook.lock().unwrap())(&call);
        self.calls.lock().unwrap().push(call);
        hook.await
    }
}

#[async_trait]
impl Store for Watched {
    fn uri(&self) -> &StoreUri {
        self.inner.uri()
    }

    async fn get(&self, key: &str) -> Result<Option<Body>> {
        self.enter("get", key).await?;
        self.inner.get(key).await
    }

    async fn get_versioned(&self, key: &str, limit: u64) -> Result<Option<(Bytes, Version)>> {
        self.enter("get", key).await?;
        self.inner.get_versioned(key, limit).await
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        self.enter("stat", key).await?;
        self.inner.stat(key).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.enter("list", folder).await?;
        self.inner.list(folder).await
    }

    async fn put(&self, upload: Upload, progress: &Progress) -> Result<()> {
        self.enter("put", &upload.key).await?;
        self.inner.put(upload, progress).await
    }

    async fn swap(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<()> {
        self.enter("swap", key).await?;
        self.inner.swap(key, bytes, expected).await?;
        self.enter("swapped", key).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.enter("delete", key).await?;
        self.inner.delete(key).await
    }
}
