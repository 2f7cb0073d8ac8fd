//! Why a request failed, in words that are safe to log.

use std::error::Error as StdError;
use std::io;

use http::StatusCode;
use rustls::{AlertDescription as Alert, CertificateError};

use crate::tls::TlsConfigError;

/// A failed request. It displays as the URL without its query, then the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{url}: {cause}")]
pub struct Error {
    kind: ErrorKind,
    url: String,
    cause: String,
}

/// The kinds of failure that callers treat differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The URL or a header is unacceptable. Nothing was sent.
    InvalidRequest,
    /// No connection could be made, or none in time. Nothing was sent.
    Connect,
    /// The server's certificate is not trusted, or the two sides share no TLS.
    Tls,
    /// The server refused the client's certificate, or the lack of one.
    CertificateRefused,
    /// The server went silent, or the exchange outlasted its limit.
    Timeout,
    /// The connection broke, or the answer was cut short or malformed.
    Interrupted,
    /// The body is longer than the caller allows.
    TooLarge,
    /// [`Response::success`](crate::Response::success) met this status.
    Status(StatusCode),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, url: &str, cause: String) -> Self {
        Self { kind, url: url.to_owned(), cause }
    }

    /// An error of `kind`, unless TLS turns out to be the cause.
    pub(crate) fn of(kind: ErrorKind, url: &str, error: &(dyn StdError + 'static)) -> Self {
        for cause in causes(error) {
            if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
                let (kind, cause) = explain_tls(tls);
                return Self::new(kind, url, cause);
            }
            if cause.is::<TlsConfigError>() {
                return Self::new(ErrorKind::Tls, url, cause.to_string());
            }
        }
        let what = match kind {
            ErrorKind::Connect => "cannot connect",
            _ => "the connection was interrupted",
        };
        // For this, rustls refers the reader to its manual for programmers.
        let mut io = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
        let why = match io.any(|io| io.kind() == io::ErrorKind::UnexpectedEof) {
            true => "closed by the other side".to_owned(),
            false => describe(error),
        };
        Self::new(kind, url, format!("{what}: {why}"))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause alone, without the URL.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Whether the same request might succeed if it were sent again.
    pub fn is_transient(&self) -> bool {
        match self.kind {
            ErrorKind::Connect | ErrorKind::Timeout | ErrorKind::Interrupted => true,
            ErrorKind::Status(status) => matches!(status.as_u16(), 408 | 429 | 500 | 502..=504),
            _ => false,
        }
    }
}

/// A URL without its credentials, query and fragment. It need not be a valid one.
pub fn redact_url(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    let rest = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    scheme.chars().chain(rest.chars()).filter(|c| !c.is_control()).collect()
}

/// The innermost cause of an error. The layers above it say only which library was passing it on.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

fn explain_tls(error: &rustls::Error) -> (ErrorKind, String) {
    let refused = |why: &str| {
        (ErrorKind::CertificateRefused, format!("the server refused the client certificate: {why}"))
    };
    let failed = |why: String| (ErrorKind::Tls, why);
    match error {
        // RFC 8446, section 6.2.
        rustls::Error::AlertReceived(alert) => match alert {
            Alert::CertificateRequired => refused("none was presented"),
            Alert::UnknownCA => refused("it does not trust its issuer"),
            Alert::CertificateExpired => refused("it has expired or is not yet valid"),
            Alert::CertificateRevoked => refused("it is revoked"),
            Alert::DecryptError => refused("its signature does not verify"),
            Alert::BadCertificate
            | Alert::UnsupportedCertificate
            | Alert::CertificateUnknown
            | Alert::AccessDenied => refused(&format!("TLS alert {alert:?}")),
            _ => failed(format!("the server ended the TLS session: alert {alert:?}")),
        },
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            failed("the server's certificate is not signed by a trusted CA".into())
        }
        rustls::Error::InvalidCertificate(why) => {
            failed(format!("the server's certificate is not valid: {why}"))
        }
        rustls::Error::InvalidMessage(_) => {
            failed(format!("the server does not seem to speak TLS: {error}"))
        }
        _ => failed(format!("TLS failed: {error}")),
    }
}
