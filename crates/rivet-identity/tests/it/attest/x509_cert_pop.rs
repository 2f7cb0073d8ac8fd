//! `X509CertPOP`.

use rcgen::{DnType, KeyPair, SanType, SigningKey};
use rivet_identity::Rejection;
use rivet_identity::attest::Issued;
use rivet_protocol::{Base64, Proof};
use rivet_testkit::{Applicant, TestCa, TestCertificate};
use serde_json::json;

use super::{Service, V, labels, outcome};

const PP_ROLE: &str = "1.3.6.1.4.1.34380.1.1.13";

fn prove(
    service: &Service,
    host: &Applicant,
    certificate: &TestCertificate,
    key: &TestCertificate,
) -> Proof {
    let key = KeyPair::from_pem(key.key_pem()).unwrap();
    let answer = host.answer("x509_cert_pop", &service.challenge(host), |it| key.sign(it).unwrap());
    let chain = certificate.chain().iter().map(|der| Base64(der.to_vec())).collect();
    Proof::X509CertPop { chain, answer }
}

async fn show(
    service: &Service,
    certificate: &TestCertificate,
    key: &TestCertificate,
) -> Result<Issued, Rejection> {
    let host = Applicant::new(V);
    service.attest(&host.attest(prove(service, &host, certificate, key))).await
}

#[tokio::test]
async fn a_certificate_yields_its_labels_and_trusted_extensions() {
    let ca = TestCa::new("Puppet CA");
    let settings = json!({"caBundle": ca.pem(), "trustedExtensions": {"pp_role": PP_ROLE}});
    let service = Service::with(json!({"X509CertPOP": settings}));
    let builder = ca.client("web-01").organization("Example").dns_name("puppet").dns_name("web-01");
    let certificate = builder.extension(PP_ROLE, "web").with(|params| {
        params.serial_number = Some(0x0abc.into());
        params.distinguished_name.push(DnType::OrganizationalUnitName, "Web");
        params.distinguished_name.push(DnType::CountryName, "NZ");
        params.subject_alt_names.push(SanType::IpAddress([10, 0, 0, 5].into()));
        params.subject_alt_names.push(SanType::Rfc822Name("web@example.com".try_into().unwrap()));
    });
    let certificate = certificate.issue();
    let issued = show(&service, &certificate, &certificate).await.unwrap();
    assert!(issued.response.node.ends_with("/web-01"), "{}", issued.response.node);
    assert_eq!(issued.identity.claims()["extensions"], json!({"pp_role": "web"}));
    let mut found = labels(&issued).clone();
    assert!(found["x509certpop:issuer"].take().as_str().unwrap().contains("CN=Puppet CA"));
    let expected = json!({
        "x509certpop:subject:commonName": "web-01", "x509certpop:subject:organization": ["Example"],
        "x509certpop:subject:organizationUnit": ["Web"], "x509certpop:subject:country": ["NZ"],
        "x509certpop:serial": "abc", "x509certpop:issuer": null, "x509certpop:dns": ["puppet", "web-01"],
        "x509certpop:email": ["web@example.com"], "x509certpop:uri": [], "x509certpop:ip": ["10.0.0.5"],
    });
    assert_eq!(found, expected);
}

#[tokio::test]
async fn repeated_names_are_all_labels_and_any_one_can_scope() {
    let ca = TestCa::new("CA");
    let scope = json!([{"x509certpop:subject:organization": "Two"}]);
    let service =
        Service::with(json!({"X509CertPOP": {"caBundle": ca.pem()}, "requiredMetadata": scope}));
    let builder = || ca.client("web").organization("One").uri("spiffe://a/1").uri("spiffe://a/2");
    let second = DnType::CustomDnType(vec![2, 5, 4, 10]);
    let both = builder().with(|params| params.distinguished_name.push(second, "Two")).issue();
    let issued = show(&service, &both, &both).await.unwrap();
    assert_eq!(labels(&issued)["x509certpop:subject:organization"], json!(["One", "Two"]));
    assert_eq!(labels(&issued)["x509certpop:uri"], json!(["spiffe://a/1", "spiffe://a/2"]));
    let one = builder().issue();
    assert_eq!(outcome(show(&service, &one, &one).await), "required_metadata_not_met");
}

#[tokio::test]
async fn an_answer_is_good_once_and_for_one_node_key() {
    let ca = TestCa::new("CA");
    let service = Service::with(json!({"X509CertPOP": {"caBundle": ca.pem()}}));
    let (host, certificate) = (Applicant::new(V), ca.client("web").issue());
    let proof = prove(&service, &host, &certificate, &certificate);
    assert_eq!(outcome(service.show(proof.clone()).await), "foreign_challenge");
    let request = host.attest(proof);
    assert_eq!(outcome(service.attest(&request).await), "admitted");
    assert_eq!(outcome(service.attest(&request).await), "replayed");
}

#[tokio::test]
async fn a_certificate_without_its_key_or_from_another_ca_is_refused() {
    let ca = TestCa::new("CA");
    let service = Service::with(json!({"X509CertPOP": {"caBundle": ca.pem()}}));
    let [victim, own] = ["victim", "own"].map(|name| ca.client(name).issue());
    assert_eq!(outcome(show(&service, &victim, &own).await), "bad_answer");
    let foreign = TestCa::new("Other").client("victim").issue();
    assert_eq!(outcome(show(&service, &foreign, &foreign).await), "unknown_ca");
}

#[tokio::test]
async fn a_reissued_certificate_keeps_its_node_and_another_subject_cannot_take_it() {
    let ca = TestCa::new("CA");
    let template = r#"{{ index . "x509certpop:dns" 0 }}"#;
    let service = Service::with(
        json!({"X509CertPOP": {"caBundle": ca.pem()}, "workloadIDTemplate": template}),
    );
    for (name, want) in [("a", "admitted"), ("a", "admitted"), ("b", "name_taken")] {
        let certificate = ca.client(name).dns_name("www").issue();
        assert_eq!(outcome(show(&service, &certificate, &certificate).await), want);
    }
}
