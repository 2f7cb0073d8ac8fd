//! How a catalog's assets reach its host: from the service, from the store, or by signed URL.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rivet_assets::{Body, Release};
use rivet_catalog::{Asset, Digest, Hasher};
use rivet_config::Error;
use rivet_protocol::{AssetLocation, AssetLocations, ErrorCode};

use crate::api::Failure;
use crate::config::Config;
use crate::library::Library;

const DEFAULT_TTL_SECS: u64 = 900;
const MAX_TTL_SECS: u64 = 3600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// The store is a folder, which hosts cannot reach.
    Service,
    /// Hosts read the bucket with credentials of their own.
    Store,
    /// Hosts read the bucket through URLs that last this long.
    Signed(Duration),
}

impl Delivery {
    pub(crate) fn new(config: &Config) -> Result<Self, Error> {
        let ttl = match &config.signed_asset_ttl_secs {
            None => DEFAULT_TTL_SECS,
            Some(ttl) if (1..=MAX_TTL_SECS).contains(ttl) => **ttl,
            Some(ttl) => {
                return Err(
                    ttl.error(format!("`signed_asset_ttl_secs` is from 1 to {MAX_TTL_SECS}"))
                );
            }
        };
        match (*config.signed_assets, config.source.uri.is_folder()) {
            (false, true) => Ok(Self::Service),
            (false, false) => Ok(Self::Store),
            (true, false) => Ok(Self::Signed(Duration::from_secs(ttl))),
            (true, true) => Err(config
                .signed_assets
                .error("`signed_assets` needs an s3:// or gs:// source")
                .help("remove it: from a folder, the service delivers assets itself")),
        }
    }

    /// Why a catalog with these assets cannot be delivered, if it cannot.
    pub(crate) fn refusal(self, assets: &AssetList) -> Option<&'static str> {
        let allows_external = !matches!(self, Self::Signed(_));
        (assets.has_external() && !allows_external).then_some(
            "`external_asset` cannot be used with `signed_assets`: \
             the service signs only the release's own files",
        )
    }

    /// Where a host can fetch each asset, from now.
    pub(crate) async fn locate(
        self,
        library: &Library,
        list: &AssetList,
    ) -> Result<AssetLocations, Failure> {
        let store = library.store();
        let mut locations: AssetLocations = match self {
            Self::Signed(ttl) if !list.own.is_empty() => {
                let release = release_of(library, list).await?;
                let signed = store.sign_assets(&release, &list.own, ttl).await;
                signed.map_err(|error| unavailable("the service cannot sign asset URLs", error))?
            }
            _ => list.own.iter().map(|&digest| (digest, store.locate(digest))).collect(),
        };
        for (digest, uri) in &list.external {
            let external =
                || AssetLocation::Store { uri: uri.clone(), endpoint: None, region: None };
            locations.entry(*digest).or_insert_with(external);
        }
        Ok(locations)
    }

    /// The bytes of one asset of `list`, which fail before their end if they are not what they should be.
    pub(crate) async fn open(
        self,
        library: &Library,
        list: &AssetList,
        digest: Digest,
    ) -> Result<Body, Failure> {
        if self != Self::Service {
            return Err(Failure::new(
                ErrorCode::NotFound,
                "assets come from the store, not the service",
            ));
        }
        if list.own.binary_search(&digest).is_err() {
            return Err(Failure::new(
                ErrorCode::Forbidden,
                "the asset is not in the ticket's catalog",
            ));
        }
        let release = release_of(library, list).await?;
        let opened = library.store().open_asset(&release, digest).await;
        opened.map_err(|error| unavailable("the asset cannot be read", error))
    }
}

async fn release_of(library: &Library, list: &AssetList) -> Result<Arc<Release>, Failure> {
    let release = library.release(list.release).await;
    release.map_err(|error| unavailable("the catalog's release cannot be loaded", error))
}

fn unavailable(message: &str, cause: rivet_assets::Error) -> Failure {
    Failure::new(ErrorCode::Unavailable, message).because(cause)
}

/// The assets of one catalog, each once.
pub(crate) struct AssetList {
    id: Digest,
    release: Digest,
    /// Files of the release, sorted.
    own: Box<[Digest]>,
    external: BTreeMap<Digest, String>,
}

impl AssetList {
    pub(crate) fn new<'a>(release: Digest, assets: impl IntoIterator<Item = &'a Asset>) -> Self {
        let (mut own, mut external) = (Vec::new(), BTreeMap::new());
        for asset in assets {
            own.extend(asset.blobs().map(|blob| blob.digest));
            if let Asset::External { uri, digest } = asset {
                external.insert(*digest, uri.clone());
            }
        }
        own.sort_unstable();
        own.dedup();

        let mut id = Hasher::new();
        id.update(release.as_bytes());
        id.update(own.len().to_le_bytes());
        own.iter().for_each(|digest| id.update(digest.as_bytes()));
        for (digest, uri) in &external {
            id.update(digest.as_bytes());
            id.field(uri);
        }
        Self { id: id.finish(), release, own: own.into(), external }
    }

    /// Equal for equal lists.
    pub(crate) fn id(&self) -> Digest {
        self.id
    }

    pub(crate) fn release(&self) -> Digest {
        self.release
    }

    pub(crate) fn has_external(&self) -> bool {
        !self.external.is_empty()
    }

    /// About how many bytes it takes.
    pub(crate) fn weight(&self) -> usize {
        let external = self.external.values().map(|uri| size_of::<(Digest, String)>() + uri.len());
        2 * size_of::<Self>() + size_of_val(&*self.own) + external.sum::<usize>()
    }
}
