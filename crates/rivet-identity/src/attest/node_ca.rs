//! The CA that certifies attested nodes.
//!
//! A certificate's one alternative name holds the node's claims. It is never a `urn:rivet:node:`
//! name, so no `mtls` block can take it for one of its own, whatever CAs it trusts.

use std::time::Duration;
use std::{fmt, slice};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SanType, SerialNumber,
};
use rivet_config::{Error, FilePath};
use rustls::pki_types::CertificateDer;
use time::OffsetDateTime;
use webpki::EndEntityCert;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::Refusal;
use super::node_key::NodeKey;
use super::verifier::NodeClaims;
use crate::x509::{Purpose, TrustStore};
use crate::{Expiry, Rejection, UnixTime};

/// What follows is the claims' JSON, in base64url. The number is the format's version.
const CLAIMS_URI_PREFIX: &str = "urn:rivet:attested:1:";
/// The certificate is sent in every handshake, and TLS libraries refuse one much over 64 KiB.
pub(super) const MAX_CLAIMS_BYTES: usize = 16 << 10;
/// So that a replica whose clock is behind accepts a new certificate.
const BACKDATING: Duration = Duration::from_secs(60);
/// RFC 5280's `ub-common-name`.
const MAX_COMMON_NAME: usize = 64;

pub(super) struct NodeCa {
    issuer: Issuer<'static, KeyPair>,
    /// When the certificate of the key that signs expires.
    not_after: u64,
    trust: TrustStore,
    subjects: Vec<Vec<u8>>,
}

impl NodeCa {
    pub(super) fn load(cert_file: &FilePath, key_file: &FilePath) -> Result<Self, Error> {
        let unusable = |cause: String| cert_file.error(format!("the node CA is unusable: {cause}"));
        let key = KeyPair::try_from(&key_file.read_private_key()?).map_err(|error| {
            key_file
                .error(format!("the key cannot be used: {error}"))
                .help("use P-256, P-384, Ed25519, or RSA of 2048 bits or more")
        })?;
        let parse = |der: CertificateDer<'static>| Ok((Certificate::from_der(&der)?, der));
        let bundle = cert_file.read_certificates()?.into_iter().map(parse);
        let bundle: Vec<_> = (bundle.collect::<x509_cert::der::Result<_>>())
            .map_err(|error| unusable(error.to_string()))?;

        let public_key = key.subject_public_key_info();
        let is_own = |ca: &Certificate| {
            ca.tbs_certificate().subject_public_key_info().to_der().is_ok_and(|it| it == public_key)
        };
        let end = |ca: &Certificate| ca.tbs_certificate().validity().not_after.to_unix_duration();
        let own = bundle.iter().filter(|(ca, _)| is_own(ca)).max_by_key(|(ca, _)| end(ca));
        let (own, own_der) = own.ok_or_else(|| {
            key_file.error("this key does not belong to any certificate in `ca_cert_file`")
        })?;

        // A root that is in the file as the node CA's parent must not be able to name nodes.
        let is_parent = |ca: &Certificate| {
            let name = ca.tbs_certificate().subject();
            let mut all = bundle.iter().map(|(other, _)| other.tbs_certificate());
            !is_own(ca) && all.any(|other| other.issuer() == name && other.subject() != name)
        };
        let cas: Vec<_> =
            bundle.iter().filter(|(ca, _)| !is_parent(ca)).map(|(_, der)| der.clone()).collect();
        let subject = |der| webpki::anchor_from_trusted_cert(der).map(|ca| ca.subject.to_vec());
        let subjects = cas.iter().map(subject).collect::<Result<_, _>>();
        let ca = Self {
            subjects: subjects.map_err(|error| unusable(error.to_string()))?,
            trust: TrustStore::new(cas).map_err(|error| unusable(error.to_string()))?,
            not_after: end(own).as_secs(),
            issuer: Issuer::from_ca_cert_der(own_der, key)
                .map_err(|error| unusable(error.to_string()))?,
        };
        ca.try_out().map_err(|cause| {
            unusable(cause).help("its subject must repeat no field, and it must constrain no names")
        })?;
        Ok(ca)
    }

