//! Resource types.

use serde_json::json;

use super::{LOCK, apply, assert_gone, compile, host_with, rivet, set_site};
use crate::harness::{Host, Run};

const ALIAS: &str = r#"
file "notice" {
  path    = "@ROOT@/notice"
  content = "${mail_alias.PostMaster.name} is ${mail::domain("a@EXAMPLE.org")}"
}
mail_alias "PostMaster" {
  to   = ["root", "ops@example.org", "root"]
  file = "@ROOT@/aliases"
}
"#;

#[test]
fn the_example_is_planned_applied_and_then_left_alone() {
    let host = host_with("mail", ALIAS);
    let before = "# ours\npostmaster: old,\n  older\nwww: root\n";
    host.write("root/aliases", before);
    host.plan().args(LOCK).ran().prints("to: old, older -> ops@example.org, root").changes(2);
    assert_eq!(host.read("root/aliases"), before);

    let report = host.apply().args(LOCK).arg("--json").ran().succeeds().json();
    assert_eq!(report["resources"][0]["address"], "mail_alias.PostMaster");
    assert_eq!(report["resources"][0]["subject"], "postmaster");
    assert_eq!(host.read("root/aliases"), "# ours\nwww: root\npostmaster: ops@example.org, root\n");
    assert_eq!(host.read("root/notice"), "postmaster is example.org");
    apply(&host).changes(0);
}

