//! What can go wrong with a store or a release.

/// This crate's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It displays as the object concerned, then the cause, and never holds a signature.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{object}: {cause}")]
pub struct Error {
    kind: ErrorKind,
    object: String,
    cause: String,
}

/// The kinds of failure that callers treat differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The bucket or folder does not exist.
    NoStore,
    /// There are no credentials, or the store refuses them.
    Denied,
    /// The store is unreachable, throttling or failing, and retries did not help.
    Unavailable,
    /// A download broke off midway.
    Interrupted,
    /// A signed URL, or the credentials that signed it, expired.
    Expired,
    /// An object that should exist does not.
    Missing,
    /// An object is not what its name or its release says.
    Corrupt,
    /// Someone else changed the same thing at the same time.
    Conflict,
    /// The request cannot be met as it stands: a site, a setting or an argument is wrong.
    Invalid,
}

impl Error {
    /// A failure of `kind` concerning `object`.
    pub fn new(kind: ErrorKind, object: impl ToString, cause: impl ToString) -> Self {
        // A cause can quote a store or a manifest, whose words must not steer a terminal.
        let printable = |text: String| text.replace(char::is_control, " ");
        Self { kind, object: printable(object.to_string()), cause: printable(cause.to_string()) }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the store is at fault rather than the release, so that what is already loaded may
    /// go on serving.
    pub fn is_outage(&self) -> bool {
        use ErrorKind::{Denied, Interrupted, NoStore, Unavailable};
        matches!(self.kind, NoStore | Denied | Unavailable | Interrupted)
    }

    pub(crate) fn invalid(object: impl ToString, cause: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, object, cause)
    }

    pub(crate) fn corrupt(object: impl ToString, cause: impl ToString) -> Self {
        Self::new(ErrorKind::Corrupt, object, cause)
    }

    pub(crate) fn missing(object: impl ToString) -> Self {
        Self::new(ErrorKind::Missing, object, "the object does not exist")
    }

    pub(crate) fn io(object: impl ToString, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        let kind = match error.kind() {
            PermissionDenied | ReadOnlyFilesystem => ErrorKind::Denied,
            _ => ErrorKind::Unavailable,
        };
        Self::new(kind, object, error)
    }

    pub(crate) fn http(object: impl ToString, error: &rivet_http::Error) -> Self {
        let kind = if error.is_transient() { ErrorKind::Unavailable } else { ErrorKind::Invalid };
        Self::new(kind, object, error.cause())
    }
}

impl ErrorKind {
    /// What an HTTP status means, when the body has nothing to add.
    pub(crate) fn of_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Denied,
            404 | 410 => Self::Missing,
            409 | 412 => Self::Conflict,
            408 | 429 | 500.. => Self::Unavailable,
            _ => Self::Invalid,
        }
    }
}
