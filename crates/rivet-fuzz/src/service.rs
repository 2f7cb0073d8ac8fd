//! A service's checks of identity, without its HTTP and with its clock stopped.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use josekit::jws::{ES256, JwsSigner, RS256};
use openssl::x509::X509;
use rivet_config::Error;
use rivet_identity::attest::{AttestationConfig, Attestor};
use rivet_identity::{
    AuthenticationConfig, Authenticator, Credentials, PeerCertificates, Rejection, UnixTime,
    VerifiedIdentity,
};
use rivet_protocol::{AttestRequest, Token};
use rivet_testkit::{MemoryNodeStore, TestCa, TestFolder};
use rivet_trusted::TrustedContext;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

/// The time in every process, so that the dates in a corpus stay good.
pub(crate) const NOW: UnixTime = UnixTime::since_unix_epoch(Duration::from_secs(1_750_000_000));

/// A node CA, and the folder of the configuration that names it.
pub(crate) struct Service {
    pub(crate) folder: TestFolder,
    pub(crate) ca: TestCa,
    runtime: Runtime,
}

impl Service {
    pub(crate) fn new() -> Self {
        let (folder, ca) = (TestFolder::new(), TestCa::new("Fuzz CA"));
        ca.certificate().write(&folder, "ca");
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        Self { folder, ca, runtime }
    }

    /// What these `authentication` blocks make.
    pub(crate) fn authenticator(&self, blocks: &str) -> Authenticator {
        #[derive(Deserialize)]
        struct File {
            authentication: Vec<AuthenticationConfig>,
        }
        let file = rivet_config::parse(&self.folder.join("server.hcl"), blocks);
        file.and_then(|file: File| Authenticator::new(&file.authentication)).expect("sound blocks")
    }

    /// What these manifests make, with the folder's `aws.pem` if it has one.
    pub(crate) fn attestor(&self, manifests: &str) -> Result<Arc<Attestor>, Error> {
        self.folder.write("manifests/all.yaml", manifests);
        let mut text = "manifests = \"manifests\"\naudience = \"rivet\"\n\
                        ca_cert_file = \"ca.pem\"\nca_key_file = \"ca-key.pem\"\n"
            .to_owned();
        if self.folder.join("aws.pem").exists() {
            text += "aws_certificates_file = \"aws.pem\"\n";
        }
        let config: AttestationConfig =
            rivet_config::parse(&self.folder.join("server.hcl"), &text)?;
        Attestor::new(&config, None).map(Arc::new)
    }

    /// Who holds a bearer token.
    pub(crate) fn bearer(&self, by: &Authenticator, token: &str) -> Option<VerifiedIdentity> {
        let credentials = Credentials { certificates: None, token: Some(&Token::new(token)) };
        judged(self.runtime.block_on(by.authenticate(credentials, NOW)))
    }

    /// Who holds a client certificate.
    pub(crate) fn present(&self, by: &Authenticator, der: &[u8]) -> Option<VerifiedIdentity> {
        let peer = PeerCertificates::new(&[der.into()]);
        let credentials = Credentials { certificates: Some(&peer), token: None };
        judged(self.runtime.block_on(by.authenticate(credentials, NOW)))
    }

    /// Who a new host is. The certificate that it gets must then check in as just that.
    pub(crate) fn attest(
        &self,
        by: &Arc<Attestor>,
        request: &AttestRequest,
    ) -> Option<VerifiedIdentity> {
        let issued = self.runtime.block_on(by.attest(request, &MemoryNodeStore::default(), NOW));
        let pem = issued.as_ref().map(|it| it.response.certificate.clone()).unwrap_or_default();
        let identity = judged(issued.map(|issued| issued.identity))?;
        let der = X509::from_pem(pem.as_bytes()).and_then(|it| it.to_der());
        let by = Authenticator::default().with_attestor(Some(Arc::clone(by)));
        let returning = self.present(&by, &der.expect("OpenSSL reads a node's certificate"));
        assert_eq!(returning.as_ref(), Some(&identity), "the certificate is another identity");
        let own = format!("attested:{}:", request.verifier);
        assert!(identity.node().as_str().starts_with(&own), "another verifier's: {identity:?}");
        Some(identity)
    }
}

/// Either way, what a log gets is one line.
fn judged(outcome: Result<VerifiedIdentity, Rejection>) -> Option<VerifiedIdentity> {
    let logged = match &outcome {
        Ok(identity) => format!("{} {}", identity.principal(), identity.node()),
        Err(rejection) => rejection.to_string(),
    };
    assert!(!logged.contains(char::is_control), "a log would get {logged:?}");
    outcome.ok().inspect(|identity| drop(TrustedContext::new(identity)))
}

/// A key that signs any bytes as a token.
pub(crate) struct TokenKey {
    /// Its public half, as a key set.
    pub(crate) jwks: Value,
    signer: Box<dyn JwsSigner>,
}

impl TokenKey {
    pub(crate) fn rsa() -> Self {
        let pair = RS256.generate_key_pair(2048).expect("a key can be generated");
        let signer = RS256.signer_from_der(pair.to_der_private_key()).expect("the key is RSA");
        Self::new(&pair.to_jwk_public_key(), Box::new(signer))
    }

    pub(crate) fn p256() -> Self {
        let pair = ES256.generate_key_pair().expect("a key can be generated");
        let signer = ES256.signer_from_der(pair.to_der_private_key()).expect("the key is P-256");
        Self::new(&pair.to_jwk_public_key(), Box::new(signer))
    }

    fn new(public: &josekit::jwk::Jwk, signer: Box<dyn JwsSigner>) -> Self {
        let mut key = json!(public.as_ref());
        key["kid"] = "key".into();
        Self { jwks: json!({"keys": [key]}), signer }
    }

    /// The header of a sound token.
    pub(crate) fn header(&self) -> String {
        json!({"alg": self.signer.algorithm().name(), "kid": "key"}).to_string()
    }

    pub(crate) fn sign(&self, header: &[u8], claims: &[u8]) -> String {
        let message = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        let signature = self.signer.sign(message.as_bytes()).expect("the key can sign");
        format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