#[test]
fn declarations_merge_once_they_are_normalized() {
    let twice = |to: &str| {
        format!(
            "mail_alias \"WWW\" {{ to = [\"b\", \"a\"] }}\n\
             mail_alias \"www\" {{\n to = {to}\n file = \"/a\"\n}}\n\
             file \"f\" {{\n path = \"/f\"\n depends_on = [resource(\"mail_alias\", \"www\")]\n}}"
        )
    };
    let host = host_with("mail", &twice(r#"["a", "b"]"#));
    let catalog = compile(&host).succeeds().json();
    let merged = json!({"name": "www", "file": "/a", "to": ["a", "b"]});
    assert_eq!(catalog["resources"][0]["attributes"], merged);
    assert_eq!(catalog["resources"][1]["after"], json!([0]));
    set_site(&host, "mail", &twice(r#"["c"]"#));
    compile(&host).fails_with("two declarations of the mail_alias `www` disagree about `to`");
}

#[test]
fn check_finds_wrong_attributes() {
    let host = host_with("mail", "");
    for (block, why) in [
        ("mail_alias \"a\" {\n when = facts.a\n to = []\n flie = 1\n}", "did you mean `file`?"),
        ("mail_alias \"a\" {\n when = facts.a\n to = \"root\"\n}", "must be a list of strings"),
        ("mail_alias \"a\" { when = facts.a }", "a `mail_alias` needs `to`"),
        ("mail_alais \"a\" {}", "did you mean `mail_alias`?"),
        ("mail_alias \"a\" {\n to = [\"a b\"]\n}", "each recipient is one user or address"),
        ("mail_alias \"a\" {\n to = [\"a b\"]\n}", "main.hcl:5:7"),
    ] {
        set_site(&host, "mail", block);
        rivet(&host, &["check", "site"]).fails_with(why).says("1 error,");
    }
}

#[test]
#[ignore = "needs python3"]
fn refreshes_reach_a_plugins_resource_and_pass_on_from_it() {
    let host = host_with(
        "unruly",
        r#"file "conf" {
             path     = "@ROOT@/conf"
             notifies = [unruly_thing.daemon]
           }
           unruly_thing "daemon" {
             apply = "log"
             on    = "@ROOT@/logs/daemon"
           }
           exec "after" {
             command      = ["touch", "@ROOT@/after"]
             refresh_only = true
             subscribes   = [unruly_thing.daemon]
           }"#,
    );
    // The first refresh fails for want of its folder, and stays owed.
    apply(&host).exits(1);
    assert!(!host.join("root/after").exists());
    host.folder("root/logs");
    apply(&host).prints("refresh").changes(2);
    apply(&host).changes(0);
    assert_eq!(host.read("root/logs/daemon"), "applied\n");
    assert!(host.join("root/after").exists());
}

#[test]
#[ignore = "needs python3"]
fn a_fault_fails_one_resource_and_the_next_gets_a_new_process() {
    let host = host_with(
        "unruly",
        r#"unruly_thing "bad" {
             for_each = toset(["crash", "flood", "hang", "nonsense", "nothing", "object"])
             observe  = each.key
           }
           unruly_thing "good" {
             observe = "differ"
             apply   = "log"
             on      = "@ROOT@/log"
           }
           file "skipped" {
             path       = "@ROOT@/skipped"
             depends_on = [unruly_thing.bad["crash"]]
           }"#,
    );
    let report = host.apply().args(LOCK).arg("--json").ran().exits(1).json();
    assert_eq!(report["summary"], json!({"changed": 1, "unchanged": 0, "failed": 6, "skipped": 1}));
    let causes = [
        "ended without",
        "printed more",
        "gave no answer",
        "gave an answer",
        "answered",
        "reports",
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        let message = report["resources"][index]["error"]["message"].as_str().unwrap();
        assert!(message.starts_with(&format!("the plugin `unruly` {cause}")), "{message}");
    }
    assert_gone(report["resources"][2]["error"]["output"].as_str().unwrap());
    assert_eq!(report["resources"][5]["error"]["output"], "I object to None");
    assert_eq!(host.read("root/log"), "applied\n");
}

/// Answers each request about a resource with the line in the file that is its `name`.
const PARROT: &str = r#"#!/bin/sh
while read -r request; do
  case $request in
    *'"op":"describe"'*) echo '{"id":1,"result":{"protocol":1,"name":"parrot","version":"1.0.0",'\
'"resources":{"says":{"attributes":{"key":{"sensitive":true}}}}}}' ;;
    *) path=${request#*'"name":"'}; cat "${path%%'"'*}" ;;
  esac
done
"#;

#[test]
fn a_wrong_answer_to_observe_is_explained_and_not_quoted() {
    let host = Host::with_site("");
    host.write("plugins/parrot", PARROT);
    rivet(&host, &["plugin", "approve", "plugins/parrot"]).succeeds();
    let site = r#"parrot_says "wrong" { name = "@ROOT@/answer" }
                  parrot_says "secret" {
                    name = "@ROOT@/nothing"
                    key  = "hunter\\22"
                  }"#;
    set_site(&host, "parrot", site);
    host.write("root/nothing", "{\"id\":2,\"result\":[]}\n");
    let result = |result| json!({"id": 1, "result": result});
    for (answer, why) in [
        (result(json!("hunter\\22")), "changes: it is a string"),
        (result(json!("long ".repeat(100_000))), "changes: it is a string"),
        (result(json!([["key", 1, 2]])), "change 1 is a list, not a map"),
        (result(json!([{"attribute": "a"}, {"to": 1}])), "change 2 needs a string as its"),
        (result(json!([{"attribute": "a", "long ".repeat(100_000): 1}])), "has a member other"),
        (json!([1, [], null, null]), "breaks the protocol"),
    ] {
        host.write("root/answer", format!("{answer}\n"));
        let report = host.apply().args(LOCK).arg("--json").ran().exits(1).json();
        let error = report["resources"][0]["error"].to_string();
        assert!(error.contains(why) && !error.contains("hunter") && error.len() < 500, "{error}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_sensitive_attribute_reaches_no_output() {
    let host = host_with(
        "unruly",
        r#"unruly_thing "t" {
             for_each = toset(["crash", "differ", "nonsense", "object"])
             observe  = each.key
             on       = sensitive("hunter22")
           }"#,
    );
    compile(&host).succeeds().never_shows("hunter22");
    host.plan().args(LOCK).ran().exits(1).prints("(sensitive)").never_shows("hunter22");
    apply(&host).exits(1).never_shows("hunter22");
    host.assert_state_lacks("hunter22");
}

#[test]
fn a_host_in_source_mode_compiles_and_applies_with_its_own_plugins() {
    let host = host_with("mail", ALIAS);
    let publish = ["release", "publish", "site", "--store", "store", "--environment", "production"];
    rivet(&host, &publish).succeeds();
    rivet(&host, &["release", "validate", "--store", "store"]).succeeds();
    host.configure(&format!("source {{\n uri = \"file://{}\"\n}}", host.join("store").display()));
    host.run().args(LOCK).ran().changes(2);
    assert_eq!(host.read("root/notice"), "postmaster is example.org");
}
