//! The one X.509 path: a chain is verified to a [`TrustStore`], and only then read.

mod certificate;
mod crl;
mod extensions;
mod signatures;
mod trust;

use aws_lc_rs::digest::{Context, SHA256};

pub use certificate::{AlternativeNames, VerifiedCertificate};
pub use extensions::TrustedExtensions;
pub use trust::{Expiry, InvalidBundle, Purpose, TrustStore};

fn unix_time(time: x509_cert::time::Time) -> crate::UnixTime {
    crate::UnixTime::since_unix_epoch(time.to_unix_duration())
}

/// A hash of several byte strings, which no other sequence of them shares.
pub(crate) fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(&part.len().to_be_bytes());
        hash.update(part);
    }
    hash.finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
}
