//! Where an issuer's keys come from, and when they are fetched again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rivet_config::{Error, FilePath, Located};
use rivet_http::{Client, redact_url};
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::{Host, Url};

use super::key_set::Verdict;
use super::{KeySet, UnverifiedToken};
use crate::rejection::quote;
use crate::{Rejection, UnixTime};

const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
/// The least time between two fetches that unknown keys cause, and between tries in an outage.
const EARLY_REFRESH_INTERVAL: Duration = Duration::from_secs(30);
/// The time between tries while there are no keys at all, and so nobody is being served.
const COLD_RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// How long past their refresh keys go on serving while the issuer is down. It is also how long
/// whoever can cut the server off from the issuer can keep a withdrawn key alive.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
/// Short enough that a host waiting on the fetch does not give up first.
const FETCH_TIMEOUT: Duration = Duration::from_secs(8);
/// Microsoft's set, the largest in common use, is about 15 KiB.
const MAX_JWKS_BYTES: usize = 1 << 20;

/// An issuer's keys: a fixed set, or one that is fetched as it is needed.
#[derive(Debug)]
pub struct KeyCache(Source);

#[derive(Debug)]
enum Source {
    Fixed(KeySet),
    Remote(Arc<Remote>),
}

/// Where a JWKS is published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteKeys {
    /// An HTTPS URL. Redirects are not followed.
    pub url: Located<String>,
    /// The PEM CAs to trust for it, in place of the system's.
    pub ca_bundle: Option<Vec<u8>>,
    /// A bearer token to send, read at each fetch.
    pub token_file: Option<PathBuf>,
    /// How long a fetched set is used before it is fetched again.
    pub refresh_interval: Duration,
    /// The least time between two fetches that unknown keys cause.
    pub early_refresh_interval: Duration,
}

impl RemoteKeys {
    /// A set at this URL, refreshed every five minutes, or after 30 seconds for an unknown key.
    pub fn new(url: Located<String>) -> Self {
        Self {
            url,
            ca_bundle: None,
            token_file: None,
            refresh_interval: REFRESH_INTERVAL,
            early_refresh_interval: EARLY_REFRESH_INTERVAL,
        }
    }
}

impl KeyCache {
    /// Keys that never change.
    pub fn fixed(keys: KeySet) -> Self {
        Self(Source::Fixed(keys))
    }

    /// Keys that are fetched when the first token comes.
    pub fn remote(settings: RemoteKeys) -> Result<Self, Error> {
        let url = &settings.url;
        let parsed = Url::parse(url).ok().filter(|parsed| {
            url.starts_with("https://")
                && !url.contains(char::is_whitespace)
                && parsed.username().is_empty()
                && parsed.password().is_none()
        });
        let Some(parsed) = parsed else {
            return Err(url
                .error("the keys' URL must start with `https://`, and hold no user or password")
                .help("whoever can change the keys on their way can sign in as any host"));
        };
        // To a proxy, a loopback address would mean the proxy's own machine.
        let mut client = match parsed.host() {
            Some(Host::Domain("localhost")) => Client::builder(),
            Some(Host::Ipv4(address)) if address.is_loopback() => Client::builder(),
            Some(Host::Ipv6(address)) if address.is_loopback() => Client::builder(),
            _ => Client::builder().proxy_from_environment(),
        };
        if let Some(bundle) = &settings.ca_bundle {
            client = client.ca_bundle(bundle);
        }
        let client = client.build().map_err(|error| url.error(error.to_string()))?;
        let (state, turn) = Default::default();
        Ok(Self(Source::Remote(Arc::new(Remote { settings, client, state, turn }))))
    }

    /// The cache for a block's `jwks_url` and `jwks_ca_file`.
    pub(crate) fn configured(url: Located<String>, ca: Option<&FilePath>) -> Result<Self, Error> {
        let ca_bundle = ca.map(|file| file.read_certificates().and_then(|_| file.read_protected()));
        Self::remote(RemoteKeys { ca_bundle: ca_bundle.transpose()?, ..RemoteKeys::new(url) })
    }

    /// Starts from what `previous` has fetched, if it fetches the same set in the same way.
    pub fn inherit(&self, previous: &Self) {
        if let (Source::Remote(new), Source::Remote(old)) = (&self.0, &previous.0)
            && new.settings == old.settings
        {
            new.state.store(old.state.load_full());
        }
    }

    pub(super) async fn check_signature(
        &self,
        token: &UnverifiedToken<'_>,
        now: UnixTime,
    ) -> Result<(), Rejection> {
        let verdict = match &self.0 {
            Source::Fixed(keys) => keys.judge(token),
            Source::Remote(remote) => remote.judge(token, now).await?,
        };
        match verdict {
            Verdict::Signed => Ok(()),
            Verdict::Forged => Err(Rejection::BadSignature),
            Verdict::UnknownKey => Err(Rejection::UnknownKey {
                key_id: token.key_id.as_deref().map_or("(unnamed)".into(), quote),
                keys: match &self.0 {
                    Source::Fixed(_) => "the inline set".into(),
                    Source::Remote(remote) => redact_url(&remote.settings.url),
                },
            }),
        }
    }
}

