//! Manifests, and a host's side of attestation without an agent.

use std::path::Path;
use std::process::Command;

use rcgen::{CertificateParams, KeyPair, PublicKeyData, SigningKey};
use rivet_protocol::{
    Answer, AttestRequest, Base64, ChallengeRequest, ChallengeResponse, JoinToken, Proof,
    RenewRequest, Statement,
};
use serde_json::{Value, json};

use crate::{TestIssuer, TokenBuilder};

/// A manifest, as one YAML document in JSON's syntax.
pub fn manifest(kind: &str, name: &str, spec: &Value) -> String {
    let api = "auth.riptides.io/v1alpha1";
    format!(
        "---\n{}\n",
        json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
    )
}

impl TestIssuer {
    /// The settings that make a public provider's verifier fetch this issuer's keys.
    pub fn provider_spec(&self, audience: &str) -> Value {
        json!({"audience": audience, "jwksURL": self.jwks_url(), "jwksCABundle": self.ca_pem()})
    }

    /// Starts the projected token of a pod of the service account `rivet/agent` on this node.
    pub fn pod_token(&self, pod: &str, node: &str) -> TokenBuilder {
        let named = |name: &str| json!({"name": name, "uid": format!("uid-{name}")});
        let claims = json!({
            "namespace": "rivet", "serviceaccount": named("agent"), "pod": named(pod), "node": named(node),
        });
        (self.token().subject("system:serviceaccount:rivet:agent"))
            .claim("aud", json!([Self::AUDIENCE]))
            .claim("kubernetes.io", claims)
    }
}

/// Runs `ssh-keygen` or `openssl` in a folder, and returns what it printed.
pub fn run_tool(folder: &Path, command: &str) -> String {
    let mut words = command.split_whitespace().map(|word| word.trim_matches('\''));
    let mut tool = Command::new(words.next().expect("a command has a program"));
    tool.env_remove("SSH_AUTH_SOCK");
    let output = tool.args(words).current_dir(folder).output().expect("the tool is installed");
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the tool prints text")
}

/// A host with a node key of its own, which makes the requests for one verifier.
#[derive(Debug)]
pub struct Applicant {
    /// The verifier's name.
    pub verifier: String,
    /// The PEM request for its key.
    pub csr: String,
    /// The node key.
    pub key: KeyPair,
}

impl Applicant {
    /// A host with a new key.
    pub fn new(verifier: &str) -> Self {
        Self::asking_for(verifier, &CertificateParams::default())
    }

    /// The same, with these wishes in its request.
    pub fn asking_for(verifier: &str, wishes: &CertificateParams) -> Self {
        let key =
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key can be generated");
        let csr =
            wishes.serialize_request(&key).and_then(|csr| csr.pem()).expect("a valid request");
        Self { verifier: verifier.into(), csr, key }
    }

    /// The body for `/v1/attest/challenge`.
    pub fn challenge(&self) -> ChallengeRequest {
        ChallengeRequest { verifier: self.verifier.clone(), csr: self.csr.clone() }
    }

    /// Answers a challenge with whatever key `sign` has.
    pub fn answer(
        &self,
        purpose: &str,
        challenge: &ChallengeResponse,
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Answer {
        let statement = Statement {
            purpose,
            audience: &challenge.audience,
            verifier: &self.verifier,
            nonce: &challenge.nonce.0,
            node_key: &self.key.subject_public_key_info(),
        };
        Answer { nonce: challenge.nonce.clone(), signature: Base64(sign(&statement.to_bytes())) }
    }

    /// The body for `/v1/attest`.
    pub fn attest(&self, proof: Proof) -> AttestRequest {
        AttestRequest { verifier: self.verifier.clone(), csr: self.csr.clone(), proof }
    }

    /// The body for `/v1/attest` with a join token.
    pub fn join(&self, token: &JoinToken, challenge: &ChallengeResponse) -> AttestRequest {
        let answer = self.answer("join_token", challenge, |statement| token.sign(statement));
        self.attest(Proof::JoinToken { public_key: Base64(token.public_key().0.into()), answer })
    }

    /// The body for `/v1/attest/renew`.
    pub fn renew(&self, node: Option<&str>, challenge: &ChallengeResponse) -> RenewRequest {
        let sign = |statement: &[u8]| self.key.sign(statement).expect("the key can sign");
        RenewRequest {
            verifier: self.verifier.clone(),
            csr: self.csr.clone(),
            node: node.map(str::to_owned),
            answer: self.answer(Statement::RENEWAL, challenge, sign),
        }
    }
}
