//! `rivet release list`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rivet_assets::{Canary, Deployment, Pointer, StoredRelease};
use rivet_catalog::{Digest, Environment};
use serde::Serialize;

use super::StoreOptions;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    store: StoreOptions,

    /// Show this environment's releases, in the order that rollbacks would take
    #[arg(long, value_name = "NAME")]
    environment: Option<Environment>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    environments: BTreeMap<&'a Environment, State<'a>>,
    releases: Vec<Uploaded>,
}

#[derive(Serialize)]
struct State<'a> {
    live: Deployment,
    canary: Option<&'a Canary>,
    history: &'a [Deployment],
}

#[derive(Serialize)]
struct Uploaded {
    release: Digest,
    uploaded: Timestamp,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (pointers, mut stored) = args.store.run(async |releases| {
        let names = match &args.environment {
            Some(name) => vec![name.clone()],
            None => releases.environments().await?,
        };
        let mut pointers = Vec::new();
        for name in names {
            let pointer = releases.existing_pointer(&name).await?;
            pointers.push((name, pointer));
        }
        Ok((pointers, releases.list().await?))
    })?;
    let chosen = args.environment.and(pointers.first()).map(|(_, pointer)| pointer);
    if let Some(pointer) = chosen {
        let past = |digest| pointer.history().iter().any(|entry| entry.release == digest);
        stored.retain(|it| pointer.serving().contains(&it.digest) || past(it.digest));
    }

    if args.json {
        let uploaded = |it: &StoredRelease| Uploaded { release: it.digest, uploaded: it.uploaded };
        output::json(&Listing {
            environments: pointers.iter().map(|(name, pointer)| (name, state(pointer))).collect(),
            releases: stored.iter().map(uploaded).collect(),
        })?;
    } else if let Some(pointer) = chosen {
        output::print(history(pointer, &stored))?;
    } else if stored.is_empty() {
        output::status("The store holds no release.");
    } else {
        output::print(everything(&pointers, &stored))?;
    }
    Ok(Exit::Success)
}

fn state(pointer: &Pointer) -> State<'_> {
    let live = Deployment { release: pointer.live(), at: pointer.live_since() };
    State { live, canary: pointer.canary(), history: pointer.history() }
}

fn everything(pointers: &[(Environment, Pointer)], stored: &[StoredRelease]) -> String {
    let mut lines = vec![row("RELEASE", "UPLOADED", "USED BY")];
    for &StoredRelease { digest, uploaded } in stored {
        let users: Vec<String> = (pointers.iter())
            .filter_map(|(name, pointer)| match pointer.canary() {
                Some(canary) if canary.release == digest => {
                    Some(format!("{name} ({})", canary.audience))
                }
                _ => (pointer.live() == digest).then(|| name.to_string()),
            })
            .collect();
        lines.push(row(&digest.short(), &time(uploaded), &users.join(", ")));
    }
    lines.join("\n")
}

fn history(pointer: &Pointer, stored: &[StoredRelease]) -> String {
    let mut lines = vec![row("RELEASE", "SINCE", "STATE")];
    if let Some(Canary { release, at, audience }) = pointer.canary() {
        lines.push(row(&release.short(), &time(*at), &format!("canary on {audience}")));
    }
    lines.push(row(&pointer.live().short(), &time(pointer.live_since()), "live"));
    for Deployment { release, at } in pointer.history() {
        let kept = stored.iter().any(|stored| stored.digest == *release);
        lines.push(row(&release.short(), &time(*at), if kept { "earlier" } else { "pruned" }));
    }
    lines.join("\n")
}

fn row(release: &str, time: &str, note: &str) -> String {
    format!("{release:12}  {time:20}  {note}").trim_end().to_owned()
}

fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}
