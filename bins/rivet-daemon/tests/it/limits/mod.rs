//! The keys of `limits`, each met and passed, and that idle or greedy peers keep no one else out.

mod compiles;
mod connections;
mod http2;
mod kept;
mod shares;
mod sizes;

use std::ops::Deref;

use rivet_testkit::TestCertificate;
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;

use crate::harness::{Deployment, Host, Reply, Service, Wire};

const SITE: &str = r#"output "n" { value = length([for a in range(facts.n) : [for b in range(facts.n) : a + b]]) }"#;

/// What the service may use in any of these tests, unoptimized. It starts at about 60 MiB.
const MOST_CPU_SECS: u64 = 30;
const MOST_MEMORY_MIB: u64 = 192;

/// A service that is killed at its cap on CPU time, and fails the test if it passed that on memory.
struct Capped {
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
        let cap = Rlimit { current: Some(MOST_CPU_SECS), maximum: Some(MOST_CPU_SECS) };
        prlimit(Some(service.pid()), Resource::Cpu, cap).unwrap();
        Self { service, deployment }
    }

    /// The most memory that it has had resident.
    fn peak_mib(&self) -> u64 {
        let status = format!("/proc/{}/status", self.pid().as_raw_nonzero());
        let status = std::fs::read_to_string(status).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("it runs");
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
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

impl Drop for Capped {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let peak = self.peak_mib();
            assert!(peak < MOST_MEMORY_MIB, "the service took {peak} MiB");
        }
    }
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
