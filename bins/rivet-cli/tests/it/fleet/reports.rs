//! Reports, and the commands that read them.

use serde_json::json;

use super::*;

const SITE: &str = r#"
locals {
  data = hierarchy(["/data/common.yaml", "/data/${facts.role}.yaml"])
}
file "motd" {
  path    = "${facts.root}/motd"
  content = "${local.data.greeting}\n"
}
file "key" {
  path    = "${facts.root}/key"
  content = sensitive("hunter2")
}
exec "probe" {
  command = ["/bin/sh", "-c", "printf 'disk \\033]0;owned\\007 \\302\\233 full' >&2; exit 3"]
  only_if = ["/usr/bin/test", facts.role, "=", "broken"]
}
"#;

fn publish(fleet: &Fleet) -> String {
    let author = Host::with_site(SITE);
    author.write("site/data/common.yaml", "greeting: hello\n");
    author.write("site/data/web.yaml", "greeting: welcome\n");
    fleet.publish(&author, "production")
}

#[test]
fn the_operator_sees_what_is_broken_what_is_silent_and_why() {
    let fleet = recording("");
    let release = publish(&fleet);
    let (web, db) = (member(&fleet, "web-1", "web"), member(&fleet, "db-1", "broken"));
    web.run().ran().changes(2).never_shows("warning");
    db.run().ran().exits(1);
    wait_for_check_ins(&fleet, &release, 2);

    assert_eq!(listed(&fleet, ""), ["db-1", "web-1"]);
    assert_eq!(listed(&fleet, "--failed"), ["db-1"]);
    assert_eq!(listed(&fleet, "--stale 0s").len(), 2);
    assert!(listed(&fleet, "--stale").is_empty() && listed(&fleet, "--release 000000").is_empty());
    operator(&fleet, "node list").ran().succeeds().prints("2 changed").prints("exec.probe: ");
    operator(&fleet, "node show db-1")
        .ran()
        .succeeds()
        .prints("failed   exec.probe")
        .prints("disk ");
    let shown = show(&fleet, "web-1");
    assert_eq!(shown["trusted"]["node"], "urn:rivet:node:web-1");
    assert_eq!(shown["facts"]["role"], "web");
    assert_eq!(shown["runs"][0]["release"], release);
    assert!(!shown.to_string().contains("hunter2"), "{shown}");

    let explained = operator(&fleet, "node explain web-1").ran().succeeds();
    explained.prints("(live)").prints("facts.role  \"web\"").never_shows("not what it got");
    let key = operator(&fleet, "node explain web-1 greeting").ran().succeeds();
    key.prints("greeting = \"welcome\"").prints("overridden");
    operator(&fleet, "node show wev-1").ran().fails_with("did you mean `web-1`?");

    db.write("facts.d/role.json", r#"{"role": "db"}"#);
    db.run().ran().succeeds();
    wait_until("the last check-in is recorded", || show(&fleet, "db-1")["facts"]["role"] == "db");
    assert!(listed(&fleet, "--failed").is_empty());
    operator(&fleet, "node forget db-1").ran().succeeds();
    operator(&fleet, "node show db-1 --json").ran().exits(1);
}

#[test]
fn a_dry_run_sends_no_report_and_a_service_without_a_registry_gets_none() {
    let fleet = recording("");
    let (release, host) = (publish(&fleet), member(&fleet, "web-1", "web"));
    host.run().arg("--dry-run").ran().changes(2);
    wait_for_check_ins(&fleet, &release, 1);
    assert_eq!(show(&fleet, "web-1")["status"], "unreported");

    let fleet = Fleet::start();
    publish(&fleet);
    fleet.enroll(&host, "web-1");
    host.run().ran().changes(2).never_shows("warning");
    assert!(
        host.files("state/reports").is_empty() && fleet.logged("endpoint", "reports").is_none()
    );
    operator(&fleet, "node list").ran().fails_with("has no `state` block");
}

#[test]
fn reports_wait_for_the_service_and_arrive_in_order_within_the_quota() {
    let fleet = recording("limits {\n reports_per_node = 3\n}");
    let (_, host) = (publish(&fleet), member(&fleet, "web-1", "web"));
    host.run().ran().changes(2);
    // With a broken fact, a run ends before it reaches the service.
    for name in ["first", "second"] {
        let fact = host.write(format!("facts.d/{name}.json"), "{");
        host.run().ran().exits(1);
        std::fs::remove_file(fact).unwrap();
    }
    assert_eq!(host.files("state/reports").len(), 2);

    host.run().ran().changes(0);
    assert!(host.files("state/reports").is_empty());
    let shown = show(&fleet, "web-1");
    let runs = shown["runs"].as_array().unwrap();
    assert_eq!((runs.len(), &shown["status"], &runs[0]["errors"]), (3, &json!("ok"), &json!([])));
    for (run, name) in runs[1..].iter().zip(["second.json", "first.json"]) {
        assert!(run["errors"][0].as_str().unwrap().contains(name), "{run}");
    }
}

#[test]
fn cloned_hosts_stay_apart() {
    let fleet = recording("");
    let release = publish(&fleet);
    // Both are this machine, so they have one host name and one machine id.
    let clones = [member(&fleet, "a", "web"), member(&fleet, "b", "broken")];
    clones[0].run().ran().succeeds();
    clones[1].run().ran().exits(1);
    wait_for_check_ins(&fleet, &release, 2);
    let [a, b] = ["a", "b"].map(|name| show(&fleet, name));
    for fact in ["host", "target"] {
        assert_eq!(a["facts"][fact], b["facts"][fact]);
    }
    assert_ne!(a["check_in"]["catalog"], b["check_in"]["catalog"]);
    assert_eq!([&a["status"], &b["status"]], ["changed", "failed"]);
}
