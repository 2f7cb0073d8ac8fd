//! `rivet plan` and `rivet apply`: compile a site here, and preview or apply it.

use std::path::PathBuf;

use rivet_agent::LocalSite;
use rivet_resources::RunMode;

use crate::converge::{self, Job, Signals};
use crate::exit::Exit;
use crate::options::SiteOptions;
use crate::state_dir;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    site: PathBuf,

    #[command(flatten)]
    inputs: SiteOptions,

    /// Holds the lock and the journal [default: the agent's for root, else ~/.local/state/rivet]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    #[command(flatten)]
    converge: converge::Options,
}

pub(crate) fn run(args: Args, mode: RunMode) -> anyhow::Result<Exit> {
    let state_dir = args.state_dir.map_or_else(state_dir::of_local_run, Ok)?;
    let site = LocalSite {
        path: &args.site,
        facts_file: args.inputs.facts.facts.as_deref(),
        facts_dir: args.inputs.facts.facts_dir.as_deref(),
        inputs: args.inputs.inputs(),
    };
    let plugins = &args.inputs.plugins.approved();
    let job = Job { source: &site, state_dir: &state_dir, plugins, mode, repeats: false };
    args.converge.converge(&job, &Signals::install()?)
}
