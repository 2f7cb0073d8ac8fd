//! The releases that are being served, kept in step with the store.
//!
//! Each environment has a task that polls its pointer, so a request for a loaded release never
//! waits on the store or makes a request to it.

mod follower;
mod shelf;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use rivet_assets::{Release, Releases, SourceConfig};
use rivet_catalog::{Digest, Environment};
use rivet_config::{Error, Located};
use rivet_plugin::Approved;

pub(crate) use shelf::Site;

use self::follower::{Follower, Health};
use self::shelf::Shelf;
use crate::api::Failure;
use crate::lock;

pub(crate) struct Library {
    source: SourceConfig,
    shelf: Arc<Shelf>,
    followers: Mutex<HashMap<Environment, Arc<Follower>>>,
}

impl Library {
    /// Contacts nothing.
    pub(crate) fn open(
        source: &Located<SourceConfig>,
        plugins: Arc<Approved>,
    ) -> Result<Self, Error> {
        let releases = Releases::open(source).map_err(|error| source.error(error.to_string()))?;
        let shelf = Arc::new(Shelf::new(releases, plugins));
        Ok(Self { source: SourceConfig::clone(source), shelf, followers: Mutex::default() })
    }

    /// Whether it was opened with these settings.
    pub(crate) fn reads(&self, source: &SourceConfig, plugins: &Approved) -> bool {
        self.source == *source && self.shelf.plugins.is_same(plugins)
    }

    /// The approved plugins whose files are altered or missing.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let plugins = self.shelf.plugins.all().into_iter().flatten();
        plugins.filter_map(|plugin| Some(plugin.verify().err()?.to_string()))
    }

    pub(crate) fn store(&self) -> &Releases {
        &self.shelf.store
    }

    /// Of each environment that is followed.
    pub(crate) fn health(&self) -> Vec<Health> {
        lock(&self.followers).values().map(|follower| follower.health()).collect()
    }

    /// Starts following these environments, and lets go of all others.
    pub(crate) fn follow_only<'a>(&self, environments: impl IntoIterator<Item = &'a Environment>) {
        let wanted: HashSet<_> = environments.into_iter().collect();
        lock(&self.followers).retain(|environment, _| wanted.contains(environment));
        for environment in wanted {
            self.follower(environment);
        }
    }

    /// The release that `node` gets in `environment`. The caller has authorized it, which bounds
    /// the environments that are followed.
    pub(crate) async fn site(
        &self,
        environment: &Environment,
        node: &str,
    ) -> Result<Arc<Site>, Failure> {
        self.follower(environment).site(node).await
    }

    /// Any release of the store, parsed, for a command of the operator's.
    pub(crate) async fn load(&self, digest: Digest) -> Result<Arc<Site>, String> {
        self.shelf.site(digest).await.map_err(|error| error.to_string())
    }

    /// A release that a ticket names, which need not be live any more.
    pub(crate) async fn release(
        &self,
        digest: Digest,
    ) -> Result<Arc<Release>, rivet_assets::Error> {
        self.shelf.release(digest).await
    }

    fn follower(&self, environment: &Environment) -> Arc<Follower> {
        let mut followers = lock(&self.followers);
        let follower = followers.entry(environment.clone()).or_insert_with(|| {
            let shelf = Arc::clone(&self.shelf);
            Arc::new(Follower::start(environment.clone(), shelf, self.source.poll_interval()))
        });
        Arc::clone(follower)
    }
}
