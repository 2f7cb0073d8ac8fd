//! What a certificate says, readable only once its chain has been verified.

use std::net::IpAddr;

use serde_json::Value;
use x509_cert::der::asn1::Any;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::{self, Tag, Tagged};
use x509_cert::ext::pkix::name::{DirectoryString, GeneralName};
use x509_cert::ext::pkix::{KeyUsage, SubjectAltName};
use x509_cert::name::Name;
use x509_cert::{Certificate, TbsCertificate};

use crate::{Claims, Rejection, UnixTime};

const NAME_FIELDS: [(&str, ObjectIdentifier); 6] = [
    ("common_name", rfc4519::CN),
    ("organization", rfc4519::O),
    ("organizational_unit", rfc4519::OU),
    ("country", rfc4519::C),
    ("state", rfc4519::ST),
    ("locality", rfc4519::L),
];

/// A leaf certificate whose chain a [`TrustStore`](super::TrustStore) has accepted.
#[derive(Clone, Debug)]
pub struct VerifiedCertificate {
    certificate: Certificate,
    good_until: UnixTime,
}

/// A certificate's subject alternative names, each kind in the certificate's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AlternativeNames {
    /// The URIs.
    pub uris: Vec<String>,
    /// The DNS names.
    pub dns_names: Vec<String>,
    /// The email addresses.
    pub emails: Vec<String>,
    /// The IP addresses.
    pub addresses: Vec<IpAddr>,
}

impl VerifiedCertificate {
    /// Adds the one check that webpki leaves out: the leaf's key usage (RFC 5280, 4.2.1.3).
    pub(super) fn new(certificate: Certificate, good_until: UnixTime) -> Result<Self, Rejection> {
        let usage = certificate.tbs_certificate().get_extension::<KeyUsage>().map_err(malformed)?;
        if usage.is_some_and(|(_, usage)| !usage.digital_signature()) {
            return Err(Rejection::WrongUsage("key usage lacks digitalSignature"));
        }
        Ok(Self { certificate, good_until })
    }

    /// Before this moment, nothing that the verdict rests on expires.
    pub fn good_until(&self) -> UnixTime {
        self.good_until
    }

    /// The subject's fields. One that is repeated is an array, and a missing one is left out.
    pub fn subject(&self) -> Result<Claims, Rejection> {
        name_claims(self.fields().subject())
    }

    /// The issuer's fields, in the shape of [`VerifiedCertificate::subject`].
    pub fn issuer(&self) -> Result<Claims, Rejection> {
        name_claims(self.fields().issuer())
    }

    /// The alternative names. Unlike webpki's own list, this one never skips a malformed name.
    pub fn alternative_names(&self) -> Result<AlternativeNames, Rejection> {
        let extension = self.fields().get_extension::<SubjectAltName>().map_err(malformed)?;
        let mut names = AlternativeNames::default();
        for name in extension.into_iter().flat_map(|(_, names)| names.0) {
            match name {
                GeneralName::UniformResourceIdentifier(uri) => names.uris.push(uri.to_string()),
                GeneralName::DnsName(name) => names.dns_names.push(name.to_string()),
                GeneralName::Rfc822Name(email) => names.emails.push(email.to_string()),
                GeneralName::IpAddress(octets) => {
                    let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
                    let v6 = <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from);
                    names.addresses.extend(v4.or(v6));
                }
                _ => {}
            }
        }
        Ok(names)
    }

    pub(crate) fn fields(&self) -> &TbsCertificate {
        self.certificate.tbs_certificate()
    }
}

fn name_claims(name: &Name) -> Result<Claims, Rejection> {
    let mut claims = Claims::new();
    for (claim, oid) in NAME_FIELDS {
        let fields = name.iter().filter(|field| field.oid == oid);
        let values = fields.map(|field| text(&field.value).map(Value::from));
        let mut values = values.collect::<der::Result<Vec<_>>>().map_err(malformed)?;
        match values.len() {
            0 => None,
            1 => claims.insert(claim.into(), values.remove(0)),
            _ => claims.insert(claim.into(), values.into()),
        };
    }
    Ok(claims)
}

/// RFC 5280 does not allow an IA5String in these fields, but CAs have long written them.
fn text(value: &Any) -> der::Result<String> {
    match value.tag() {
        Tag::Ia5String => Ok(value.decode_as::<der::asn1::Ia5StringRef<'_>>()?.to_string()),
        _ => Ok(DirectoryString::try_from(value)?.value().into_owned()),
    }
}

pub(super) fn malformed(error: der::Error) -> Rejection {
    Rejection::MalformedCertificate(error.to_string())
}
