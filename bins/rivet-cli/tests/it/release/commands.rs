//! What each `rivet release` command prints and refuses, on a folder.

use std::process::Command;

use rivet_catalog::Digest;

use crate::harness::{Host, Run};

const SITE: &str = r#"
file "motd" {
  path   = "@ROOT@/motd"
  source = asset("motd")
}
output "name" {
  value = "${facts.name} in ${environment}"
}
"#;

fn host() -> Host {
    let host = Host::with_site(SITE);
    host.write("site/motd", "hello");
    host.write("facts.json", r#"{"name": "web"}"#);
    host
}

fn release(host: &Host, line: &str) -> Command {
    let mut command = host.rivet(&["release"]);
    command.args(line.split(' ')).args(["--store", "store"]);
    command
}

/// Publishes the site with this message, and returns the release's short name.
fn publish(host: &Host, motd: &str, options: &str) -> String {
    host.write("site/motd", motd);
    let ran = release(host, &format!("publish site --json{options}")).ran().succeeds();
    assert!(ran.stdout.starts_with("{\n  \"release\": \"sha256:"), "{}", ran.stdout);
    ran.json()["release"].as_str().unwrap().parse::<Digest>().unwrap().short()
}

#[test]
fn a_release_is_published_tried_promoted_and_rolled_back() {
    let host = host();
    let say = |line: &str| release(&host, line).ran().succeeds().stdout;
    let old = publish(&host, "old", " --environment production");
    let new = publish(&host, "new", "");
    assert!(say("publish site").ends_with("2 files; uploaded 0 new objects (0 B)\n"));

    // A digest that a pipeline read from a file keeps its line ending.
    for glob in ["*:web-*", "gcp:*", "urn:rivet:node:web-01"] {
        assert_eq!(
            say(&format!("promote {new}\r\n --environment production --nodes {glob}")),
            format!("production now uses {old}, and {new} on nodes matching {glob:?}\n")
        );
    }
    assert_eq!(
        say(&format!("promote {new} --environment production --percent 10")),
        format!("production now uses {old}, and {new} on 10% of nodes\n")
    );
    let listing = say("list");
    let row = |release: &str| listing.lines().find(|line| line.starts_with(release)).unwrap();
    assert!(row(&new).ends_with("production (10% of nodes)") && row(&old).ends_with("production"));

    let promote = format!("promote {new} --environment production");
    assert_eq!(say(&promote), format!("production now uses {new} in place of {old}\n"));
    assert_eq!(say(&promote), format!("production already uses {new}\n"));
    let history = say("list --environment production");
    let states: Vec<_> = history.lines().map(|line| (&line[..12], &line[36..])).collect();
    assert_eq!(states, [("RELEASE     ", "STATE"), (&new, "live"), (&old, "earlier")]);

    assert_eq!(say("rollback"), format!("production now uses {old} in place of {new}\n"));
    release(&host, "rollback").ran().fails_with("no earlier release");
    assert_eq!(say("prune --keep 0"), "Removed 0 releases, and 0 objects in all (0 B)\n");
}

#[test]
fn nothing_is_uploaded_of_a_site_that_is_wrong_fails_its_tests_or_holds_a_server() {
    let failing = r#"
test "names the host" {
  facts = { name = "web" }
  assert {
    condition     = output.name == "db"
    error_message = "Not the database."
  }
}
"#;
    let server = "listen = \"0.0.0.0:8443\"\nsource {\n  uri = \"s3://bucket\"\n}\n";
    for (path, content, message) in [
        ("site/more.hcl", "file \"a\" {\n  pth = \"/a\"\n}\n", "more.hcl:2:3"),
        ("site/tests/main.hcl", failing, "Not the database."),
        ("site/ops/server.hcl", server, "it is a server configuration"),
    ] {
        let host = host();
        host.write(path, content);
        release(&host, "publish site --environment production").ran().fails_with(message);
        assert!(!host.join("store").exists(), "{path}");
    }
}

#[test]
fn a_folder_that_is_no_site_is_not_published() {
    let host = host();
    release(&host, "publish root --environment production").ran().fails_with(".hcl");
    assert!(!host.join("store").exists());
}

#[test]
fn a_stored_release_is_compiled_and_validated() {
    let host = host();
    publish(&host, "hello", " --environment staging");
    let local = ["compile", "site", "--environment", "staging", "--facts", "facts.json", "--json"];
    let local = host.rivet(&local).ran().succeeds().json();
    let stored = release(&host, "compile --environment staging --facts facts.json --json").ran();
    assert_eq!(stored.succeeds().json(), local);

    let validate =
        |options: &str| release(&host, &format!("validate --environment {options}")).ran();
    validate("staging").succeeds();
    validate("production").fails_with("nothing has been published to the environment `production`");
    host.write("other.json", "{}");
    validate("staging --facts other.json").fails_with("name");

    let asset = format!("store/assets/{}", Digest::of("hello").hex());
    host.write(&asset, "jello");
    validate("staging").fails_with(&format!("{asset}: its digest is")).says("--repair");
    publish(&host, "hello", " --repair");
    validate("staging --facts facts.json").succeeds();
}

#[test]
fn a_stored_release_has_no_trusted_to_compile_with() {
    let host = host();
    host.set_site("output \"node\" {\n  value = try(trusted.node, \"none\")\n}\n");
    publish(&host, "hello", " --environment production");
    for line in ["compile --facts facts.json", "validate --facts facts.json", "validate"] {
        release(&host, line).ran().fails_with("`trusted` has no value in a local compile");
    }
    release(&host, "validate").ran().says("`--no-compile`");
    release(&host, "validate --no-compile").ran().succeeds().prints("is sound");
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let host = host();
    release(&host, "list").ran().fails_with("store: the folder does not exist");
    let digest = publish(&host, "hello", " --environment production");
    release(&host, &format!("promote {digest} --environment staging")).ran().succeeds();
    for (line, code, message) in [
        ("rollback", 64, "name one of production, staging with `--environment`"),
        ("list --endpoint http://127.0.0.1", 64, "`endpoint` applies only to s3://"),
        ("publish site --environment ../x", 64, "an environment's name is"),
        ("promote abcdef --environment e --nodes [", 64, "unclosed character class"),
        ("promote abcdef --environment e --nodes web-*", 64, "try '*:web-*'"),
        ("promote abcdef --environment e --nodes gcp", 64, "it can match no node"),
        ("promote abcdef --environment e --nodes mtls:uri:urn:*", 64, "it can match no node"),
        ("promote abcdef --environment e --percent 101", 64, "1..=100"),
        ("promote abcdef012 --environment e", 1, "no release starts with abcdef012"),
        ("promote latest --environment e", 1, "a release is named by its digest"),
        (&format!("promote {digest} --environment staging --percent 5"), 1, "already live"),
    ] {
        release(&host, line).ran().exits(code).says(message);
    }
    let slip = host.rivet(&["release", "publish", "site", "--store", "s3:/bucket"]).ran();
    slip.exits(64).says("s3://BUCKET/PREFIX");
}
