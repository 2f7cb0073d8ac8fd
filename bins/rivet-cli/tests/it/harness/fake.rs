//! A service whose every answer the test chooses.

use std::sync::{Arc, Mutex};

use rivet_testkit::{LoopbackServer, Request, Response, TestCa, respond};
use serde_json::{Value, json};

use super::{Host, Run, fleet};

pub(crate) struct FakeService {
    server: LoopbackServer,
    paths: Arc<Mutex<Vec<String>>>,
}

impl FakeService {
    /// The bearer token that the host is given.
    pub(crate) const TOKEN: &str = "the-hosts-token";
    /// The ticket in every [`catalog_answer`].
    pub(crate) const TICKET: &str = "the-catalogs-ticket";

    /// Starts the service and points `host` at it. `answer` gets each request, and how many came
    /// for the same path before it.
    pub(crate) fn start(
        host: &Host,
        answer: impl Fn(&Request, usize) -> Response + Send + Sync + 'static,
    ) -> Self {
        let (ca, paths) = (TestCa::new("Server CA"), Arc::new(Mutex::new(Vec::new())));
        let seen = Arc::clone(&paths);
        let server = LoopbackServer::https(&ca.server().issue(), move |request| {
            let path = request.uri().path();
            let earlier = {
                let mut seen = seen.lock().unwrap();
                seen.push(path.to_owned());
                seen.iter().filter(|other| *other == path).count() - 1
            };
            answer(&request, earlier)
        });
        host.write("token", Self::TOKEN);
        fleet::configure(host, &server.url(), &ca, "type = \"oidc\"\ntoken_file = \"token\"");
        Self { server, paths }
    }

    pub(crate) fn url(&self) -> String {
        self.server.url()
    }

    /// How many requests came for a path that starts so.
    pub(crate) fn requests(&self, prefix: &str) -> usize {
        self.paths.lock().unwrap().iter().filter(|path| path.starts_with(prefix)).count()
    }
}

/// A sound answer with the catalog of the host's site and these `assets`.
pub(crate) fn catalog_answer(host: &Host, assets: Value) -> String {
    let compile = ["compile", "site", "--facts-dir", "facts.d", "--json", "--show-sensitive"];
    let catalog = host.rivet(&compile).ran().succeeds().json();
    let release = format!("sha256:{}", "1".repeat(64));
    json!({"catalog": catalog, "release": release, "assets": assets, "ticket": FakeService::TICKET})
        .to_string()
}

/// An error in the protocol's form.
pub(crate) fn refusal(status: u16, code: &str) -> Response {
    let error = json!({"code": code, "message": format!("it is {code}"), "request_id": "r-1"});
    respond(status, json!({ "error": error }).to_string())
}
