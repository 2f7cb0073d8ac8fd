//! The one log line of a request, and its share of the metrics.

use std::net::SocketAddr;
use std::time::Instant;

use rivet_catalog::{Digest, Environment};
use rivet_identity::VerifiedIdentity;
use rivet_protocol::ErrorCode;

use super::Failure;
use crate::monitoring::Metrics;

/// Filled in as the request gets further. It never holds a token, a ticket, a URL or a fact.
pub(super) struct Record {
    pub(super) id: String,
    began: Instant,
    peer: SocketAddr,
    endpoint: Option<&'static str>,
    pub(super) identity: Option<VerifiedIdentity>,
    /// Which check refused the credential or the environment.
    pub(super) reason: Option<&'static str>,
    pub(super) environment: Option<Environment>,
    pub(super) release: Option<Digest>,
    /// Of the catalog or the asset.
    pub(super) digest: Option<Digest>,
    pub(super) cached: Option<bool>,
    pub(super) unchanged: Option<bool>,
}

impl Record {
    pub(super) fn begin(peer: SocketAddr, endpoint: Option<&'static str>) -> Self {
        Self {
            id: format!("{:016x}", fastrand::u64(..)),
            began: Instant::now(),
            peer,
            endpoint,
            identity: None,
            reason: None,
            environment: None,
            release: None,
            digest: None,
            cached: None,
            unchanged: None,
        }
    }

    pub(super) fn count(&self, failure: Option<&Failure>, metrics: &Metrics) {
        let code = failure.map(Failure::code);
        let status = code.map_or(200, ErrorCode::status);
        metrics.request(self.endpoint.unwrap_or("unknown"), status, self.began.elapsed());
        if let Some(reason) = self.reason {
            metrics.refusal(reason);
        }
        let result = match (code, self.cached, self.unchanged) {
            (Some(ErrorCode::CompileError), ..) => "error",
            (None, Some(false), _) => "compiled",
            (None, Some(true), Some(true)) => "unchanged",
            (None, Some(true), _) => "cached",
            _ => return,
        };
        if let Some(environment) = &self.environment {
            metrics.catalog(environment, result);
        }
    }

    pub(super) fn log(&self, failure: Option<&Failure>) {
        // Text that a peer chose is recorded as `&str`, which both log formats escape.
        macro_rules! log {
            ($level:ident, $message:literal) => {
                tracing::$level!(
                    request_id = self.id,
                    peer = %self.peer,
                    endpoint = self.endpoint,
                    status = failure.map_or(200, |failure| failure.code().status()),
                    node = self.identity.as_ref().map(|who| who.node().as_str()),
                    principal = self.identity.as_ref().map(|who| who.principal().as_str()),
                    environment = self.environment.as_ref().map(Environment::as_str),
                    release = self.release.map(display),
                    digest = self.digest.map(display),
                    cached = self.cached,
                    unchanged = self.unchanged,
                    error = failure.map(|failure| failure.message.as_str()),
                    reason = self.reason,
                    cause = failure.and_then(|failure| failure.cause.as_deref()),
                    micros = u64::try_from(self.began.elapsed().as_micros()).ok(),
                    $message
                )
            };
        }
        match failure.map(Failure::code) {
            None => log!(info, "answered"),
            Some(ErrorCode::Internal | ErrorCode::Unavailable) => log!(error, "failed"),
            Some(_) => log!(warn, "refused"),
        }
    }
}
