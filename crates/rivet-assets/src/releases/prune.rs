//! Removing the releases that nothing uses, and the objects that only they needed.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rivet_catalog::Digest;
use tokio::sync::Mutex;

use super::Releases;
use super::notice::Posted;
use crate::store::{Entry, in_parallel};
use crate::{Error, ErrorKind, Result, layout};

/// Keys in one notice: few enough to be removed well within its time.
const ROUND: usize = 2000;

/// What a prune keeps.
#[derive(Debug, Clone, Copy)]
pub struct PruneOptions {
    /// Entries of each environment's history.
    pub keep: usize,
    /// Anything uploaded this recently. It covers a publish that is under way or not yet promoted.
    pub grace: SignedDuration,
    /// Removes nothing, and only tells what would go.
    pub dry_run: bool,
}

impl Default for PruneOptions {
    fn default() -> Self {
        Self { keep: 10, grace: SignedDuration::from_hours(7 * 24), dry_run: false }
    }
}

/// What a prune removed, or would.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pruned {
    /// The releases.
    pub releases: Vec<Digest>,
    /// The number of objects, their manifests included.
    pub objects: usize,
    /// The size of those.
    pub bytes: u64,
}

/// The releases to keep, and the keys of all that they need. It only grows.
#[derive(Default)]
struct Kept {
    releases: HashSet<Digest>,
    keys: HashSet<String>,
}

impl Releases {
    /// Removes what no environment needs. If a pointer or a kept manifest cannot be read, what it
    /// needs is unknown, so the prune stops. Objects that Rivet did not name are left alone.
    pub async fn prune(&self, options: &PruneOptions) -> Result<Pruned> {
        // Manifests go first, so that no release outlives its content.
        let mut unused = self.store.list(layout::RELEASES).await?;
        unused.retain(|entry| layout::release_of(&entry.key).is_some());
        unused.extend(self.list_content().await?);
        if self.store.uri().is_folder() {
            unused.extend(self.store.list(layout::STAGING).await?);
        }
        let cutoff = Timestamp::now() - options.grace;
        let mut kept = Kept::default();
        self.mark(&mut kept, options.keep, cutoff).await?;
        unused.retain(|entry| entry.modified < cutoff && !kept.keys.contains(&entry.key));

        let mut pruned = Pruned::default();
        if options.dry_run {
            unused.drain(..).for_each(|entry| pruned.add(&entry));
        }
        while !unused.is_empty() {
            let round: Vec<Entry> = unused.drain(..unused.len().min(ROUND)).collect();
            let posted = self.post(round.iter().map(|entry| entry.key.clone()).collect()).await?;
            let swept = async {
                self.mark(&mut kept, options.keep, cutoff).await?;
                self.sweep(round, &kept, &posted, &mut pruned).await
            };
            // A removal that got no answer may yet happen, so then the notice is left to lapse.
            let left = match swept.await {
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                swept => self.withdraw(posted).await.and(swept)?,
            };
            unused.splice(..0, left);
        }
        Ok(pruned)
    }

    /// Every pack and asset.
    pub(super) async fn list_content(&self) -> Result<Vec<Entry>> {
        let (mut entries, assets) =
            tokio::try_join!(self.store.list(layout::SOURCES), self.store.list(layout::ASSETS))?;
        entries.extend(assets);
        entries.retain(|entry| layout::is_content(&entry.key));
        Ok(entries)
    }

    async fn mark(&self, kept: &mut Kept, history: usize, cutoff: Timestamp) -> Result<()> {
        let stored = self.list().await?;
        let recent = stored.iter().filter(|release| release.uploaded >= cutoff);
        let mut wanted: HashSet<Digest> = recent.map(|release| release.digest).collect();
        let mut serving = HashSet::new();
        for entry in self.store.list(layout::ENVIRONMENTS).await? {
            if let Some(environment) = layout::environment_of(&entry.key)
                && let Some(pointer) = self.pointer(&environment).await?
            {
                serving.extend(pointer.serving());
                wanted.extend(pointer.kept(history, entry.modified, Timestamp::now()));
            }
        }
        for release in wanted {
            if kept.releases.contains(&release) {
                continue;
            }
            match self.manifest(release).await {
                Ok((manifest, _)) => {
                    kept.releases.insert(release);
                    kept.keys.insert(layout::manifest_key(release));
                    kept.keys.extend(manifest.objects().into_keys());
                }
                // History remembers releases that a stricter prune has removed.
                Err(error) if error.kind() == ErrorKind::Missing && !serving.contains(&release) => {
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Removes those of `round` that are still unused, and returns any that there was no time for.
    async fn sweep(
        &self,
        mut round: Vec<Entry>,
        kept: &Kept,
        posted: &Posted,
        pruned: &mut Pruned,
    ) -> Result<Vec<Entry>> {
        round.retain(|entry| !kept.keys.contains(&entry.key));
        let (manifests, content) =
            round.into_iter().partition(|entry| layout::release_of(&entry.key).is_some());
        // A failure starts no further removal, but those under way end before the notice does.
        let failure = &Mutex::new(None::<Error>);
        let remove = |entry: Entry| async move {
            if !posted.in_force() || failure.lock().await.is_some() {
                return Ok((entry, false));
            }
            let failed = self.store.delete(&entry.key).await.err();
            let mut failure = failure.lock().await;
            let removed = failed.is_none();
            // An unanswered removal outweighs any other failure, since it may yet happen.
            if failure.as_ref().is_none_or(|first| first.kind() != ErrorKind::Unavailable) {
                *failure = failed.or(failure.take());
            }
            Ok((entry, removed))
        };
        let mut left = Vec::new();
        for entries in [manifests, content] {
            for (entry, removed) in in_parallel(entries, remove).await? {
                if removed { pruned.add(&entry) } else { left.push(entry) }
            }
        }
        failure.lock().await.take().map_or(Ok(left), Err)
    }
}

impl Pruned {
    fn add(&mut self, entry: &Entry) {
        self.releases.extend(layout::release_of(&entry.key));
        self.objects += 1;
        self.bytes += entry.size;
    }
}
