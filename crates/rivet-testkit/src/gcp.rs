//! A Compute Engine VM, and a metadata server as strict as the one that Google documents.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use http::{HeaderValue, Method};
use serde_json::json;

use crate::{LoopbackServer, Request, Response, TestIssuer, TokenBuilder, respond};

const IDENTITY_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/identity";

/// A VM. The default is the one in the manual's examples.
#[derive(Clone, Debug)]
pub struct GcpInstance {
    /// The project's id.
    pub project_id: String,
    /// The zone.
    pub zone: String,
    /// The instance's id, in decimal.
    pub instance_id: String,
    /// The instance's name.
    pub instance_name: String,
    /// The attached service account.
    pub email: String,
}

impl Default for GcpInstance {
    fn default() -> Self {
        Self {
            project_id: "example-project".into(),
            zone: "us-central1-a".into(),
            instance_id: "1234567890123456789".into(),
            instance_name: "web-01".into(),
            email: "rivet-agent@example-project.iam.gserviceaccount.com".into(),
        }
    }
}

impl GcpInstance {
    /// Starts this VM's token as `format=full&licenses=TRUE` gives it.
    pub fn token(&self, google: &TestIssuer, audience: &str) -> TokenBuilder {
        let account_id = "109876543210987654321";
        let compute_engine = json!({
            "project_id": self.project_id,
            "project_number": 123_456_789_012_u64,
            "zone": self.zone,
            "instance_id": self.instance_id,
            "instance_name": self.instance_name,
            "instance_creation_timestamp": 1_700_000_000,
            "instance_confidentiality": 1,
            "license_id": ["1000001", "1000002"],
        });
        google
            .token()
            .without("jti")
            .audience(audience)
            .subject(account_id)
            .claim("azp", account_id)
            .claim("email", self.email.as_str())
            .claim("email_verified", true)
            .claim("google/compute_engine", compute_engine)
    }
}

/// One VM's metadata server, on loopback.
#[derive(Debug)]
pub struct GcpMetadataServer {
    server: LoopbackServer,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    failures: VecDeque<u16>,
    requests: usize,
    tokens: Vec<String>,
}

impl GcpMetadataServer {
    /// Serves this VM's tokens, signed by `google`.
    pub fn start(google: &TestIssuer, instance: GcpInstance) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (google, shared) = (google.clone(), state.clone());
        let server = LoopbackServer::http(move |request| {
            let mut state = shared.lock().expect("no holder panics");
            let mut response = state.answer(&request, &google, &instance);
            response.headers_mut().insert("metadata-flavor", HeaderValue::from_static("Google"));
            response
        });
        Self { server, state }
    }

    /// The value for `metadata_url`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Answers the next requests with these statuses, as a booting or throttled server does.
    pub fn fail_next(&self, statuses: &[u16]) {
        self.state().failures.extend(statuses);
    }

    /// How many requests have come, refused ones included.
    pub fn requests(&self) -> usize {
        self.state().requests
    }

    /// Every token handed out, oldest first.
    pub fn tokens(&self) -> Vec<String> {
        self.state().tokens.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl State {
    fn answer(&mut self, request: &Request, google: &TestIssuer, vm: &GcpInstance) -> Response {
        self.requests += 1;
        if let Some(status) = self.failures.pop_front() {
            return respond(status, "failing on purpose");
        }
        let headers = request.headers();
        if headers.get("metadata-flavor").is_none_or(|flavor| flavor != "Google") {
            return respond(403, "Missing Metadata-Flavor:Google header");
        }
        if headers.contains_key("x-forwarded-for") || request.uri().scheme().is_some() {
            return respond(403, "the request came through a proxy");
        }
        if request.method() != Method::GET {
            return respond(405, "method not allowed");
        }
        if request.uri().path() != IDENTITY_PATH {
            return respond(404, "not found");
        }

        let query = request.uri().query().unwrap_or_default();
        let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let Some(audience) = query.get("audience").filter(|audience| !audience.is_empty()) else {
            return respond(400, "non-empty audience parameter required");
        };
        let licenses = query.get("licenses").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let token = vm.token(google, audience);
        let token = match query.get("format").map_or("standard", AsRef::as_ref) {
            "full" if licenses => token,
            "full" => token.without("google/compute_engine/license_id"),
            "standard" => token.without("google").without("email").without("email_verified"),
            _ => return respond(400, "unknown format"),
        };
        let token = token.sign();
        self.tokens.push(token.clone());
        respond(200, token)
    }
}
