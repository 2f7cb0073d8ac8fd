//! `X509CertPOP`: a certificate from a trusted CA, and a challenge answered by its key.

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use x509_cert::der::Encode;

use super::{Attempt, Evidence, Method, plain, short_hash};
use crate::attest::Refusal;
use crate::attest::labels::{Labels, text};
use crate::attest::manifest::X509CertPopSpec;
use crate::attest::node_key::is_signed;
use crate::x509::{Purpose, TrustStore, TrustedExtensions, VerifiedCertificate};
use crate::{Expiry, Rejection};

const COMMON_NAME: &str = "x509certpop:subject:commonName";
const SERIAL: &str = "x509certpop:serial";
const ISSUER: &str = "x509certpop:issuer";
const DNS: &str = "x509certpop:dns";
const EMAIL: &str = "x509certpop:email";
const URI: &str = "x509certpop:uri";
const IP: &str = "x509certpop:ip";
const SUBJECT_LISTS: [(&str, &str); 3] = [
    ("x509certpop:subject:organization", "organization"),
    ("x509certpop:subject:organizationUnit", "organizational_unit"),
    ("x509certpop:subject:country", "country"),
];

#[derive(Debug)]
pub(super) struct X509CertPop {
    trust: TrustStore,
    extensions: TrustedExtensions,
}

impl X509CertPop {
    pub(super) fn new(spec: &X509CertPopSpec) -> Result<Self, String> {
        let cas: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(spec.ca_bundle.as_bytes()).collect();
        let cas = cas.ok().filter(|cas| !cas.is_empty()).ok_or(
            "`caBundle` must hold PEM certificates; write it as a block, after `caBundle: |`",
        )?;
        let trust = TrustStore::new(cas).map_err(|problem| format!("`caBundle`: {problem}"))?;
        let mapping = spec.trusted_extensions.iter();
        let mapping = mapping.map(|(name, oid)| (name.clone(), oid.clone().into()));
        let extensions =
            TrustedExtensions::new(&std::collections::BTreeMap::from_iter(mapping).into())
                .map_err(|error| format!("`trustedExtensions`: {}", plain(error)))?;
        Ok(Self { trust, extensions })
    }
}

#[async_trait]
impl Method for X509CertPop {
    fn kind(&self) -> ProofKind {
        ProofKind::X509CertPop
    }

    fn labels(&self) -> Vec<&str> {
        let lists = SUBJECT_LISTS.iter().map(|(label, _)| *label);
        lists.chain([COMMON_NAME, SERIAL, ISSUER, DNS, EMAIL, URI, IP]).collect()
    }

    fn expiries(&self) -> Vec<Expiry> {
        self.trust.expiries()
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::X509CertPop { chain, answer } = proof else {
            return Err(self.wrong_type(proof));
        };
        let chain: Vec<_> = chain.iter().map(|der| CertificateDer::from(&der.0[..])).collect();
        let certificate = self.trust.verify(&chain, Purpose::Signing, attempt.now)?;
        let fields = certificate.fields();
        let spent = attempt.check_answer(self.kind().as_str(), answer, |message, signature| {
            let key = fields.subject_public_key_info().to_der();
            key.is_ok_and(|key| is_signed(&key, message, signature))
        })?;

        let labels = labels(&certificate)?;
        let name = name(&labels).ok_or(Refusal::Unidentified(
            "is a certificate with no common name and no alternative name but wildcards",
        ))?;
        // By the CA's name rather than its key, which a rollover changes.
        let id = format!("{}/{name}", short_hash(fields.issuer().to_string().as_bytes()));
        Ok(Evidence {
            extensions: self.extensions.read(&certificate)?,
            origin: format!("{name} ({})", fields.subject()),
            single_use: Some(spent),
            ..Evidence::new(labels, id)
        })
    }
}

fn labels(certificate: &VerifiedCertificate) -> Result<Labels, Rejection> {
    let (subject, names) = (certificate.subject()?, certificate.alternative_names()?);
    let all = |field| match subject.get(field) {
        Some(Value::Array(all)) => all.iter().filter_map(text).collect(),
        one => Vec::from_iter(one.and_then(text)),
    };
    let mut labels = Labels::default();
    // Of several, the last is the most specific (RFC 2818, 3.1).
    labels.set(COMMON_NAME, all("common_name").pop());
    for (label, field) in SUBJECT_LISTS {
        labels.set_all(label, all(field));
    }
    let serial = hex::encode(certificate.fields().serial_number().as_bytes());
    let digits = serial.trim_start_matches('0');
    labels.set(SERIAL, Some(if digits.is_empty() { "0" } else { digits }));
    labels.set(ISSUER, Some(certificate.fields().issuer().to_string()));
    labels.set_all(DNS, names.dns_names);
    labels.set_all(EMAIL, names.emails);
    labels.set_all(URI, names.uris);
    labels.set_all(IP, names.addresses.iter().map(ToString::to_string).collect());
    Ok(labels)
}

/// The name that is most surely one host's. Other DNS names are often a whole service's.
fn name(labels: &Labels) -> Option<&str> {
    let (common, dns) = (labels.get(COMMON_NAME), labels.values(DNS));
    let confirmed = common.filter(|name| dns.contains(name));
    let preferred = labels.values(URI).into_iter().chain(confirmed).chain(dns).chain(common);
    preferred.chain(labels.values(EMAIL)).chain(labels.values(IP)).find(|it| !it.contains('*'))
}
