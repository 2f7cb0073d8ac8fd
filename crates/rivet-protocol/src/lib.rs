//! What crosses the wire between a host and the compile service.
//!
//! These types are plain data. Requests refuse unknown fields, so that a host cannot believe it
//! has set something that the service ignored; answers accept them, so that the service can grow.

mod assets;
mod attest;
mod compile;
mod error;
mod join_token;
mod report;
mod secret;

pub use assets::{AssetLocation, AssetLocations, RefreshRequest, RefreshResponse};
pub use attest::{
    Answer, AttestRequest, Base64, CertificateResponse, ChallengeRequest, ChallengeResponse, Proof,
    ProofKind, RenewRequest, SSH_NAMESPACE, Statement,
};
pub use compile::{CatalogAnswer, CompileRequest, CompileResponse, Delivery, UnchangedAnswer};
pub use error::{ErrorBody, ErrorCode, ErrorDetail};
pub use join_token::{JoinKey, JoinToken};
pub use report::{
    MAX_REPORT_BYTES, REPORT_IDS, Report, ReportRequest, ReportResponse, ResourceReport,
    ResourceStatus, RunSummary,
};
pub use secret::{SignedUrl, Ticket, Token};

/// `POST` a [`CompileRequest`] here for a [`CompileResponse`].
pub const COMPILE_PATH: &str = "/v1/compile";
/// `POST` a [`RefreshRequest`] here for a [`RefreshResponse`].
pub const REFRESH_PATH: &str = "/v1/assets/refresh";
/// `GET` an asset at this path followed by its digest, with the ticket in [`TICKET_HEADER`].
pub const ASSETS_PATH: &str = "/v1/assets/";
/// `POST` an [`AttestRequest`] here for a [`CertificateResponse`].
pub const ATTEST_PATH: &str = "/v1/attest";
/// `POST` a [`ChallengeRequest`] here for a [`ChallengeResponse`].
pub const CHALLENGE_PATH: &str = "/v1/attest/challenge";
/// `POST` a [`RenewRequest`] here for a [`CertificateResponse`].
pub const RENEW_PATH: &str = "/v1/attest/renew";
/// `POST` a [`ReportRequest`] here for a [`ReportResponse`].
pub const REPORTS_PATH: &str = "/v1/reports";

/// On the answers to a compile, if the service keeps reports. Without it, a host spares the request.
pub const REPORTS_HEADER: &str = "rivet-reports";
/// Carries the [`Ticket`] of an asset download. A header keeps it out of proxies' access logs.
pub const TICKET_HEADER: &str = "rivet-ticket";
/// On every answer: the id under which the service logged the request.
pub const REQUEST_ID_HEADER: &str = "rivet-request-id";

/// The path at which the service delivers the asset with this digest.
pub fn asset_path(digest: &rivet_catalog::Digest) -> String {
    format!("{ASSETS_PATH}{digest}")
}
