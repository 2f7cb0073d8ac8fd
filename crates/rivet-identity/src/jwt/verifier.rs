//! The checks that every token must pass, whoever issued it.
//!
//! josekit verifies the signatures. Its claim validator is not used: it passes a token that has no
//! `aud` or no `exp`.

use std::time::Duration;

use rivet_config::{Error, Located};

use super::{Algorithm, KeyCache, UnverifiedToken, VerifiedToken};
use crate::rejection::quote;
use crate::{Rejection, UnixTime};

/// What a token must be like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenPolicy {
    /// The `iss`, byte for byte.
    pub issuer: String,
    /// Whether `iss` is left to the caller, because the keys or another claim decide it.
    pub any_issuer: bool,
    /// What `aud` must be or hold.
    pub audience: String,
    /// The algorithms that the issuer may sign with.
    pub algorithms: &'static [Algorithm],
    /// The most that `exp` may be after `iat`.
    pub max_lifetime: Duration,
    /// How far the issuer's clock may be ahead. There is no leeway on `exp`: a host can always
    /// send a newer token, but cannot send an older one.
    pub leeway: Duration,
}

impl TokenPolicy {
    /// RS256, an hour's lifetime and a minute's leeway. The audience may not be blank.
    pub fn new(issuer: &str, audience: &Located<String>) -> Result<Self, Error> {
        Self::check_audience(audience)?;
        Ok(Self {
            issuer: issuer.to_owned(),
            any_issuer: false,
            audience: audience.to_string(),
            algorithms: &[Algorithm::Rs256],
            max_lifetime: Duration::from_secs(3600),
            leeway: Duration::from_secs(60),
        })
    }

    pub(crate) fn check_audience(audience: &Located<String>) -> Result<(), Error> {
        if audience.is_empty() || audience.trim() != **audience {
            return Err(audience
                .error("the audience is empty, or has white space around it")
                .help("use a name that only this service answers to, such as its URL"));
        }
        Ok(())
    }
}

/// Verifies one issuer's tokens.
#[derive(Debug)]
pub struct JwtVerifier {
    policy: TokenPolicy,
    keys: KeyCache,
}

impl JwtVerifier {
    /// A verifier that holds tokens to `policy`, and to a signature by one of `keys`.
    pub fn new(policy: TokenPolicy, keys: KeyCache) -> Self {
        Self { policy, keys }
    }

    /// The `iss` that is accepted.
    pub fn issuer(&self) -> &str {
        &self.policy.issuer
    }

    /// The `aud` that is accepted.
    pub fn audience(&self) -> &str {
        &self.policy.audience
    }

    /// The issuer's keys.
    pub fn keys(&self) -> &KeyCache {
        &self.keys
    }

    /// Checks the algorithm, issuer, signature, audience and times, in that order.
    pub async fn verify(
        &self,
        token: UnverifiedToken<'_>,
        now: UnixTime,
    ) -> Result<VerifiedToken, Rejection> {
        // RFC 8725, 3.1: the configuration chooses the algorithm, never the token.
        let algorithms = self.policy.algorithms.iter().map(|algorithm| algorithm.as_str());
        if !algorithms.clone().any(|name| name == token.algorithm) {
            let expected = algorithms.collect::<Vec<_>>().join(" or ");
            return Err(Rejection::WrongAlgorithm { found: quote(&token.algorithm), expected });
        }
        if !self.policy.any_issuer && !token.is_from(self.issuer()) {
            return Err(token.wrong_issuer());
        }
        self.keys.check_signature(&token, now).await?;
        if !token.is_for(self.audience()) {
            let wrong =
                |found| Rejection::WrongAudience { found, expected: self.audience().into() };
            return Err(token.mismatch("aud", wrong));
        }
        let token = VerifiedToken(token.claims);
        self.check_times(&token, now)?;
        Ok(token)
    }

    /// RFC 7519, 4.1.4 to 4.1.6.
    fn check_times(&self, token: &VerifiedToken, now: UnixTime) -> Result<(), Rejection> {
        const A_TIME: &str = "a number of seconds since 1970";
        let seconds = |value: &serde_json::Value| {
            let time = Duration::try_from_secs_f64(value.as_f64()?).ok()?;
            Some(UnixTime::since_unix_epoch(time))
        };
        let expired_at = token.required("exp", A_TIME, seconds)?;
        let issued_at = token.required("iat", A_TIME, seconds)?;
        let not_before = token.optional("nbf", A_TIME, seconds)?;

        // Measured from `iat`, since some issuers set `nbf` well before it.
        let Some(seconds @ 1..) = expired_at.as_secs().checked_sub(issued_at.as_secs()) else {
            return Err(Rejection::InvalidClaim { claim: "exp".into(), expected: "after `iat`" });
        };
        let limit = self.policy.max_lifetime.as_secs();
        if seconds > limit {
            return Err(Rejection::LifetimeTooLong { seconds, limit });
        }
        if now >= expired_at {
            return Err(Rejection::TokenExpired { expired_at, now });
        }
        let valid_from = not_before.map_or(issued_at, |not_before| not_before.max(issued_at));
        if valid_from.as_secs().saturating_sub(now.as_secs()) > self.policy.leeway.as_secs() {
            return Err(Rejection::TokenNotYetValid { valid_from, now });
        }
        Ok(())
    }
}
