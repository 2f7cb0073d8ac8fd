//! `trusted` field for field, as a real agent with each kind of credential gets it.

use rivet_testkit::{GcpInstance, GcpMetadataServer, TestCa, TestFolder, TestIssuer};
use serde_json::json;

use super::{ENVIRONMENT, ROLE, deploy, mtls_block};
use crate::harness::{Fleet, Host, Run};

const OIDC_PRINCIPAL: &str = "oidc:https://identity.example.com:rivet-agent";
const TOKEN_FILE: &str = "type = \"oidc\"\ntoken_file = \"token\"";

#[track_caller]
fn assert_same_catalog(host: &Host) {
    assert_eq!(host.run().arg("--json").ran().succeeds().json()["catalog"]["unchanged"], true);
}

#[track_caller]
fn assert_never_logged(fleet: &Fleet, token: &str) {
    let log = fleet.log();
    assert!(token.split('.').all(|part| !log.contains(part)), "{log}");
}

#[test]
fn mtls_claims_are_as_documented_and_outlast_a_renewal() {
    let (files, ca) = (TestFolder::new(), TestCa::new("Example Rivet Node CA"));
    let block = mtls_block(&format!("ca_file = {:?}", files.write("ca.pem", ca.pem())));
    let (fleet, host) = deploy(&block, "mtls:uri:urn:rivet:node:web-01", "trusted");
    let issue = |role| {
        let node = ca.node("web-01").organization("Example").dns_name("web-01.example.com");
        node.extension(ROLE, role).extension(ENVIRONMENT, "production").issue()
    };

    fleet.enroll_with(&host, &issue("web"));
    host.run().ran().changes(1);
    assert_eq!(
        host.read_json("root/identity.json"),
        json!({
            "authentication": "mtls",
            "principal": "mtls:uri:urn:rivet:node:web-01",
            "node": "urn:rivet:node:web-01",
            "claims": {
                "subject": {"common_name": "web-01", "organization": "Example"},
                "issuer": {"common_name": "Example Rivet Node CA"},
                "subject_alt_names": {
                    "uris": ["urn:rivet:node:web-01"],
                    "dns_names": ["web-01.example.com"],
                },
                "extensions": {"role": "web", "environment": "production"},
            },
        })
    );

    fleet.enroll_with(&host, &issue("web"));
    assert_same_catalog(&host);
    fleet.enroll_with(&host, &issue("db"));
    host.run().ran().changes(1);
    assert_eq!(host.read_json("root/identity.json")["claims"]["extensions"]["role"], "db");
}

#[test]
fn gcp_claims_are_as_documented_and_outlast_a_new_google_key() {
    let (files, google) = (TestFolder::new(), TestIssuer::google());
    let principal = "gcp:service-account:rivet-agent@example-project.iam.gserviceaccount.com";
    let audience = "https://rivet.example.com";
    let (fleet, host) = deploy(&google.gcp_block(&files, audience), principal, "trusted");
    let metadata = GcpMetadataServer::start(&google, GcpInstance::default());
    let url = metadata.url();
    fleet.connect(
        &host,
        &format!("type = \"gcp\"\naudience = {audience:?}\nmetadata_url = {url:?}"),
    );

    host.run().ran().changes(1);
    assert_eq!(
        host.read_json("root/identity.json"),
        json!({
            "authentication": "gcp",
            "principal": principal,
            "node": "gcp:instance:example-project:us-central1-a:1234567890123456789",
            "claims": {
                "iss": "https://accounts.google.com",
                "aud": "https://rivet.example.com",
                "sub": "109876543210987654321",
                "azp": "109876543210987654321",
                "email": "rivet-agent@example-project.iam.gserviceaccount.com",
                "email_verified": true,
                "google": {
                    "compute_engine": {
                        "project_id": "example-project",
                        "project_number": 123_456_789_012_u64,
                        "zone": "us-central1-a",
                        "instance_id": "1234567890123456789",
                        "instance_name": "web-01",
                        "instance_creation_timestamp": 1_700_000_000,
                        "instance_confidentiality": 1,
                        "license_id": ["1000001", "1000002"],
                    },
                },
            },
        })
    );

    google.rotate();
    google.retire_old_keys();
    assert_same_catalog(&host);
    let tokens = metadata.tokens();
    assert_ne!(tokens[0], tokens[1]);
    tokens.iter().for_each(|token| assert_never_logged(&fleet, token));
}

