//! The releases in one store. This file finds them and their assets; its modules do the rest.

mod cache;
mod load;
mod notice;
mod promote;
mod prune;
mod publish;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{cmp, fmt};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use rivet_catalog::{Blob, Digest, Environment};
use rivet_protocol::{AssetLocation, AssetLocations};

use self::cache::Cache;
pub use self::promote::Moved;
pub use self::prune::{PruneOptions, Pruned};
pub use self::publish::{PublishOptions, Published, Watcher};
use crate::store::{self, Body, Store, Version, in_parallel, reread};
use crate::{Credentials, Error, ErrorKind, Pointer, Release, Result, SourceConfig, layout};

/// Many times the size of a pointer with a full history.
const MAX_POINTER_BYTES: u64 = 1 << 20;

/// A release store. Clones share its connections.
#[derive(Clone)]
pub struct Releases {
    store: Arc<dyn Store>,
    config: SourceConfig,
    loaded: Arc<Mutex<Vec<Weak<Release>>>>,
    cache: Option<Cache>,
}

/// A release in a listing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredRelease {
    /// Its digest.
    pub digest: Digest,
    /// When it was last published or promoted, to within a day.
    pub uploaded: Timestamp,
}

impl Releases {
    /// Opens the configured store, with the cloud's usual credentials. Nothing is contacted yet.
    pub fn open(config: &SourceConfig) -> Result<Self> {
        Self::open_with(config, &Credentials::Ambient)
    }

    /// Opens the configured store with these credentials.
    pub fn open_with(config: &SourceConfig, credentials: &Credentials) -> Result<Self> {
        Ok(Self { config: config.clone(), ..Self::new(store::open(config, credentials)?) })
    }

    /// The releases in any implementation of [`Store`].
    pub fn new(store: Arc<dyn Store>) -> Self {
        let config = SourceConfig::new(store.uri().clone());
        Self { store, config, loaded: Arc::default(), cache: None }
    }

