//! What the service loads from a store that something other than `publish` has written.

use std::fs::File;

use rivet_catalog::Digest;
use serde_json::Value;

use super::{Capped, SITE, padded};
use crate::harness::Deployment;

#[tokio::test]
async fn a_manifest_is_bounded_in_size_and_in_the_sources_that_it_lists() {
    const MOST: usize = 64 << 20;
    let deployment = Deployment::new();
    let path = |release: Digest| format!("store/releases/{}.json", release.hex());
    let sound = deployment.publish("production", &[("main.hcl", SITE)]).await;
    let manifest: Value = serde_json::from_str(&deployment.folder.read(path(sound))).unwrap();
    let pointer = deployment.folder.read("store/environments/production.json");
    let make_live = |deployment: &Deployment, json: String| {
        let release = Digest::of(&json);
        let pointer = pointer.replace(&sound.to_string(), &release.to_string());
        let file = deployment.folder.write(path(release), json);
        deployment.folder.write("store/environments/production.json", pointer);
        file
    };
    let refusal = async |deployment: Deployment, words: &str| {
        let service = Capped::of(deployment);
        let reply = service.node("web").compile().await;
        reply.refused(503, "unavailable");
        let cause = service.line_of(&reply)["cause"].to_string();
        assert!(cause.contains(words), "{cause}");
    };

    make_live(&deployment, padded(manifest.clone(), MOST));
    Capped::of(deployment).serves_another_node().await;
    for bytes in [MOST as u64 + 1, 16 << 30] {
        let deployment = Deployment::new();
        let file = make_live(&deployment, manifest.to_string());
        File::options().write(true).open(file).unwrap().set_len(bytes).unwrap();
        refusal(deployment, "larger than 67108864 bytes").await;
    }
    // The first is let through to its pack, which does not hold what it claims.
    for (files, words) in [(256, "sources/"), (257, "exceed 1024 MiB"), (20_000, "exceed 1024 MiB")]
    {
        let (deployment, mut manifest) = (Deployment::new(), manifest.clone());
        let mut file = manifest["files"][0].take();
        file["size"] = (4 << 20).into();
        let named = |n| {
            file["path"] = format!("{n:05}").into();
            file.clone()
        };
        manifest["files"] = (0..files).map(named).collect();
        make_live(&deployment, manifest.to_string());
        refusal(deployment, words).await;
    }
}