#[test]
fn only_a_claim_that_the_site_uses_can_change_the_catalog() {
    let (files, issuer) = (TestFolder::new(), TestIssuer::new());
    let (fleet, host) = deploy(&issuer.oidc_block(&files), OIDC_PRINCIPAL, "trusted.claims.groups");
    fleet.connect(&host, TOKEN_FILE);
    let member_of = |group| issuer.token().claim("groups", json!([group]));

    host.write("token", issuer.token().sign());
    host.run().ran().fails_with("422");
    host.assert_untouched();

    host.write("token", member_of("web").sign());
    host.run().ran().changes(1);
    host.write("token", member_of("web").claim("unused", 1).claim("nbf", 0).sign());
    assert_same_catalog(&host);
    host.write("token", member_of("db").sign());
    host.run().ran().changes(1);
    assert_eq!(host.read_json("root/identity.json"), json!(["db"]));
}

#[test]
fn an_offline_run_sees_neither_a_new_claim_nor_a_revocation() {
    let (files, ca) = (TestFolder::new(), TestCa::new("Node CA"));
    let (cas, crls) = (files.write("ca.pem", ca.pem()), files.write("crls.pem", ca.crl(&[])));
    let block = mtls_block(&format!("ca_file = {cas:?}\ncrl_file = {crls:?}"));
    let principal = "mtls:uri:urn:rivet:node:web-01";
    let (fleet, host) = deploy(&block, principal, "trusted.claims.extensions.role");
    let [web, db] = ["web", "db"].map(|role| ca.node("web-01").extension(ROLE, role).issue());
    fleet.enroll_with(&host, &web);
    host.run().ran().changes(1);

    fleet.enroll_with(&host, &db);
    files.write("crls.pem", ca.crl(&[&web, &db]));
    fleet.reload();
    host.run().ran().fails_with("401");
    std::fs::remove_file(host.join("root/identity.json")).unwrap();
    host.run().arg("--offline").ran().changes(1);
    assert_eq!(host.read_json("root/identity.json"), "web");
}

#[test]
fn an_identity_of_nearly_64_kib_converges_and_a_larger_one_is_refused() {
    let (files, issuer) = (TestFolder::new(), TestIssuer::new());
    let (fleet, host) = deploy(&issuer.oidc_block(&files), OIDC_PRINCIPAL, "trusted.node");
    fleet.connect(&host, TOKEN_FILE);

    host.write("token", issuer.token().claim("pad", "a".repeat(65_536)).sign());
    host.run().ran().exits(1);
    assert!(fleet.log().contains("the limit is 65536"), "{}", fleet.log());
    host.assert_untouched();

    host.write("token", issuer.token().claim("pad", "a".repeat(65_000)).sign());
    host.run().ran().changes(1);
}

#[test]
fn a_refused_host_learns_a_request_id_and_the_log_the_reason_but_no_token() {
    let (files, issuer) = (TestFolder::new(), TestIssuer::new());
    let (fleet, host) = deploy(&issuer.oidc_block(&files), OIDC_PRINCIPAL, "trusted");
    fleet.connect(&host, TOKEN_FILE);
    let later = rivet_testkit::TestClock::new();
    later.advance(rivet_testkit::HOUR);

    for (token, reason, advice) in [
        (issuer.token().audience("billing").sign(), "wrong_audience", "billing"),
        (issuer.token().issued_at(later.now()).sign(), "token_not_yet_valid", "skew"),
        (issuer.token().claim("iss", "elsewhere").sign(), "wrong_issuer", "byte for byte"),
        (issuer.token().header("alg", "none").sign(), "wrong_algorithm", "RS256"),
        (issuer.token().subject("other").sign(), "unknown_principal", "add one"),
        ("opaque-access-token".into(), "malformed_token", "three parts"),
    ] {
        host.write("token", &token);
        let ran = host.run().ran().exits(1).never_shows(&token).never_shows(advice);
        let line = fleet.logged("reason", reason).unwrap_or_else(|| panic!("{}", fleet.log()));
        assert!(line["cause"].as_str().unwrap().contains(advice), "{line}");
        ran.says(line["request_id"].as_str().unwrap());
        assert_never_logged(&fleet, &token);
    }
    host.assert_untouched();
}
