//! `POST /v1/compile`.

use http::{Method, Version};
use rivet_protocol::COMPILE_PATH;
use serde_json::json;

use crate::harness::{Deployment, Host, Reply};

const IDENTITY: &str = r#"
file "node_identity" {
  path    = "/etc/rivet-node-identity"
  content = "${trusted.authentication}:${trusted.node}"
}
output "node" { value = trusted.node }
output "claimed" { value = try(facts.trusted.node, null) }
"#;

#[tokio::test]
async fn a_node_gets_its_catalog_over_both_http_versions() {
    let deployment = Deployment::new();
    let release = deployment.publish("production", &[("main.hcl", IDENTITY)]).await;
    let service = deployment.start();
    let node = deployment.node_ca.node("web-01").issue();
    let http1 = || {
        let client = rivet_http::Client::builder().ca_bundle(deployment.server_ca.pem());
        client.identity(node.chain_pem(), node.key_pem())
    };
    for (client, version) in [(http1(), Version::HTTP_11), (http1().http2(), Version::HTTP_2)] {
        let reply = Host::new(&service, client).compile().await;
        assert_eq!(reply.version, version);
        assert_eq!(reply.header("cache-control"), "no-store");
        assert_eq!(reply.json()["release"], json!(release));
        assert_eq!(reply.catalog().resources().len(), 1);
        let content = &reply.json()["catalog"]["resources"][0]["attributes"]["content"];
        assert_eq!(content, "mtls:urn:rivet:node:web-01");
        assert_eq!(service.line_of(&reply)["node"], "urn:rivet:node:web-01");
    }
}

#[tokio::test]
async fn a_known_catalog_is_not_sent_again() {
    let deployment = Deployment::serving(IDENTITY).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web-01");
    let first = host.compile().await;
    let digest = first.catalog().digest();

    let again = host.check_in(json!({"uptime": 7}), digest).await;
    assert_eq!(again.json(), json!({"unchanged": true, "release": first.json()["release"]}));
    assert_eq!(again.header("cache-control"), "no-store");
    let other = deployment.node(&service, "web-02").check_in(json!({}), digest).await;
    assert_eq!(other.output("node"), "urn:rivet:node:web-02");
}

#[tokio::test]
async fn nothing_in_a_request_reaches_trusted() {
    let deployment = Deployment::serving(IDENTITY).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web-01");
    let reply = host.compile_with(json!({"trusted": {"node": "db-01"}})).await;
    assert_eq!(reply.output("node"), "urn:rivet:node:web-01");
    assert_eq!(reply.output("claimed"), "db-01");

    let body = json!({"environment": "production", "facts": {}, "trusted": {}});
    let message = host.post(COMPILE_PATH, body).await.refused(400, "bad_request");
    assert!(message.contains("unknown field `trusted`"), "{message}");
}

#[tokio::test]
async fn a_malformed_request_is_told_what_is_wrong() {
    let deployment = Deployment::serving(IDENTITY).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web-01");
    let deep = format!(r#"{{"environment": "production", "facts": {{"a": {}"#, "[".repeat(100_000));
    let cases = [
        ("", "EOF while parsing"),
        (r#"{"facts": {}}"#, "missing field `environment`"),
        (r#"{"environment": "../production", "facts": {}}"#, "an environment's name is"),
        (r#"{"environment": "production", "facts": []}"#, "`facts` to be an object"),
        (r#"{"environment": "production", "facts": {}, "known_digest": "1"}"#, "SHA-256"),
        (&deep, "EOF while parsing"),
        (r#"{"environment": "production", "facts": {"a": {"b": 1, "b": 2}}}"#, "in the fact \"a\""),
    ];
    for (body, want) in cases {
        let message = host.post(COMPILE_PATH, body).await.refused(400, "bad_request");
        assert!(message.contains(want), "{message}");
    }
    host.post("/v2/compile", "").await.refused(404, "not_found");
    let get = Reply::to(host.request(Method::GET, COMPILE_PATH)).await;
    get.refused(405, "method_not_allowed");
    assert_eq!(get.header("allow"), "POST");
}

#[tokio::test]
async fn a_compile_error_shows_the_host_no_source() {
    let site = r#"locals { passwords = { hunter2 = "swordfish" } }
output "x" { value = local.passwords[facts.guess] }
"#;
    let deployment = Deployment::serving(site).await;
    let service = deployment.start();
    let reply = deployment.node(&service, "web-01").compile_with(json!({"guess": "hunter"})).await;
    let message = reply.refused(422, "compile_error");
    assert!(message.contains(" at main.hcl:2:"), "{message}");
    assert_eq!(reply.header("cache-control"), "no-store");
    for hidden in ["hunter", "swordfish", "passwords"] {
        assert!(!reply.text.contains(hidden), "{message}");
    }
    let cause = service.line_of(&reply)["cause"].to_string();
    assert!(cause.contains("main.hcl:2:") && cause.contains("did you mean `hunter2`"), "{cause}");
}

#[tokio::test]
async fn the_words_of_an_assert_or_a_fail_reach_the_host() {
    let site = r#"
assert {
  condition     = facts.os == "debian"
  error_message = "Only Debian is supported."
}
output "x" { value = facts.big ? fail("Too big.") : 1 }
"#;
    let deployment = Deployment::serving(site).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web-01");
    let cases = [("arch", false, "Only Debian is supported."), ("debian", true, "Too big.")];
    for (os, big, want) in cases {
        let reply = host.compile_with(json!({"os": os, "big": big})).await;
        assert!(reply.refused(422, "compile_error").contains(want), "{}", reply.text);
    }
}
