//! `rivet-server node revoke`, `restore` and `forget`.

use rivet_config::Error;
use rivet_identity::UnixTime;
use rivet_identity::store::NodeStore;
use rivet_server::open_registry;
use serde_json::json;

use super::{Target, unavailable};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct RevokeArgs {
    #[command(flatten)]
    target: Target,
    /// Take NODE as the whole name of a node that may never have been seen
    #[arg(long)]
    unseen: bool,
}

pub(super) async fn revoke(RevokeArgs { target, unseen }: &RevokeArgs) -> Result<(), Error> {
    let registry = open_registry(&target.config.path)?;
    // A slip of the finger must not be answered with success while the real node stays in.
    let name = match target.node.trim() {
        name if *unseen && name.contains(':') && !name.contains(char::is_control) => {
            name.to_owned()
        }
        _ if *unseen => {
            return Err(Error::new("that is not a node's whole name")
                .help("give its `trusted.node`, such as urn:rivet:node:web-01"));
        }
        _ => {
            let hint =
                "to revoke a node that has not been seen, give its whole name and `--unseen`";
            let found = target.find(&registry).await;
            found.inspect_err(|_| output::status(format_args!("note: {hint}")))?.name
        }
    };
    let changed = registry.revoke(&name, UnixTime::now()).await.map_err(unavailable)?;
    let text = if changed {
        "is revoked, on every replica within 5 seconds"
    } else {
        "was already revoked"
    };
    tell(target, &name, changed, text)
}

pub(super) async fn restore(target: &Target) -> Result<(), Error> {
    let registry = open_registry(&target.config.path)?;
    let name = target.find(&registry).await?.name;
    let changed = registry.restore(&name).await.map_err(unavailable)?;
    tell(target, &name, changed, if changed { "is restored" } else { "was not revoked" })
}

pub(super) async fn forget(target: &Target) -> Result<(), Error> {
    let registry = open_registry(&target.config.path)?;
    // One that was forgotten before is in no list, and may need its hour again.
    let name = match registry.node(target.node.trim()).await.map_err(unavailable)? {
        Some(record) => record.name,
        None => target.find(&registry).await?.name,
    };
    let attested = registry.forget(&name, UnixTime::now()).await.map_err(unavailable)?;
    let erased = registry.erase_history(&name).await.map_err(unavailable)?;
    let text = match attested {
        true => "is forgotten, and one new key may take its name within an hour",
        false => "is forgotten until it checks in again",
    };
    tell(target, &name, attested || erased, text)
}

fn tell(target: &Target, node: &str, changed: bool, text: &str) -> Result<(), Error> {
    match target.json {
        true => output::json(&json!({"node": node, "changed": changed})),
        false => output::print(format_args!("{node} {text}.")),
    }
}
