//! Trusted CAs and their revocation lists, and the verification of a chain against them.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{iter, ptr};

use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, TrustAnchor};
use webpki::{
    EndEntityCert, ExpirationPolicy, ExtendedKeyUsageValidator, KeyPurposeIdIter, KeyUsage,
    RevocationOptionsBuilder, VerifiedPath,
};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::BasicConstraints;
use x509_cert::{Certificate, TbsCertificate, Version};

use super::certificate::malformed;
use super::crl::Crl;
use super::signatures::Remembering;
use super::{VerifiedCertificate, unix_time};
use crate::rejection::quote;
use crate::{Rejection, UnixTime};

/// A leaf, the six intermediates that webpki will follow, and a root sent needlessly.
const MAX_CHAIN: usize = 8;

/// A bundle of CAs, and optionally their revocation lists.
#[derive(Debug)]
pub struct TrustStore {
    anchors: Vec<TrustAnchor<'static>>,
    /// The certificate of each anchor, in the same order.
    roots: Vec<Certificate>,
    /// CAs of the bundle that another one issued. They are not anchors, so that the issuer's CRL
    /// can still revoke them, but hosts need not send them.
    intermediates: Vec<(CertificateDer<'static>, Certificate)>,
    crls: Vec<Crl>,
    algorithms: Vec<Remembering>,
}

/// What a certificate is presented for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A TLS client: extended key usages, if there are any, must include `clientAuth`.
    TlsClient,
    /// Signing a challenge: any extended key usage will do.
    Signing,
}

/// When a CA or a revocation list stops being valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expiry {
    /// What expires, in words.
    pub what: String,
    /// When it does.
    pub at: SystemTime,
}

/// Why a bundle of CAs or revocation lists cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum InvalidBundle {
    #[error("certificate {number} of the bundle cannot be parsed: {cause}")]
    UnusableCertificate { number: usize, cause: String },
    #[error("the certificate {subject:?} is not a CA's: it lacks `basicConstraints = CA:TRUE`")]
    NotACa { subject: String },
    #[error("the bundle has no CA that can be a root")]
    NoRoot,
    #[error("CRL {number} of the bundle cannot be used: {cause}")]
    UnusableCrl { number: usize, cause: String },
    #[error("the bundle has no CRL")]
    NoCrl,
}

