//! The list of a release's files. Its digest is the release's.

use std::collections::BTreeMap;

use rivet_catalog::{Blob, Digest, MAX_SOURCE_BYTES, is_source_only};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, layout};

/// Room for about 400,000 files.
pub(crate) const MAX_MANIFEST_BYTES: u64 = 64 << 20;
/// The most that a release's sources may come to, since they are held in memory.
pub(crate) const MAX_TOTAL_SOURCE_BYTES: u64 = 1 << 30;

/// It holds no time or author, so that equal sites are one release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    /// The version requirement of each plugin that the site needs, by name.
    pub(crate) plugins: BTreeMap<String, String>,
    /// The objects under `sources/`. Each is its files' bytes, joined in the order of `files`.
    pub(crate) packs: Vec<Digest>,
    /// Sorted by path.
    pub(crate) files: Vec<File>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) sha256: Digest,
    pub(crate) size: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) executable: bool,
    /// Its place in `packs`, unless it is too large for the compiler to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pack: Option<usize>,
}

impl File {
    pub(crate) fn blob(&self) -> Blob {
        Blob { digest: self.sha256, size: self.size }
    }

    /// Whether it is under `assets/`, where hosts can download it.
    pub(crate) fn is_asset(&self) -> bool {
        !is_source_only(&self.path)
    }
}

/// One object under `sources/`.
pub(crate) struct Pack {
    pub(crate) blob: Blob,
    /// Places in the manifest's `files`.
    pub(crate) files: Vec<usize>,
}

impl Manifest {
    pub(crate) fn decode(object: &str, json: &[u8]) -> Result<Self> {
        let manifest: Self = layout::decode(object, json)?;
        manifest.check().map_err(|cause| Error::corrupt(object, cause))?;
        Ok(manifest)
    }

    fn check(&self) -> Result<(), String> {
        let mut sources = 0;
        for File { path, size, pack, .. } in &self.files {
            if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return Err(format!("the path {path:?} leaves the release"));
            }
            if let Some(pack) = pack {
                if *pack >= self.packs.len() || *size > MAX_SOURCE_BYTES {
                    return Err(format!("{path:?} cannot be in pack {pack}"));
                }
                sources += size;
            }
        }
        if let Some(pair) = self.files.windows(2).find(|pair| pair[0].path >= pair[1].path) {
            return Err(format!("the path {:?} is repeated or out of order", pair[1].path));
        }
        if sources > MAX_TOTAL_SOURCE_BYTES {
            return Err(format!("its sources exceed {} MiB", MAX_TOTAL_SOURCE_BYTES >> 20));
        }
        Ok(())
    }

    pub(crate) fn packs(&self) -> Vec<Pack> {
        let empty = |&digest| Pack { blob: Blob { digest, size: 0 }, files: Vec::new() };
        let mut packs: Vec<Pack> = self.packs.iter().map(empty).collect();
        for (place, file) in self.files.iter().enumerate() {
            if let Some(pack) = file.pack {
                packs[pack].blob.size += file.size;
                packs[pack].files.push(place);
            }
        }
        packs
    }

    /// The size of every pack and asset that the release needs, by key.
    pub(crate) fn objects(&self) -> BTreeMap<String, u64> {
        let packs = self.packs().into_iter();
        let packs = packs.map(|Pack { blob, .. }| (layout::pack_key(blob.digest), blob.size));
        let assets = self.files.iter().filter(|file| file.is_asset());
        packs.chain(assets.map(|file| (layout::asset_key(file.sha256), file.size))).collect()
    }
}
