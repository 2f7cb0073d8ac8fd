//! The keys of `limits`, each met and passed, and that idle or greedy peers keep no one else out.

mod compiles;
mod connections;
mod credentials;
mod http2;
mod kept;
mod releases;
mod shares;
mod sizes;

use std::ops::Deref;

use rivet_testkit::{Caps, TestCertificate};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Deployment, Host, MTLS, Reply, Service, Wire};

const SITE: &str = r#"output "n" { value = length([for a in range(facts.n) : [for b in range(facts.n) : a + b]]) }"#;

/// A service under [`Caps`].
struct Capped {
    caps: Caps,
    service: Service,
    deployment: Deployment,
}

impl Capped {
    /// Serves [`SITE`] with these lines as the `limits` block.
    async fn start(limits: &str) -> Self {
        let deployment = Deployment::serving(SITE).await;
        deployment.limit(limits);
        Self::of(deployment)
    }

    fn of(deployment: Deployment) -> Self {
        let service = deployment.start();
        Self { caps: Caps::on(service.pid()), service, deployment }
    }

    /// Checks its memory for the last time, and tells it to stop.
    fn stopping(self) -> (Service, Deployment) {
        drop(self.caps);
        self.service.signal(Signal::TERM);
        (self.service, self.deployment)
    }

    fn certificate(&self, name: &str) -> TestCertificate {
        self.deployment.node_ca.node(name).issue()
    }

    fn node(&self, name: &str) -> Host {
        self.deployment.node(self, name)
    }

    fn node_over_http2(&self, name: &str) -> Host {
        let node = self.certificate(name);
        let client = rivet_http::Client::builder().ca_bundle(self.deployment.server_ca.pem());
        Host::new(self, client.http2().identity(node.chain_pem(), node.key_pem()))
    }

    fn wire(&self, name: &str) -> Wire {
        Wire::open(self, self.deployment.server_ca.client_config(Some(&self.certificate(name))))
    }

    /// Asserts that a node which has asked for nothing yet gets its catalog.
    async fn serves_another_node(&self) {
        assert_eq!(self.node("modest").compile_with(json!({"n": 2})).await.output("n"), 2);
    }
}

impl Deref for Capped {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}

/// A deployment of [`SITE`] with a registry, and these lines as the `limits` block.
async fn with_registry(limits: &str) -> Deployment {
    let deployment = Deployment::serving(SITE).await;
    let state = "state {\n uri = \"sqlite:registry.db\"\n}";
    deployment.configure(&format!("{MTLS}{state}\nlimits {{\n{limits}\n}}"));
    deployment
}

/// Keeps the service from writing to its registry, until this is dropped.
fn lock_registry(deployment: &Deployment) -> rusqlite::Connection {
    let other_writer = rusqlite::Connection::open(deployment.folder.join("registry.db")).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    other_writer
}

/// A sound compile request, padded with spaces to at least `bytes`.
fn request_of(bytes: usize) -> String {
    padded(json!({"environment": "production", "facts": {"n": 1}}), bytes)
}

fn padded(body: serde_json::Value, bytes: usize) -> String {
    let body = body.to_string();
    let spaces = " ".repeat(bytes.saturating_sub(body.len()));
    body + &spaces
}

/// Asserts that `reply` is that refusal, and names the limit.
#[track_caller]
fn assert_over(reply: &Reply, status: u16, code: &str, key: &str) {
    let message = reply.refused(status, code);
    assert!(message.contains(&format!("`limits.{key}`")), "{message}");
    if status == 503 {
        assert_eq!(reply.header("retry-after"), "1");
    }
}
