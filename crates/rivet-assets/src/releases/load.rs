//! Reading a release into memory.

use std::collections::HashMap;
use std::sync::{Arc, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use rivet_catalog::{Blob, Digest};

use super::Releases;
use crate::manifest::{File, MAX_MANIFEST_BYTES, Manifest, Pack};
use crate::store::{blocking, in_parallel, reread};
use crate::{Error, ErrorKind, Release, Result, layout};

type Sources = HashMap<Blob, Arc<[u8]>>;

impl Releases {
    /// Reads a release's manifest and sources, and checks all of them.
    ///
    /// Files that a [`Release`] still in use already holds are shared with it, not fetched again.
    pub async fn load(&self, digest: Digest) -> Result<Arc<Release>> {
        let in_use: Vec<_> = self.loaded().iter().filter_map(Weak::upgrade).collect();
        if let Some(release) = in_use.iter().find(|release| release.digest() == digest) {
            return Ok(release.clone());
        }
        let mut sources = Sources::new();
        for release in &in_use {
            sources.extend(release.sources().map(|(file, bytes)| (file.blob(), bytes.clone())));
        }

        let (manifest, _) = self.manifest(digest).await?;
        let mut wanted = Vec::new();
        for Pack { blob, files } in manifest.packs() {
            let files: Vec<File> = files.iter().map(|&at| manifest.files[at].clone()).collect();
            if files.iter().any(|file| !sources.contains_key(&file.blob())) {
                wanted.push((blob, files));
            }
        }
        let fetched = in_parallel(wanted, |(pack, files)| self.unpack(pack, files)).await?;
        for (blob, bytes) in fetched.into_iter().flatten() {
            sources.entry(blob).or_insert(bytes);
        }
        if let Some(cache) = &self.cache {
            cache.keep_only(manifest.packs.iter().copied().chain([digest]).collect()).await;
        }

        let content = |file: &File| file.pack.and_then(|_| sources.get(&file.blob()).cloned());
        let contents = manifest.files.iter().map(content).collect();
        let release = Arc::new(Release::new(digest, manifest, contents));
        let mut loaded = self.loaded();
        loaded.retain(|release| release.strong_count() > 0);
        loaded.push(Arc::downgrade(&release));
        Ok(release)
    }

    /// A release's manifest, and the bytes that it was read from.
    pub(super) async fn manifest(&self, release: Digest) -> Result<(Manifest, Bytes)> {
        let key = layout::manifest_key(release);
        let object = self.name(&key);
        let json = match self.fetch(&key, release, MAX_MANIFEST_BYTES).await {
            Err(error) if error.kind() == ErrorKind::Missing => {
                let cause = "there is no such release: it was never published here, or was pruned";
                return Err(Error::new(ErrorKind::Missing, object, cause));
            }
            json => json?,
        };
        blocking(move || Ok((Manifest::decode(&object, &json)?, json))).await
    }

    async fn unpack(&self, pack: Blob, files: Vec<File>) -> Result<Sources> {
        let key = layout::pack_key(pack.digest);
        let (object, bytes) = (self.name(&key), self.fetch(&key, pack.digest, pack.size).await?);
        blocking(move || {
            let mut rest = &bytes[..];
            let mut take = |file: &File| {
                let content = rest.split_off(..file.size as usize);
                let content = content.filter(|content| Digest::of(content) == file.sha256);
                let wrong = || format!("it does not hold {:?} as its manifest says", file.path);
                Ok((file.blob(), content.ok_or_else(|| Error::corrupt(&object, wrong()))?.into()))
            };
            files.iter().map(&mut take).collect()
        })
        .await
    }

    async fn fetch(&self, key: &str, digest: Digest, limit: u64) -> Result<Bytes> {
        if let Some(cache) = &self.cache
            && let Some(bytes) = cache.get(digest).await
        {
            return Ok(bytes);
        }
        let read = || async { self.object(key).await?.verified(digest).bytes(limit).await };
        let bytes = reread(read).await?;
        if let Some(cache) = &self.cache {
            cache.put(digest, bytes.clone()).await;
        }
        Ok(bytes)
    }

    fn loaded(&self) -> MutexGuard<'_, Vec<Weak<Release>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
