//! The one X.509 path: a chain is verified to a [`TrustStore`], and only then read.

mod certificate;
mod crl;
mod extensions;
mod trust;

pub use certificate::{AlternativeNames, VerifiedCertificate};
pub use extensions::TrustedExtensions;
pub use trust::{Expiry, InvalidBundle, Purpose, TrustStore};

fn unix_time(time: x509_cert::time::Time) -> crate::UnixTime {
    crate::UnixTime::since_unix_epoch(time.to_unix_duration())
}
