//! Who is asking, and whether they may.

use http::HeaderMap;
use http::header::AUTHORIZATION;
use rivet_authz::Permit;
use rivet_catalog::{Digest, Environment};
use rivet_identity::{Credentials, Rejection, RejectionKind, VerifiedIdentity};
use rivet_protocol::{ErrorCode, Token};
use rustls::pki_types::UnixTime;

use super::{Exchange, Failure, Record};
use crate::net::Peer;

/// A peer whose credential has been verified for this request.
pub(super) struct Caller {
    identity: VerifiedIdentity,
    /// Stands for the node and its principal in tickets and in the queue.
    pub(super) key: Digest,
}

impl Caller {
    /// Runs on every request, since a connection may outlive its certificate.
    pub(super) async fn authenticate(
        exchange: &mut Exchange<'_>,
        peer: &Peer,
        headers: &HeaderMap,
    ) -> Result<Self, Failure> {
        let token = bearer_token(headers)?;
        check_sizes(exchange, peer, token.as_ref())?;
        let credentials =
            Credentials { certificates: peer.certificates.as_ref(), token: token.as_ref() };
        let verdict = exchange.state.authenticator.authenticate(credentials, UnixTime::now()).await;
        let identity = verdict.map_err(|rejection| refuse(&mut exchange.record, rejection))?;
        if let Some(registry) = &exchange.state.registry {
            (credentials.check_standing(&identity, &**registry))
                .map_err(|rejection| refuse(&mut exchange.record, rejection))?;
        }
        exchange.record.identity = Some(identity.clone());
        let (principal, node) = (identity.principal().as_str(), identity.node().as_str());
        let key = Digest::of(format!("{}:{principal}{node}", principal.len()).as_bytes());
        Ok(Self { identity, key })
    }

    pub(super) fn authorize(
        &self,
        exchange: &mut Exchange<'_>,
        environment: &Environment,
        target_identity: Option<&str>,
    ) -> Result<Permit, Failure> {
        exchange.record.environment = Some(environment.clone());
        let verdict =
            exchange.state.authorizer.authorize(&self.identity, environment, target_identity);
        verdict.map_err(|denial| {
            exchange.record.reason = Some(denial.code());
            let principal = self.identity.principal();
            let message =
                format!("no rule allows {principal} to use the environment `{environment}`");
            Failure::new(ErrorCode::Forbidden, message).because(denial)
        })
    }
}

/// A size is no secret, so the caller is told which limit it met.
fn check_sizes(
    exchange: &mut Exchange<'_>,
    peer: &Peer,
    token: Option<&Token>,
) -> Result<(), Failure> {
    let (limits, chain) = (&exchange.state.limits, peer.chain);
    let token_bytes = token.map_or(0, |token| token.expose().len());
    for (reason, key, size, most) in [
        ("token_too_large", "token_bytes", token_bytes, limits.token_bytes.get()),
        ("chain_too_long", "chain_certificates", chain.count, limits.chain_certificates.get()),
        ("chain_too_large", "chain_bytes", chain.bytes, limits.chain_bytes.get()),
    ] {
        if size > most {
            exchange.record.reason = Some(reason);
            let message = format!("the credential is over `limits.{key}`: {size} against {most}");
            return Err(Failure::new(ErrorCode::Unauthenticated, message));
        }
    }
    Ok(())
}

/// Tells the caller the coarse reason, and the log the exact one.
pub(super) fn refuse(record: &mut Record, rejection: Rejection) -> Failure {
    record.reason = Some(rejection.code());
    let code = match rejection.kind() {
        RejectionKind::Missing | RejectionKind::Invalid => ErrorCode::Unauthenticated,
        RejectionKind::Ambiguous | RejectionKind::Malformed => ErrorCode::BadRequest,
        RejectionKind::Barred => ErrorCode::NodeRefused,
        RejectionKind::Unavailable => ErrorCode::Unavailable,
    };
    Failure::new(code, rejection.public_message()).because(rejection)
}

/// RFC 6750, section 2.1. Any other scheme, such as SigV4, is refused rather than ignored.
fn bearer_token(headers: &HeaderMap) -> Result<Option<Token>, Failure> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(Failure::new(ErrorCode::BadRequest, "there are two Authorization headers"));
    }
    match value.to_str().ok().and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => {
            Ok(Some(Token::new(token.trim())))
        }
        _ => Err(Failure::new(ErrorCode::Unauthenticated, "only Bearer tokens are accepted")),
    }
}
