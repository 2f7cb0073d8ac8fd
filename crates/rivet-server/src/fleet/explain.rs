//! Why a node got what it got.

use rivet_catalog::Digest;
use rivet_compile::{Explanation, Value};
use rivet_config::Error;
use rivet_diagnostic::Diagnostics;
use rivet_registry::CheckIn;

use super::{Fleet, failed, program};

/// A node's last compile, made again.
pub struct NodeExplanation {
    /// What the environment's pointer says of the node's release today.
    pub standing: String,
    /// The `allow` rules that admitted it.
    pub rules: Vec<String>,
    /// The facts and claims that the site read, with their values; `None` for one that is missing.
    pub reads: Vec<(String, Option<Value>)>,
    /// The names of the secrets that the site asked for.
    pub secrets: Vec<String>,
    /// The addresses of its resources, in order.
    pub resources: Vec<String>,
    /// The digest that its catalog has now, or why there is none.
    pub catalog: Result<Digest, Diagnostics>,
    /// Which data files set the key that was asked about.
    pub key: Option<Result<Vec<Explanation>, Diagnostics>>,
}

impl Fleet {
    /// Compiles the release of a node's check-in from its recorded facts and identity.
    pub async fn explain(
        &self,
        node: &str,
        check_in: &CheckIn,
        key: Option<&str>,
    ) -> Result<NodeExplanation, Error> {
        let CheckIn { environment, release, .. } = check_in;
        let unrecorded = || {
            failed(format_args!("the facts of {node} are not recorded"))
                .help("raise `limits.fact_bytes_per_node`, and let the node run again")
        };
        let inputs = self.registry.inputs(node, environment).await.map_err(failed)?;
        let inputs = inputs.ok_or_else(unrecorded)?;
        let site = self.site(*release).await?;
        let standing = match self.state.library.store().pointer(environment).await {
            Err(error) => format!("the environment's pointer cannot be read: {error}"),
            Ok(None) => "the environment no longer has a release".to_owned(),
            Ok(Some(pointer)) => match (pointer.release_for(node), pointer.canary()) {
                (next, _) if next != *release => format!("its next run gets {}", next.short()),
                (_, Some(canary)) if canary.release == *release => {
                    format!("the canary on {}", canary.audience)
                }
                _ => "live".to_owned(),
            },
        };

        let rehearsal = self.rehearsal(environment, &inputs).ok_or_else(unrecorded)?;
        let compiled = rehearsal.compile(&site);
        let (mut reads, mut secrets, mut resources) = Default::default();
        if let Ok(compiled) = &compiled {
            let read = |path: String| {
                let (root, rest) = path.split_once('.').unwrap_or((&path, ""));
                let root = if root == "facts" { &rehearsal.facts } else { &rehearsal.trusted };
                let value = if rest.is_empty() { Some(root.clone()) } else { root.find(rest) };
                (path, value)
            };
            reads = compiled.reads.paths().into_iter().map(read).collect();
            secrets = compiled.reads.secrets().map(str::to_owned).collect();
            resources =
                compiled.catalog.resources().iter().map(|it| it.address.to_string()).collect();
        }
        let key = key.map(|key| program(&site)?.explain(key, &rehearsal.input()));
        let catalog = compiled.map(|compiled| compiled.catalog.digest());
        Ok(NodeExplanation {
            standing,
            rules: inputs.rules,
            reads,
            secrets,
            resources,
            catalog,
            key,
        })
    }
}
