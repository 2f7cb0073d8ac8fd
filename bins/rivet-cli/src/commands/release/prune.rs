//! `rivet release prune`.

use indicatif::HumanBytes;
use rivet_assets::{PruneOptions, Pruned};
use rivet_catalog::Digest;
use serde::Serialize;

use super::StoreOptions;
use crate::exit::Exit;
use crate::output::{self, counted};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    store: StoreOptions,

    /// How many earlier releases of each environment to keep for rollbacks. Live releases,
    /// canaries and whatever was uploaded in the last 7 days are always kept
    #[arg(long, value_name = "N", default_value_t = PruneOptions::default().keep)]
    keep: usize,

    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    releases: Vec<Digest>,
    objects: usize,
    bytes: u64,
}

pub(super) fn run(Args { store, keep, dry_run, json }: Args) -> anyhow::Result<Exit> {
    let options = PruneOptions { keep, dry_run, ..PruneOptions::default() };
    let Pruned { releases, objects, bytes } =
        store.run(async |releases| releases.prune(&options).await)?;
    if json {
        output::json(&Report { dry_run, releases, objects, bytes })?;
        return Ok(Exit::Success);
    }
    for release in &releases {
        output::print(release)?;
    }
    output::print(format_args!(
        "{} {}, and {} in all ({})",
        if dry_run { "Would remove" } else { "Removed" },
        counted(releases.len(), "release", "releases"),
        counted(objects, "object", "objects"),
        HumanBytes(bytes)
    ))?;
    Ok(Exit::Success)
}
