//! Credentials and rules, as the service applies them to requests.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::Method;
use rivet_catalog::Digest;
use rivet_protocol::COMPILE_PATH;
use rivet_testkit::{AwsRegion, DAY, GcpInstance, TestCa, TestIssuer};
use rustls::HandshakeKind;
use serde_json::json;

use crate::harness::{Deployment, MTLS, ROLE_OID, Reply, SHOW_TRUSTED, Wire};

const GCP_AUDIENCE: &str = "https://rivet.example.com";

/// All three kinds of `authentication` block at once.
fn configure_all(deployment: &Deployment, oidc: &TestIssuer, google: &TestIssuer) {
    let gcp = google.gcp_block(&deployment.folder, GCP_AUDIENCE);
    let oidc = oidc.oidc_block(&deployment.folder);
    let rules = r#"
allow "managed-nodes" {
  principal    = "gcp:service-account:rivet-agent@example-project.iam.gserviceaccount.com"
  environments = ["production", "staging"]
}
allow "workload" {
  principal    = "oidc:https://identity.example.com:rivet-agent"
  environments = ["production"]
}"#;
    deployment.configure(&[MTLS, &gcp, &oidc, rules].concat());
}

fn with_crl() -> String {
    MTLS.replace("  ca_file", "  crl_file = \"crl.pem\"\n  ca_file")
}

#[tokio::test]
async fn three_kinds_of_credential_share_one_listener() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    configure_all(&deployment, &oidc, &google);
    assert!(deployment.check().status.success());
    assert_eq!((oidc.fetches(), google.fetches()), (0, 0), "`check` contacts nothing");
    let service = deployment.start();

    let certificate = deployment.node_ca.node("web-01").extension(ROLE_OID, "web").issue();
    let trusted = service.host(Some(&certificate)).compile().await.output("trusted");
    assert_eq!(trusted["principal"], "mtls:uri:urn:rivet:node:web-01");
    assert_eq!(trusted["claims"]["extensions"], json!({"role": "web"}));

    let token = GcpInstance::default().token(&google, GCP_AUDIENCE).sign();
    let trusted = service.host(None).with_token(token).compile().await.output("trusted");
    assert_eq!(trusted["node"], "gcp:instance:example-project:us-central1-a:1234567890123456789");
    assert_eq!(
        trusted["claims"]["google"]["compute_engine"]["project_number"],
        123_456_789_012_u64
    );

    let token = |id| oidc.token().claim("jti", id).sign();
    let first = service.host(None).with_token(token("first")).compile().await;
    assert_eq!(first.output("trusted")["node"], "oidc:https://identity.example.com:rivet-agent");
    let rotated = service.host(None).with_token(token("second"));
    assert_eq!(
        rotated.check_in(json!({}), first.catalog().digest()).await.json()["unchanged"],
        true
    );

    let both = service.host(Some(&certificate)).with_token(token("third"));
    both.compile().await.refused(400, "bad_request");
}

#[tokio::test]
async fn a_refused_token_gets_a_coarse_reason_and_the_log_the_real_one() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    configure_all(&deployment, &oidc, &google);
    let service = deployment.start();

    let token = oidc.token().audience("billing").sign();
    let reply = service.host(None).with_token(token.clone()).compile().await;
    assert!(!reply.refused(401, "unauthenticated").contains("audience"));
    assert_eq!(reply.header("www-authenticate"), "Bearer");
    assert!(service.line_of(&reply)["cause"].to_string().contains("billing"));
    assert!(token.split('.').all(|part| !service.log().contains(part)));

    let stranger = service.host(None).with_token(oidc.token().subject("other").sign());
    stranger.compile().await.refused(403, "forbidden");
}

#[tokio::test]
async fn an_issuer_that_is_down_is_a_503_unless_its_keys_are_known() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    configure_all(&deployment, &oidc, &google);
    let service = deployment.start();
    let host = service.host(None).with_token(oidc.token().sign());
    host.compile().await.json();

    oidc.answer_with(500, "down");
    service.reload();
    host.compile().await.json();
    let newcomer = deployment.start();
    newcomer.host(None).with_token(oidc.token().sign()).compile().await.refused(503, "unavailable");
}

