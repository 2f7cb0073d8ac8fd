//! `POST /v1/reports` with bodies that no sound agent sends.

use rivet_protocol::{REPORT_IDS, REPORTS_PATH};
use serde_json::{Value, json};

use crate::harness::{Deployment, MTLS, rivet_server};

pub(crate) async fn recording() -> Deployment {
    let deployment = Deployment::serving(r#"output "motto" { value = facts.motto }"#).await;
    deployment.configure(&format!("{MTLS}state {{\n uri = \"sqlite:registry.db\"\n}}"));
    deployment
}

pub(crate) fn report(environment: &str, text: &str) -> Value {
    let summary = json!({"changed": 0, "unchanged": 0, "failed": 1, "skipped": 0});
    let resource = json!({"address": text, "status": "failed", "message": text, "details": [text]});
    json!({"report": {"id": 1, "environment": environment, "summary": summary,
        "resources": [resource], "errors": [text], "warnings": [text]}})
}

pub(crate) fn operator(deployment: &Deployment, words: &str) -> String {
    let config = deployment.folder.join("server.hcl");
    let output =
        rivet_server().args(words.split(' ')).arg("--config").arg(config).output().unwrap();
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_node_reports_only_as_itself_and_where_it_is_allowed() {
    let deployment = recording().await;
    let service = deployment.start();
    let (host, sound) = (deployment.node(&service, "a"), report("production", "oops"));
    service.host(None).post(REPORTS_PATH, &sound).await.refused(401, "unauthenticated");
    host.post(REPORTS_PATH, report("secret", "oops")).await.refused(403, "forbidden");
    host.post(REPORTS_PATH, "{}").await.refused(400, "bad_request");

    let mut forged = sound;
    forged["node"] = "urn:rivet:node:b".into();
    forged["report"]["node"] = "urn:rivet:node:b".into();
    for _ in 0..2 {
        assert_eq!(host.post(REPORTS_PATH, &forged).await.json(), json!({"stored": true}));
    }
    let shown = operator(&deployment, "node show a --json");
    assert_eq!(serde_json::from_str::<Value>(&shown).unwrap()["runs"].as_array().unwrap().len(), 1);
    assert!(!(shown + &operator(&deployment, "node list")).contains("node:b"));
}

#[tokio::test]
async fn without_a_registry_there_is_no_such_endpoint() {
    let deployment = Deployment::new();
    let service = deployment.start();
    let reply = deployment.node(&service, "a").post(REPORTS_PATH, report("production", "")).await;
    reply.refused(404, "not_found");
}

#[tokio::test]
async fn what_a_host_wrote_never_reaches_the_terminal_as_an_escape() {
    const TEXT: &str = "a\u{1b}[2Jb\u{9b}c\rd\u{202e}e\0f\u{7f}\nurn:rivet:node:forged  ok";
    let deployment = recording().await;
    let mut service = deployment.start();
    let host = deployment.node(&service, "a");
    host.compile_with(json!({"motto": TEXT, TEXT: 1})).await.json();
    host.post(REPORTS_PATH, report("production", TEXT)).await.json();
    // A stop writes the check-ins that are waiting.
    service.signal(rustix::process::Signal::TERM);
    assert!(tokio::task::spawn_blocking(move || service.wait_for_exit()).await.unwrap().success());

    let candidate = [("main.hcl", r#"output "motto" { value = "new ${facts.motto}" }"#)];
    let candidate = deployment.publish("staging", &candidate).await;
    let preview = format!("preview --environment production --release {candidate}");
    for command in ["node list", "node show a", "node explain a", "node show a --facts", &preview] {
        for words in [command.to_owned(), format!("{command} --json")] {
            let shown = operator(&deployment, &words);
            let obeyed = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(shown.contains("[2Jb") && !shown.contains(obeyed), "{words}: {shown:?}");
            assert!(!shown.contains("\nurn:rivet:node:forged"), "{words}: {shown}");
        }
    }
    let facts: Value = serde_json::from_str(&operator(&deployment, "node show a --facts")).unwrap();
    assert_eq!(facts["motto"], TEXT);
}

#[tokio::test]
async fn ids_that_differ_only_in_their_high_bits_are_different_reports() {
    let deployment = recording().await;
    let service = deployment.start();
    let host = deployment.node(&service, "a");
    let numbered = |id: u64| {
        let mut body = report("production", "oops");
        body["report"]["id"] = id.into();
        body
    };
    for id in [1, 1 << 32 | 1, REPORT_IDS - 1] {
        host.post(REPORTS_PATH, numbered(id)).await.json();
    }
    host.post(REPORTS_PATH, numbered(REPORT_IDS)).await.refused(400, "bad_request");
    let shown: Value = serde_json::from_str(&operator(&deployment, "node show a --json")).unwrap();
    assert_eq!(shown["runs"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_sensitive_key_into_facts_or_claims_is_not_among_what_a_node_depends_on() {
    let site = r#"locals { key = sensitive("hunter2") }
output "picked" {
  value = [
    try(facts.a[local.key].deep, 0),
    try(facts.b.c[local.key], 0),
    lookup(facts.d, local.key, 0),
    lookup(facts.e[local.key], "deep", 0),
    try(trusted.claims.extensions[local.key], 0),
    lookup(facts.f, "plain", 0),
  ]
}"#;
    let deployment = recording().await;
    deployment.publish("production", &[("main.hcl", site)]).await;
    let mut service = deployment.start();
    let facts = json!({"a": {}, "b": {"c": {}}, "d": {}, "e": {"hunter2": {}}, "f": {}});
    deployment.node(&service, "a").compile_with(facts).await.json();
    service.signal(rustix::process::Signal::TERM);
    assert!(tokio::task::spawn_blocking(move || service.wait_for_exit()).await.unwrap().success());

    let shown = operator(&deployment, "node explain a --json");
    let shown: Value = serde_json::from_str(&shown).unwrap();
    let paths: Vec<_> = shown["reads"].as_object().unwrap().keys().map(String::as_str).collect();
    let claims = "trusted.claims.extensions";
    assert_eq!(paths, ["facts.a", "facts.b.c", "facts.d", "facts.e", "facts.f.plain", claims]);
}
