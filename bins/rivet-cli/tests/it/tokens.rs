//! Hosts that prove themselves with a token, to the real server.

use rivet_testkit::{GcpInstance, GcpMetadataServer, LoopbackServer, TestIssuer, respond};

use crate::harness::{Fleet, Host, Run};

const SITE: &str = r#"
file "node" {
  path    = "@ROOT@/node"
  content = trusted.node
}"#;
const AUDIENCE: &str = "https://rivet.example.com/?a=b&c";

fn fleet_of(host: &Host, authentication: &str, principal: &str) -> Fleet {
    let rule = format!(
        "allow \"hosts\" {{\nprincipal = {principal:?}\nenvironments = [\"production\"]\n}}"
    );
    let fleet = Fleet::start_with(&format!("{authentication}{rule}"));
    fleet.publish(host, "production");
    fleet
}

fn gcp(metadata_url: &str) -> String {
    format!("type = \"gcp\"\naudience = {AUDIENCE:?}\nmetadata_url = {metadata_url:?}")
}

#[test]
fn oidc_reads_its_token_afresh_and_a_rotation_changes_nothing() {
    let issuer = TestIssuer::new();
    let node = format!("oidc:{}:{}", TestIssuer::ISSUER, TestIssuer::SUBJECT);
    let host = Host::with_site(SITE);
    let fleet = fleet_of(&host, &issuer.oidc_block(&host), &node);
    fleet.connect(&host, "type = \"oidc\"\ntoken_file = \"token\"");

    host.run().ran().fails_with("token");
    let wrong = issuer.token().audience("billing").sign();
    host.write("token", &wrong);
    host.run().ran().fails_with("401").never_shows(&wrong);
    host.assert_state_lacks(&wrong);
    host.assert_untouched();

    let token = issuer.token().sign();
    host.write("token", format!("\u{feff}{token}\r\n"));
    host.run().ran().changes(1);
    assert_eq!(host.read("root/node"), node);
    host.assert_state_lacks(&token);

    host.write("token", issuer.token().sign());
    assert_eq!(host.run().arg("--json").ran().succeeds().json()["catalog"]["unchanged"], true);
}

#[test]
fn gcp_gets_a_full_token_from_a_metadata_server_that_is_still_booting() {
    let (google, instance) = (TestIssuer::google(), GcpInstance::default());
    let principal = "gcp:service-account:rivet-agent@example-project.iam.gserviceaccount.com";
    let host = Host::with_site(SITE);
    let fleet = fleet_of(&host, &google.gcp_block(&host, AUDIENCE), principal);
    let metadata = GcpMetadataServer::start(&google, instance);
    fleet.connect(&host, &gcp(&metadata.url()));

    metadata.fail_next(&[404]);
    host.run().ran().fails_with("attach a service account");
    assert_eq!(metadata.requests(), 1);

    metadata.fail_next(&[503, 429, 500]);
    host.run().ran().changes(1);
    assert_eq!(
        host.read("root/node"),
        "gcp:instance:example-project:us-central1-a:1234567890123456789"
    );
    assert_eq!(host.run().arg("--json").ran().succeeds().json()["catalog"]["unchanged"], true);
    assert_eq!(metadata.tokens().len(), 2);
    for token in metadata.tokens() {
        host.assert_state_lacks(&token);
        assert!(!fleet.log().contains(&token));
    }

    let portal = LoopbackServer::http(|_| respond(200, "<html>Please sign in.</html>"));
    fleet.connect(&host, &gcp(&portal.url()));
    host.run().ran().fails_with("not an identity token");
}
