//! Rules that are refused at start.

use crate::support::{ISSUER, NODES, Scene, exact, prefix, rule};

#[test]
fn each_bad_rule_is_refused_at_its_place() {
    let scene = Scene::new();
    let web = exact(&format!("{NODES}web-01"));
    let valid = rule("a", &[&web]);
    scene.rules(&valid).unwrap();
    let one = |setting: String| rule("a", &[&setting]);
    let with = |setting: &str| rule("a", &[&web, setting]);
    let whole_issuer = |claims: &str| rule("a", &[&prefix(ISSUER), claims]);
    let cases = [
        (valid.repeat(2), 5, "\"a\""),
        (rule("", &[&web]), 1, "a rule needs a name"),
        (rule("a", &[]), 1, "does not say whom it admits"),
        (with(&prefix(NODES)), 3, "not both"),
        (with("target_identy = \"a\""), 3, "did you mean `target_identity`"),
        (with("target_identity = \"web-01\""), 3, "64 hex digits"),
        (with("claims = []"), 3, "the list is empty"),
        (with("claims = [{}]"), 3, "would match everyone"),
        (with("claims = [{ extensions = {} }]"), 3, "demands nothing"),
        (with("claims = [{ role = \"a\", team = null }]"), 3, "demands nothing"),
        (with("secrets = [\"../staging/*\"]"), 3, "not a pattern of secrets"),
        (with("secrets = [\"**/key\"]"), 3, "not a pattern of secrets"),
        (with("secrets = [\"db/{a,b}\"]"), 3, "not a pattern of secrets"),
        (valid.replace("\"production\"", ""), 3, "`environments` is empty"),
        (valid.replace("production", "*"), 3, "environment"),
        (one(exact("*")), 2, "is not a principal"),
        (one(exact("urn:rivet:node:web-01")), 2, "is not a principal"),
        (one(exact(NODES)), 2, "is not a principal"),
        (one(exact(&format!("{NODES}web-*"))), 2, "no wildcard"),
        (one(prefix("")), 2, "must end in `:` or `/`"),
        (one(prefix(&format!("{NODES}web"))), 2, "must end in `:` or `/`"),
        (one(prefix("mtls:")), 2, "not the prefix of a fleet"),
        (one(prefix("gcp:service-account:")), 2, "not the prefix of a fleet"),
        (one(prefix("oidc:https://")), 2, "not the prefix of a fleet"),
        (one(prefix("oidc:https://other.example.com:web/")), 2, "not the prefix of a fleet"),
        (one(prefix(ISSUER)), 2, "admits everyone"),
        (one(prefix(&format!("{ISSUER}repo:"))), 2, "admits everyone"),
        (whole_issuer("claims = [{ aud = \"rivet\" }]"), 2, "admits everyone"),
        (
            whole_issuer("claims = [{ team = \"a\" }, { email_verified = true }]"),
            2,
            "admits everyone",
        ),
    ];
    for (text, line, want) in cases {
        let error = scene.rules(&text).expect_err(&text).to_string();
        assert!(error.contains(want) && error.contains(&format!("server.hcl:{line}:")), "{error}");
    }
}

#[test]
fn a_rule_that_no_credential_can_meet_is_a_warning() {
    let scene = Scene::new();
    let rules = rule("vms", &[&exact("gcp:service-account:a@example.com")])
        + &rule("slash", &[&exact("oidc:https://identity.example.com/:a")])
        + &rule("fine", &[&exact(&format!("{ISSUER}a"))]);
    assert_eq!(
        scene.rules(&rules).unwrap().warnings(),
        [
            "the rule \"vms\" admits nobody: no `authentication` block yields gcp:service-account:a@example.com",
            "the rule \"slash\" admits nobody: no `authentication` block yields oidc:https://identity.example.com/:a",
        ]
    );
}

#[tokio::test]
async fn a_file_of_rules_may_be_larger_than_a_file_of_a_site() {
    let scene = Scene::new();
    let host = |number| format!("{number:0>1000}");
    let one = |number| rule(&host(number), &[&exact(&format!("{NODES}{}", host(number)))]);
    let text: String = (0..2100).map(one).collect();
    assert!(text.len() > 4 << 20);
    let (rules, last) = (scene.rules(&text).unwrap(), scene.node(&host(2099)).await);
    assert!(rules.authorize(&last, &"production".parse().unwrap(), None).is_ok());
}