#[tokio::test]
async fn strangers_are_refused_whatever_their_headers_say() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let service = deployment.start();
    let foreign = TestCa::new("Node CA").node("web").issue();
    service.host(Some(&foreign)).compile().await.refused(401, "unauthenticated");

    let genuine = deployment.node_ca.node("web").issue().pem().replace('\n', "%0A");
    let headers = [
        ("x-forwarded-client-cert", genuine.as_str()),
        ("authorization", "AWS4-HMAC-SHA256 Credential=example"),
    ];
    for (name, value) in headers {
        let request = service.host(None).request(Method::POST, COMPILE_PATH).header(name, value);
        Reply::to(request).await.refused(401, "unauthenticated");
    }
}

#[tokio::test]
async fn a_denial_does_not_tell_whether_the_environment_exists() {
    let deployment = Deployment::new();
    deployment.publish("secret", &[("main.hcl", SHOW_TRUSTED)]).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let ask = async |name| {
        let reply = host.post(COMPILE_PATH, json!({"environment": name, "facts": {}})).await;
        reply.refused(403, "forbidden").replace(name, "NAME")
    };
    assert_eq!(ask("secret").await, ask("absent").await);
}

#[tokio::test]
async fn target_identity_narrows_a_rule_on_every_endpoint() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let machine = Digest::of("machine");
    let rule =
        format!("principal = \"mtls:uri:urn:rivet:node:web\"\ntarget_identity = \"{machine}\"");
    deployment.configure(&MTLS.replace(r#"principal_prefix = "mtls:uri:urn:rivet:node:""#, &rule));
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let facts = |identity| json!({"target": {"identity": identity}});

    let ticket = host.compile_with(facts(machine)).await.ticket();
    host.refresh(&ticket).await.json();
    host.compile_with(facts(Digest::of("other"))).await.refused(403, "forbidden");
    host.compile().await.refused(403, "forbidden");
    deployment.node(&service, "db").compile_with(facts(machine)).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_service_account_admits_all_its_vms_unless_bound_to_one_machine() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    configure_all(&deployment, &oidc, &google);
    let service = deployment.start();
    let ask = async |id: &str| {
        let vm = GcpInstance { instance_id: id.into(), ..GcpInstance::default() };
        let host = service.host(None).with_token(vm.token(&google, GCP_AUDIENCE).sign());
        host.compile_with(json!({"target": {"identity": Digest::of(id)}})).await
    };
    for id in ["1", "2"] {
        let node = format!("gcp:instance:example-project:us-central1-a:{id}");
        assert_eq!(ask(id).await.output("trusted")["node"], node);
    }

    let rule = "allow \"managed-nodes\" {";
    let bound = format!("{rule}\ntarget_identity = \"{}\"", Digest::of("1"));
    let config = deployment.folder.read("server.hcl");
    deployment.folder.write("server.hcl", config.replace(rule, &bound));
    service.reload();
    ask("1").await.json();
    ask("2").await.refused(403, "forbidden");
}

#[tokio::test]
async fn an_instance_document_is_no_credential_for_a_compile() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    configure_all(&deployment, &oidc, &google);
    let service = deployment.start();
    let document = AwsRegion::new(2048).sign(&AwsRegion::document("111111111111", "i-1"));
    let host = service.host(None).with_token(document.replace('\n', ""));
    host.compile().await.refused(401, "unauthenticated");
}

#[tokio::test]
async fn the_limit_on_trusted_is_apart_from_the_size_of_the_facts() {
    let (oidc, google) = (TestIssuer::new(), TestIssuer::google());
    let site = r#"output "sizes" { value = [length(trusted.claims.pad), length(facts.pad)] }"#;
    let deployment = Deployment::serving(site).await;
    configure_all(&deployment, &oidc, &google);
    let service = deployment.start();
    let host = service.host(None).with_token(oidc.token().claim("pad", "a".repeat(65_000)).sign());
    let reply = host.compile_with(json!({"pad": "b".repeat(200_000)})).await;
    assert_eq!(reply.output("sizes"), json!([65_000, 200_000]));
}

