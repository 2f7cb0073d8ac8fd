//! What the node CA certifies, and what its certificates are taken for.

use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, SanType};
use rivet_identity::attest::Attestor;
use rivet_identity::{AuthenticationConfig, Authenticator, Mechanism};
use rivet_testkit::{Applicant, TestCa};
use serde_json::json;
use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::ext::pkix;

use super::{Service, V, config, outcome};

fn mtls(service: &Service, ca: &TestCa) -> Authenticator {
    service.folder.write("mtls.pem", ca.pem());
    let text = "type = \"mtls\"\nca_file = \"mtls.pem\"";
    let block: AuthenticationConfig = rivet_config::parse(&service.folder.join("x"), text).unwrap();
    Authenticator::new(&[block]).unwrap()
}

#[tokio::test]
async fn a_csr_that_asks_for_more_gets_only_its_key_certified() {
    let (service, token) = Service::with_token(json!({"workloadID": "web"}));
    let mut wishes = CertificateParams::new(["rivet.example.com".into()]).unwrap();
    wishes.subject_alt_names.push(SanType::URI("urn:rivet:node:admin".try_into().unwrap()));
    wishes.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    wishes.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let issued = service.join(&Applicant::asking_for(V, &wishes), &token).await.unwrap();

    let certificate = Certificate::from_pem(&issued.response.certificate).unwrap();
    let fields = certificate.tbs_certificate();
    assert_eq!(fields.subject().to_string(), "CN=web");
    assert!(!fields.get_extension::<pkix::BasicConstraints>().unwrap().unwrap().1.ca);
    let usages = fields.get_extension::<pkix::ExtendedKeyUsage>().unwrap().unwrap().1.0;
    assert_eq!(usages.iter().map(ToString::to_string).collect::<Vec<_>>(), ["1.3.6.1.5.5.7.3.2"]);
    assert_eq!(fields.get_extension::<pkix::SubjectAltName>().unwrap().unwrap().1.0.len(), 1);
    let identity = service.check_in(&issued.response.certificate).await.unwrap();
    assert_eq!(identity.node().as_str(), "attested:v:web");
}

#[test]
fn a_csr_must_be_signed_by_its_key() {
    let (service, _) = Service::with_token(json!({}));
    let mut request = Applicant::new(V).challenge();
    // Ten characters before the end is inside the signature.
    let end = request.csr.find("\n-----END").unwrap();
    let at = request.csr[..end - 10].rfind(char::is_alphabetic).unwrap();
    let other = if &request.csr[at..=at] == "A" { "B" } else { "A" };
    request.csr.replace_range(at..=at, other);
    assert_eq!(outcome(service.attestor.challenge(&request, service.clock.now())), "bad_csr");
}

#[tokio::test]
async fn a_certificate_from_the_node_ca_is_never_an_mtls_identity() {
    let (service, token) = Service::with_token(json!({}));
    let issued = service.join(&Applicant::new(V), &token).await.unwrap();
    let both = || mtls(&service, &service.ca);
    let identity = service.check_in_beside(both(), &issued.response.certificate).await.unwrap();
    assert_eq!(identity.mechanism(), Mechanism::Attested);
    let by_hand = service.ca.node("admin").issue();
    assert_eq!(outcome(service.check_in_beside(both(), by_hand.pem()).await), "not_a_node");
}

#[tokio::test]
async fn a_namesake_of_the_node_ca_names_no_attested_node() {
    let [(service, _), (other, token)] = [json!({}), json!({})].map(Service::with_token);
    let foreign = other.join(&Applicant::new(V), &token).await.unwrap().response.certificate;
    let beside = || mtls(&service, &other.ca);
    assert_eq!(
        outcome(service.check_in_beside(beside(), &foreign).await),
        "bad_certificate_signature"
    );
    let own = service.check_in_beside(beside(), other.ca.node("web").issue().pem()).await;
    assert_eq!(own.unwrap().mechanism(), Mechanism::Mtls);
}

#[tokio::test]
async fn the_ca_can_be_rolled_over_to_an_intermediate() {
    let (mut service, token) = Service::with_token(json!({}));
    let host = Applicant::new(V);
    let before = service.join(&host, &token).await.unwrap().response.certificate;
    let root = TestCa::new("Root");
    let next = root.intermediate("Next");
    next.certificate().write(&service.folder, "ca");
    service.folder.write("ca.pem", [service.ca.pem(), next.pem(), root.pem()].concat());
    service.attestor = Attestor::new(&config(&service.folder), None).unwrap().into();

    let after = service.renew(&host, None).await.unwrap().response.certificate;
    assert_eq!(service.check_in(&before).await.unwrap(), service.check_in(&after).await.unwrap());
    assert_eq!(outcome(service.check_in(root.node("web").issue().pem()).await), "not_configured");
}
