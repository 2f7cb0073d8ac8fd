//! `rivet release compile` and `validate`, which work on what an environment really serves.

use std::sync::Arc;

use rivet_agent::facts::Facts;
use rivet_assets::{Release, Watcher};
use rivet_catalog::{Digest, Environment, SourceTree};
use rivet_compile::{FactSource, Value};
use rivet_diagnostic::{Diagnostic, Diagnostics};
use serde::Serialize;

use super::StoreOptions;
use super::progress::Transfer;
use crate::commands::check;
use crate::commands::compile::Presentation;
use crate::exit::Exit;
use crate::failure::also_as_json;
use crate::options::SiteOptions;
use crate::output::{self, counted};

#[derive(clap::Args)]
pub(super) struct CompileArgs {
    #[command(flatten)]
    store: StoreOptions,

    #[command(flatten)]
    options: SiteOptions,

    #[command(flatten)]
    presentation: Presentation,
}

#[derive(clap::Args)]
pub(super) struct ValidateArgs {
    #[command(flatten)]
    store: StoreOptions,

    #[command(flatten)]
    options: SiteOptions,

    /// Compile nothing, and so accept a site that uses `trusted`, as `rivet check` does
    #[arg(long, conflicts_with_all = ["facts", "facts_dir"])]
    no_compile: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Validated<'a> {
    environment: &'a Environment,
    releases: Vec<Sound>,
}

#[derive(Serialize)]
struct Sound {
    release: Digest,
    files: usize,
    /// The digest of its catalog, if facts were given.
    catalog: Option<Digest>,
}

pub(super) fn compile(args: CompileArgs) -> anyhow::Result<Exit> {
    let CompileArgs { store, options, presentation } = args;
    let release = store.run(async |releases| {
        releases.load(releases.existing_pointer(&options.environment).await?.live()).await
    })?;
    let plugins = options.plugins.approved();
    let catalog =
        options.inputs().compile(release, &plugins, &*options.facts.load()?).map_err(Into::into);
    presentation.print(&also_as_json(presentation.json, catalog)?)?;
    Ok(Exit::Success)
}

pub(super) fn validate(args: ValidateArgs) -> anyhow::Result<Exit> {
    let ValidateArgs { store, options, no_compile, json } = args;
    let serving = store.run(async |releases| {
        let (mut serving, transfer) = (Vec::new(), Arc::new(Transfer::new("Checking")));
        for digest in releases.existing_pointer(&options.environment).await?.serving() {
            let (release, transfer) = (releases.load(digest).await?, transfer.clone());
            transfer.planned(release.assets().map(|asset| asset.size).sum());
            releases.verify_assets(&release, &(Arc::new(move |n| transfer.sent(n)) as _)).await?;
            serving.push(release);
        }
        Ok(serving)
    })?;
    let checked =
        serving.into_iter().map(|release| check_code(release, &options, no_compile)).collect();
    let releases: Vec<Sound> = also_as_json(json, checked)?;
    if json {
        output::json(&Validated { environment: &options.environment, releases })?;
        return Ok(Exit::Success);
    }
    for Sound { release, files, catalog } in releases {
        output::print(format_args!(
            "{} is sound: {} intact, checked and tested{}",
            release.short(),
            counted(files, "file", "files"),
            if catalog.is_some() { ", and it compiles for these facts" } else { "" }
        ))?;
    }
    Ok(Exit::Success)
}

fn check_code(
    release: Arc<Release>,
    options: &SiteOptions,
    no_compile: bool,
) -> anyhow::Result<Sound> {
    let plugins = options.plugins.approved();
    check::verify(release.clone(), &plugins)?;
    let compile =
        |facts: &dyn FactSource| options.inputs().compile(release.clone(), &plugins, facts);
    let mut catalog = None;
    if options.facts.facts.is_some() || options.facts.facts_dir.is_some() {
        catalog = Some(compile(&*options.facts.load()?)?.digest());
    } else if !no_compile {
        // The machine that validates is seldom one of the fleet, so its own facts would prove
        // nothing. Of a compile without any, only the want of `trusted` counts.
        let found =
            compile(&Value::from(&Facts::default())).err().and_then(|error| error.diagnostics());
        let untrusted = found.into_iter().flatten().filter(|it| it.code == "trusted-unavailable");
        let advise = |it: Diagnostic| it.help("`--no-compile` validates a release for the service");
        untrusted.map(advise).collect::<Diagnostics>().into_result(())?;
    }
    Ok(Sound { release: release.digest(), files: release.paths().len(), catalog })
}
