//! What the service keeps of each node.

use rivet_protocol::COMPILE_PATH;
use serde_json::json;

use super::{Capped, SITE, request_of};
use crate::harness::{Deployment, MTLS};
use crate::reports::operator;

#[tokio::test]
async fn facts_past_their_limit_are_served_and_not_stored() {
    let deployment = Deployment::serving(SITE).await;
    deployment.configure(&format!("{MTLS}state {{\n uri = \"sqlite:registry.db\"\n}}"));
    let service = Capped::of(deployment);
    for (node, bytes, stored) in
        [("a", 1 << 20, true), ("b", (1 << 20) + 1, false), ("c", 4 << 20, false)]
    {
        assert_eq!(service.node(node).post(COMPILE_PATH, request_of(bytes)).await.output("n"), 1);
        let listed =
            || operator(&service.deployment, "node list").contains(&format!("node:{node}"));
        service.wait_until(|| listed().then_some(()));
        let shown = operator(&service.deployment, &format!("node show {node} --json"));
        let shown: serde_json::Value = serde_json::from_str(&shown).unwrap();
        assert_eq!(shown["facts"].is_object(), stored, "{node}");
    }
}

#[tokio::test]
async fn no_more_digests_are_cached_than_the_limit() {
    for (hosts, remembered) in [(7, 7..=7), (60, 0..=8)] {
        let service = Capped::start("catalog_cache_bytes = 0\ndigest_cache_entries = 8").await;
        let (host, mut digests, mut cached) = (service.node("web"), Vec::new(), 0);
        for n in 0..hosts {
            digests.push(host.compile_with(json!({"n": n})).await.catalog().digest());
        }
        for (n, digest) in digests.into_iter().enumerate() {
            let reply = host.check_in(json!({"n": n}), digest).await;
            assert_eq!(reply.json()["unchanged"], true);
            cached += usize::from(service.line_of(&reply)["cached"] == true);
        }
        assert!(remembered.contains(&cached), "{cached} of {hosts}");
    }
}
