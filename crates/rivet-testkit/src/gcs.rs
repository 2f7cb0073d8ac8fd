//! A Cloud Storage server: the few JSON API calls that Rivet makes, and signed downloads.

mod json_api;
mod machine;
mod signed_url;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use josekit::jws::RS256;
use josekit::jws::alg::rsassa::{RsassaJwsSigner, RsassaJwsVerifier};
use serde_json::json;

use crate::{LoopbackServer, Request, Response};

const ACCOUNT: &str = "rivet@example-project.iam.gserviceaccount.com";

type Fault = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

/// One bucket, open to one service account and to the URLs that it signs.
pub struct GcsServer {
    server: LoopbackServer,
    state: Arc<Mutex<State>>,
    key: String,
}

struct State {
    /// The SDK leaves the port out of `Host` when it starts a resumable upload.
    endpoint: String,
    account: RsassaJwsVerifier,
    signer: RsassaJwsSigner,
    objects: BTreeMap<String, Object>,
    /// Resumable uploads under way: the request that began each, and its bytes so far.
    uploads: HashMap<String, (json_api::Write, Vec<u8>)>,
    generation: u64,
    skew: Duration,
    fault: Option<Fault>,
    requests: Vec<String>,
}

struct Object {
    bytes: Bytes,
    generation: u64,
    created: Timestamp,
}

impl GcsServer {
    /// The only bucket that exists.
    pub const BUCKET: &str = "example-rivet-config";

    /// Starts with an empty bucket and a new service account.
    pub fn start() -> Self {
        let pair = RS256.generate_key_pair(2048).expect("a key can be made");
        let key = json!({
            "type": "service_account",
            "project_id": "example-project",
            "client_email": ACCOUNT,
            "private_key_id": "key-1",
            "private_key": String::from_utf8(pair.to_pem_private_key()).expect("PEM is text"),
        });
        let state = Arc::new(Mutex::new(State {
            endpoint: String::new(),
            account: RS256.verifier_from_pem(pair.to_pem_public_key()).expect("the key is RSA"),
            signer: RS256.signer_from_pem(pair.to_pem_private_key()).expect("the key is RSA"),
            objects: BTreeMap::new(),
            uploads: HashMap::new(),
            generation: 1_700_000_000_000_000,
            skew: Duration::ZERO,
            fault: None,
            requests: Vec::new(),
        }));
        let shared = state.clone();
        let server = LoopbackServer::http(move |request| lock(&shared).answer(&request));
        lock(&state).endpoint = server.url();
        Self { server, state, key: key.to_string() }
    }

    /// The value for a store's `endpoint`.
    pub fn endpoint(&self) -> String {
        self.server.url()
    }

    /// The service account's key, as the JSON file that Google hands out.
    pub fn key_json(&self) -> &str {
        &self.key
    }

    /// The environment in which a program takes itself for a VM that runs as the service account.
    pub fn machine_variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("GCE_METADATA_HOST", self.server.address().to_string()),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS", self.endpoint()),
        ]
    }

    /// Moves the server's clock forward, so that signed URLs expire.
    pub fn advance(&self, time: Duration) {
        lock(&self.state).skew += time;
    }

    /// Lets `fault` answer any request in the server's place.
    pub fn intercept(&self, fault: impl FnMut(&Request) -> Option<Response> + Send + 'static) {
        lock(&self.state).fault = Some(Box::new(fault));
    }

    /// The method and target of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).requests)
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        self.requests.push(format!("{} {}", request.method(), request.uri()));
        if let Some(response) = self.fault.as_mut().and_then(|fault| fault(request)) {
            return response;
        }
        let path = request.uri().path();
        if path.starts_with("/storage/v1/") || path.starts_with("/upload/storage/v1/") {
            json_api::answer(self, request)
        } else if path.starts_with("/computeMetadata/v1/") {
            machine::metadata(self, request)
        } else if path.ends_with(":signBlob") {
            machine::sign_blob(self, request)
        } else {
            signed_url::answer(self, request)
        }
    }

    fn now(&self) -> Timestamp {
        Timestamp::now() + self.skew
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no request panicked")
}

fn query(request: &Request) -> BTreeMap<String, String> {
    let query = request.uri().query().unwrap_or_default();
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn decode(segment: &str) -> String {
    percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned()
}
