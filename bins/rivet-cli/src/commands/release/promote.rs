//! `rivet release promote` and `rollback`, which move an environment's pointer.

use std::fmt;

use rivet_assets::{Audience, Canary, Moved, Pointer};
use rivet_catalog::{Digest, Environment};
use serde::Serialize;

use super::StoreOptions;
use crate::exit::Exit;
use crate::failure::Usage;
use crate::output;

/// How each kind of verified identity begins.
const NODE_KINDS: [&str; 4] = ["urn:rivet:node:", "gcp:instance:", "oidc:", "attested:"];

#[derive(clap::Args)]
pub(super) struct PromoteArgs {
    /// The release's digest, or at least six of its first digits
    #[arg(value_name = "DIGEST")]
    release: String,

    #[command(flatten)]
    store: StoreOptions,

    /// The environment
    #[arg(long, value_name = "NAME")]
    environment: Environment,

    /// Give it to only about this many nodes in a hundred, as a canary
    #[arg(long, value_name = "P", value_parser = clap::value_parser!(u8).range(1..=100))]
    percent: Option<u8>,

    /// Give it only to nodes whose verified identity matches, as a canary; may be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "percent", value_parser = node_glob)]
    nodes: Vec<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct RollbackArgs {
    #[command(flatten)]
    store: StoreOptions,

    /// The environment [default: the store's only one]
    #[arg(long, value_name = "NAME")]
    environment: Option<Environment>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn promote(args: PromoteArgs) -> anyhow::Result<Exit> {
    let audience = match args.percent {
        Some(percent) => Some(Audience::Percent(percent)),
        None if args.nodes.is_empty() => None,
        None => Some(Audience::Nodes(args.nodes.try_into().map_err(Usage)?)),
    };
    let (release, moved) = args.store.run(async |releases| {
        let release = releases.resolve(&args.release).await?;
        let moved = match &audience {
            Some(audience) => releases.start_canary(&args.environment, release, audience).await?,
            None => releases.promote(&args.environment, release).await?,
        };
        Ok((release, moved))
    })?;
    report(release, Outcome::new(&args.environment, &moved), args.json)
}

/// A canary that no node gets would pass for a healthy one.
fn node_glob(glob: &str) -> Result<String, String> {
    let (start, wild) = glob
        .split_once(['*', '?', '[', '{', '\\'])
        .map_or((glob, false), |(start, _)| (start, true));
    if NODE_KINDS.iter().any(|kind| start.starts_with(kind) || wild && kind.starts_with(start)) {
        return Ok(glob.to_owned());
    }
    Err(format!(
        "it can match no node, since a glob matches the whole identity, which starts with one of \
         `{}`; try '*:{glob}'",
        NODE_KINDS.join("`, `")
    ))
}

pub(super) fn rollback(args: RollbackArgs) -> anyhow::Result<Exit> {
    let environment = match args.environment {
        Some(environment) => environment,
        None => only(args.store.run(async |releases| releases.environments().await)?)?,
    };
    let moved = args.store.run(async |releases| releases.rollback(&environment).await)?;
    report(moved.after.live(), Outcome::new(&environment, &moved), args.json)
}

/// Rolling back is never guessed at: with several environments, the operator names one.
fn only(environments: Vec<Environment>) -> anyhow::Result<Environment> {
    let names: Vec<&str> = environments.iter().map(Environment::as_str).collect();
    match &environments[..] {
        [] => anyhow::bail!("the store has no environment to roll back"),
        [only] => Ok(only.clone()),
        _ => Err(Usage(format!("name one of {} with `--environment`", names.join(", "))).into()),
    }
}

fn report(release: Digest, outcome: Outcome, json: bool) -> anyhow::Result<Exit> {
    #[derive(Serialize)]
    struct Report {
        release: Digest,
        #[serde(flatten)]
        outcome: Outcome,
    }
    if json {
        output::json(&Report { release, outcome })?
    } else {
        output::print(outcome)?
    }
    Ok(Exit::Success)
}

/// Where a command left an environment.
#[derive(Serialize)]
pub(super) struct Outcome {
    environment: Environment,
    changed: bool,
    live: Digest,
    canary: Option<Canary>,
    /// What was live before, if that changed.
    previous: Option<Digest>,
    ended_canary: Option<Digest>,
}

impl Outcome {
    pub(super) fn new(environment: &Environment, moved: &Moved) -> Self {
        let Moved { before, after } = moved;
        let canary = |pointer: &Pointer| pointer.canary().map(|canary| canary.release);
        Self {
            environment: environment.clone(),
            changed: moved.changed(),
            live: after.live(),
            canary: after.canary().cloned(),
            previous: before.as_ref().map(Pointer::live).filter(|&live| live != after.live()),
            ended_canary: before
                .as_ref()
                .and_then(canary)
                .filter(|&old| !after.serving().contains(&old)),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.changed { "now uses" } else { "already uses" };
        write!(f, "{} {verb} {}", self.environment, self.live.short())?;
        if let Some(previous) = self.previous {
            write!(f, " in place of {}", previous.short())?;
        }
        if let Some(Canary { release, audience, .. }) = &self.canary {
            write!(f, ", and {} on {audience}", release.short())?;
        }
        if let Some(ended) = self.ended_canary {
            write!(f, "; the canary of {} has ended", ended.short())?;
        }
        Ok(())
    }
}
