//! The `attestation` block: getting a node certificate with what the platform gives, and
//! renewing it.

mod claimer;
mod saved;

use std::time::Duration;

use rcgen::{CertificateParams, DistinguishedName, KeyPair, PublicKeyData, SigningKey};
use rivet_protocol::{
    ATTEST_PATH, Answer, AttestRequest, Base64, CHALLENGE_PATH, CertificateResponse,
    ChallengeRequest, ChallengeResponse, ProofKind, RENEW_PATH, RenewRequest, Statement,
};

pub(crate) use self::claimer::AttestationConfig;
use self::claimer::{Claim, Claimer, Settings};
use self::saved::{Folder, Issuer, NodeCertificate};
use crate::config::ServerConfig;
use crate::retry::Retry;
use crate::service::Service;
use crate::{Error, Session};

/// What a renewal may take out of a run while the old certificate would still do.
const EARLY_RENEWAL_PATIENCE: Duration = Duration::from_secs(6);

impl AttestationConfig {
    /// The node's certificate and key, in PEM. It is renewed once half of its life is gone.
    pub(crate) async fn identity(
        &self,
        server: &ServerConfig,
        session: &Session<'_>,
        retry: Retry<'_>,
    ) -> Result<(String, String), Error> {
        let (claimer, folder) = (self.claimer(), Folder::of(session.state()?));
        // On disk before first contact, so that no reply is needed to ask again as the same node.
        let (key, is_new) = folder.key()?;
        let settings = claimer.settings();
        let issuer = Issuer::new(server.url(), settings.verifier, settings.kind, &key);
        let saved = folder.certificate().filter(|saved| saved.issuer == issuer);
        if let Some(saved) = saved.as_ref().filter(|saved| !saved.is_due()) {
            return Ok((saved.certificate.clone(), key.serialize_pem()));
        }

        let usable = saved.as_ref().filter(|saved| saved.is_valid());
        let retry =
            usable.map_or(retry, |_| Retry::within(EARLY_RENEWAL_PATIENCE, session.observer()));
        let applicant = Applicant {
            claimer,
            settings,
            service: Service::anonymous(server)?,
            url: server.url(),
            csr: csr(&key)?,
            key: &key,
            node: saved.as_ref().map(|saved| saved.node.as_str()),
            retry,
        };
        let certificate = match (applicant.apply(is_new).await, usable) {
            (Ok(issued), _) => {
                let issued = NodeCertificate::new(issuer, issued);
                if let Err(error) = folder.save(&issued) {
                    session.warn(format_args!("the node certificate is not saved: {error}"));
                }
                issued.certificate
            }
            (Err(error), Some(usable)) => {
                session.warn(format_args!("the node certificate is not renewed yet: {error}"));
                usable.certificate.clone()
            }
            (Err(error), None) => return Err(error),
        };
        Ok((certificate, key.serialize_pem()))
    }
}

/// Stops using the saved certificate, which the service has refused: its CA may have been
/// replaced, or its labels may be out of date. False if none was in use.
pub(crate) fn discard_certificate(session: &Session<'_>) -> Result<bool, Error> {
    let folder = Folder::of(session.state()?);
    let in_use = folder.certificate().filter(NodeCertificate::is_valid);
    in_use.map_or(Ok(false), |saved| folder.save(&saved.expired()).map(|()| true))
}

/// One run's request for a certificate.
struct Applicant<'a> {
    claimer: &'a dyn Claimer,
    settings: Settings<'a>,
    service: Service,
    url: &'a str,
    key: &'a KeyPair,
    csr: String,
    node: Option<&'a str>,
    retry: Retry<'a>,
}

impl Applicant<'_> {
    async fn apply(&self, key_is_new: bool) -> Result<CertificateResponse, Error> {
        let kind = self.settings.kind;
        let mut refusal = None;
        // The token may be long gone, and a newer one in its file would make another node.
        if kind == ProofKind::JoinToken && !key_is_new {
            match self.renew().await {
                Err(error) if error.is_unauthenticated() => refusal = Some(error),
                result => return result,
            }
        }
        match self.claimer.claim(self.url, self.retry).await {
            Ok(claim) => self.attest(&claim).await,
            // The document comes first, since it tells a clone of this disk from the original.
            Err(_) if kind == ProofKind::AwsIid && self.node.is_some() => self.renew().await,
            // A host that has enrolled need not have its token, so that is not what went wrong.
            Err(error) => Err(refusal.filter(|_| self.node.is_some()).unwrap_or(error)),
        }
    }

    /// Each attempt has its own challenge: the one before may have spent its, and lost the reply.
    async fn attest(&self, claim: &Claim) -> Result<CertificateResponse, Error> {
        let attempt = async |left| {
            let proof = match claim {
                Claim::Ready(proof) => proof.clone(),
                Claim::Challenged { sign, proof } => {
                    proof(self.answer(self.settings.kind.as_str(), sign, left).await?)
                }
            };
            let verifier = self.settings.verifier.to_string();
            let request = AttestRequest { verifier, csr: self.csr.clone(), proof };
            self.service.exchange(ATTEST_PATH, &request, left).await
        };
        self.retry.run(attempt).await
    }

    async fn renew(&self) -> Result<CertificateResponse, Error> {
        let sign = |statement: &[u8]| self.key.sign(statement).map_err(unusable_key);
        let attempt = async |left| {
            let request = RenewRequest {
                verifier: self.settings.verifier.to_string(),
                csr: self.csr.clone(),
                node: self.node.map(str::to_owned),
                answer: self.answer(Statement::RENEWAL, &sign, left).await?,
            };
            self.service.exchange(RENEW_PATH, &request, left).await
        };
        self.retry.run(attempt).await
    }

    async fn answer(
        &self,
        purpose: &str,
        sign: impl Fn(&[u8]) -> Result<Vec<u8>, Error>,
        left: Duration,
    ) -> Result<Answer, Error> {
        let verifier = self.settings.verifier;
        let request = ChallengeRequest { verifier: verifier.to_string(), csr: self.csr.clone() };
        let ChallengeResponse { nonce, audience } =
            self.service.exchange(CHALLENGE_PATH, &request, left).await?;
        if let Some(expected) = self.settings.audience.filter(|it| it.as_str() != audience) {
            let reason = format!("its audience is {audience:?}, and `audience` is {expected:?}");
            return Err(self.service.bad_answer(reason));
        }
        let node_key = &self.key.subject_public_key_info();
        let statement =
            Statement { purpose, audience: &audience, verifier, nonce: &nonce.0, node_key };
        Ok(Answer { signature: Base64(sign(&statement.to_bytes())?), nonce })
    }
}

/// A request with no name in it, since the service reads only the key.
fn csr(key: &KeyPair) -> Result<String, Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.serialize_request(key).and_then(|request| request.pem()).map_err(unusable_key)
}

fn unusable_key(cause: rcgen::Error) -> Error {
    rivet_config::Error::new(format!("the node key cannot be used: {cause}")).into()
}
