//! Attestation, with the registry in memory and a clock that the tests move.

mod full;
mod join_token;
mod manifests;
mod node_ca;
mod providers;
mod x509_cert_pop;

use std::sync::Arc;

use rivet_identity::attest::{AttestationConfig, Attestor, Issued};
use rivet_identity::{Authenticator, Credentials, PeerCertificates, Rejection, VerifiedIdentity};
use rivet_protocol::{AttestRequest, ChallengeResponse, JoinToken, Proof};
use rivet_testkit::{Applicant, MemoryNodeStore, TestCa, TestClock, TestFolder, manifest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

/// The name of the one verifier in most tests.
const V: &str = "v";

/// A service's attestation, without its HTTP.
struct Service {
    folder: TestFolder,
    ca: TestCa,
    attestor: Arc<Attestor>,
    store: MemoryNodeStore,
    clock: TestClock,
}

impl Service {
    fn load(manifests: &str, aws: Option<&[u8]>) -> Result<Self, String> {
        let (folder, ca) = (TestFolder::new(), TestCa::new("Attestation CA"));
        ca.certificate().write(&folder, "ca");
        folder.write("ca.pem", ca.pem());
        folder.write("manifests/all.yaml", manifests);
        aws.map(|bundle| folder.write("aws.pem", bundle));
        let attestor = Attestor::new(&config(&folder), None).map_err(|error| error.to_string())?;
        let (store, clock) = (MemoryNodeStore::default(), TestClock::new());
        Ok(Self { folder, ca, attestor: Arc::new(attestor), store, clock })
    }

    fn with(spec: Value) -> Self {
        Self::load(&manifest("Verifier", V, &spec), None).unwrap()
    }

    /// A join-token verifier, and one token on these terms.
    fn with_token(mut terms: Value) -> (Self, JoinToken) {
        let token = JoinToken::generate();
        terms["token"] = token.expose().into();
        let verifier = manifest("Verifier", V, &json!({"joinToken": {}}));
        (Self::load(&(verifier + &manifest("JoinToken", "t", &terms)), None).unwrap(), token)
    }

    fn rewrite(&self, manifests: &str) {
        self.folder.write("manifests/all.yaml", manifests);
        self.attestor.refresh();
    }

    fn challenge(&self, host: &Applicant) -> ChallengeResponse {
        self.attestor.challenge(&host.challenge(), self.clock.now()).unwrap()
    }

    async fn attest(&self, request: &AttestRequest) -> Result<Issued, Rejection> {
        self.attestor.attest(request, &self.store, self.clock.now()).await
    }

    /// A new host shows this proof.
    async fn show(&self, proof: Proof) -> Result<Issued, Rejection> {
        self.attest(&Applicant::new(V).attest(proof)).await
    }

    async fn join(&self, host: &Applicant, token: &JoinToken) -> Result<Issued, Rejection> {
        self.attest(&host.join(token, &self.challenge(host))).await
    }

    async fn renew(&self, host: &Applicant, node: Option<&str>) -> Result<Issued, Rejection> {
        let request = host.renew(node, &self.challenge(host));
        self.attestor.renew(&request, &self.store, self.clock.now()).await
    }

    async fn check_in(&self, certificate: &str) -> Result<VerifiedIdentity, Rejection> {
        self.check_in_beside(Authenticator::default(), certificate).await
    }

    async fn check_in_beside(
        &self,
        others: Authenticator,
        certificate: &str,
    ) -> Result<VerifiedIdentity, Rejection> {
        let chain = [CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
        let credentials =
            Credentials { certificates: Some(&PeerCertificates::new(&chain)), token: None };
        let authenticator = others.with_attestor(Some(Arc::clone(&self.attestor)));
        let identity = authenticator.authenticate(credentials, self.clock.now()).await?;
        credentials.check_standing(&identity, &self.store).map(|()| identity)
    }
}

fn config(folder: &TestFolder) -> AttestationConfig {
    let mut text = "manifests = \"manifests\"\naudience = \"rivet\"\n\
                    ca_cert_file = \"ca.pem\"\nca_key_file = \"ca-key.pem\"\n"
        .to_owned();
    if folder.join("aws.pem").exists() {
        text += "aws_certificates_file = \"aws.pem\"\n";
    }
    rivet_config::parse(&folder.join("server.hcl"), &text).unwrap()
}

/// The reason that the log would give, or `"admitted"`.
fn outcome<T>(result: Result<T, Rejection>) -> &'static str {
    result.map_or_else(|rejection| rejection.code(), |_| "admitted")
}

fn labels(issued: &Issued) -> &Value {
    &issued.identity.claims()["labels"]
}
