//! Getting a catalog's assets onto the host, verified, before anything is changed.

mod cache;
mod download;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use rivet_catalog::{Asset, Catalog, Data, Digest};
use rivet_resources::Assets;

pub(crate) use self::cache::Cache;
pub(crate) use self::download::{Grant, download};
use crate::Error;

/// Assets by digest.
pub(crate) type Wants<'a> = BTreeMap<Digest, Want<'a>>;

/// One file that a catalog needs.
#[derive(Clone, Copy)]
pub(crate) struct Want<'a> {
    /// Known for the files of a release.
    pub(crate) size: Option<u64>,
    /// Where it is, for one outside the release.
    pub(crate) external: Option<&'a str>,
    /// The first resource that needs it.
    address: &'a str,
}

impl Want<'_> {
    /// Says which asset `cause` is about.
    pub(crate) fn blame(&self, cause: Error) -> Error {
        Error::Asset { name: self.address.to_owned(), cause: Box::new(cause) }
    }
}

/// Every file that `catalog` needs, once.
pub(crate) fn wanted(catalog: &Catalog) -> Wants<'_> {
    let mut wants = Wants::new();
    for resource in catalog.resources() {
        let want = Want { size: None, external: None, address: &resource.address };
        for (_, value) in resource.attributes.iter() {
            let Data::Asset(asset) = value else { continue };
            if let Asset::External { uri, digest } = &**asset {
                wants.entry(*digest).or_insert(Want { external: Some(uri), ..want });
            }
            for blob in asset.blobs() {
                wants.entry(blob.digest).or_insert(Want { size: Some(blob.size), ..want });
            }
        }
    }
    wants
}

/// The verified files of one catalog: in the cache, or where a local site keeps them.
#[derive(Debug, Default)]
pub(crate) struct AssetFiles {
    pub(crate) site: HashMap<Digest, PathBuf>,
    pub(crate) cache: Option<Cache>,
}

impl From<Cache> for AssetFiles {
    fn from(cache: Cache) -> Self {
        Self { site: HashMap::new(), cache: Some(cache) }
    }
}

impl Assets for AssetFiles {
    fn open(&self, digest: &Digest) -> io::Result<File> {
        match (self.site.get(digest), &self.cache) {
            (Some(path), _) => File::open(path),
            (None, Some(cache)) => File::open(cache.path(digest)),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}
