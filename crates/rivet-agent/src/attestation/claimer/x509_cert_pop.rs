//! `type = "x509_cert_pop"`: a certificate that the host already has, and its key.

use async_trait::async_trait;
use rivet_config::{FilePath, Located};
use rivet_protocol::{Base64, Proof, ProofKind};
use rustls::SignatureScheme;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::retry::Retry;

/// One for each type of key.
const SCHEMES: [SignatureScheme; 5] = [
    SignatureScheme::ECDSA_NISTP256_SHA256,
    SignatureScheme::ECDSA_NISTP384_SHA384,
    SignatureScheme::ECDSA_NISTP521_SHA512,
    SignatureScheme::ED25519,
    SignatureScheme::RSA_PSS_SHA256,
];

#[derive(Debug, Deserialize)]
pub(crate) struct X509CertPop {
    verifier: Located<String>,
    cert_file: FilePath,
    key_file: FilePath,
    audience: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for X509CertPop {
    fn settings(&self) -> Settings<'_> {
        Settings {
            audience: self.audience.as_ref(),
            ..Settings::new(ProofKind::X509CertPop, &self.verifier)
        }
    }

    async fn claim(&self, _: &str, _: Retry<'_>) -> Result<Claim, Error> {
        let chain = self.cert_file.read_certificates()?;
        let chain: Vec<_> = chain.iter().map(|der| Base64(der.to_vec())).collect();
        let unusable = (self.key_file.error("this key cannot sign"))
            .help("use P-256, P-384, P-521, Ed25519, or RSA of 2048 bits or more");
        let key = any_supported_type(&self.key_file.read_private_key()?).ok();
        let signer = key.and_then(|key| key.choose_scheme(&SCHEMES)).ok_or(unusable.clone())?;
        Ok(Claim::Challenged {
            sign: Box::new(move |statement| {
                signer.sign(statement).map_err(|_| unusable.clone().into())
            }),
            proof: Box::new(move |answer| Proof::X509CertPop { chain: chain.clone(), answer }),
        })
    }
}
