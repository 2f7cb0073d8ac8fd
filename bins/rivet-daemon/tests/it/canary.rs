//! Canaries, as hosts see them.

use std::collections::BTreeSet;

use rivet_assets::{Audience, Releases};
use rivet_catalog::{Digest, Environment};
use serde_json::json;

use crate::harness::{Deployment, Service};

const NODES: usize = 20;

/// A store with `old` live in `production`, and `new` uploaded.
struct Rollout {
    deployment: Deployment,
    releases: Releases,
    new: Digest,
}

impl Rollout {
    async fn new() -> Self {
        let deployment = Deployment::serving(r#"output "is" { value = "older" }"#).await;
        deployment.publish("production", &[("main.hcl", r#"output "is" { value = "old" }"#)]).await;
        let site = [("main.hcl", r#"output "is" { value = "new" }"#)];
        let new = deployment.publish("unserved", &site).await;
        Self { releases: Releases::open(&deployment.source).unwrap(), deployment, new }
    }

    async fn canary(&self, audience: Audience) {
        self.releases.start_canary(&Environment::default(), self.new, &audience).await.unwrap();
    }

    async fn rollback(&self) {
        self.releases.rollback(&Environment::default()).await.unwrap();
    }

    /// The numbers of the nodes that get this release. Every one claims to be `web-0`.
    async fn nodes_on(&self, service: &Service, release: &str) -> BTreeSet<usize> {
        let mut nodes = BTreeSet::new();
        for n in 0..NODES {
            let facts = json!({"node": "urn:rivet:node:web-0", "host": {"name": "web-0"}});
            let host = self.deployment.node(service, &format!("web-{n}"));
            if host.compile_with(facts).await.output("is") == release {
                nodes.insert(n);
            }
        }
        nodes
    }
}

#[tokio::test]
async fn a_percentage_picks_the_same_nodes_on_every_replica_and_only_grows() {
    let rollout = Rollout::new().await;
    rollout.canary(Audience::Percent(25)).await;
    let few = rollout.nodes_on(&rollout.deployment.start(), "new").await;
    assert_eq!(rollout.nodes_on(&rollout.deployment.start(), "new").await, few);

    rollout.canary(Audience::Percent(75)).await;
    let many = rollout.nodes_on(&rollout.deployment.start(), "new").await;
    assert!(many.is_superset(&few), "{few:?} then {many:?}");
    assert!(!few.is_empty() && few.len() < many.len() && many.len() < NODES, "{few:?} {many:?}");
}

#[tokio::test]
async fn a_glob_picks_by_identity_and_a_rollback_ends_the_canary_first() {
    let rollout = Rollout::new().await;
    let service = rollout.deployment.start();
    let first = rollout.deployment.node(&service, "web-0");
    let wait_for = async |release: &str| {
        for _ in 0..1200 {
            if first.compile().await.output("is") == release {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        panic!("web-0 never got the {release} release");
    };
    wait_for("old").await;

    let globs = vec!["urn:rivet:node:web-[0-2]".to_owned()];
    rollout.canary(Audience::Nodes(globs.try_into().unwrap())).await;
    wait_for("new").await;
    assert_eq!(rollout.nodes_on(&service, "new").await, BTreeSet::from([0, 1, 2]));

    rollout.rollback().await;
    wait_for("old").await;
    assert_eq!(rollout.nodes_on(&service, "old").await.len(), NODES);
    rollout.rollback().await;
    wait_for("older").await;
}

#[tokio::test]
async fn a_broken_canary_fails_only_its_own_nodes() {
    let mut rollout = Rollout::new().await;
    rollout.new = rollout.deployment.publish("unserved", &[("main.hcl", "= broken")]).await;
    rollout.canary(Audience::Nodes(vec!["*:canary".to_owned()].try_into().unwrap())).await;
    let service = rollout.deployment.start();
    rollout.deployment.node(&service, "canary").compile().await.refused(422, "compile_error");
    assert_eq!(rollout.deployment.node(&service, "web").compile().await.output("is"), "old");
}