impl TrustStore {
    /// Trusts these CAs. One whose issuer is not in the bundle is a root, self-signed or not.
    pub fn new(bundle: Vec<CertificateDer<'static>>) -> Result<Self, InvalidBundle> {
        let unusable =
            |index: usize, cause| InvalidBundle::UnusableCertificate { number: index + 1, cause };
        let mut parsed = Vec::new();
        for (index, der) in bundle.iter().enumerate() {
            let ca = Certificate::from_der(der).map_err(|e| unusable(index, e.to_string()))?;
            if !is_ca(ca.tbs_certificate()) {
                let subject = ca.tbs_certificate().subject().to_string();
                return Err(InvalidBundle::NotACa { subject });
            }
            parsed.push(ca);
        }

        let (mut anchors, mut roots, mut intermediates) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (der, ca)) in iter::zip(bundle, &parsed).enumerate() {
            let (subject, issuer) = (ca.tbs_certificate().subject(), ca.tbs_certificate().issuer());
            let is_issuer = |other: &Certificate| other.tbs_certificate().subject() == issuer;
            if subject != issuer && parsed.iter().any(is_issuer) {
                intermediates.push((der, ca.clone()));
            } else {
                let anchor = webpki::anchor_from_trusted_cert(&der);
                anchors.push(anchor.map_err(|e| unusable(index, e.to_string()))?.to_owned());
                roots.push(ca.clone());
            }
        }
        if anchors.is_empty() {
            return Err(InvalidBundle::NoRoot);
        }
        Ok(Self { anchors, roots, intermediates, crls: Vec::new(), algorithms: Remembering::all() })
    }

    /// Turns revocation on: every CA in a chain must now have a current list among these.
    pub fn with_crls(
        self,
        lists: &[CertificateRevocationListDer<'_>],
    ) -> Result<Self, InvalidBundle> {
        if lists.is_empty() {
            return Err(InvalidBundle::NoCrl);
        }
        let crls = Crl::parse_all(lists, &self.cas().collect::<Vec<_>>())?;
        Ok(Self { crls, ..self })
    }

    /// Verifies a chain, leaf first, as of `now`. It does not show who holds the leaf's key.
    pub fn verify(
        &self,
        chain: &[CertificateDer<'_>],
        purpose: Purpose,
        now: UnixTime,
    ) -> Result<VerifiedCertificate, Rejection> {
        let (der, sent) = chain.split_first().ok_or(Rejection::NoCredential)?;
        if chain.len() > MAX_CHAIN {
            return Err(Rejection::ChainTooLong { count: chain.len(), limit: MAX_CHAIN });
        }
        let leaf = Certificate::from_der(der).map_err(malformed)?;
        if leaf.tbs_certificate().version() != Version::V3 {
            return Err(Rejection::CertificateVersion);
        }
        (self.verify_path(der, sent, purpose, now))
            .map_err(|error| explain(error, leaf.tbs_certificate()))?;

        let sent: Vec<_> = sent.iter().map(|der| Certificate::from_der(der).ok()).collect();
        // A certificate that only webpki can read has an unknown end, so nothing is promised.
        let ends = (sent.iter().map(|sent| sent.as_ref().map_or(now, not_after)))
            .chain(self.cas().chain([&leaf]).map(not_after))
            .chain(self.crls.iter().map(|crl| crl.next_update));
        let good_until = ends.filter(|end| *end >= now).min().unwrap_or(now);
        VerifiedCertificate::new(leaf, good_until)
    }

    /// When each CA, and the newest list of each, expires.
    pub fn expiries(&self) -> Vec<Expiry> {
        let expiry = |what, at: UnixTime| Expiry {
            what,
            at: UNIX_EPOCH + Duration::from_secs(at.as_secs()),
        };
        let cas = self.cas().map(|ca| {
            expiry(format!("the client CA {}", ca.tbs_certificate().subject()), not_after(ca))
        });
        let mut seen = HashSet::new();
        let crls = (self.crls.iter().filter(|crl| seen.insert((&crl.issuer, &crl.signers))))
            .map(|crl| expiry(format!("the CRL of {}", crl.issuer), crl.next_update));
        cas.chain(crls).collect()
    }

    /// Names each CA whose certificates will all be refused for want of a revocation list.
    pub fn warnings(&self) -> Vec<String> {
        let has_none = |at| !self.crls.iter().any(|crl| crl.signers.contains(&at));
        (self.cas().enumerate())
            .filter(|(at, _)| !self.crls.is_empty() && has_none(*at))
            .map(|(_, ca)| ca.tbs_certificate().subject())
            .map(|ca| {
                format!("`crl_file` has no CRL signed by {ca}, so its certificates are refused")
            })
            .collect()
    }

    fn cas(&self) -> impl Iterator<Item = &Certificate> {
        self.roots.iter().chain(self.intermediates.iter().map(|(_, parsed)| parsed))
    }

    fn verify_path(
        &self,
        leaf: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        purpose: Purpose,
        now: UnixTime,
    ) -> Result<(), webpki::Error> {
        let leaf = EndEntityCert::try_from(leaf)?;
        let known = self.intermediates.iter().map(|(der, _)| &**der);
        let intermediates: Vec<CertificateDer<'_>> =
            sent.iter().map(|der| &**der).chain(known).map(Into::into).collect();
        let algorithms: Vec<_> = self.algorithms.iter().map(|algorithm| algorithm as _).collect();
        let build = |revocation| {
            leaf.verify_for_usage(
                &algorithms,
                &self.anchors,
                &intermediates,
                now,
                purpose,
                revocation,
                Some(&|path| self.check_root(path, now)),
            )
        };
        if self.crls.is_empty() {
            return build(None).map(drop);
        }

        // A CA that is rolled over often keeps its name, and webpki chooses a list by name alone.
        let mut keys = Vec::new();
        if self.crls.iter().any(Crl::has_namesake) {
            let path = build(None)?;
            keys.extend(path.intermediate_certificates().map(|ca| ca.subject_public_key_info()));
            keys.push(webpki::spki_for_anchor(path.anchor()));
        }
        let lists = self.crls.iter().filter(|crl| crl.may_be_signed_by(&keys));
        let lists: Vec<_> = lists.map(|crl| &crl.list).collect();
        let revocation = RevocationOptionsBuilder::new(&lists)
            .map_err(|_| webpki::Error::UnknownRevocationStatus)?
            .with_expiration_policy(ExpirationPolicy::Enforce);
        build(Some(revocation.build())).map(drop)
    }

    /// To webpki an anchor is a name and a key, with no dates.
    fn check_root(&self, path: &VerifiedPath<'_>, time: UnixTime) -> Result<(), webpki::Error> {
        let (_, root) = iter::zip(&self.anchors, &self.roots)
            .find(|(anchor, _)| ptr::eq(*anchor, path.anchor()))
            .ok_or(webpki::Error::UnknownIssuer)?;
        match not_after(root) {
            not_after if not_after < time => Err(webpki::Error::CertExpired { time, not_after }),
            _ => Ok(()),
        }
    }
}

impl ExtendedKeyUsageValidator for Purpose {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        match self {
            Self::TlsClient => KeyUsage::client_auth().validate(usages),
            Self::Signing => usages.into_iter().try_for_each(|usage| usage.map(drop)),
        }
    }
}

