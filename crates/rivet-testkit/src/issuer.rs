//! A token issuer that publishes its keys over HTTPS.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use josekit::jws::{ES256, JwsSigner, RS256};
use rustls::pki_types::UnixTime;
use serde_json::{Value, json};

use crate::{LoopbackServer, Response, TestCa, TestFolder, respond};

/// An issuer of RS256 tokens, with its JWKS on loopback. Clones are the same issuer.
#[derive(Clone, Debug)]
pub struct TestIssuer {
    issuer: String,
    ca_pem: String,
    state: Arc<Mutex<State>>,
    server: Arc<LoopbackServer>,
}

#[derive(Debug)]
struct State {
    /// The published keys. The last one signs.
    keys: Vec<Key>,
    replacement: Option<(u16, String)>,
    fetches: usize,
}

#[derive(Clone, Debug)]
struct Key {
    public: Value,
    signer: Arc<dyn JwsSigner>,
}

impl TestIssuer {
    /// The `iss` of [`TestIssuer::new`].
    pub const ISSUER: &str = "https://identity.example.com";
    /// The `aud` of a token that is given no other.
    pub const AUDIENCE: &str = "rivet";
    /// The `sub` of a token that is given no other.
    pub const SUBJECT: &str = "rivet-agent";

    /// An issuer named [`TestIssuer::ISSUER`].
    pub fn new() -> Self {
        Self::named(Self::ISSUER)
    }

    /// An issuer that stands in for Google.
    pub fn google() -> Self {
        Self::named("https://accounts.google.com")
    }

    /// An issuer whose tokens carry this `iss`.
    pub fn named(issuer: &str) -> Self {
        let state = State { keys: vec![Key::rsa()], replacement: None, fetches: 0 };
        let state = Arc::new(Mutex::new(state));
        let ca = TestCa::new("Test Issuer CA");
        let server = LoopbackServer::https(&ca.server().issue(), {
            let state = state.clone();
            move |request| match request.uri().path() {
                "/jwks.json" => state.lock().expect("no holder panics").serve(),
                _ => respond(404, "not found"),
            }
        });
        Self { issuer: issuer.into(), ca_pem: ca.pem().into(), state, server: Arc::new(server) }
    }

    /// The `iss` of this issuer's tokens.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The value for `jwks_url`.
    pub fn jwks_url(&self) -> String {
        format!("{}/jwks.json", self.server.url())
    }

    /// The content for `jwks_ca_file`.
    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    /// The server's `authentication` block for this issuer's OIDC tokens. Its CA goes in `folder`.
    pub fn oidc_block(&self, folder: &TestFolder) -> String {
        let (issuer, audience) = (&self.issuer, Self::AUDIENCE);
        let keys = self.key_settings(folder);
        format!(
            "authentication {{\n  type = \"oidc\"\n  issuer = {issuer:?}\n  audience = {audience:?}\n{keys}}}\n"
        )
    }

    /// The server's `authentication` block for VMs of `example-project`, with this as Google.
    pub fn gcp_block(&self, folder: &TestFolder, audience: &str) -> String {
        let keys = self.key_settings(folder);
        format!(
            "authentication {{\n  type = \"gcp\"\n  audience = {audience:?}\n  projects = [\"example-project\"]\n{keys}}}\n"
        )
    }

    /// The lines of a block that set `jwks_url` and `jwks_ca_file`. The CA goes in `folder`.
    pub fn key_settings(&self, folder: &TestFolder) -> String {
        let ca = folder.write(format!("issuer-{}.pem", self.server.address().port()), &self.ca_pem);
        format!("  jwks_url = {:?}\n  jwks_ca_file = {ca:?}\n", self.jwks_url())
    }

    /// The published key set.
    pub fn jwks(&self) -> Value {
        self.state().jwks()
    }

    /// How often the key set has been asked for.
    pub fn fetches(&self) -> usize {
        self.state().fetches
    }

    /// Publishes a new RSA key beside the old ones, and signs with it from now on.
    pub fn rotate(&self) {
        self.state().keys.push(Key::rsa());
    }

    /// Publishes a new P-256 key beside the old ones, and signs ES256 from now on.
    pub fn rotate_to_es256(&self) {
        self.state().keys.push(Key::p256());
    }

    /// Stops publishing every key but the one that signs.
    pub fn retire_old_keys(&self) {
        let keys = &mut self.state().keys;
        keys.drain(..keys.len() - 1);
    }

