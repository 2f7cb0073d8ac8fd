//! Admission, and reloading.

use std::fs;
use std::path::Path;

use rivet_protocol::{JoinToken, Proof, Token};
use rivet_testkit::{Applicant, AwsRegion, TestIssuer, manifest};
use serde_json::json;

use super::providers::jwt_spec;
use super::{Service, V, labels, outcome};

/// As a person writes them.
const WRITTEN: &str = r#"# The fleet's verifiers.
apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata:
  name: v
  namespace: riptides-system
spec:
  joinToken: {}
---
apiVersion: auth.riptides.io/v1alpha1
kind: JoinToken
metadata:
  name: daemon-token-001
  annotations:
    riptides.io/created-by: ops@example.com
spec:
  token: "<a-long-random-token-value>"
  expireAt: 2999-01-01T00:00:00Z
---
apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata:
  name: aws
spec:
  AWSIID: {}
  requiredMetadata:
    - awsiid:account:id: 011111111111
      awsiid:region: "us-east-1"
---
"#;

#[tokio::test]
async fn manifests_load_however_they_were_saved() {
    let region = AwsRegion::new(2048);
    for text in [WRITTEN.to_owned(), format!("\u{feff}{}", WRITTEN.replace('\n', "\r\n"))] {
        let service = Service::load(&text, Some(&region.pem())).unwrap();
        let issued = service
            .join(&Applicant::new(V), &JoinToken::new("<a-long-random-token-value>"))
            .await
            .unwrap();
        assert!(issued.response.node.starts_with("attested:v:daemon-token-001/"));
        assert_eq!(labels(&issued), &json!({"jointoken:created-by:email": "ops@example.com"}));
        // The account's id is not quoted, and keeps its leading zero.
        let document = Token::new(region.sign(&AwsRegion::document("011111111111", "i-1")));
        let request = Applicant::new("aws").attest(Proof::AwsIid { document });
        assert_eq!(outcome(service.attest(&request).await), "admitted");
    }
}

#[tokio::test]
async fn verifiers_of_different_types_serve_side_by_side_and_take_only_their_own_proof() {
    let (region, issuer) = (AwsRegion::new(2048), TestIssuer::new());
    let text = WRITTEN.to_owned() + &manifest("Verifier", "jwt", &jwt_spec(&issuer));
    let service = Service::load(&text, Some(&region.pem())).unwrap();
    let document = Token::new(region.sign(&AwsRegion::document("011111111111", "i-1")));
    let (aws, jwt) =
        (Proof::AwsIid { document }, Proof::Jwt { token: Token::new(issuer.token().sign()) });
    for (verifier, proof, want) in [
        ("aws", &jwt, "wrong_proof_type"),
        ("jwt", &aws, "wrong_proof_type"),
        (V, &aws, "wrong_proof_type"),
        ("aws", &aws, "admitted"),
        ("jwt", &jwt, "admitted"),
    ] {
        let request = Applicant::new(verifier).attest(proof.clone());
        assert_eq!(outcome(service.attest(&request).await), want, "{verifier}");
    }
}

#[test]
fn a_mistake_is_placed_without_showing_the_token() {
    let error = Service::load(&WRITTEN.replace("expireAt", "expiresAt"), None).err().unwrap();
    assert!(error.contains("all.yaml:18:3: unknown field `expiresAt`"), "{error}");
    assert!(
        error.contains("all.yaml:19: Verifier `aws`: `AWSIID` needs `aws_certificates_file`"),
        "{error}"
    );
    assert!(!error.contains("<a-long-random-token-value>"), "{error}");

    for (line, want) in [
        ("token:<a-long-random-token-value>: x", "write a space after `token:`"),
        ("token: a\n  token: <a-long-random-token-value>", "duplicate"),
        ("token:", "null"),
    ] {
        let text = WRITTEN.replace("token: \"<a-long-random-token-value>\"", line);
        let error = Service::load(&text, None).err().unwrap();
        assert!(error.contains(want), "{error}");
        assert!(
            !error.contains("<a-long-random-token-value>") && !error.contains("Option"),
            "{error}"
        );
    }
}

