//! The real agent and the real server, over mTLS.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rivet_catalog::Digest;
use rivet_testkit::TestCa;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Fleet, Host, Run, wait_until};

const NODE_IDENTITY: &str = r#"
file "node_identity" {
  path    = "@ROOT@/rivet-node-identity"
  content = "${trusted.authentication}:${trusted.node}"
}"#;

const WITH_ASSET: &str = r#"
file "environment" {
  path    = "@ROOT@/environment"
  content = environment
}
file "payload" {
  path   = "@ROOT@/payload"
  source = asset("payload.bin")
}"#;

/// A host whose site is published to `production`.
fn enrolled(site: &str) -> (Fleet, Host) {
    let (fleet, host) = (Fleet::start(), Host::with_site(site));
    host.write("site/payload.bin", "one");
    fleet.enroll(&host, "web-01");
    fleet.publish(&host, "production");
    (fleet, host)
}

fn report(host: &Host, arguments: &[&str]) -> Value {
    host.run().arg("--json").args(arguments).ran().succeeds().json()
}

fn bench_fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/bench").join(path)
}

/// A host whose site is the benchmark's, with ten apps, and the digest of that release.
fn enrolled_in_benchmark() -> (Fleet, Host, String) {
    let (fleet, host) = (Fleet::start(), Host::with_site(""));
    for file in
        ["main.hcl", "modules/app/main.hcl", "modules/app/conf.tpl", "modules/app/static.txt"]
    {
        host.write(format!("site/{file}"), fs::read(bench_fixture("site").join(file)).unwrap());
    }
    host.write("site/settings.json", json!({"root": host.join("root"), "apps": 10}).to_string());
    fleet.enroll(&host, "web-01");
    let release = fleet.publish(&host, "production");
    (fleet, host, release)
}

#[test]
fn the_benchmark_site_converges_and_then_rests() {
    let (_fleet, host, release) = enrolled_in_benchmark();
    host.run().ran().changes(100);
    let converged = host.files("root");
    assert_eq!(converged.len(), 80);

    let second = report(&host, &[]);
    assert_eq!(
        second["summary"],
        json!({"changed": 0, "unchanged": 100, "failed": 0, "skipped": 0})
    );
    assert_eq!(second["catalog"]["unchanged"], true);
    assert_eq!(second["catalog"]["release"], release);

    fs::write(host.join("root/app-0003/static.txt"), "drift").unwrap();
    host.run().ran().changes(1);
    assert_eq!(host.files("root"), converged);
}

mod full {
    use super::*;

    #[test]
    #[ignore = "needs python3"]
    fn the_benchmark_site_makes_the_tree_that_the_peers_are_held_to() {
        let (_fleet, host, _) = enrolled_in_benchmark();
        host.run().ran().changes(100);
        let name = host.rivet(&["facts", "host.name", "--facts-dir", "facts.d"]).ran().stdout;
        let mut expected_tree = Command::new("python3");
        expected_tree.arg(bench_fixture("peers/expected_tree.py")).arg(host.join("root"));
        expected_tree.args(["10", name.trim()]).ran().succeeds();
    }
}

