//! Every check of a host's credential.
//!
//! An [`Authenticator`] is built from the server's `authentication` blocks, and turns a request's
//! [`Credentials`] into a [`VerifiedIdentity`] or a [`Rejection`]. No other crate can make a
//! `VerifiedIdentity`, and nothing that a host merely reports is an input to one.
//!
//! The time is always an argument. After start-up, the only I/O is the fetching of issuers' keys
//! and, for [`attest`], the reading of manifests and the calls to a [`store::NodeStore`].

pub mod attest;
mod authenticator;
mod config;
mod gcp;
mod identity;
pub mod jwt;
mod matcher;
mod mtls;
mod oidc;
mod rejection;
pub mod store;
mod tls;
pub mod x509;

pub use authenticator::{Authenticator, Credentials};
pub use config::{AuthenticationConfig, GcpConfig, MtlsConfig, OidcConfig};
pub use identity::{Claims, Mechanism, NODE_URI_PREFIX, NodeId, Principal, VerifiedIdentity};
pub use matcher::{ClaimPath, ClaimsMatcher, InvalidPattern, Requirement, Scalar};
pub use rejection::{Rejection, RejectionKind};
pub use rustls::pki_types::UnixTime;
pub use tls::PeerCertificates;
pub use x509::Expiry;
