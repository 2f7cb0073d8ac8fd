//! Certificate revocation lists, and which of them speak for a CA.

use std::fmt;

use openssl::pkey::PKey;
use openssl::x509::X509Crl;
use rustls::pki_types::{CertificateRevocationListDer, SubjectPublicKeyInfoDer};
use webpki::{CertRevocationList, OwnedCertRevocationList};
use x509_cert::crl::CertificateList;
use x509_cert::der::oid::db::rfc5280::ID_CE_CRL_NUMBER;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

use super::{InvalidBundle, unix_time};
use crate::UnixTime;

pub(super) struct Crl {
    pub(super) list: CertRevocationList<'static>,
    pub(super) issuer: String,
    pub(super) next_update: UnixTime,
    /// The positions, in the bundle, of the CAs that signed it. Hosts may send others.
    pub(super) signers: Vec<usize>,
    /// Kept only if another list has the same issuer name, to tell whose each one is.
    namesake: Option<X509Crl>,
}

impl Crl {
    /// Parses the lists, newest first: webpki heeds the first that names a certificate's issuer.
    pub(super) fn parse_all(
        lists: &[CertificateRevocationListDer<'_>],
        bundle: &[&Certificate],
    ) -> Result<Vec<Self>, InvalidBundle> {
        let mut parsed = Vec::new();
        for (number, der) in (1..).zip(lists) {
            let unusable = |cause| InvalidBundle::UnusableCrl { number, cause };
            parsed.push(Self::parse(der, bundle).map_err(unusable)?);
        }
        parsed.sort_by(|(a, _), (b, _)| b.cmp(a));
        let issuers: Vec<_> = parsed.iter().map(|(_, crl)| crl.issuer.clone()).collect();
        for (_, crl) in &mut parsed {
            if issuers.iter().filter(|issuer| **issuer == crl.issuer).count() == 1 {
                crl.namesake = None;
            }
        }
        Ok(parsed.into_iter().map(|(_, crl)| crl).collect())
    }

    pub(super) fn has_namesake(&self) -> bool {
        self.namesake.is_some()
    }

    /// False for a list that shares its issuer's name with another and none of `keys` signed.
    pub(super) fn may_be_signed_by(&self, keys: &[SubjectPublicKeyInfoDer<'_>]) -> bool {
        self.namesake.as_ref().is_none_or(|crl| keys.iter().any(|key| is_signed_by(crl, key)))
    }

    fn parse(der: &[u8], bundle: &[&Certificate]) -> Result<(Recency, Self), String> {
        let list = OwnedCertRevocationList::from_der(der).map_err(|error| match error {
            // Version 1 is told by the absence of the version field.
            webpki::Error::UnsupportedCrlVersion | webpki::Error::BadDer => {
                "it is not a version 2 CRL with a next update; `openssl ca -gencrl` makes version \
                 1 unless its configuration sets `crlnumber`"
                    .to_owned()
            }
            other => format!("{other:?}"),
        })?;
        let details: CertificateList =
            CertificateList::from_der(der).map_err(|error| error.to_string())?;
        let details = details.tbs_cert_list;
        let next_update = unix_time(details.next_update.ok_or("it has no next update")?);
        let mut extensions = details.crl_extensions.iter().flatten();
        let number = extensions.find(|extension| extension.extn_id == ID_CE_CRL_NUMBER);
        let number = number.map(|number| number.extn_value.as_bytes().to_vec());
        let recency = (unix_time(details.this_update), number.unwrap_or_default());

        let signed = X509Crl::from_der(der).map_err(|error| error.to_string())?;
        let is_signer = |ca: &TbsCertificate| {
            *ca.subject() == details.issuer
                && ca
                    .subject_public_key_info()
                    .to_der()
                    .is_ok_and(|key| is_signed_by(&signed, &key))
        };
        let signers =
            (0..bundle.len()).filter(|&at| is_signer(bundle[at].tbs_certificate())).collect();
        let issuer = details.issuer.to_string();
        Ok((
            recency,
            Self { list: list.into(), issuer, next_update, signers, namesake: Some(signed) },
        ))
    }
}

/// This only sorts lists among CAs. webpki verifies the one that it then heeds.
fn is_signed_by(crl: &X509Crl, key: &[u8]) -> bool {
    PKey::public_key_from_der(key).and_then(|key| crl.verify(&key)).unwrap_or(false)
}

/// When a list was made, and then its number in DER, which sorts as the number does.
type Recency = (UnixTime, Vec<u8>);

impl fmt::Debug for Crl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crl").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}