#[test]
fn the_node_identity_example_converges_whatever_the_facts_claim() {
    let (_fleet, host) = enrolled(NODE_IDENTITY);
    host.write("facts.d/lie.json", r#"{"trusted": {"node": "urn:rivet:node:admin"}}"#);
    host.run().ran().changes(1);
    assert_eq!(host.read("root/rivet-node-identity"), "mtls:urn:rivet:node:web-01");
    host.run().ran().changes(0);
}

#[test]
fn t3_clones_with_the_same_facts_get_their_own_catalogs() {
    let (fleet, host) = enrolled(NODE_IDENTITY);
    host.run().ran().changes(1);
    // A clone has the machine id and even the saved catalog of its original.
    fleet.enroll(&host, "web-02");
    host.run().ran().changes(1);
    assert_eq!(host.read("root/rivet-node-identity"), "mtls:urn:rivet:node:web-02");
}

#[test]
fn a_refusal_or_a_dead_server_never_falls_back_to_the_saved_catalog() {
    let (mut fleet, host) = enrolled(NODE_IDENTITY);
    host.run().ran().changes(1);
    fs::remove_file(host.join("root/rivet-node-identity")).unwrap();

    host.run().args(["--environment", "other"]).ran().fails_with("403").says("`allow` rule");
    fleet.enroll_with(&host, &TestCa::new("Stranger").node("web-01").issue());
    host.run().ran().fails_with("401").says("(request ").never_shows("trying again");
    fleet.enroll(&host, "web-01");
    host.write("server-ca.pem", TestCa::new("Another CA").pem());
    host.run().ran().fails_with("not signed by a trusted CA");
    fleet.enroll(&host, "web-01");
    fleet.stop();
    host.run().ran().fails_with("cannot connect").says("--offline");
    host.assert_untouched();
    assert_eq!(host.read_json("state/last-run.json")["succeeded"], false);

    host.run().arg("--offline").ran().changes(1).says("used the cached catalog");
}

#[test]
fn r2_an_offline_run_applies_only_its_own_environments_catalog() {
    let (fleet, host) = enrolled(WITH_ASSET);
    host.write("site/payload.bin", "staged");
    fleet.publish(&host, "staging");

    host.run().arg("--dry-run").ran().changes(2);
    host.run().arg("--offline").ran().fails_with("no saved catalog");
    host.assert_untouched();

    host.run().ran().changes(2);
    host.run().args(["--dry-run", "--environment", "staging"]).ran().changes(2);
    host.run().args(["--offline", "--environment", "staging"]).ran().fails_with("no saved catalog");
    host.run().args(["--environment", "staging"]).ran().changes(2);

    let offline = report(&host, &["--offline"]);
    assert_eq!(
        (host.read("root/environment"), host.read("root/payload")),
        ("production".into(), "one".into())
    );
    assert_eq!(offline["catalog"]["origin"], "cached");
    assert!(offline["catalog"]["age_secs"].is_u64());
}

#[test]
fn r2_a_compile_failure_is_a_failure() {
    let (fleet, host) = enrolled(WITH_ASSET);
    host.run().ran().changes(2);
    fs::remove_file(host.join("root/payload")).unwrap();
    host.set_site(&format!("{WITH_ASSET}\noutput \"rack\" {{ value = facts.rack }}"));
    fleet.publish(&host, "production");
    host.run().ran().fails_with("422").says("main.hcl:10:");
    assert!(!host.join("root/payload").exists());
}

#[test]
fn a_damaged_cache_or_saved_catalog_is_refused_offline_and_mended_online() {
    let (_fleet, host) = enrolled(WITH_ASSET);
    host.run().ran().changes(2);
    for (folder, want) in [("state/assets", "damaged there"), ("state/catalogs", "cannot be used")]
    {
        let (name, mut bytes) = host.files(folder).pop_first().unwrap();
        let at = bytes.len() - 3;
        bytes[at] ^= 1;
        host.write(Path::new(folder).join(name), bytes);
        fs::remove_file(host.join("root/payload")).unwrap();

        host.run().arg("--offline").ran().fails_with(want);
        assert_eq!(report(&host, &[])["catalog"]["unchanged"], false);
        assert_eq!(host.read("root/payload"), "one");
    }
}

#[test]
fn a_large_asset_that_rots_in_the_cache_is_found_before_any_change() {
    let (fleet, host) = enrolled(WITH_ASSET);
    let payload = "x".repeat(2 << 20);
    host.write("site/payload.bin", &payload);
    fleet.publish(&host, "production");
    host.run().ran().changes(2);

    let cached = host.join("state/assets").join(Digest::of(&payload).hex());
    let modified = fs::metadata(&cached).unwrap().modified().unwrap();
    fs::write(&cached, "y".repeat(2 << 20)).unwrap();
    fs::File::open(&cached).unwrap().set_modified(modified).unwrap();
    fs::remove_file(host.join("root/environment")).unwrap();
    fs::remove_file(host.join("root/payload")).unwrap();
    host.run().arg("--offline").ran().fails_with("damaged there");
    host.assert_untouched();
    host.run().ran().changes(2);
    assert!(host.read("root/payload") == payload);
}

#[test]
fn the_cache_holds_only_what_saved_catalogs_need() {
    let (fleet, host) = enrolled(WITH_ASSET);
    host.run().ran().changes(2);
    host.write("state/assets/.rivet-partial-killed", "half");
    host.write("site/payload.bin", "two");
    fleet.publish(&host, "production");
    host.run().ran().changes(1);
    assert_eq!(host.files("state/assets").into_values().collect::<Vec<_>>(), [b"two"]);
}

#[test]
fn an_interval_outlasts_failures_and_ends_cleanly() {
    let (fleet, host) = (Fleet::start(), Host::with_site(NODE_IDENTITY));
    fleet.enroll(&host, "web-01");
    let agent = host.run().args(["--interval", "1h", "--splay", "0s", "--json"]).start();
    wait_until("the first run fails", || agent.stderr().contains("Next run in"));
    fleet.publish(&host, "production");
    agent.signal(Signal::HUP);
    wait_until("the second run ends", || agent.stderr().matches("Next run in").count() == 2);
    // The lock is free between runs.
    host.run().args(["--lock-timeout", "0s"]).ran().changes(0);
    agent.signal(Signal::TERM);
    let ran = agent.wait().succeeds().says("404");
    assert_eq!((ran.stdout.lines().count(), &ran.json()["summary"]["changed"]), (1, &json!(1)));
}
