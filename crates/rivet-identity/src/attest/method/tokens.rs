//! What the five methods that take a JWT share: their settings, as a [`JwtVerifier`].

use std::path::PathBuf;
use std::time::Duration;

use rivet_protocol::Token;
use serde_json::Value;

use super::plain;
use crate::attest::labels::{Labels, text};
use crate::attest::manifest::{JwksSource, ProviderSpec};
use crate::jwt::{
    JwtVerifier, KeyCache, KeySet, RemoteKeys, TokenPolicy, UnverifiedToken, VerifiedToken,
};
use crate::{Rejection, UnixTime};

pub(super) const DAY: Duration = Duration::from_secs(24 * 3600);

pub(super) fn policy(
    issuer: &str,
    audience: &str,
    leeway: Option<&str>,
) -> Result<TokenPolicy, String> {
    if issuer.is_empty() || issuer.contains(char::is_whitespace) {
        return Err("`issuer` is empty, or holds white space".into());
    }
    let mut policy = TokenPolicy::new(issuer, &audience.to_owned().into()).map_err(plain)?;
    policy.leeway = span("iatLeeway", leeway)?.unwrap_or(policy.leeway);
    Ok(policy)
}

/// A public provider's keys, at `default_url` unless the manifest names a mirror.
pub(super) fn provider_keys(spec: &ProviderSpec, default_url: &str) -> Result<KeyCache, String> {
    let url = spec.jwks_url.as_deref().unwrap_or(default_url);
    let mut keys = RemoteKeys::new(url.to_owned().into());
    keys.ca_bundle = spec.jwks_ca_bundle.clone().map(String::into_bytes);
    if let Some(ttl) = interval("jwksCacheTTL", spec.jwks_cache_ttl.as_deref())? {
        keys.refresh_interval = ttl;
    }
    KeyCache::remote(keys).map_err(|error| format!("`jwksURL`: {}", plain(error)))
}

pub(super) fn source_keys(source: &JwksSource) -> Result<KeyCache, String> {
    match (&source.inline, &source.remote) {
        (Some(inline), None) => {
            let json = inline.as_str().map_or_else(|| inline.to_string(), str::to_owned);
            match KeySet::parse(json.as_bytes()) {
                Ok(keys) if !keys.is_empty() => Ok(KeyCache::fixed(keys)),
                Ok(_) => Err("`jwksSource.inline` has no RS256, ES256 or ES384 key".into()),
                Err(problem) => Err(format!("`jwksSource.inline`: {problem}")),
            }
        }
        (None, Some(remote)) => {
            let mut keys = RemoteKeys::new(remote.url.clone().into());
            keys.ca_bundle = remote.ca_bundle.clone().map(String::into_bytes);
            keys.token_file = remote.token_file.as_ref().map(PathBuf::from);
            if keys.token_file.as_ref().is_some_and(|path| path.is_relative()) {
                return Err("`tokenFile` must be an absolute path".into());
            }
            let least = interval("minRefreshInterval", remote.min_refresh_interval.as_deref())?;
            if let Some(least) = least {
                keys.early_refresh_interval = least;
                keys.refresh_interval = keys.refresh_interval.max(least);
            }
            KeyCache::remote(keys).map_err(|error| format!("`jwksSource`: {}", plain(error)))
        }
        _ => Err("`jwksSource` must have exactly one of `inline` and `remote`".into()),
    }
}

pub(super) async fn verify(
    verifier: &JwtVerifier,
    token: &Token,
    now: UnixTime,
) -> Result<VerifiedToken, Rejection> {
    verifier.verify(UnverifiedToken::parse(token.expose())?, now).await
}

/// A label for each pair of a label and a claim's path, where the token has that claim.
pub(super) fn labels<'a>(
    token: &VerifiedToken,
    claims: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Labels {
    let mut labels = Labels::default();
    for (label, path) in claims {
        match token.find(path) {
            Some(Value::Array(all)) => labels.set_all(label, all.iter().filter_map(text).collect()),
            one => labels.set(label, one.and_then(text)),
        }
    }
    labels
}

fn span(field: &str, written: Option<&str>) -> Result<Option<Duration>, String> {
    let parse = |text| {
        humantime::parse_duration(text)
            .map_err(|_| format!("`{field}` must be a duration, such as `30s` or `1h30m`"))
    };
    written.map(parse).transpose()
}

/// With no time between fetches, any stranger could make the service flood the issuer.
fn interval(field: &str, written: Option<&str>) -> Result<Option<Duration>, String> {
    match span(field, written)? {
        Some(span) if span.as_secs() == 0 => Err(format!("`{field}` must be at least `1s`")),
        span => Ok(span),
    }
}
