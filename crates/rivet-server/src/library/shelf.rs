//! Loads each release once, however many environments point at it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use quick_cache::sync::Cache;
use rivet_assets::{Error, Release, Releases};
use rivet_catalog::Digest;
use rivet_compile::Program;
use rivet_diagnostic::Diagnostics;
use rivet_plugin::Approved;
use tokio::task::{JoinError, spawn_blocking};

use crate::compile::Shapes;
use crate::lock;

/// Hosts that got their catalog just before a publish still download the older release's assets.
const RETIRED_RELEASES: usize = 4;

/// A release, parsed and ready to compile.
pub(crate) struct Site {
    pub(crate) release: Arc<Release>,
    /// A release that does not parse never will, so its mistakes are kept too.
    pub(crate) program: Result<Program, Diagnostics>,
    pub(crate) shapes: Shapes,
}

pub(super) struct Shelf {
    pub(super) store: Releases,
    /// Bound into each program as it loads. Cache keys are those of a site's shapes, so they stand
    /// for these plugins too.
    pub(super) plugins: Arc<Approved>,
    live: Mutex<HashMap<Digest, Weak<Site>>>,
    retired: Cache<Digest, Arc<Release>>,
    /// Held through a load, which bounds its memory and keeps two from doing the same work.
    loading: tokio::sync::Mutex<()>,
}

/// Why a release is not on the shelf.
#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("the parser crashed: {0}")]
    Crashed(#[from] JoinError),
}

impl Shelf {
    pub(super) fn new(store: Releases, plugins: Arc<Approved>) -> Self {
        let retired = Cache::new(RETIRED_RELEASES);
        Self { store, plugins, live: Mutex::default(), retired, loading: Default::default() }
    }

    pub(super) async fn site(&self, digest: Digest) -> Result<Arc<Site>, LoadError> {
        if let Some(site) = self.loaded(digest) {
            return Ok(site);
        }
        let _turn = self.loading.lock().await;
        if let Some(site) = self.loaded(digest) {
            return Ok(site);
        }
        let release = self.store.load(digest).await?;
        // Not on the compile threads: a full queue must not hold up a new release.
        let (tree, plugins) = (Arc::clone(&release), Arc::clone(&self.plugins));
        let program = spawn_blocking(move || Program::load_with(tree, &*plugins)).await?;
        let site = Arc::new(Site { release, program, shapes: Shapes::default() });
        let mut live = lock(&self.live);
        live.retain(|_, site| site.strong_count() > 0);
        live.insert(digest, Arc::downgrade(&site));
        Ok(site)
    }

    pub(super) async fn release(&self, digest: Digest) -> Result<Arc<Release>, Error> {
        match self.loaded(digest) {
            Some(site) => Ok(Arc::clone(&site.release)),
            None => self.retired.get_or_insert_async(&digest, self.store.load(digest)).await,
        }
    }

    fn loaded(&self, digest: Digest) -> Option<Arc<Site>> {
        lock(&self.live).get(&digest)?.upgrade()
    }
}
