//! Following the store: new releases, bad ones, and a store that is away.

use std::fs;

use rivet_protocol::COMPILE_PATH;
use serde_json::json;

use crate::harness::{Deployment, MTLS};

fn site(version: u8) -> String {
    format!("output \"version\" {{ value = {version} }}")
}

#[tokio::test]
async fn a_first_release_is_live_at_once() {
    let mut deployment = Deployment::new();
    deployment.source.poll_secs = 3600;
    deployment.configure(MTLS);
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    host.compile().await.refused(404, "unknown_environment");
    deployment.publish("production", &[("main.hcl", &site(1))]).await;
    assert_eq!(host.compile().await.output("version"), 1);
}

#[tokio::test]
async fn a_new_release_is_picked_up_and_a_comment_changes_no_catalog() {
    let deployment = Deployment::serving(&site(1)).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let known = host.compile().await.catalog().digest();

    let release = deployment.publish("production", &[("main.hcl", &(site(1) + " # same"))]).await;
    service.wait_for_release(release);
    let reply = host.check_in(json!({}), known).await;
    assert_eq!(reply.json(), json!({"unchanged": true, "release": release}));

    service.wait_for_release(deployment.publish("production", &[("main.hcl", &site(2))]).await);
    assert_eq!(host.check_in(json!({}), known).await.output("version"), 2);
}

#[tokio::test]
async fn a_release_that_cannot_be_loaded_fails_its_own_environment() {
    let deployment = Deployment::serving(&site(1)).await;
    deployment.publish("staging", &[("main.hcl", &site(1))]).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    host.compile().await.json();

    let broken = deployment.publish("production", &[("main.hcl", "secret = = 1")]).await;
    service.wait_for_release(broken);
    let message = host.compile().await.refused(422, "compile_error");
    assert!(message.contains("main.hcl:1:") && !message.contains("secret"), "{message}");
    let staging = host.post(COMPILE_PATH, json!({"environment": "staging", "facts": {}})).await;
    assert_eq!(staging.output("version"), 1);
}

#[tokio::test]
async fn a_corrupt_release_is_refused_until_it_is_mended() {
    let deployment = Deployment::new();
    let release = deployment.publish("production", &[("main.hcl", &site(1))]).await;
    let manifest = format!("store/releases/{}.json", release.hex());
    let whole = deployment.folder.read(&manifest);
    deployment.folder.write(&manifest, format!("{whole} "));
    let service = deployment.start();
    let host = deployment.node(&service, "web");

    let reply = host.compile().await;
    assert!(!reply.refused(503, "unavailable").contains("store/"));
    assert!(service.line_of(&reply)["cause"].to_string().contains(&release.hex()));
    deployment.folder.write(&manifest, whole);
    service.wait_for("serving a release");
    assert_eq!(host.compile().await.output("version"), 1);
}

#[tokio::test]
async fn the_loaded_release_goes_on_serving_while_the_store_is_away() {
    let deployment = Deployment::serving(r#"output "n" { value = facts.n }"#).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    host.compile_with(json!({"n": 1})).await.json();

    let (store, away) = (deployment.folder.join("store"), deployment.folder.join("away"));
    fs::rename(&store, &away).unwrap();
    assert_eq!(service.wait_for("the store cannot be read")["level"], "WARN");
    service.reload();
    assert_eq!(host.compile_with(json!({"n": 2})).await.output("n"), 2);

    let newcomer = deployment.start();
    let reply = deployment.node(&newcomer, "web").compile().await;
    reply.refused(503, "unavailable");
    assert_eq!(reply.header("retry-after"), "5");

    fs::rename(&away, &store).unwrap();
    service.wait_for("the store is back");
}