#[tokio::test]
async fn new_rules_cas_and_crls_wait_for_a_restart_or_a_reload() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    deployment.folder.write("crl.pem", deployment.node_ca.crl(&[]));
    deployment.configure(&with_crl());
    let running = deployment.start();

    let (old, new) = (&deployment.node_ca, TestCa::new("New CA"));
    let hosts = [old.node("web:revoked"), old.node("db"), new.node("web:new")].map(|it| it.issue());
    deployment.folder.write("node-ca.pem", [old.pem(), new.pem()].concat());
    deployment.folder.write("crl.pem", old.crl(&[&hosts[0]]) + &new.crl(&[]));
    deployment.configure(&with_crl().replace("urn:rivet:node:", "urn:rivet:node:web:"));
    let restarted = deployment.start();
    for (certificate, want) in hosts.iter().zip([(200, 401), (200, 403), (401, 200)]) {
        let before = running.host(Some(certificate)).compile().await.status;
        assert_eq!((before, restarted.host(Some(certificate)).compile().await.status), want);
    }
}

#[tokio::test]
async fn revocation_reaches_a_kept_connection() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    deployment.folder.write("crl.pem", deployment.node_ca.crl(&[]));
    deployment.configure(&with_crl());
    let service = deployment.start();
    let certificate = deployment.node_ca.node("web").issue();
    let host = service.host(Some(&certificate));
    let before = host.compile().await;

    deployment.folder.write("crl.pem", deployment.node_ca.crl(&[&certificate]));
    service.reload();
    let after = host.compile().await;
    after.refused(401, "unauthenticated");
    host.refresh(&before.ticket()).await.refused(401, "unauthenticated");
    let (before, after) = (service.line_of(&before), service.line_of(&after));
    assert_eq!(before["peer"], after["peer"], "the connection was kept");
    assert!(after["cause"].to_string().contains("revoked"), "{after}");
    deployment.node(&service, "db").compile().await.json();
}

#[tokio::test]
async fn expiry_reaches_a_kept_connection() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let service = deployment.start();
    service.wait_for("serving a release");
    let (now, life) = (SystemTime::now(), Duration::from_secs(8));
    let certificate = deployment.node_ca.node("web").valid_between(now - DAY, now + life).issue();
    let host = service.host(Some(&certificate));
    let before = host.compile().await;
    before.json();

    tokio::time::sleep(life + Duration::from_secs(1)).await;
    let after = host.compile().await;
    after.refused(401, "unauthenticated");
    let (before, after) = (service.line_of(&before), service.line_of(&after));
    assert_eq!(before["peer"], after["peer"], "the connection was kept");
    assert!(after["cause"].to_string().contains("expired"), "{after}");
}

#[test]
fn no_session_is_resumed() {
    let deployment = Deployment::new();
    let service = deployment.start();
    let certificate = deployment.node_ca.node("web").issue();
    let remembering = Arc::new(deployment.server_ca.client_config(Some(&certificate)));
    for _ in 0..2 {
        let mut wire = Wire::open(&service, Arc::clone(&remembering));
        wire.send("GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        assert!(wire.rest().starts_with("HTTP/1.1 404"));
        assert_eq!(wire.0.conn.handshake_kind(), Some(HandshakeKind::Full));
    }
}

#[test]
fn the_documented_configurations_load_as_they_are() {
    let deployment = Deployment::new();
    deployment.folder.write("node-crls.pem", deployment.node_ca.crl(&[]));
    let common = include_str!("../configurations/common.hcl");
    let kinds = [
        include_str!("../configurations/gcp.hcl"),
        include_str!("../configurations/mtls.hcl"),
        include_str!("../configurations/oidc.hcl"),
    ];
    for kind in kinds {
        let signing =
            |ttl| format!("signed_assets         = true\nsigned_asset_ttl_secs = {ttl}\n");
        for signing in [String::new(), signing(1), signing(900), signing(3600)] {
            let text = format!("{common}{kind}{signing}").replace("/etc/rivet/pki/", "");
            deployment.folder.write("server.hcl", text);
            let output = deployment.check();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
