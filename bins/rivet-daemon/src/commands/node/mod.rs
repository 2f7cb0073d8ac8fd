//! `rivet-server node`.

mod access;
mod explain;
mod list;
mod show;

use clap::Subcommand;
use rivet_config::Error;
use rivet_registry::{Node, Registry};

use super::{block_on, unavailable};
use crate::cli::ConfigOption;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the nodes, or those that are broken, silent or on one release
    List(list::Args),
    /// Show a node's identity, its last check-in and its reports
    Show(show::Args),
    /// Tell why a node got its catalog, or which data file set one key for it
    Explain(explain::Args),
    /// Shut a node out, on every endpoint and replica
    Revoke(access::RevokeArgs),
    /// Let a revoked node in again
    Restore(Target),
    /// Delete a node's facts and reports, and let one new key take its name within an hour
    Forget(Target),
}

/// The options of every command about one node.
#[derive(clap::Args)]
pub(crate) struct Target {
    /// The node's name, or the part after one of its colons if only one node's ends so
    node: String,
    #[command(flatten)]
    config: ConfigOption,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(command: &Command) -> Result<(), Error> {
    block_on(async {
        match command {
            Command::List(args) => list::run(args).await,
            Command::Show(args) => show::run(args).await,
            Command::Explain(args) => explain::run(args).await,
            Command::Revoke(args) => access::revoke(args).await,
            Command::Restore(target) => access::restore(target).await,
            Command::Forget(target) => access::forget(target).await,
        }
    })
}

impl Target {
    async fn find(&self, registry: &Registry) -> Result<Node, Error> {
        let name = self.node.trim();
        if let Some(exact) = registry.node_named(name).await.map_err(unavailable)? {
            return Ok(exact);
        }
        let found = registry.names_ending(&format!(":{name}")).await.map_err(unavailable)?;
        if found.len() > 1 {
            let some: Vec<_> = found.iter().take(5).map(String::as_str).collect();
            return Err(Error::new(format!("{} nodes' names end in `{name}`", found.len()))
                .help(format!("give the whole name, such as {}", some.join(" or "))));
        }
        if let Some(whole) = found.first()
            && let Some(node) = registry.node_named(whole).await.map_err(unavailable)?
        {
            return Ok(node);
        }
        let all = registry.names_ending("").await.map_err(unavailable)?;
        let names = all.iter().flat_map(|it| [&**it].into_iter().chain(it.rsplit(':').next()));
        Err(Error::new(format!("no node is named `{name}`")).help(match rivet_diagnostic::closest(
            name, names,
        ) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`rivet-server node list` shows the names".to_owned(),
        }))
    }
}

/// One word for how a node is.
fn status(node: &Node) -> &'static str {
    match &node.last_run {
        _ if node.revoked_at.is_some() => "revoked",
        _ if node.failure().is_some() => "failed",
        Some(run) if run.summary.changed > 0 => "changed",
        Some(_) => "ok",
        None => "unreported",
    }
}

/// A node for `--json`, with what the table derives.
fn json(node: &Node) -> serde_json::Value {
    let mut json = serde_json::json!(node);
    json["status"] = status(node).into();
    json["seen_at"] = serde_json::json!(node.seen_at());
    json["failure"] = node.failure().into();
    json
}
