//! `Verifier` and `JoinToken` manifests, and `workloadIDTemplate`.
//!
//! No host attests to a verifier that an input defines, so no URL or file in one is ever opened.

use rivet_protocol::{Proof, Token};
use rivet_testkit::{Applicant, AwsRegion, manifest};
use serde_json::json;

use crate::properties::{saved_on_windows, shown};
use crate::service::{NOW, Service, TokenKey};
use crate::{Entry, seeds};

const JOIN_TOKEN: &str = "q7zk4wv9xj2mq7zk4wv9xj2m";

const JOINING: &str = "\
apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata:
  name: join
spec:
  joinToken: {}
---
apiVersion: auth.riptides.io/v1alpha1
kind: JoinToken
metadata:
  name: web
spec:
  maxUses: 1
  token: $TOKEN
  workloadID: web-01
  expireAt: 2030-01-01T00:00:00Z
  claims: {role: web, racks: [1, 2.5]}
";

pub(super) fn entries() -> Vec<Entry> {
    let (service, key) = (Service::new(), TokenKey::p256());
    service.folder.write("aws.pem", AwsRegion::new(2048).pem());
    vec![files(service, &key), template(Service::new(), &key)]
}

fn files(service: Service, key: &TokenKey) -> Entry {
    let remote =
        json!({"url": "https://localhost/k", "minRefreshInterval": "30s", "tokenFile": "/t"});
    let specs = [
        json!({"X509CertPOP": {"caBundle": "$CA", "trustedExtensions": {"a": "1.3.6.1.4.1.5.1"}}}),
        json!({"JWT": {"issuer": "https://gitlab.com", "jwksSource": {"inline": "$JWKS"},
                       "metadataMap": {"p": "project_id"}}, "requiredMetadata": [{"jwt:p": "1"}]}),
        json!({"K8sSAT": {"clusterID": "c", "iatLeeway": "1m", "jwksSource": {"remote": remote}}}),
        json!({"SSHCertPOP": {"caBundle": super::certificates::ssh_ca_line()}}),
    ];
    let mut texts = seeds::manual("yaml");
    texts.extend(specs.iter().map(|spec| manifest("Verifier", "v", spec)).chain([JOINING.into()]));
    let (ca, jwks) = (json!(service.ca.pem()).to_string(), key.jwks.to_string());

    Entry::text("manifests", texts, move |written| {
        let text = (written.replace("\"$CA\"", &ca).replace("\"$JWKS\"", &jwks))
            .replace("\n  token: $TOKEN\n", &format!("\n  token: {JOIN_TOKEN}\n"));
        let loaded = service.attestor(&text);
        match (&loaded, saved_on_windows(&text)) {
            (Err(error), _) => {
                let told = shown(&error.diagnostics());
                // Inside quotes or a block scalar, that line is part of some other value.
                let is_own_line =
                    !written.contains(['"', '\'', '|', '>']) && !written.contains(JOIN_TOKEN);
                assert!(!(is_own_line && told.contains(JOIN_TOKEN)), "a token is shown: {told}");
            }
            (Ok(_), Some(saved)) => drop(service.attestor(&saved).expect("CRLF changes nothing")),
            (Ok(_), None) => {}
        }
        loaded.is_ok()
    })
}

fn template(service: Service, key: &TokenKey) -> Entry {
    let claims = json!({
        "iss": "issuer", "aud": "rivet", "sub": "web-01", "iat": NOW.as_secs(),
        "exp": NOW.as_secs() + 60, "many": ["a", "{{ b }}", " "], "odd": "a\nb", "none": [],
    });
    let token = Token::new(key.sign(key.header().as_bytes(), claims.to_string().as_bytes()));
    let request = Applicant::new("v").attest(Proof::Jwt { token });
    let labels = json!({"many": "many", "odd": "odd", "none": "none"});
    let settings =
        json!({"issuer": "issuer", "jwksSource": {"inline": key.jwks}, "metadataMap": labels});
    let texts = [
        r#"{{ index . "jwt:subject" }}"#,
        r#"a/ {{- index . "jwt:many" 1 -}} /{{/* b */}}{{ index (index $ `jwt:many`) 0 }}"#,
        r#"{{ index . "jwt:odd" }}{{ index . "jwt:none" }}{{ index . "jwt:id" }}"#,
    ];
    Entry::text("template", texts, move |text| {
        let spec = json!({"JWT": settings, "workloadIDTemplate": text});
        let loaded = service.attestor(&manifest("Verifier", "v", &spec));
        let attestor = loaded.map_err(|error| shown(&error.diagnostics()));
        let Some(identity) = attestor.ok().and_then(|it| service.attest(&it, &request)) else {
            return false;
        };
        let id = identity.claims()["workload_id"].as_str().expect("an ID is text");
        assert!(!id.is_empty() && id.len() <= 750 && id.trim() == id, "the ID is {id:?}");
        if !text.contains("{{") && text.is_ascii() {
            assert_eq!(id, text.trim(), "plain text is not its own ID");
        }
        true
    })
}
