//! Options that the commands which compile a site have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rivet_agent::SiteInputs;
use rivet_agent::facts;
use rivet_catalog::{Catalog, Environment, FolderTree};
use rivet_compile::{FactSource, Program};
use rivet_plugin::Approved;

// Where the facts come from.
#[derive(clap::Args)]
pub(crate) struct FactsOptions {
    /// A JSON file that stands for the host's facts, in place of gathering them here
    #[arg(long, value_name = "FILE")]
    pub(crate) facts: Option<PathBuf>,

    /// The folder of custom facts [default: /etc/rivet/facts.d, if it exists]
    #[arg(long, value_name = "DIR", conflicts_with = "facts")]
    pub(crate) facts_dir: Option<PathBuf>,
}

impl FactsOptions {
    /// Reads or gathers the facts.
    pub(crate) fn load(&self) -> anyhow::Result<Box<dyn FactSource>> {
        let never = AtomicBool::new(false);
        Ok(facts::for_compile(self.facts.as_deref(), self.facts_dir.as_deref(), &never)?)
    }
}

// Which plugins may run.
#[derive(clap::Args)]
pub(crate) struct PluginOptions {
    /// The lock file of approved plugins [default: /etc/rivet/plugins.lock.json, if it exists]
    #[arg(id = "plugin_lock", long = "plugin-lock", value_name = "FILE")]
    pub(crate) lock: Option<PathBuf>,
}

impl PluginOptions {
    /// The approved plugins. The lock file is read only if one is asked for.
    pub(crate) fn approved(&self) -> Arc<Approved> {
        Approved::lazy(self.lock.as_deref())
    }

    /// Loads the site in a folder.
    pub(crate) fn load(&self, site: &Path) -> anyhow::Result<Program> {
        Ok(Program::load_folder_with(site, &*self.approved())?)
    }
}

// What a local compile takes besides the site.
#[derive(clap::Args)]
pub(crate) struct SiteOptions {
    #[command(flatten)]
    pub(crate) facts: FactsOptions,

    /// The environment's name, as the site sees it
    #[arg(long, value_name = "NAME", default_value = "production")]
    pub(crate) environment: Environment,

    /// A value for a variable of the root module; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    pub(crate) variables: Vec<(String, String)>,

    /// The folder in which `secret("NAME")` reads ENVIRONMENT/NAME
    #[arg(long, value_name = "DIR")]
    pub(crate) secrets_dir: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) plugins: PluginOptions,
}

impl SiteOptions {
    /// All but the facts, in the form that compiles a site.
    pub(crate) fn inputs(&self) -> SiteInputs<'_> {
        SiteInputs {
            environment: &self.environment,
            variables: &self.variables,
            secrets_dir: self.secrets_dir.as_deref(),
        }
    }

    /// Compiles the site in a folder.
    pub(crate) fn compile(&self, site: &Path) -> anyhow::Result<Catalog> {
        Ok(self.inputs().compile(
            Arc::new(FolderTree::open(site)?),
            &self.plugins.approved(),
            &*self.facts.load()?,
        )?)
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected NAME=VALUE"),
    }
}
