//! `rivet facts`, and custom facts.

use serde_json::json;

use crate::harness::{Host, Ran, Run};

fn facts(host: &Host, arguments: &[&str]) -> Ran {
    host.rivet(&["facts", "--facts-dir", "facts.d"]).args(arguments).ran()
}

#[test]
fn one_fact_prints_bare_and_a_group_as_lines() {
    let host = Host::with_site("");
    assert_eq!(facts(&host, &["kernel.name"]).stdout, "Linux\n");
    assert_eq!(facts(&host, &["kernel.name", "--json"]).stdout, "\"Linux\"\n");
    facts(&host, &["kernel"]).prints("kernel.name = \"Linux\"\n");
    facts(&host, &["kernel.colour"]).fails_with("no fact `kernel.colour`").says("help:");
}

#[test]
fn printed_facts_can_stand_for_a_host() {
    let host = Host::with_site("output \"kernel\" { value = facts.kernel.name }");
    host.write("facts.json", facts(&host, &["--json"]).stdout.replace("\"Linux\"", "\"Hurd\""));
    let plan = ["plan", "site", "--state-dir", "state", "--facts", "facts.json"];
    host.rivet(&plan).ran().succeeds().prints("output kernel = \"Hurd\"");
}

#[test]
fn custom_facts_come_from_json_yaml_and_executables() {
    let host = Host::with_site("");
    host.write("facts.d/a.json", "\u{feff}{\"rack\": 7}\r\n");
    host.write("facts.d/b.YAML", "\u{feff}country: no\r\ntrusted: {node: me}\r\n");
    host.write_with_mode(
        "facts.d/c",
        "#!/bin/sh\nprintf %s '{\"disks\": [\"\\ud83d\\udcbe\"]}'\n",
        0o700,
    );
    host.write_with_mode("facts.d/d.sh", "#!/bin/sh\necho noise >&2; echo 'role: web'\n", 0o700);
    host.write_with_mode("facts.d/nothing-to-say", "#!/bin/sh\n", 0o700);
    host.write("facts.d/only-comments.yml", "# none yet\n");
    for ignored in [".hidden.json", "a.json~", "c.dpkg-old", "README.md", "folder/x.json"] {
        host.write(format!("facts.d/{ignored}"), "not facts");
    }
    let all = facts(&host, &["--json"]).succeeds().json();
    let custom = ["rack", "country", "trusted", "disks", "role"].map(|name| all[name].clone());
    assert_eq!(json!(custom), json!([7, "no", {"node": "me"}, ["💾"], "web"]));
}

#[test]
fn a_bad_custom_fact_fails_the_run_and_names_its_file() {
    for (name, content, mode, want) in [
        ("x.json", "{\"os\": 1}", 0o600, "`os`, which is a built-in fact"),
        ("x.json", "{\"rack\": 2}", 0o600, "both set `rack`"),
        ("x.json", "{\n\"a\": }", 0o600, "x.json:2:"),
        ("x.yaml", "a: 1\na: 2\n", 0o600, "x.yaml:2:"),
        ("x.yaml", "- a\n", 0o600, "does not give a map"),
        ("x.json", "{}", 0o666, "others can write"),
        ("x", "#!/bin/sh\necho no disk >&2; exit 3\n", 0o700, "status 3"),
        ("x", "#!/bin/sh\necho '{}'\n", 0o777, "others can write"),
        ("x.sh", "#!/bin/sh\necho '{}'\n", 0o600, "not executable"),
    ] {
        let host = Host::with_site("file \"a\" { path = \"@ROOT@/a\" }");
        host.write("facts.d/a.json", "{\"rack\": 1}");
        host.write_with_mode(&format!("facts.d/{name}"), content, mode);
        host.apply().ran().fails_with(want).says(&format!("facts.d/{name}"));
        host.assert_untouched();
    }
}

#[test]
fn a_facts_folder_that_was_named_must_exist() {
    let host = Host::with_site("");
    host.rivet(&["facts", "--facts-dir", "typo"]).ran().fails_with("typo");
    let plan = host.rivet(&["plan", "site", "--state-dir", "state", "--facts-dir", "typo"]).ran();
    assert_eq!(
        plan.stderr,
        "error: cannot read facts from typo: No such file or directory (os error 2)\n"
    );
}