/// A version 1 root has no extensions with which to say so.
fn is_ca(certificate: &TbsCertificate) -> bool {
    let constraints = certificate.get_extension::<BasicConstraints>();
    matches!(constraints, Ok(Some((_, BasicConstraints { ca: true, .. }))))
        || (certificate.version() == Version::V1 && certificate.subject() == certificate.issuer())
}

fn not_after(certificate: &Certificate) -> UnixTime {
    unix_time(certificate.tbs_certificate().validity().not_after)
}

fn explain(error: webpki::Error, leaf: &TbsCertificate) -> Rejection {
    use webpki::Error as E;
    match error {
        E::UnknownIssuer => Rejection::UnknownCa { issuer: quote(&leaf.issuer().to_string()) },
        E::InvalidSignatureForPublicKey => Rejection::BadCertificateSignature,
        E::CertExpired { time, not_after } => {
            Rejection::CertificateExpired { expired_at: not_after, now: time }
        }
        E::CertNotValidYet { time, not_before } => {
            Rejection::CertificateNotYetValid { valid_from: not_before, now: time }
        }
        E::UnsupportedCriticalExtension => Rejection::CriticalExtension,
        E::CaUsedAsEndEntity => Rejection::CaCertificate,
        E::RequiredEkuNotFoundContext(_) => {
            Rejection::WrongUsage("extended key usage lacks clientAuth")
        }
        E::CertRevoked => Rejection::Revoked { subject: quote(&leaf.subject().to_string()) },
        E::UnknownRevocationStatus => Rejection::NoCrl,
        E::CrlExpired { next_update, .. } => Rejection::CrlExpired { expired_at: next_update },
        E::InvalidCrlSignatureForPublicKey | E::IssuerNotCrlSigner => Rejection::BadCrlSignature,
        E::UnsupportedSignatureAlgorithmContext(_) => Rejection::InvalidChain(
            "a signature's algorithm, such as SHA-1, is not supported; sign with SHA-256".into(),
        ),
        other => Rejection::InvalidChain(quote(&other.to_string())),
    }
}