#[test]
fn a_verifier_that_is_unsafe_or_unclear_is_not_admitted() {
    let azure = json!({"audience": "api://rivet"});
    let tenant = json!([{"azureimds:tenant:id": "t"}]);
    let keys = json!({"remote": {"url": "https://127.0.0.1/keys"}});
    let gitlab = json!({"issuer": "https://gitlab.com", "jwksSource": keys,
        "metadataMap": {"branch": "ref", "project": "project_id"}});
    let templated = |text: &str| json!({"AzureIMDS": azure, "requiredMetadata": tenant, "workloadIDTemplate": text});
    let cases = [
        (json!({}), "exactly one of"),
        (json!({"joinToken": {}, "AWSIID": {}}), "exactly one of"),
        (json!({"joinToken": {}, "requiredMetadata": null}), "the list is empty"),
        (json!({"joinToken": {}, "requiredMetadata": [{}]}), "group 1 is empty"),
        (json!({"AWSIID": {}}), "without `requiredMetadata`"),
        (json!({"GCPIIT": {}}), "without `requiredMetadata`"),
        (json!({"AzureIMDS": azure}), "without `requiredMetadata`"),
        (json!({"GitHubActions": {}}), "without `requiredMetadata`"),
        (json!({"JWT": gitlab}), "without `requiredMetadata`"),
        (json!({"JWT": gitlab, "requiredMetadata": [{"jwt:audience": "x"}]}), "other tenants"),
        (
            json!({"JWT": gitlab, "requiredMetadata": [{"jwt:project": "7"}, {"jwt:branch": "main"}]}),
            "group 2: it would admit other tenants; add one of `jwt:subject`, `jwt:project`",
        ),
        (
            json!({"AWSIID": {}, "requiredMetadata": [{"awsiid:account:id": "1"}, {"awsiid:region": "r"}]}),
            "group 2: it would admit other tenants",
        ),
        (
            json!({"AWSIID": {}, "requiredMetadata": [{"awsiid:acount:id": "1"}]}),
            "did you mean `awsiid:account:id`?",
        ),
        (json!({"AzureIMDS": {}, "requiredMetadata": tenant}), "needs `audience`"),
        (
            json!({"AzureIMDS": azure, "requiredMetadata": [{"azureimds:tenant:id": "t", "azureimds:instance:vm_id": "1"}]}),
            "is self-reported",
        ),
        (templated(r#"{{ index . "azureimds:instance:vm_id" }}"#), "needs a verified label"),
        (templated(r#"{{ index . "awsiid:region" }}"#), "there is no label"),
        (templated("{{ .Name | lower }}"), "is not supported"),
        (templated("{{ index"), "never closed"),
        (templated(""), "is empty"),
        (json!({"GCPIIT": {"jwksURL": "http://127.0.0.1/"}}), "must start with `https://`"),
        (json!({"GCPIIT": {"jwksCacheTTL": "soon"}}), "must be a duration"),
        (
            json!({"JWT": {"issuer": "i", "jwksSource": {"inline": "{\"keys\": []}"}}}),
            "has no RS256",
        ),
        (
            json!({"JWT": {"issuer": "i", "jwksSource": keys, "metadataMap": {"subject": "x"}}}),
            "cannot change",
        ),
        (json!({"X509CertPOP": {"caBundle": "ca.pem"}}), "must hold PEM"),
        (json!({"SSHCertPOP": {"caBundle": "ssh-ed25519 AAAA"}}), "line 1 of `caBundle`"),
    ];
    let aws = AwsRegion::new(2048).pem();
    for (spec, want) in cases {
        let error = Service::load(&manifest("Verifier", V, &spec), Some(&aws)).err();
        assert!(error.as_ref().is_some_and(|error| error.contains(want)), "{spec}: {error:?}");
    }
}

#[test]
fn a_token_or_name_that_is_unclear_is_not_admitted() {
    let verifier = |name| manifest("Verifier", name, &json!({"joinToken": {}}));
    let token = |name, spec| manifest("JoinToken", name, &spec);
    let secret = "Yb3kQ0vXn7LrT2mZc9HdWe";
    Service::load(&(verifier(V) + &token("t", json!({"token": secret}))), None).unwrap();
    let claims = |bytes: usize| json!({"a": "a".repeat(bytes - r#"{"a":""}"#.len())});
    let cases = [
        (verifier(V), "another Verifier is named `v`"),
        (verifier("a:b"), "is not a name"),
        (verifier("w") + &token("t", json!({"token": secret})), "set `verifier`"),
        (token("t", json!({"token": secret, "verifier": "w"})), "no `joinToken` verifier is named"),
        (token("t", json!({"token": " "})), "one word"),
        (token("t", json!({"token": secret, "workloadID": "a", "maxUses": 2})), "names one node"),
        (token("t", json!({"token": secret, "expireAt": "2030-01-01"})), "a time and a zone"),
        (token("t", json!({"token": secret[1..]})), "short enough to guess"),
        (token("t", json!({"token": "é".repeat(21)})), "short enough to guess"),
        (token("t", json!({"token": secret, "claims": claims(12_289)})), "the limit is 12288"),
        (token("t", json!({"token": secret, "claims": claims(500_000)})), "the limit is 12288"),
        (
            token("t", json!({"token": secret})) + &token("u", json!({"token": secret})),
            "the same `token`",
        ),
    ];
    for (more, want) in cases {
        let error = Service::load(&(verifier(V) + &more), None).err();
        assert!(error.as_ref().is_some_and(|error| error.contains(want)), "{more}: {error:?}");
    }
}

#[tokio::test]
async fn a_node_is_let_in_only_while_its_verifier_exists_and_admits_it() {
    let issuer = TestIssuer::new();
    let (spec, broken) = (jwt_spec(&issuer), "---\nkind: [\n");
    let service = Service::with(spec.clone());
    let proof = || Proof::Jwt { token: Token::new(issuer.token().sign()) };
    let certificate = service.show(proof()).await.unwrap().response.certificate;

    service.rewrite(&format!("{broken}{}", manifest("Verifier", V, &spec)));
    assert_eq!(outcome(service.show(proof()).await), "admitted");
    assert_eq!(issuer.fetches(), 1, "the keys outlast a reload");

    let mut narrower = spec.clone();
    narrower["requiredMetadata"] = json!([{"jwt:subject": "another"}]);
    for (text, want) in [
        (manifest("Verifier", V, &narrower), "required_metadata_not_met"),
        (manifest("Verifier", V, &json!({"joinToken": {}})), "wrong_proof_type"),
        (broken.to_owned(), "unknown_verifier"),
        (manifest("Verifier", V, &spec), "admitted"),
    ] {
        service.rewrite(&text);
        assert_eq!(outcome(service.check_in(&certificate).await), want);
        assert_eq!(outcome(service.show(proof()).await), want);
    }
    fs::remove_dir_all(service.folder.join("manifests")).unwrap();
    service.attestor.refresh();
    assert_eq!(outcome(service.check_in(&certificate).await), "unknown_verifier");
}

#[test]
fn the_shipped_schema_is_current() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/identity/manifest.schema.json");
    let schema = rivet_identity::attest::schema();
    if std::env::var_os("RIVET_UPDATE_DOCS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema, "run this test with RIVET_UPDATE_DOCS=1");
}
