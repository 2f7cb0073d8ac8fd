//! Checks that dependencies between crates point down, and that the compiler embeds offline.

use anyhow::{Result, ensure};

use crate::process::Run;
use crate::workspace::{Package, cargo, metadata};

/// The workspace from the bottom up. A crate may depend only on those of earlier rows.
const LAYERS: &[&[&str]] = &[
    &["rivet-diagnostic", "rivet-http", "rivet-plugin-sdk"],
    &["rivet-catalog", "rivet-config"],
    &["rivet-compile", "rivet-plugin", "rivet-protocol"],
    &["rivet-assets", "rivet-identity", "rivet-resources"],
    &["rivet-authz", "rivet-registry", "rivet-trusted"],
    &["rivet-agent", "rivet-server"],
    &["rivet-cli", "rivet-daemon", "rivet-plugin-mail"],
    &["rivet-testkit"],
    &["rivet-fuzz", "xtask"],
];

/// Families of crates that may not be anywhere under a crate.
const FORBIDDEN: &[(&str, &[&str])] = &[
    // No async runtime, TLS, cloud SDK, identity or sandbox code.
    (
        "rivet-compile",
        &[
            "tokio",
            "hyper",
            "rustls",
            "openssl",
            "josekit",
            "aws",
            "google-cloud",
            "rivet-identity",
            "rivet-plugin",
        ],
    ),
    // The service never changes a host.
    ("rivet-daemon", &["rivet-agent", "rivet-resources"]),
];

pub(super) fn check() -> Result<()> {
    let mut faults: Vec<_> = metadata()?.packages.iter().flat_map(upward).collect();
    for (package, families) in FORBIDDEN {
        let tree = cargo()
            // With features unified across the workspace, cargo prints every member's tree.
            .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
            .args(["tree", "--edges=normal,build", "--prefix=none", "--package", package])
            .read()?;
        faults.extend(members(&tree, families).map(|found| format!("{found} is under {package}")));
    }
    faults.sort();
    faults.dedup();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn upward(package: &Package) -> Vec<String> {
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name));
    let Some(own) = layer(&package.name) else {
        return vec![format!("{} has no layer: add it to {}", package.name, file!())];
    };
    package
        .dependencies
        .iter()
        .filter(|on| on.path.is_some() && on.kind.as_deref() != Some("dev"))
        .filter(|on| layer(&on.name) >= Some(own))
        .map(|on| format!("{} depends on {}, which is not below it", package.name, on.name))
        .collect()
}

/// The crates of a `cargo tree` that are named `FAMILY` or `FAMILY-…`.
fn members<'a>(tree: &'a str, families: &'a [&str]) -> impl Iterator<Item = &'a str> {
    tree.lines().filter_map(|line| line.split(' ').next()).filter(|name| {
        let mut rests = families.iter().filter_map(|family| name.strip_prefix(family));
        rests.any(|rest| rest.is_empty() || rest.starts_with('-'))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_dependency_of_tests_may_point_up() {
        let package = serde_json::from_value(json!({"name": "rivet-compile", "dependencies": [
            {"name": "rivet-catalog", "path": "."},
            {"name": "rivet-assets", "path": "."},
            {"name": "rivet-testkit", "path": ".", "kind": "dev"},
        ]}));
        assert_eq!(
            upward(&package.unwrap()),
            ["rivet-compile depends on rivet-assets, which is not below it"]
        );
    }

    #[test]
    fn a_family_matches_whole_words() {
        let tree = "tokio v1.0.0\ntokio-util v0.7.0 (*)\nhyperloglog v1.0.0\n";
        assert_eq!(members(tree, &["tokio", "hyper"]).collect::<Vec<_>>(), ["tokio", "tokio-util"]);
    }
}
