//! `node revoke` and `restore`, for each kind of credential.

use rivet_testkit::{GcpInstance, GcpMetadataServer, TestIssuer};

use super::*;

/// Revokes the one node of the fleet, and lets it in again.
fn shut_out_and_restore(fleet: &Fleet, host: &Host) {
    let release = fleet.publish(host, "production");
    host.run().ran().succeeds();
    wait_for_check_ins(fleet, &release, 1);
    let name = nodes(fleet, "")[0]["name"].as_str().unwrap().to_owned();
    operator(fleet, "node revoke").arg(&name).ran().succeeds().prints("is revoked");
    wait_until("the node is shut out", || host.run().ran().code == Some(1));
    host.run().ran().fails_with("answered 40");
    operator(fleet, "node forget").arg(&name).ran().succeeds();
    assert_eq!(nodes(fleet, "")[0]["status"], "revoked");
    operator(fleet, "node restore").arg(&name).ran().succeeds().prints("is restored");
    wait_until("the node is let in", || host.run().ran().code == Some(0));
}

#[test]
fn an_mtls_node() {
    let fleet = recording("");
    shut_out_and_restore(&fleet, &member(&fleet, "web-1", "web"));
}

/// A fleet that admits one principal, by this `authentication` block.
fn admitting(authentication: &str, principal: &str) -> Fleet {
    let rule = format!("principal = {principal:?}\nenvironments = [\"production\"]");
    Fleet::start_with(&format!("{authentication}{SQLITE}allow \"host\" {{\n{rule}\n}}"))
}

#[test]
fn an_oidc_node() {
    let (issuer, host) = (TestIssuer::new(), host_with_role("web"));
    let principal = format!("oidc:{}:{}", TestIssuer::ISSUER, TestIssuer::SUBJECT);
    let fleet = admitting(&issuer.oidc_block(&host), &principal);
    host.write("token", issuer.token().sign());
    fleet.connect(&host, "type = \"oidc\"\ntoken_file = \"token\"");
    shut_out_and_restore(&fleet, &host);
}

#[test]
fn a_gcp_node() {
    let (google, host) = (TestIssuer::google(), host_with_role("web"));
    let principal = "gcp:service-account:rivet-agent@example-project.iam.gserviceaccount.com";
    let fleet = admitting(&google.gcp_block(&host, AUDIENCE), principal);
    let metadata = GcpMetadataServer::start(&google, GcpInstance::default());
    let url = metadata.url();
    fleet.connect(
        &host,
        &format!("type = \"gcp\"\naudience = {AUDIENCE:?}\nmetadata_url = {url:?}"),
    );
    shut_out_and_restore(&fleet, &host);
}

#[test]
fn an_attested_node() {
    let joining = Joining::new();
    let fleet = Fleet::start_with(&format!("{SQLITE}{}", joining.blocks()));
    let token = operator(&fleet, "token create").ran().succeeds().stdout;
    shut_out_and_restore(&fleet, &joiner(&fleet, &token, "web"));
}

#[test]
fn a_name_that_was_never_seen_is_revoked_only_on_purpose() {
    let fleet = recording("");
    let host = member(&fleet, "web-1", "web");
    fleet.publish(&host, "production");
    operator(&fleet, "node revoke urn:rivet:node:web-1").ran().fails_with("--unseen");
    operator(&fleet, "node revoke web-1 --unseen").ran().fails_with("whole name");
    operator(&fleet, "node revoke urn:rivet:node:web-1 --unseen").ran().succeeds();
    wait_until("the node is shut out", || host.run().ran().code == Some(1));
    operator(&fleet, "node revoke web-1").ran().succeeds().prints("was already revoked");
}
