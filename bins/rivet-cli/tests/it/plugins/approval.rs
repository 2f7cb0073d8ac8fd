//! `rivet plugin`, and the lock file.

use std::fs;

use rivet_catalog::Digest;

use super::{LOCK, compile, eval, host_with, install, program, rivet};
use crate::harness::{Host, Run};

const CALL: &str = r#"output "x" { value = text::rot13("abc") }"#;

#[test]
#[ignore = "needs python3"]
fn approving_pins_a_plugin_and_revoking_withdraws_it() {
    let host = host_with("text", CALL);
    install(&host, "mail", &[]);
    let listed = rivet(&host, &["plugin", "list", "--json"]).succeeds().json();
    let text = &listed["plugins"][1];
    assert_eq!((&text["name"], &text["version"]), (&"text".into(), &"0.1.0".into()));
    assert_eq!(text["digest"], Digest::of(fs::read(program("text")).unwrap()).to_string());
    rivet(&host, &["plugin", "list"]).prints("text::rot13(text)").prints("mail_alias { name, file");

    compile(&host).succeeds();
    rivet(&host, &["plugin", "revoke", "text"]).succeeds();
    compile(&host).fails_with("the plugin `text` is not approved here");
    rivet(&host, &["plugin", "revoke", "text"]).fails_with("has no plugin `text`");
    rivet(&host, &["plugin", "list"]).succeeds().prints("mail 0.1.0").never_shows("text");
}

#[test]
#[ignore = "needs python3"]
fn an_altered_plugin_does_not_run_until_it_is_approved_again() {
    let host = host_with("text", CALL);
    host.write("plugins/text", host.read("plugins/text").replace("\"rot13\")", "\"rot_13\")"));
    compile(&host).fails_with("the plugin `text` was altered after it was approved");
    rivet(&host, &["plugin", "list"]).fails_with("was altered");
    rivet(&host, &["plugin", "approve", "plugins/text"]).succeeds();
    assert_eq!(compile(&host).succeeds().json()["outputs"]["x"], "nop");

    fs::remove_file(host.join("plugins/text")).unwrap();
    compile(&host).fails_with("the plugin `text` cannot be read");
}

#[test]
#[ignore = "needs python3"]
fn a_site_cannot_approve_its_own_plugin() {
    let host = host_with("text", CALL);
    for name in ["site/plugins.lock.json", "site/lock.json"] {
        host.write(name, host.read("lock.json"));
    }
    host.write("lock.json", r#"{"format": 1, "plugins": {}}"#);
    compile(&host).fails_with("the plugin `text` is not approved here");
    host.set_site("rivet {\n plugin \"text\" {\n version = \"*\"\n path = \"plugins/text\"\n}\n}");
    compile(&host).fails_with("`plugin` has no attribute `path`");
}

#[test]
#[ignore = "needs python3"]
fn a_bad_lock_file_is_refused_and_kept_and_costs_a_site_without_plugins_nothing() {
    let host = host_with("text", CALL);
    let good = host.read("lock.json");
    let cases = [
        (good.clone(), 0o666, "is not protected"),
        (good.replacen("\"format\": 1", "\"format\": 2", 1), 0o644, "has format 2"),
        (good[..good.len() / 2].to_owned(), 0o644, "is not a plugin lock file"),
        (good.replacen("\"text\"", "\"other\"", 1), 0o644, "the definition is that of `text`"),
    ];
    for (lock, mode, why) in cases {
        host.write_with_mode("lock.json", &lock, mode);
        compile(&host).fails_with(why);
        rivet(&host, &["plugin", "approve", "plugins/text"]).fails_with(why);
        assert_eq!(host.read("lock.json"), lock);
        rivet(&host, &["eval", r#"cidrhost("fd00::/64", 1)"#, "--facts", "facts.json"]).succeeds();
    }
    host.write("lock.json", format!("\u{feff}{}\r\n", good.replace('\n', "\r\n")));
    eval(&host, r#"text::rot13("a")"#).prints("\"n\"");
    fs::remove_file(host.join("lock.json")).unwrap();
    compile(&host).fails_with("cannot read lock.json");
}

#[test]
#[ignore = "needs python3"]
fn what_is_no_plugin_is_not_approved() {
    let host = Host::with_site("");
    let text = fs::read_to_string(program("text")).unwrap();
    let with = |resources: &str| {
        text.replace("\"functions\":", &format!("\"resources\": {resources}, \"functions\":"))
    };
    let cases = [
        ("plain words\n".to_owned(), "is not a program"),
        (format!("\u{feff}{text}"), "byte-order mark"),
        (text.replacen("/usr/bin/env python3\n", "/usr/bin/python3\r\n", 1), "carriage return"),
        ("#!/bin/sh\nexit 3\n".into(), "exit status: 3"),
        (text.replace("\"protocol\": 1", "\"protocol\": 2"), "it speaks protocol 2"),
        (text.replace("0.1.0", "one"), "describes itself wrongly"),
        (text.replace("\"name\": \"text\",\n", "\"name\": \"Te xt\",\n"), "is not a name"),
        (text.replace("\"returns\"", "\"return\""), "unknown field `return`"),
        (with(r#"{"a": {"attributes": {"when": {}}}}"#), "which every resource has"),
        (with(r#"{"key": {}}"#).replacen("\"text\"", "\"ssh\"", 1), "is a built-in resource type"),
    ];
    for (content, why) in cases {
        host.write("plugin", content);
        rivet(&host, &["plugin", "approve", "plugin"]).fails_with(why);
    }
    rivet(&host, &["plugin", "approve", "site"]).fails_with("not a regular file");
    assert!(!host.join("lock.json").exists());
}

#[test]
#[ignore = "needs python3"]
fn approvals_made_at_once_are_all_kept() {
    let host = Host::with_site("");
    let text = fs::read_to_string(program("text")).unwrap();
    let running = ["a", "b", "c", "d"].map(|name| {
        host.write(name, text.replacen("\"text\"", &format!("\"{name}\""), 1));
        host.rivet(&["plugin", "approve", name]).args(LOCK).start()
    });
    for approval in running {
        approval.wait().succeeds();
    }
    assert_eq!(host.read_json("lock.json")["plugins"].as_object().unwrap().len(), 4);
}
