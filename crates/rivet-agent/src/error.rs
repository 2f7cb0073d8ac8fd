//! Why a run did not get as far as its first resource.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rivet_catalog::{Digest, Environment};
use rivet_diagnostic::Diagnostics;
use rivet_http::ErrorKind;
use rivet_protocol::ErrorCode;

use crate::facts::FactsError;
use crate::service::Refusal;
use crate::state::Hold;

/// A failure that left the host untouched. No message holds a token, a ticket or a signed URL.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields are")]
pub enum Error {
    #[error(transparent)]
    Config(#[from] rivet_config::Error),
    #[error("{0}")]
    Compile(Diagnostics),
    /// A secret that the site asked for is there, but cannot be used.
    #[error("{0}")]
    Secret(String),
    #[error(transparent)]
    Site(#[from] rivet_catalog::TreeError),
    #[error(transparent)]
    Facts(#[from] FactsError),
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{path} cannot be used: {reason}")]
    BadState { path: PathBuf, reason: String, hint: &'static str },
    #[error("another run still holds {path} after {}", humantime::format_duration(*.waited))]
    Locked { path: PathBuf, waited: Duration },
    #[error("{0}")]
    Disabled(Hold),
    #[error("there is no saved catalog from {upstream} for the environment `{environment}`")]
    NoSavedCatalog { upstream: String, environment: Environment },
    #[error("{store} has no release for the environment `{environment}`")]
    NoRelease { store: String, environment: Environment },
    #[error("cannot set up TLS: {0}")]
    Tls(rivet_http::TlsConfigError),
    #[error("cannot get an identity token from {cause}")]
    Metadata { cause: rivet_http::Error, hint: &'static str },
    #[error("cannot get an identity token from {cause}")]
    MetadataNotReady { cause: rivet_http::Error, hint: &'static str },
    #[error("{0}")]
    Transport(rivet_http::Error),
    #[error("{url}: no answer in time")]
    Silent { url: String },
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error("the answer from {from} cannot be used: {reason}")]
    BadAnswer { from: String, reason: String },
    #[error("{0}")]
    Store(rivet_assets::Error),
    #[error("cannot get the asset of {name}: {cause}")]
    Asset { name: String, cause: Box<Error> },
    #[error("its bytes do not have the digest {0}")]
    WrongDigest(Digest),
    #[error("the service did not say where it is")]
    NoLocation,
    #[error("it is not in the cache, or is damaged there")]
    NotCached,
    #[error(transparent)]
    Unfit(#[from] rivet_resources::Refusal),
    #[error("cannot start the network runtime: {0}")]
    Runtime(io::Error),
    #[error("interrupted before any change")]
    Interrupted,
}

/// Whether trying again may help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    None,
    /// The other side is away, or the connection broke.
    Down,
    /// The other side asked to be left alone for a while, and may have said how long.
    Busy(Option<Duration>),
}

impl Error {
    /// What may be saved or sent. Later lines quote source code, which may hold secrets.
    pub(crate) fn first_line(&self) -> String {
        let with_place = self.diagnostics().and_then(|all| Some(all.errors().next()?.summary()));
        with_place.unwrap_or_else(|| self.to_string().lines().next().unwrap_or_default().to_owned())
    }

    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadState { hint, .. }
            | Self::Metadata { hint, .. }
            | Self::MetadataNotReady { hint, .. } => hint,
            Self::Io { cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied => {
                "run as root, or name a folder of this user's with `--state-dir` or `state_dir`"
            }
            Self::Facts(FactsError::UnknownKind { .. }) => {
                "run `chmod +x` on it, rename it, or move it out of the facts folder"
            }
            Self::Locked { .. } => "let it finish, or wait longer with `--lock-timeout`",
            Self::Disabled(_) => "`rivet enable` allows runs again",
            Self::NoSavedCatalog { .. } | Self::NotCached => {
                "a run without `--offline` or `--dry-run` saves the catalog and its assets"
            }
            Self::NoRelease { .. } => "publish one with `rivet release publish`",
            Self::Tls(_) => "check `ca_file`, and that `key_file` is the key of `cert_file`",
            Self::Transport(cause) if cause.kind() == ErrorKind::Tls => {
                "check `url` and `ca_file` in the `server` block"
            }
            Self::Transport(cause) if cause.kind() == ErrorKind::CertificateRefused => {
                "check `cert_file`, and that the service trusts its CA"
            }
            Self::Transport(_) | Self::Silent { .. } => {
                "check that it is up; `rivet run --offline` applies the last catalog"
            }
            Self::Refused(refusal) => return refusal.hint(),
            Self::Asset { cause, .. } => return cause.hint(),
            Self::WrongDigest(_) => "the store's copy is damaged; remove it and publish again",
            _ => return None,
        })
    }

    /// The mistakes in a site or a configuration file, if that is what this is.
    pub fn diagnostics(&self) -> Option<Diagnostics> {
        match self {
            Self::Config(error) => Some(error.diagnostics()),
            Self::Facts(error) => error.diagnostics(),
            Self::Compile(diagnostics) => Some(diagnostics.clone()),
            Self::Asset { cause, .. } => cause.diagnostics(),
            _ => None,
        }
    }

    pub(crate) fn recovery(&self) -> Recovery {
        match self {
            Self::Transport(cause) | Self::Metadata { cause, .. } if cause.is_transient() => {
                match cause.kind() {
                    ErrorKind::Status(_) => Recovery::Busy(None),
                    _ => Recovery::Down,
                }
            }
            Self::MetadataNotReady { .. } => Recovery::Busy(Some(Duration::from_secs(1))),
            Self::Silent { .. } => Recovery::Down,
            Self::Store(cause) if cause.is_outage() => Recovery::Down,
            Self::Refused(refusal) => refusal.recovery(),
            Self::Asset { cause, .. } => cause.recovery(),
            _ => Recovery::None,
        }
    }

    /// Whether the service does not know the ticket: it restarted, or this is another replica.
    pub(crate) fn is_unknown_ticket(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.code == ErrorCode::UnknownTicket,
            Self::Asset { cause, .. } => cause.is_unknown_ticket(),
            _ => false,
        }
    }

    /// Whether the service did not accept the credential.
    pub(crate) fn is_unauthenticated(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.code == ErrorCode::Unauthenticated,
            Self::Asset { cause, .. } => cause.is_unauthenticated(),
            _ => false,
        }
    }

    /// For `map_err`, on an attempt to `action` the file at `path`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