    /// Keeps the sources of the last release loaded in `folder`, which must be for this alone, so
    /// that the next process fetches only what changed.
    #[must_use]
    pub fn with_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(Cache::new(folder.into())), ..self }
    }

    /// The store itself.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// An environment's pointer, or `None` if nothing was ever published to it. One request.
    pub async fn pointer(&self, environment: &Environment) -> Result<Option<Pointer>> {
        Ok(self.versioned_pointer(environment).await?.map(|(pointer, _)| pointer))
    }

    /// The pointer of an environment that has to exist.
    pub async fn existing_pointer(&self, environment: &Environment) -> Result<Pointer> {
        self.pointer(environment).await?.ok_or_else(|| self.no_environment(environment))
    }

    /// Every environment that has a pointer, by name.
    pub async fn environments(&self) -> Result<Vec<Environment>> {
        let entries = self.store.list(layout::ENVIRONMENTS).await?;
        let mut names: Vec<_> =
            entries.iter().filter_map(|entry| layout::environment_of(&entry.key)).collect();
        names.sort();
        Ok(names)
    }

    /// Every release, latest first.
    pub async fn list(&self) -> Result<Vec<StoredRelease>> {
        let entries = self.store.list(layout::RELEASES).await?.into_iter();
        let mut releases: Vec<_> = entries
            .filter_map(|entry| {
                let digest = layout::release_of(&entry.key)?;
                Some(StoredRelease { digest, uploaded: entry.modified })
            })
            .collect();
        releases.sort_by_key(|release| (cmp::Reverse(release.uploaded), release.digest));
        Ok(releases)
    }

    /// The release that `text` names: a digest, or at least its first six digits.
    pub async fn resolve(&self, text: &str) -> Result<Digest> {
        let text = text.trim();
        if let Ok(digest) = text.parse() {
            return Ok(digest);
        }
        let digits = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
        if digits.len() < 6 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            let cause = "a release is named by its digest, or at least six of its first digits";
            return Err(Error::invalid(format_args!("{text:?}"), cause));
        }
        let mut matches = self.list().await?;
        matches.retain(|release| release.digest.hex().starts_with(&digits));
        let (kind, cause) = match matches[..] {
            [only] => return Ok(only.digest),
            [] => (ErrorKind::Missing, format!("no release starts with {digits}")),
            _ => (ErrorKind::Invalid, format!("{} releases start with {digits}", matches.len())),
        };
        Err(Error::new(kind, self.store.uri(), cause))
    }

    /// Streams one of a release's assets. If its bytes are wrong, the stream fails before its end.
    pub async fn open_asset(&self, release: &Release, asset: Digest) -> Result<Body> {
        let size = self.own_asset(release, asset)?;
        Ok(self.object(&layout::asset_key(asset)).await?.exactly(asset, size))
    }

    /// Downloads all of a release's assets and checks each. `progress` hears of the bytes.
    pub async fn verify_assets(&self, release: &Release, progress: &store::Progress) -> Result<()> {
        let verify = |Blob { digest, size }| async move {
            reread(|| async move {
                self.open_asset(release, digest).await?.try_for_each(|_| async { Ok(()) }).await
            })
            .await?;
            progress(size);
            Ok(())
        };
        in_parallel(release.assets().collect(), verify).await.map(drop)
    }

    /// Where a host that has no signed URL gets an asset: from the service if the store is a
    /// folder, and otherwise from the store, with its own credentials.
    pub fn locate(&self, asset: Digest) -> AssetLocation {
        if self.config.uri.is_folder() {
            AssetLocation::Service
        } else {
            self.asset_location(asset)
        }
    }

    /// An asset's place in the store, for a [`Downloader`](crate::Downloader) that can reach it.
    pub fn asset_location(&self, asset: Digest) -> AssetLocation {
        AssetLocation::Store {
            uri: self.config.uri.object(&layout::asset_key(asset)),
            endpoint: self.config.endpoint.as_ref().map(|endpoint| endpoint.as_str().to_owned()),
            region: self.config.region.clone(),
        }
    }

    /// Signs a URL for each of these assets. Nothing is signed unless all are the release's own.
    pub async fn sign_assets(
        &self,
        release: &Release,
        assets: &[Digest],
        lifetime: Duration,
    ) -> Result<AssetLocations> {
        let no_signer = || Error::invalid(self.store.uri(), "a folder cannot sign URLs");
        let signer = self.store.signer().ok_or_else(no_signer)?;
        for &asset in assets {
            self.own_asset(release, asset)?;
        }
        let sign = |asset| async move {
            let url = signer.sign(&layout::asset_key(asset), lifetime).await?;
            Ok((asset, AssetLocation::Signed { url }))
        };
        Ok(in_parallel(assets.to_vec(), sign).await?.into_iter().collect())
    }

    fn own_asset(&self, release: &Release, asset: Digest) -> Result<u64> {
        release.asset_size(asset).ok_or_else(|| {
            let cause = format!("it is not an asset of release {}", release.digest().short());
            Error::invalid(self.name(&layout::asset_key(asset)), cause)
        })
    }

    async fn versioned_pointer(
        &self,
        environment: &Environment,
    ) -> Result<Option<(Pointer, Version)>> {
        let key = layout::pointer_key(environment);
        let found = reread(|| self.store.get_versioned(&key, MAX_POINTER_BYTES)).await?;
        let Some((json, version)) = found else { return Ok(None) };
        Ok(Some((layout::decode(&self.name(&key), &json)?, version)))
    }

    fn no_environment(&self, environment: &Environment) -> Error {
        let cause = format!("nothing has been published to the environment `{environment}`");
        Error::new(ErrorKind::Missing, self.store.uri(), cause)
    }

    /// Opens an object that has to exist.
    async fn object(&self, key: &str) -> Result<Body> {
        self.store.get(key).await?.ok_or_else(|| Error::missing(self.name(key)))
    }

    /// What errors call the object at `key`.
    fn name(&self, key: &str) -> String {
        self.store.uri().object(key)
    }
}

impl fmt::Debug for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Releases({})", self.store.uri())
    }
}
