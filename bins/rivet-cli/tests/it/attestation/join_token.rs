//! Join tokens, and what holds for every attested node.

use std::fs;
use std::time::Duration;

use rivet_testkit::{TestCa, TestFolder, manifest};
use serde_json::json;

use super::{Attesting, CERTIFICATE, age_certificate, certificate};
use crate::harness::{Host, Run, wait_for};

const TOKEN: &str = "a-token-that-nobody-could-guess";

fn verifier() -> String {
    manifest("Verifier", "v", &json!({"joinToken": {}}))
}

pub(super) fn start(settings: &str, blocks: &str) -> Attesting {
    let terms = json!({"token": TOKEN, "workloadID": "web-01", "claims": {"role": "web"}});
    let manifests = verifier() + &manifest("JoinToken", "t", &terms);
    Attesting::start_with(TestFolder::new(), &manifests, settings, blocks)
}

fn host(service: &Attesting) -> Host {
    let host = service.host("join_token", "token_file = \"token\"");
    host.write("token", format!("\u{feff}{TOKEN}\r\n"));
    host
}

pub(super) fn enrolled(service: &Attesting) -> Host {
    let host = host(service);
    service.fleet.publish(&host, "production");
    host.run().ran().succeeds().changes(1);
    host
}

#[test]
fn a_host_enrols_with_a_join_token_and_nobody_else_can_use_it() {
    let service = start("", "");
    let first = host(&service);
    let trusted = service.enrols_converges_and_renews(&first, || first.run());
    assert_eq!(trusted["node"], "attested:v:web-01");
    assert_eq!(trusted["claims"]["extensions"], json!({"role": "web"}));
    first.assert_state_lacks(TOKEN);

    let second = host(&service);
    second.run().ran().fails_with("bound to another key").says("node forget").never_shows(TOKEN);
    second.assert_untouched();
    assert!(!service.fleet.log().contains(TOKEN));
}

#[test]
fn a_host_that_lost_its_reply_or_outlived_its_certificate_needs_only_its_key() {
    let service = start("certificate_ttl_secs = 8", "");
    let host = enrolled(&service);
    fs::remove_file(host.join("token")).unwrap();
    service.rewrite(&verifier());

    fs::remove_file(host.join(CERTIFICATE)).unwrap();
    host.run().ran().succeeds().changes(0);
    let expired = certificate(&host);
    std::thread::sleep(Duration::from_secs(9));
    host.run().ran().succeeds().changes(0);
    assert_ne!(certificate(&host), expired);
}

#[test]
fn a_host_that_is_killed_between_spending_its_token_and_the_reply_is_not_stranded() {
    let service = start("", "");
    let first = host(&service);
    service.fleet.publish(&first, "production");
    let proxy = service.fleet.interpose(&first);

    // Every piece is held until it is known not to be the reply, which is logged before it is sent.
    let traps: Vec<_> = (0..100).map(|step| proxy.trap(step)).collect();
    let run = first.run().start();
    let mut pieces = traps.iter().map(|trap| wait_for("a piece comes", || trap.try_recv().ok()));
    let held = pieces.find(|_| service.fleet.logged("endpoint", "attest").is_some()).unwrap();
    drop(run);
    held.cut();
    drop(traps);
    assert!(!first.join(CERTIFICATE).exists());

    host(&service).run().ran().fails_with("bound to another key");
    fs::remove_file(first.join("token")).unwrap();
    first.run().ran().succeeds().changes(1);
}

#[test]
fn a_tokens_claims_are_bounded() {
    let service = start("", "");
    let _caps = service.fleet.cap();
    let host = host(&service);
    service.fleet.publish(&host, "production");
    let offer = |bytes: usize| {
        let claims = json!({"a": "x".repeat(bytes - r#"{"a":""}"#.len())});
        let terms = json!({"token": TOKEN, "workloadID": "web-01", "claims": claims});
        service.rewrite(&(verifier() + &manifest("JoinToken", "t", &terms)));
        host.run().ran()
    };
    for bytes in [(12 << 10) + 1, 500_000] {
        offer(bytes).fails_with("401");
        let words = format!("take {bytes} bytes, and the limit is 12288");
        assert!(service.fleet.log().contains(&words), "{}", service.fleet.log());
    }
    offer(12 << 10).changes(1);
}

#[test]
fn a_key_that_a_killed_run_was_writing_is_removed() {
    let service = start("", "");
    let host = host(&service);
    let partial = host.write("state/identity/.rivet-partial-key", "-----BEGIN PRIVATE KEY-----");
    service.fleet.publish(&host, "production");
    host.run().ran().succeeds();
    assert!(!partial.exists());
}

#[test]
fn a_host_gets_a_new_certificate_when_the_node_ca_is_replaced() {
    let service = start("", "");
    let host = enrolled(&service);
    TestCa::new("Next CA").certificate().write(&service.folder, "ca");
    service.fleet.reload();
    host.run().ran().succeeds().changes(0);
}

#[test]
fn a_host_is_refused_once_its_verifier_is_removed() {
    let service = start("", "");
    let host = enrolled(&service);
    service.rewrite("kind: [");
    host.run().ran().fails_with("401");
    fs::remove_file(host.join("token")).unwrap();
    host.run().ran().fails_with("401");
    assert!(service.fleet.logged("reason", "unknown_verifier").is_some());
    assert!(service.fleet.logged("message", "a manifest is not in force").is_some());

    service.rewrite(&verifier());
    age_certificate(&host, 31 * 24 * 3600);
    host.run().ran().succeeds().changes(0);
}
