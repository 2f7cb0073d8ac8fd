//! The key that a host wants certified: all that is ever read from its certificate request.

use rcgen::{PublicKeyData, SubjectPublicKeyInfo};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateSigningRequestDer, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;
use x509_cert::der::{Decode, Encode};
use x509_cert::request::CertReq;

use super::Refusal;
use crate::store::KeyFingerprint;

/// A public key whose holder has signed a request for it.
pub(super) struct NodeKey {
    key: SubjectPublicKeyInfo,
    der: Vec<u8>,
}

impl NodeKey {
    pub(super) fn from_csr(pem: &str) -> Result<Self, Refusal> {
        let parse = || {
            let der = CertificateSigningRequestDer::from_pem_slice(pem.as_bytes()).ok()?;
            let CertReq { info, signature, .. } = CertReq::from_der(&der).ok()?;
            Some((info.public_key.to_der().ok()?, info.to_der().ok()?, signature))
        };
        let (public_key, signed, signature) =
            parse().ok_or(Refusal::BadCsr("is not a PKCS #10 request in PEM"))?;
        if !is_signed(&public_key, &signed, signature.raw_bytes()) {
            return Err(Refusal::BadCsr("is not signed by its own key, or that key is weak"));
        }
        let key = SubjectPublicKeyInfo::from_der(&public_key)
            .map_err(|_| Refusal::BadCsr("has a kind of key that cannot be certified"))?;
        Ok(Self { der: key.subject_public_key_info(), key })
    }

    /// The `SubjectPublicKeyInfo`, as the certificate will have it.
    pub(super) fn der(&self) -> &[u8] {
        &self.der
    }

    pub(super) fn fingerprint(&self) -> KeyFingerprint {
        KeyFingerprint::of(&self.der)
    }

    pub(super) fn for_certificate(&self) -> &SubjectPublicKeyInfo {
        &self.key
    }
}

/// Whether this `SubjectPublicKeyInfo`'s key signed `message`, in any scheme that webpki accepts
/// in a certificate. That leaves out SHA-1, and RSA below 2048 or above 8192 bits.
pub(super) fn is_signed(public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let public_key = SubjectPublicKeyInfoDer::from(public_key);
    RawPublicKeyEntity::try_from(&public_key).is_ok_and(|key| {
        (webpki::ALL_VERIFICATION_ALGS.iter())
            .any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}
