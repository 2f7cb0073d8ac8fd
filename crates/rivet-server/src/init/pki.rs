//! The certificates of a new deployment.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, Error,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, SanType,
};
use time::{Duration, OffsetDateTime};

const CA_LIFETIME: Duration = Duration::days(3650);
const LEAF_LIFETIME: Duration = Duration::days(730);
/// So that a host whose clock is a little behind accepts a certificate made just now.
const BACKDATING: Duration = Duration::hours(1);

/// A certificate and its P-256 key, as PEM.
pub(super) struct Pair {
    pub(super) certificate: String,
    pub(super) key: String,
}

/// A new CA, and from it a certificate for a service with these DNS names and IP addresses.
pub(super) fn server(names: &[String]) -> Result<(Pair, Pair), Error> {
    let mut leaf = params("Rivet service", LEAF_LIFETIME);
    leaf.subject_alt_names = CertificateParams::new(names)?.subject_alt_names;
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    issue_from_new_ca("Rivet Server CA", leaf)
}

/// Another new CA, and from it a certificate for the node with this name and URI.
pub(super) fn node(name: &str, uri: &str) -> Result<(Pair, Pair), Error> {
    let mut leaf = params(name, LEAF_LIFETIME);
    leaf.subject_alt_names = vec![SanType::URI(uri.try_into()?)];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    issue_from_new_ca("Rivet Node CA", leaf)
}

/// A third CA, whose key the service holds, for attested nodes.
pub(super) fn attestation_ca() -> Result<Pair, Error> {
    let ca = new_ca("Rivet Attestation CA")?;
    Ok(Pair { certificate: ca.pem(), key: ca.key().serialize_pem() })
}

fn new_ca(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>, Error> {
    let mut ca = params(name, CA_LIFETIME);
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    CertifiedIssuer::self_signed(ca, new_key()?)
}

fn issue_from_new_ca(ca_name: &str, mut leaf: CertificateParams) -> Result<(Pair, Pair), Error> {
    let ca = new_ca(ca_name)?;
    leaf.is_ca = IsCa::ExplicitNoCa;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let certificate = leaf.signed_by(&key, &ca)?.pem();
    Ok((
        Pair { certificate: ca.pem(), key: ca.key().serialize_pem() },
        Pair { certificate, key: key.serialize_pem() },
    ))
}

/// rcgen's default is P-384, which triples the cost of a handshake.
fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn params(common_name: &str, lifetime: Duration) -> CertificateParams {
    let now = OffsetDateTime::now_utc();
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATING;
    params.not_after = now + lifetime;
    params
}
