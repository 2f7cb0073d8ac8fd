//! Source mode: the host reads the release from the store and compiles it, with no `trusted`.

use rivet_assets::{Releases, SourceConfig};
use rivet_catalog::Catalog;

use super::{CatalogSource, Obtained, SiteInputs, keep, prune};
use crate::assets::{self, Cache};
use crate::retry::PATIENCE;
use crate::{Config, Error, Origin, Session, facts};

pub(super) struct ReleaseSource<'a> {
    pub(super) config: &'a Config,
    pub(super) source: &'a SourceConfig,
}

impl CatalogSource for ReleaseSource<'_> {
    fn obtain(&self, session: &Session<'_>) -> Result<Obtained, Error> {
        let (state, slot) = (session.state()?, self.config.slot());
        let cache = Cache::of(state);
        let facts = facts::for_compile(None, self.config.facts_dir.as_deref(), session.stop())?;
        let environment = slot.environment.clone();
        let secrets_dir = self.config.secrets_dir.as_deref();
        let inputs = SiteInputs { environment: &environment, variables: &[], secrets_dir };

        let (catalog, release) = session.online(async {
            let releases = Releases::open(self.source).map_err(Error::Store)?;
            let releases = releases.with_cache(state.dir().join("sources"));
            let pointer = tokio::time::timeout(PATIENCE, releases.pointer(&environment)).await;
            let silent = |_| Error::Silent { url: slot.upstream.clone() };
            let pointer = pointer.map_err(silent)?.map_err(Error::Store)?;
            let absent = || Error::NoRelease {
                store: slot.upstream.clone(),
                environment: environment.clone(),
            };
            // The pointer is read once, and all else by digest, so everything is of one release.
            // A canary is chosen by verified identity, which a host in source mode lacks.
            let release = pointer.ok_or_else(absent)?.live();
            let catalog = inputs.compile(
                releases.load(release).await.map_err(Error::Store)?,
                session.plugins(),
                &*facts,
            )?;

            prune(session, &cache, &catalog)?;
            let missing = cache.missing(assets::wanted(&catalog));
            let own = missing.iter().filter(|(_, want)| want.external.is_none());
            let locations =
                own.map(|(&digest, _)| (digest, releases.asset_location(digest))).collect();
            assets::download(&cache, missing, &locations, None, session.observer()).await?;
            Ok((catalog, release))
        })?;

        let saved = state.catalogs().load(&slot).ok().flatten().map(|saved| saved.catalog);
        if saved.as_ref().map(Catalog::digest) != Some(catalog.digest()) {
            keep(session, &slot, release, &catalog)?;
            prune(session, &cache, &catalog)?;
        }
        Ok(Obtained {
            catalog,
            assets: cache.into(),
            environment,
            origin: Origin::Source { release },
        })
    }
}
