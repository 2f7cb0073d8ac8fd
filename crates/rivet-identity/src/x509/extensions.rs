//! `trusted_extensions`: the certificate extensions that an operator has chosen to believe.

use std::collections::BTreeMap;

use rivet_config::{Error, Located};
use x509_cert::der::Decode;
use x509_cert::der::asn1::Utf8StringRef;
use x509_cert::der::oid::ObjectIdentifier;

use super::VerifiedCertificate;
use crate::{Claims, Rejection};

const MAX_EXTENSIONS: usize = 64;
const MAX_VALUE_BYTES: usize = 4096;

/// The names under which extensions become claims.
#[derive(Clone, Debug, Default)]
pub struct TrustedExtensions(Vec<(String, ObjectIdentifier)>);

impl TrustedExtensions {
    /// Checks a mapping from each claim's name to its dotted OID.
    pub fn new(mapping: &Located<BTreeMap<String, Located<String>>>) -> Result<Self, Error> {
        if mapping.len() > MAX_EXTENSIONS {
            return Err(mapping.error(format!(
                "{} extensions are mapped, and the limit is {MAX_EXTENSIONS}",
                mapping.len()
            )));
        }
        let mut extensions = Self::default();
        Error::all(mapping.iter().filter_map(|(name, oid)| extensions.add(name, oid).err()))?;
        Ok(extensions)
    }

    /// The mapped extensions that a certificate has. A bad one refuses the certificate, since
    /// leaving it out would give the host the configuration of one that has no such claim.
    pub fn read(&self, certificate: &VerifiedCertificate) -> Result<Claims, Rejection> {
        let mut claims = Claims::new();
        for (name, oid) in &self.0 {
            let invalid = |problem| Rejection::InvalidExtension { name: name.clone(), problem };
            let all = certificate.fields().extensions().into_iter().flatten();
            let mut found = all.filter(|extension| extension.extn_id == *oid);
            let Some(extension) = found.next() else { continue };
            if found.next().is_some() {
                return Err(invalid("appears more than once"));
            }
            let value = Utf8StringRef::from_der(extension.extn_value.as_bytes()).map_err(|_| {
                invalid("is not a DER UTF8String; with OpenSSL, write `ASN1:UTF8String:VALUE`")
            })?;
            if value.as_str().len() > MAX_VALUE_BYTES {
                return Err(invalid("is longer than 4 KiB"));
            }
            claims.insert(name.clone(), value.as_str().into());
        }
        Ok(claims)
    }

    fn add(&mut self, name: &str, written: &Located<String>) -> Result<(), Error> {
        // The round trip refuses what the parser would quietly mend, such as a trailing dot.
        let oid = ObjectIdentifier::new(written).ok().filter(|oid| oid.to_string() == **written);
        let oid = oid.ok_or_else(|| {
            written
                .error(format!("{written:?} is not an OID that can be used"))
                .help("write numbers below 2^32 with dots between, as in \"1.3.6.1.4.1.55555.1\"")
        })?;
        if let Some((other, _)) = self.0.iter().find(|(_, other)| *other == oid) {
            return Err(written.error(format!("`{other}` and `{name}` name the same OID")));
        }
        self.0.push((name.to_owned(), oid));
        Ok(())
    }
}
