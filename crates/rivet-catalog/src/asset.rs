//! Files that travel beside a catalog, named by their digests.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The bytes of one file of a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blob {
    /// Their SHA-256.
    pub digest: Digest,
    /// Their length.
    pub size: u64,
}

/// One file of an [`Asset::Folder`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FolderEntry {
    /// Relative to the folder, with no empty, `.` or `..` segment.
    pub path: String,
    /// The file's bytes.
    pub blob: Blob,
    /// Whether the file is executable in the site.
    pub executable: bool,
}

/// What `asset()` and `external_asset()` give.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Asset {
    /// A file of the release.
    File(Blob),
    /// A folder of the release: its files at every depth, sorted by path.
    Folder(Vec<FolderEntry>),
    /// An object outside the release, of unknown size.
    External {
        /// An `s3://`, `gs://` or `https://` address.
        uri: String,
        /// The SHA-256 that its bytes must have.
        digest: Digest,
    },
}

impl Asset {
    /// The digest of a single file, or `None` for a folder.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::File(Blob { digest, .. }) | Self::External { digest, .. } => Some(*digest),
            Self::Folder(_) => None,
        }
    }

    /// The release's files that this asset consists of.
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let (single, entries) = match self {
            Self::File(blob) => (Some(*blob), &[][..]),
            Self::Folder(entries) => (None, &entries[..]),
            Self::External { .. } => (None, &[][..]),
        };
        single.into_iter().chain(entries.iter().map(|entry| entry.blob))
    }
}
