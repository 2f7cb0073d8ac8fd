//! `rivet plan` and `rivet apply`: a site in a folder, compiled here.

use std::path::Path;
use std::sync::Arc;

use rivet_catalog::{Catalog, Environment, FolderTree, Secrets, SourceTree};
use rivet_compile::{FactSource, Input, Program};
use rivet_plugin::Approved;
use rivet_protocol::AssetLocations;

use super::{CatalogSource, Obtained, prune};
use crate::assets::{self, AssetFiles, Cache};
use crate::facts;
use crate::{Error, Origin, Session};

/// A site in a folder. Its own files serve as its assets, and its catalog is never saved.
pub struct LocalSite<'a> {
    /// The site's folder.
    pub path: &'a Path,
    /// A JSON file that stands for the host's facts.
    pub facts_file: Option<&'a Path>,
    /// The folder of custom facts, if it is not the default one.
    pub facts_dir: Option<&'a Path>,
    /// The rest of what the compile takes.
    pub inputs: SiteInputs<'a>,
}

/// What a compile on a host takes besides the site and the facts. There is no `trusted` here.
#[derive(Clone, Copy)]
pub struct SiteInputs<'a> {
    /// The environment's name.
    pub environment: &'a Environment,
    /// Values for the root module's variables, as the command line gave them.
    pub variables: &'a [(String, String)],
    /// The folder that holds a folder of secrets for each environment.
    pub secrets_dir: Option<&'a Path>,
}

impl SiteInputs<'_> {
    /// Compiles a site.
    pub fn compile(
        &self,
        site: Arc<dyn SourceTree>,
        plugins: &Approved,
        facts: &dyn FactSource,
    ) -> Result<Catalog, Error> {
        let program = Program::load_with(site, plugins).map_err(Error::Compile)?;
        let secrets = Secrets::new(self.secrets_dir, self.environment);
        let compiled = self.offer(facts, &secrets, |input| program.compile(input));
        let compiled = compiled.map_err(Error::Compile)?;
        match secrets.fault(compiled.reads.secrets()) {
            Some(cause) => Err(Error::Secret(cause)),
            None => Ok(compiled.catalog),
        }
    }

    /// Calls `work` with what the compiler takes.
    pub fn with_input<T>(&self, facts: &dyn FactSource, work: impl FnOnce(&Input<'_>) -> T) -> T {
        self.offer(facts, &Secrets::new(self.secrets_dir, self.environment), work)
    }

    fn offer<T>(
        &self,
        facts: &dyn FactSource,
        secrets: &Secrets,
        work: impl FnOnce(&Input<'_>) -> T,
    ) -> T {
        work(&Input {
            variables: self.variables,
            extensions: secrets,
            ..Input::new(self.environment, facts)
        })
    }
}

impl CatalogSource for LocalSite<'_> {
    fn obtain(&self, session: &Session<'_>) -> Result<Obtained, Error> {
        let site = Arc::new(FolderTree::open(self.path)?);
        let facts = facts::for_compile(self.facts_file, self.facts_dir, session.stop())?;
        let catalog = self.inputs.compile(site.clone(), session.plugins(), &*facts)?;

        // The compile has just hashed them.
        let site = site.hashed().map(|(blob, path)| (blob.digest, path)).collect();
        let mut files = AssetFiles { site, cache: None };
        let mut external = assets::wanted(&catalog);
        external.retain(|digest, _| !files.site.contains_key(digest));
        if !external.is_empty() {
            let cache = files.cache.insert(Cache::of(session.state()?));
            let (missing, locations) = (cache.missing(external), AssetLocations::new());
            if !missing.is_empty() {
                prune(session, cache, &catalog)?;
                session.online(assets::download(
                    cache,
                    missing,
                    &locations,
                    None,
                    session.observer(),
                ))?;
            }
        }
        let environment = self.inputs.environment.clone();
        Ok(Obtained { catalog, assets: files, environment, origin: Origin::Site })
    }
}
