//! `rivet release publish`.

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::HumanBytes;
use rivet_assets::{PublishOptions, Snapshot};
use rivet_catalog::{Digest, Environment, FolderTree, SourceTree};
use serde::Serialize;

use super::StoreOptions;
use super::progress::Transfer;
use super::promote::Outcome;
use crate::commands::check;
use crate::exit::Exit;
use crate::failure::also_as_json;
use crate::options::PluginOptions;
use crate::output::{self, counted};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The site's folder
    site: PathBuf,

    #[command(flatten)]
    store: StoreOptions,

    /// The environment to point at the release; without it, the release is only uploaded
    #[arg(long, value_name = "NAME")]
    environment: Option<Environment>,

    /// Upload every object, even those that the store has, to replace damaged ones
    #[arg(long)]
    repair: bool,

    #[command(flatten)]
    plugins: PluginOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    release: Digest,
    files: usize,
    uploaded_objects: usize,
    uploaded_bytes: u64,
    #[serde(flatten)]
    outcome: Option<Outcome>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let snapshot = Snapshot::of(&FolderTree::open(&args.site)?)?;
    let verified = check::verify(snapshot.release().clone(), &args.plugins.approved());
    let required = also_as_json(args.json, verified)?.required_plugins();
    let snapshot = snapshot.requiring_plugins(required)?;

    let (published, outcome) = args.store.run(async |releases| {
        let watcher = Arc::new(Transfer::new("Uploading"));
        let options =
            PublishOptions { repair: args.repair, watcher: Some(watcher), baseline: None };
        let Some(environment) = &args.environment else {
            return Ok((releases.publish(&snapshot, &options).await?, None));
        };
        let (published, moved) = releases.deploy(&snapshot, environment, &options).await?;
        Ok((published, Some(Outcome::new(environment, &moved))))
    })?;

    let report = Report {
        release: published.digest,
        files: snapshot.release().paths().len(),
        uploaded_objects: published.objects,
        uploaded_bytes: published.bytes,
        outcome,
    };
    if args.json {
        output::json(&report)?;
        return Ok(Exit::Success);
    }
    output::print(format_args!("Published {}", report.release))?;
    output::print(format_args!(
        "{}; uploaded {} ({})",
        counted(report.files, "file", "files"),
        counted(report.uploaded_objects, "new object", "new objects"),
        HumanBytes(report.uploaded_bytes)
    ))?;
    match report.outcome {
        Some(outcome) => output::print(outcome)?,
        None => output::status(format_args!(
            "No environment changed: `rivet release promote {} --environment NAME` makes it live.",
            report.release.short()
        )),
    }
    Ok(Exit::Success)
}
