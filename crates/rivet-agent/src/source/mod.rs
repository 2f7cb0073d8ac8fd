//! Where a run's catalog comes from. The operator chooses one; none stands in for another.

mod offline;
mod release;
mod server;
mod site;

use std::cell::RefCell;

use rivet_catalog::{Catalog, Digest, Environment};

pub use self::site::{LocalSite, SiteInputs};
use crate::assets::{self, AssetFiles, Cache};
use crate::config::Mode;
use crate::state::Slot;
use crate::{Config, Error, Origin, RunReport, Session};

/// Gets a verified catalog, with every asset that it names.
pub trait CatalogSource {
    /// Changes nothing on the host but the state folder.
    fn obtain(&self, session: &Session<'_>) -> Result<Obtained, Error>;

    /// Hears how a real run ended, whether or not it got its catalog.
    fn report(&self, _session: &Session<'_>, _outcome: Result<&RunReport, &Error>) {}
}

/// A catalog that is ready to be applied.
pub struct Obtained {
    pub(crate) catalog: Catalog,
    pub(crate) assets: AssetFiles,
    pub(crate) environment: Environment,
    pub(crate) origin: Origin,
}

impl Config {
    /// The server or the store that this configuration names.
    pub fn online(&self) -> Box<dyn CatalogSource + '_> {
        match &self.mode {
            Mode::Server { server, authentication } => Box::new(server::ServerSource {
                config: self,
                server,
                authentication,
                contact: RefCell::default(),
            }),
            Mode::Source(source) => Box::new(release::ReleaseSource { config: self, source }),
        }
    }

    /// The catalog that was last saved from there, for this environment.
    pub fn offline(&self) -> Box<dyn CatalogSource> {
        Box::new(offline::OfflineSource(self.slot()))
    }

    fn slot(&self) -> Slot {
        Slot { upstream: self.upstream(), environment: self.environment.clone() }
    }
}

/// Saves a catalog whose assets are verified, unless this is a dry run. A full disk is no reason
/// to stop here: the catalog may be what frees it.
fn keep(
    session: &Session<'_>,
    slot: &Slot,
    release: Digest,
    catalog: &Catalog,
) -> Result<(), Error> {
    if !session.is_dry_run()
        && let Err(error) = session.state()?.catalogs().save(slot, release, catalog)
    {
        session.warn(format_args!("the catalog is not saved for `--offline`: {error}"));
    }
    Ok(())
}

/// Bounds the cache to the assets of `current` and of the saved catalogs.
fn prune(session: &Session<'_>, cache: &Cache, current: &Catalog) -> Result<(), Error> {
    let pruned = session.state()?.catalogs().assets().and_then(|mut needed| {
        needed.extend(assets::wanted(current).into_keys());
        cache.retain(&needed)
    });
    if let Err(error) = pruned {
        session.warn(format_args!("the asset cache is not pruned: {error}"));
    }
    Ok(())
}
