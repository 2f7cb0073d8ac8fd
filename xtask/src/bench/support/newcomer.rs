//! Hosts that enrol with join tokens, and a service that takes them.

use anyhow::{Result, ensure};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PublicKeyData, SigningKey};
use rivet_http::Client;
use rivet_identity::UnixTime;
use rivet_identity::store::{Basis, Enrolment, KeyFingerprint, NodeRecord, NodeStore, TokenRecord};
use rivet_protocol::{
    ATTEST_PATH, Answer, AttestRequest, Base64, CHALLENGE_PATH, CertificateResponse,
    ChallengeResponse, JoinToken, Proof, ProofKind, RenewRequest, Statement,
};
use rivet_registry::Registry;
use rivet_testkit::{TestCa, TestFolder};
use serde_json::json;

use super::registry::{Deployment, wave};

const VERIFIER: &str = "join";
const MANIFEST: &str = "apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata: {name: join}
spec: {joinToken: {}}
";
const ATTESTATION: &str = r#"attestation {
  manifests    = "manifests"
  ca_cert_file = "attestation.pem"
  ca_key_file  = "attestation-key.pem"
  audience     = "https://rivet.example.com"
}
"#;

/// Writes a verifier of join tokens and its CA, and returns the service's block for them.
pub(crate) fn attestation(scratch: &TestFolder) -> &'static str {
    scratch.write("manifests/join.yaml", MANIFEST);
    TestCa::new("Attestation CA").certificate().write(scratch, "attestation");
    ATTESTATION
}

/// Adds nodes straight to the registry.
pub(crate) async fn register(registry: &Registry, numbers: std::ops::Range<usize>) -> Result<()> {
    let add = async |offset| {
        let (name, now) = (format!("attested:join:{}", numbers.start + offset), UnixTime::now());
        let node = NodeRecord {
            key: KeyFingerprint::of(name.as_bytes()),
            origin: name.clone(),
            name,
            verifier: VERIFIER.into(),
            bound: true,
            claims: Default::default(),
            enrolled_at: now,
            attested_at: now,
            expires_at: None,
            rebind_until: None,
        };
        Ok(registry.enrol(Enrolment { node, basis: Basis::Proof, single_use: None }).await??)
    };
    wave(numbers.len(), 256, add).await.map(drop)
}

/// A token for one host, as the registry holds it.
pub(crate) fn token_record(token: &JoinToken) -> TokenRecord {
    let key = token.public_key();
    TokenRecord {
        key,
        name: key.name(),
        verifier: VERIFIER.into(),
        workload_id: None,
        claims: Default::default(),
        created_by: None,
        expires_at: None,
        max_uses: 1,
        revoked: false,
    }
}

/// What a new host has before it makes contact.
pub(crate) struct Newcomer {
    token: JoinToken,
    key: KeyPair,
    csr: String,
}

impl Newcomer {
    pub(crate) fn new() -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let csr = CertificateParams::default().serialize_request(&key)?.pem()?;
        Ok(Self { token: JoinToken::generate(), key, csr })
    }

    /// Its token, as the registry holds it.
    pub(crate) fn record(&self) -> TokenRecord {
        token_record(&self.token)
    }

    /// Gets a certificate, on a new connection.
    pub(crate) async fn enrol(&self, service: &Deployment) -> Result<()> {
        let client = service.client(None)?;
        let request = self.attest_request(service, &client).await?;
        let answer = service.post(&client, ATTEST_PATH, request).await?;
        let issued: CertificateResponse = serde_json::from_slice(&answer)?;
        ensure!(issued.certificate.contains("BEGIN CERTIFICATE"), "{} got nothing", issued.node);
        Ok(())
    }

    /// The body that asks for a challenge.
    pub(crate) fn challenge_request(&self) -> String {
        json!({"verifier": VERIFIER, "csr": self.csr}).to_string()
    }

    /// Gets a challenge, and returns the body that answers it with the token.
    pub(crate) async fn attest_request(
        &self,
        service: &Deployment,
        client: &Client,
    ) -> Result<String> {
        let (nonce, statement) =
            self.challenge(service, client, ProofKind::JoinToken.as_str()).await?;
        let answer = Answer { signature: Base64(self.token.sign(&statement)), nonce };
        let proof =
            Proof::JoinToken { public_key: Base64(self.token.public_key().0.into()), answer };
        let request = AttestRequest { verifier: VERIFIER.into(), csr: self.csr.clone(), proof };
        Ok(serde_json::to_string(&request)?)
    }

    /// Gets a challenge, and returns the body that answers it with the key that has enrolled.
    pub(crate) async fn renew_request(
        &self,
        service: &Deployment,
        client: &Client,
    ) -> Result<String> {
        let (nonce, statement) = self.challenge(service, client, Statement::RENEWAL).await?;
        let answer = Answer { signature: Base64(self.key.sign(&statement)?), nonce };
        let request =
            RenewRequest { verifier: VERIFIER.into(), csr: self.csr.clone(), node: None, answer };
        Ok(serde_json::to_string(&request)?)
    }

    /// A nonce, and the statement to sign for it.
    async fn challenge(
        &self,
        service: &Deployment,
        client: &Client,
        purpose: &str,
    ) -> Result<(Base64, Vec<u8>)> {
        let answer = service.post(client, CHALLENGE_PATH, self.challenge_request()).await?;
        let ChallengeResponse { nonce, audience } = serde_json::from_slice(&answer)?;
        let statement = Statement {
            purpose,
            audience: &audience,
            verifier: VERIFIER,
            nonce: &nonce.0,
            node_key: &self.key.subject_public_key_info(),
        }
        .to_bytes();
        Ok((nonce, statement))
    }
}
