//! A host's copy of one release's manifest and packs.
//!
//! It only saves downloads. Every file is checked when it is read, so none needs a flush, and a
//! failure to read or write one is no failure of the run.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use bytes::Bytes;
use rivet_catalog::Digest;

use crate::store::blocking;

#[derive(Clone)]
pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(super) async fn get(&self, digest: Digest) -> Option<Bytes> {
        let path = self.folder.join(digest.hex());
        let read = move || fs::read(path).ok().filter(|bytes| Digest::of(bytes) == digest);
        blocking(read).await.map(Bytes::from)
    }

    pub(super) async fn put(&self, digest: Digest, bytes: Bytes) {
        let folder = self.folder.clone();
        let write = move || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&bytes)?;
            file.persist(folder.join(digest.hex()))?;
            Ok(())
        };
        let _ = blocking(write).await;
    }

    pub(super) async fn keep_only(&self, digests: HashSet<Digest>) {
        let folder = self.folder.clone();
        blocking(move || {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let digest = entry.file_name().to_str().and_then(|name| name.parse().ok());
                if digest.is_some_and(|digest| !digests.contains(&digest)) {
                    let _ = fs::remove_file(entry.path());
                }
            }
        })
        .await;
    }
}