    /// What every replica has and nobody else does.
    pub(super) fn secret(&self) -> &[u8] {
        self.issuer.key().serialized_der()
    }

    pub(super) fn expiries(&self) -> Vec<Expiry> {
        self.trust.expiries()
    }

    /// A client certificate for `key`, in PEM.
    pub(super) fn issue(
        &self,
        claims: &NodeClaims,
        key: &NodeKey,
        now: UnixTime,
        ttl: Duration,
    ) -> Result<String, Refusal> {
        let json = serde_json::to_vec(claims).expect("claims have only string keys");
        if json.len() > MAX_CLAIMS_BYTES {
            return Err(Refusal::TooManyClaims { bytes: json.len(), limit: MAX_CLAIMS_BYTES });
        }
        if now.as_secs() > self.not_after {
            return Err(Refusal::CannotSign("its certificate has expired".into()));
        }
        let params = params(&claims.workload_id, &json, now, ttl);
        let certificate = params.signed_by(key.for_certificate(), &self.issuer);
        Ok(certificate.map_err(|error| Refusal::CannotSign(error.to_string()))?.pem())
    }

    /// The claims of a certificate that this CA issued, or `None` for another CA's.
    pub(super) fn read(
        &self,
        leaf: &CertificateDer<'_>,
        now: UnixTime,
    ) -> Option<Result<NodeClaims, Rejection>> {
        let parsed = EndEntityCert::try_from(leaf).ok()?;
        self.subjects.iter().find(|subject| *subject == parsed.issuer())?;
        let verdict = self.trust.verify(slice::from_ref(leaf), Purpose::TlsClient, now);
        let is_ours = |uri: &str| uri.starts_with(CLAIMS_URI_PREFIX);
        if verdict.is_err() && !parsed.valid_uri_names().any(is_ours) {
            // An `mtls` CA may have the same name.
            return None;
        }
        Some(verdict.and_then(|certificate| {
            let names = certificate.alternative_names()?;
            let [uri] = &names.uris[..] else { return Err(Refusal::NotANode.into()) };
            let json = uri.strip_prefix(CLAIMS_URI_PREFIX).ok_or(Refusal::NotANode)?;
            let json = BASE64_URL_SAFE_NO_PAD.decode(json).map_err(|_| Refusal::NotANode)?;
            Ok(serde_json::from_slice(&json).map_err(|_| Refusal::NotANode)?)
        }))
    }

    /// Finds at start what would otherwise spend hosts' tokens on certificates that are refused.
    fn try_out(&self) -> Result<(), String> {
        let when = UnixTime::since_unix_epoch(Duration::from_secs(self.not_after));
        let trial = params("trial", b"{}", when, BACKDATING);
        let trial = trial.signed_by(self.issuer.key(), &self.issuer).map_err(|e| e.to_string())?;
        let verdict = self.trust.verify(slice::from_ref(trial.der()), Purpose::TlsClient, when);
        verdict.map(drop).map_err(|error| format!("a certificate from it is refused: {error}"))
    }
}

impl fmt::Debug for NodeCa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NodeCa(..)")
    }
}

fn params(name: &str, claims: &[u8], now: UnixTime, ttl: Duration) -> CertificateParams {
    let uri = format!("{CLAIMS_URI_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(claims));
    let mut serial = [0; 16];
    aws_lc_rs::rand::fill(&mut serial).expect("the system has a random number generator");
    let seconds = now.as_secs().try_into().unwrap_or(i64::MAX);
    let now = OffsetDateTime::UNIX_EPOCH.saturating_add(time::Duration::seconds(seconds));

    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    let name = &name[..name.floor_char_boundary(MAX_COMMON_NAME)];
    params.distinguished_name.push(DnType::CommonName, name);
    params.subject_alt_names = vec![SanType::URI(uri.try_into().expect("base64 is ASCII"))];
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.not_before = now - BACKDATING;
    params.not_after = now.saturating_add(ttl.try_into().unwrap_or(time::Duration::MAX));
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = true;
    params
}
