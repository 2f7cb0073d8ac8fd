//! Uploading a release: its packs and assets first, then the manifest that names them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use rivet_catalog::{Digest, Environment};

use super::Releases;
use crate::store::{Content, PARALLEL_REQUESTS, Progress, Upload, in_parallel, no_progress};
use crate::{Error, ErrorKind, Result, Snapshot, StoreUri, layout};

/// A manifest older than this is written again, which restarts its protection from prunes.
const RECENT: SignedDuration = SignedDuration::from_hours(24);
/// How many environments' live releases are consulted when none is named.
const BASELINES: usize = 4;

/// How to publish.
#[derive(Clone, Default)]
pub struct PublishOptions {
    /// The environment whose live release is likely to share most with this one. It only saves
    /// requests: [`Releases::promote`] is what moves a pointer.
    pub baseline: Option<Environment>,
    /// Uploads everything, even what the store seems to have, to replace damaged objects.
    pub repair: bool,
    /// Hears how the upload goes.
    pub watcher: Option<Arc<dyn Watcher>>,
}

/// Follows an upload.
pub trait Watcher: Send + Sync {
    /// This many more bytes are about to be sent.
    fn planned(&self, bytes: u64);
    /// This many more bytes have been sent.
    fn sent(&self, bytes: u64);
}

/// What a publish did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Published {
    /// The release.
    pub digest: Digest,
    /// The packs and assets that were uploaded.
    pub objects: usize,
    /// Their size.
    pub bytes: u64,
}

impl Releases {
    /// Uploads what the store lacks of a release. No environment changes, and until the last step
    /// the release does not exist, so a publish can be killed at any point.
    pub async fn publish(
        &self,
        snapshot: &Snapshot,
        options: &PublishOptions,
    ) -> Result<Published> {
        self.check_outside(snapshot)?;
        let digest = snapshot.release().digest();
        let objects = snapshot.release().manifest.objects();
        let progress: Progress = match options.watcher.clone() {
            Some(watcher) => Arc::new(move |bytes| watcher.sent(bytes)),
            None => no_progress(),
        };
        let (sent_objects, sent_bytes) = (AtomicUsize::new(0), AtomicU64::new(0));
        let upload = || async {
            let absent = if options.repair {
                objects.keys().cloned().collect()
            } else {
                self.absent(digest, &objects, options.baseline.as_ref()).await?
            };
            let uploads = snapshot.uploads(absent);
            let (count, bytes) = (uploads.len(), uploads.iter().map(|u| u.content.size()).sum());
            if let Some(watcher) = &options.watcher {
                watcher.planned(bytes);
            }
            self.store.put_all(uploads, &progress).await?;
            sent_objects.fetch_add(count, Ordering::Relaxed);
            sent_bytes.fetch_add(bytes, Ordering::Relaxed);
            self.renew_manifest(digest, snapshot.manifest_json(), options.repair).await
        };
        self.clear_of_prunes(&layout::manifest_key(digest), &objects, upload).await?;
        Ok(Published { digest, objects: sent_objects.into_inner(), bytes: sent_bytes.into_inner() })
    }

    /// Makes sure that a stored release is whole, and that no prune takes it in the next days.
    pub(super) async fn secure(&self, release: Digest, environment: &Environment) -> Result<()> {
        let (manifest, json) = self.manifest(release).await?;
        let objects = manifest.objects();
        let check = || async {
            let absent = self.absent(release, &objects, Some(environment)).await?;
            if let Some(key) = absent.iter().min() {
                let cause = format!(
                    "release {} needs it, but it is missing or has the wrong size; \
                     publish that site again",
                    release.short()
                );
                return Err(Error::new(ErrorKind::Missing, self.name(key), cause));
            }
            self.renew_manifest(release, json.clone(), false).await
        };
        self.clear_of_prunes(&layout::manifest_key(release), &objects, check).await
    }

    pub(super) fn is_unmade_folder(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::NoStore && self.store.uri().is_folder()
    }

    /// The keys of those of a release's `objects` that the store lacks, or has at another size.
    async fn absent(
        &self,
        release: Digest,
        objects: &BTreeMap<String, u64>,
        baseline: Option<&Environment>,
    ) -> Result<HashSet<String>> {
        // Listing a folder is quick, but a bucket takes a request for each thousand objects.
        let known = match self.store.uri() {
            StoreUri::Folder(_) => HashSet::new(),
            _ => self.in_service(release, baseline).await,
        };
        let unknown: Vec<String> =
            objects.keys().filter(|key| !known.contains(*key)).cloned().collect();
        let found = if unknown.len() <= PARALLEL_REQUESTS {
            let stat = |key: String| async move { self.store.stat(&key).await };
            let found = in_parallel(unknown.clone(), stat).await;
            found.map(|entries| entries.into_iter().flatten().collect())
        } else {
            self.list_content().await
        };
        let sizes: HashMap<String, u64> = match found {
            Err(error) if self.is_unmade_folder(&error) => HashMap::new(),
            found => found?.into_iter().map(|entry| (entry.key, entry.size)).collect(),
        };
        Ok(unknown.into_iter().filter(|key| sizes.get(key) != objects.get(key)).collect())
    }

    /// The keys of the objects of live releases, which the store must therefore have.
    ///
    /// Whatever cannot be read is left out: a broken release must not hold up its replacement.
    /// Nor does `release` vouch for itself, so that publishing it again restores a lost object.
    async fn in_service(&self, release: Digest, baseline: Option<&Environment>) -> HashSet<String> {
        let live = |environment: Environment| async move {
            Ok(self.pointer(&environment).await.ok().flatten().map(|pointer| pointer.live()))
        };
        let mut releases = HashSet::new();
        if let Some(environment) = baseline {
            releases.extend(live(environment.clone()).await.ok().flatten());
        }
        if releases.is_empty() {
            let mut environments = self.environments().await.unwrap_or_default();
            environments.truncate(BASELINES);
            let found = in_parallel(environments, live).await.unwrap_or_default();
            releases.extend(found.into_iter().flatten());
        }
        let mut keys = HashSet::new();
        if !releases.contains(&release) {
            for release in releases {
                if let Ok((manifest, _)) = self.manifest(release).await {
                    keys.extend(manifest.objects().into_keys());
                }
            }
        }
        keys
    }

    async fn renew_manifest(&self, release: Digest, json: Bytes, always: bool) -> Result<()> {
        let key = layout::manifest_key(release);
        let stored = match self.store.stat(&key).await {
            Err(error) if self.is_unmade_folder(&error) => None,
            stored => stored?,
        };
        let recent = stored.is_some_and(|stored| {
            stored.size == json.len() as u64
                && Timestamp::now().duration_since(stored.modified) < RECENT
        });
        if recent && !always {
            return Ok(());
        }
        self.store.put(Upload { key, content: Content::Bytes(json) }, &no_progress()).await
    }

    /// A store inside its site would be published into itself, and its sources would become assets.
    fn check_outside(&self, snapshot: &Snapshot) -> Result<()> {
        let StoreUri::Folder(folder) = self.store.uri() else { return Ok(()) };
        let real = folder.ancestors().find_map(|existing| {
            Some(existing.canonicalize().ok()?.join(folder.strip_prefix(existing).ok()?))
        });
        match real.as_deref().and_then(|real| real.strip_prefix(snapshot.root()).ok()) {
            Some(inside) if !inside.as_os_str().as_encoded_bytes().starts_with(b".") => {
                Err(Error::invalid(folder.display(), "the store cannot be inside the site"))
            }
            _ => Ok(()),
        }
    }
}
