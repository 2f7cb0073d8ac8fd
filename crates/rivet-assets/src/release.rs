//! A release in memory, as the compiler reads it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use rivet_catalog::{Blob, Digest, SourceTree, TreeError};

use crate::manifest::{File, Manifest};

/// A site's files as they were published. Small files are in memory, already verified, so reading
/// one never touches the store.
pub struct Release {
    digest: Digest,
    pub(crate) manifest: Manifest,
    /// For each file of the manifest, its bytes if it is in a pack.
    pub(crate) contents: Vec<Option<Arc<[u8]>>>,
    paths: Vec<String>,
    assets: HashMap<Digest, u64>,
}

impl Release {
    pub(crate) fn new(
        digest: Digest,
        manifest: Manifest,
        contents: Vec<Option<Arc<[u8]>>>,
    ) -> Self {
        let paths = manifest.files.iter().map(|file| file.path.clone()).collect();
        let assets = manifest.files.iter().filter(|file| file.is_asset());
        let assets = assets.map(|file| (file.sha256, file.size)).collect();
        Self { digest, manifest, contents, paths, assets }
    }

    /// The digest that names the release.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The size of one of the release's assets. Code, data and tests are not assets.
    pub fn asset_size(&self, asset: Digest) -> Option<u64> {
        self.assets.get(&asset).copied()
    }

    /// Every asset, once each, in no particular order.
    pub fn assets(&self) -> impl Iterator<Item = Blob> {
        self.assets.iter().map(|(&digest, &size)| Blob { digest, size })
    }

    /// The version requirement of each plugin that the release needs, by name.
    pub fn plugins(&self) -> &BTreeMap<String, String> {
        &self.manifest.plugins
    }

    /// The files that are in memory.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&File, &Arc<[u8]>)> {
        let files = self.manifest.files.iter().zip(&self.contents);
        files.filter_map(|(file, content)| Some((file, content.as_ref()?)))
    }

    fn place(&self, path: &str) -> Result<usize, TreeError> {
        self.position(path).ok_or_else(|| TreeError::NotFound(path.into()))
    }
}

impl SourceTree for Release {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, TreeError> {
        self.contents[self.place(path)?].clone().ok_or_else(|| TreeError::TooLarge(path.into()))
    }

    fn blob(&self, path: &str) -> Result<Blob, TreeError> {
        Ok(self.manifest.files[self.place(path)?].blob())
    }

    fn is_executable(&self, path: &str) -> bool {
        self.position(path).is_some_and(|place| self.manifest.files[place].executable)
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Release({})", self.digest)
    }
}