    /// Answers this in place of the key set, until [`TestIssuer::recover`].
    pub fn answer_with(&self, status: u16, body: impl Into<String>) {
        self.state().replacement = Some((status, body.into()));
    }

    /// Serves the key set again.
    pub fn recover(&self) {
        self.state().replacement = None;
    }

    /// Starts a token that is issued now and valid for an hour. No two are the same.
    pub fn token(&self) -> TokenBuilder {
        let key = self.state().keys.last().expect("an issuer has a key").clone();
        let builder = TokenBuilder {
            header: json!({"alg": key.public["alg"], "kid": key.public["kid"], "typ": "JWT"}),
            claims: json!({
                "iss": self.issuer,
                "aud": Self::AUDIENCE,
                "sub": Self::SUBJECT,
                "jti": unique("token"),
            }),
            signer: key.signer,
        };
        builder.issued_at(UnixTime::now())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl Default for TestIssuer {
    fn default() -> Self {
        Self::new()
    }
}

/// A token that is valid until a test spoils it.
#[derive(Clone, Debug)]
#[must_use]
pub struct TokenBuilder {
    header: Value,
    claims: Value,
    signer: Arc<dyn JwsSigner>,
}

impl TokenBuilder {
    /// Sets `aud`.
    pub fn audience(self, audience: &str) -> Self {
        self.claim("aud", audience)
    }

    /// Sets `sub`.
    pub fn subject(self, subject: &str) -> Self {
        self.claim("sub", subject)
    }

    /// Sets `iat`, and `exp` an hour later.
    pub fn issued_at(self, time: UnixTime) -> Self {
        self.claim("iat", time.as_secs()).lifetime(crate::HOUR)
    }

    /// Sets `exp` this long after `iat`.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        let issued_at = self.claims["iat"].as_u64().expect("`iat` is a whole number");
        self.claim("exp", issued_at + lifetime.as_secs())
    }

    /// Sets a claim. Slashes lead into objects: `google/compute_engine/zone`.
    pub fn claim(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').fold(&mut self.claims, |parent, name| &mut parent[name]) = value.into();
        self
    }

    /// Removes a claim, named as for [`TokenBuilder::claim`].
    pub fn without(mut self, path: &str) -> Self {
        let path = format!("/{path}");
        let (parent, name) = path.rsplit_once('/').expect("the path starts with a slash");
        let parent = self.claims.pointer_mut(parent).and_then(Value::as_object_mut);
        parent.and_then(|parent| parent.remove(name)).expect("the token has the claim");
        self
    }

    /// Sets a header field, or removes it when the value is null. The signing key stays.
    pub fn header(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.header[name] = value.into();
        self.header.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
        self
    }

    /// Signs with another issuer's key, leaving the header as it is.
    pub fn signed_by(self, other: &TestIssuer) -> Self {
        Self { signer: other.token().signer, ..self }
    }

    /// The token in compact form.
    pub fn sign(&self) -> String {
        let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
        let message = format!("{}.{}", encode(&self.header), encode(&self.claims));
        let signature = self.signer.sign(message.as_bytes()).expect("the key can sign");
        format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}

impl State {
    fn jwks(&self) -> Value {
        json!({"keys": self.keys.iter().map(|key| &key.public).collect::<Vec<_>>()})
    }

    fn serve(&mut self) -> Response {
        self.fetches += 1;
        let (status, body) =
            self.replacement.clone().unwrap_or_else(|| (200, self.jwks().to_string()));
        respond(status, body)
    }
}

impl Key {
    fn rsa() -> Self {
        let pair = RS256.generate_key_pair(2048).expect("a key can be generated");
        let signer = RS256.signer_from_der(pair.to_der_private_key()).expect("the key is RSA");
        Self::new(&pair.to_jwk_public_key(), Arc::new(signer))
    }

    fn p256() -> Self {
        let pair = ES256.generate_key_pair().expect("a key can be generated");
        let signer = ES256.signer_from_der(pair.to_der_private_key()).expect("the key is P-256");
        Self::new(&pair.to_jwk_public_key(), Arc::new(signer))
    }

    fn new(jwk: &josekit::jwk::Jwk, signer: Arc<dyn JwsSigner>) -> Self {
        let mut public = Value::Object(jwk.as_ref().clone());
        public["kid"] = unique("key").into();
        public["alg"] = signer.algorithm().name().into();
        public["use"] = "sig".into();
        Self { public, signer }
    }
}

fn unique(kind: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{kind}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
