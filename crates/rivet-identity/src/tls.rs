//! The part of mTLS that belongs to the handshake: proof that the client holds its key.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use webpki::{EndEntityCert, RawPublicKeyEntity};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::UnixTime;
use crate::store::KeyFingerprint;
use crate::x509::fingerprint;

/// The certificates that a connection's client presented, leaf first. They are not yet trusted.
#[derive(Clone, Debug)]
pub struct PeerCertificates {
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) fingerprint: [u8; 32],
}

impl PeerCertificates {
    /// Takes the chain from a finished handshake, and from nowhere else: a certificate is public,
    /// and only the handshake shows that the client holds its key.
    pub fn new(chain: &[CertificateDer<'_>]) -> Self {
        Self {
            chain: chain.iter().map(|certificate| certificate.clone().into_owned()).collect(),
            fingerprint: fingerprint(chain.iter().map(|certificate| &**certificate)),
        }
    }

    pub(crate) fn key(&self) -> Option<KeyFingerprint> {
        Some(KeyFingerprint::of(&public_key(self.chain.first()?).ok()?))
    }
}

/// Lets any client finish the handshake, provided that it holds the key of the certificate it
/// sends.
#[derive(Debug)]
pub(crate) struct KeyPossession(WebPkiSupportedAlgorithms);

impl KeyPossession {
    pub(crate) fn new() -> Self {
        Self(rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms)
    }
}

impl ClientCertVerifier for KeyPossession {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    /// No hints: a stranger does not learn which CAs are trusted.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _end_entity: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        // A TLS 1.2 scheme does not name the curve, so it may stand for several algorithms.
        (self.0.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok())
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

/// Any certificate that can be accepted is read by webpki, here as in the check of its chain. One
/// that webpki refuses, such as version 1, still gets far enough to be refused with a reason.
fn public_key(der: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    if let Ok(certificate) = EndEntityCert::try_from(der) {
        return Ok(certificate.subject_public_key_info());
    }
    Certificate::from_der(der)
        .and_then(|certificate| certificate.tbs_certificate().subject_public_key_info().to_der())
        .map(Into::into)
        .map_err(|_| CertificateError::BadEncoding.into())
}