#[derive(Debug)]
struct Remote {
    settings: RemoteKeys,
    client: Client,
    /// Read without a lock, and replaced when a fetch ends.
    state: ArcSwap<State>,
    /// Held for the length of a fetch.
    turn: Arc<Mutex<()>>,
}

#[derive(Clone, Debug, Default)]
struct State {
    /// The last good set, and when it was fetched.
    keys: Option<(Arc<KeySet>, UnixTime)>,
    /// Why the latest fetch failed, and when, if it did.
    failure: Option<(String, UnixTime)>,
    /// When an unknown key last caused a fetch.
    refreshed_early: Option<UnixTime>,
}

impl Remote {
    async fn judge(
        self: &Arc<Self>,
        token: &UnverifiedToken<'_>,
        now: UnixTime,
    ) -> Result<Verdict, Rejection> {
        let RemoteKeys { refresh_interval, early_refresh_interval, .. } = self.settings;
        let longest = refresh_interval.saturating_add(OUTAGE_GRACE);
        let judge = |state: &State| Some(state.keys_within(longest, now)?.judge(token));

        let mut state = self.state.load_full();
        let mut verdict = judge(&state);
        let is_fresh = state.keys_within(refresh_interval, now).is_some();
        let is_known = matches!(verdict, Some(Verdict::Signed | Verdict::Forged));
        let rest = if verdict.is_some() { early_refresh_interval } else { COLD_RETRY_INTERVAL };
        let may_fetch = !state.failure.as_ref().is_some_and(|(_, at)| within(rest, *at, now));
        let may_hurry =
            !state.refreshed_early.is_some_and(|at| within(early_refresh_interval, at, now));

        if !is_fresh && is_known && state.failure.is_some() {
            // The issuer is known to be down, so no request that can be answered waits for it.
            if may_fetch && let Ok(turn) = self.turn.clone().try_lock_owned() {
                tokio::spawn(self.clone().refresh(turn, state.clone(), false, now));
            }
        } else if may_fetch && (!is_fresh || (!is_known && may_hurry)) {
            // In a task of its own, the fetch goes on if this request's client hangs up.
            let turn = self.turn.clone().lock_owned().await;
            let _ = tokio::spawn(self.clone().refresh(turn, state, is_fresh, now)).await;
            state = self.state.load_full();
            verdict = judge(&state);
        }

        match (verdict, &state.failure) {
            (Some(verdict @ (Verdict::Signed | Verdict::Forged)), _) | (Some(verdict), None) => {
                Ok(verdict)
            }
            // The key may be a new one that could not be fetched, so the host should try again.
            (_, failure) => Err(Rejection::KeysUnavailable {
                url: redact_url(&self.settings.url),
                cause: failure.as_ref().map_or("the fetch was cut short", |(why, _)| why).into(),
            }),
        }
    }

    /// Fetches the set, unless a fetch has ended since `seen` was read: one serves all who waited.
    async fn refresh(
        self: Arc<Self>,
        _turn: OwnedMutexGuard<()>,
        seen: Arc<State>,
        is_early: bool,
        now: UnixTime,
    ) {
        if !Arc::ptr_eq(&seen, &self.state.load()) {
            return;
        }
        let mut next = State::clone(&seen);
        if is_early {
            next.refreshed_early = Some(now);
        }
        let url = redact_url(&self.settings.url);
        match self.fetch().await {
            Ok(keys) => {
                if keys.is_empty() {
                    tracing::warn!(url, "the issuer publishes no key that can be used");
                }
                (next.keys, next.failure) = (Some((Arc::new(keys), now)), None);
            }
            Err(cause) => {
                tracing::warn!(url, cause, "cannot fetch the issuer's keys");
                next.failure = Some((cause, now));
            }
        }
        self.state.store(Arc::new(next));
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        // The second is what a Kubernetes API server serves.
        let accept = "application/json, application/jwk-set+json";
        let mut request = self.client.get(&self.settings.url).header("accept", accept);
        if let Some(path) = &self.settings.token_file {
            let token = FilePath::from(path.clone()).read_token();
            request = request.bearer(&token.map_err(|error| error.to_string())?);
        }
        let body = async {
            request.timeout(FETCH_TIMEOUT).send().await?.success()?.bytes(MAX_JWKS_BYTES).await
        };
        let body = body.await.map_err(|error| error.cause().to_owned())?;
        KeySet::parse(&body).map_err(|error| error.to_string())
    }
}

impl State {
    fn keys_within(&self, age: Duration, now: UnixTime) -> Option<&KeySet> {
        self.keys.as_ref().filter(|(_, at)| within(age, *at, now)).map(|(keys, _)| &**keys)
    }
}

/// Looks both ways, so that a clock set back cannot make old keys young for ever.
fn within(span: Duration, then: UnixTime, now: UnixTime) -> bool {
    now.as_secs().abs_diff(then.as_secs()) < span.as_secs()
}
