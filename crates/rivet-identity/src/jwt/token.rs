//! A JWT in compact form, before and after it is verified.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::identity::is_name;
use crate::rejection::quote;
use crate::{Claims, Rejection};

/// Room for the 64 KiB of claims that `trusted` can hold, in base64, with a header and signature.
const MAX_TOKEN_BYTES: usize = 96 * 1024;

/// The claims that differ between two tokens of one holder.
const PER_TOKEN_CLAIMS: [&str; 4] = ["iat", "exp", "nbf", "jti"];

/// A well-formed token of which nothing is yet believed.
pub struct UnverifiedToken<'a> {
    /// The first two segments exactly as they came, which is what the signature covers.
    pub(super) message: &'a str,
    pub(super) signature: Vec<u8>,
    pub(super) algorithm: String,
    pub(super) key_id: Option<String>,
    pub(super) claims: Claims,
}

impl<'a> UnverifiedToken<'a> {
    /// Splits and decodes a token (RFC 7515, 5.2). Headers that offer a key, such as `jwk`, `jku`
    /// and `x5u`, are ignored: keys come only from the configuration.
    pub fn parse(token: &'a str) -> Result<Self, Rejection> {
        use Rejection::MalformedToken;

        if token.len() > MAX_TOKEN_BYTES {
            return Err(Rejection::TokenTooLarge { bytes: token.len(), limit: MAX_TOKEN_BYTES });
        }
        let [header, claims, signature] = token.splitn(4, '.').collect::<Vec<_>>()[..] else {
            return Err(MalformedToken("it does not have three parts"));
        };
        let message = &token[..header.len() + 1 + claims.len()];
        let header = object(header).ok_or(MalformedToken("its header is not a JSON object"))?;
        let claims = object(claims).ok_or(MalformedToken("its payload is not a JSON object"))?;
        let signature = (BASE64_URL_SAFE_NO_PAD.decode(signature))
            .map_err(|_| MalformedToken("its signature is not base64url"))?;

        // RFC 7515, 4.1.11.
        if header.contains_key("crit") {
            return Err(Rejection::CriticalHeader);
        }
        let Some(Value::String(algorithm)) = header.get("alg").cloned() else {
            return Err(MalformedToken("its header has no `alg`"));
        };
        let key_id = match header.get("kid") {
            None => None,
            Some(Value::String(key_id)) => Some(key_id.clone()),
            Some(_) => return Err(MalformedToken("its `kid` is not a string")),
        };
        Ok(Self { message, signature, algorithm, key_id, claims })
    }

    /// Whether `iss` is exactly this (RFC 7519, 4.1.1).
    pub(crate) fn is_from(&self, issuer: &str) -> bool {
        self.claims.get("iss").is_some_and(|found| found == issuer)
    }

    /// Whether `aud` is this, or is a list that holds it (RFC 7519, 4.1.3).
    pub(crate) fn is_for(&self, audience: &str) -> bool {
        match self.claims.get("aud") {
            Some(Value::Array(all)) => all.iter().any(|found| found == audience),
            found => found.is_some_and(|found| found == audience),
        }
    }

    pub(crate) fn wrong_issuer(&self) -> Rejection {
        self.mismatch("iss", |found| Rejection::WrongIssuer { found })
    }

    pub(super) fn mismatch(&self, claim: &str, wrong: impl Fn(String) -> Rejection) -> Rejection {
        match self.claims.get(claim) {
            None => Rejection::MissingClaim(claim.into()),
            Some(Value::String(found)) => wrong(quote(found)),
            Some(found) => wrong(quote(&found.to_string())),
        }
    }
}

impl fmt::Debug for UnverifiedToken<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UnverifiedToken(..)")
    }
}

/// The claims of a token whose signature, issuer, audience and times have been checked.
///
/// Its readers take a dotted path, such as `google.compute_engine.zone`.
#[derive(Clone, Debug)]
pub struct VerifiedToken(pub(super) Claims);

impl VerifiedToken {
    /// A claim, if the token has it.
    pub fn get(&self, path: &str) -> Option<&Value> {
        let mut names = path.split('.');
        let first = self.0.get(names.next()?)?;
        names.try_fold(first, |parent, name| parent.get(name))
    }

    /// As [`VerifiedToken::get`], where a name may itself hold dots, as `kubernetes.io` does.
    pub fn find(&self, path: &str) -> Option<&Value> {
        fn within<'a>(claims: &'a Claims, path: &str) -> Option<&'a Value> {
            let below = |(at, _)| within(claims.get(&path[..at])?.as_object()?, &path[at + 1..]);
            claims.get(path).or_else(|| path.match_indices('.').find_map(below))
        }
        within(&self.0, path)
    }

    /// A claim that may be absent, but is refused as not being `expected` unless `read` takes it.
    pub fn optional<'a, T>(
        &'a self,
        path: &str,
        expected: &'static str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Rejection> {
        let invalid = || Rejection::InvalidClaim { claim: path.into(), expected };
        self.get(path).map(|value| read(value).ok_or_else(invalid)).transpose()
    }

    /// As [`VerifiedToken::optional`], for a claim that must be there.
    pub fn required<'a, T>(
        &'a self,
        path: &str,
        expected: &'static str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T, Rejection> {
        self.optional(path, expected, read)?.ok_or_else(|| Rejection::MissingClaim(path.into()))
    }

    /// A string claim that is fit to be part of a principal or of a node's name.
    pub fn name(&self, path: &str) -> Result<&str, Rejection> {
        let expected = "a string of 1 to 1024 bytes without control characters";
        self.required(path, expected, |value| value.as_str().filter(|text| is_name(text)))
    }

    /// The claims without `iat`, `exp`, `nbf` and `jti`, so that a new token changes no catalog.
    pub fn into_lasting_claims(mut self) -> Claims {
        self.0.retain(|name, _| !PER_TOKEN_CLAIMS.contains(&name.as_str()));
        self.0
    }
}

/// A repeated name keeps its last value (RFC 7519, 4). The text is parsed only this once, so the
/// value that is checked is the value that is used.
fn object(segment: &str) -> Option<Claims> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(segment).ok()?).ok()
}
