//! The operator's view of a fleet: reports, revocation, previews and replicas.

mod full;
mod preview;
mod reports;
mod revocation;
mod tokens;

use std::process::Command;

use rivet_testkit::{TestCa, TestFolder, binary};
use serde_json::Value;

use crate::harness::{Fleet, Host, MTLS, Run, wait_until};

const AUDIENCE: &str = "https://rivet.example.com";
const SQLITE: &str = "state {\n uri = \"sqlite:registry.db\"\n}\n";

/// A fleet of mTLS hosts with an embedded registry, and these blocks besides.
fn recording(blocks: &str) -> Fleet {
    Fleet::start_with(&format!("{MTLS}{SQLITE}{blocks}"))
}

/// `rivet-server` with these words and the fleet's configuration.
fn operator(fleet: &Fleet, words: &str) -> Command {
    let mut command = Command::new(binary("rivet-server"));
    command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").args(words.split_whitespace());
    command.arg("--config").arg(fleet.folder.join("server.hcl"));
    command
}

fn show(fleet: &Fleet, node: &str) -> Value {
    operator(fleet, &format!("node show {node} --json")).ran().succeeds().json()
}

fn nodes(fleet: &Fleet, options: &str) -> Vec<Value> {
    let listing = operator(fleet, &format!("node list --json {options}")).ran().succeeds().json();
    listing["nodes"].as_array().unwrap().clone()
}

/// The last part of the name of each node that `node list` gives with these options.
fn listed(fleet: &Fleet, options: &str) -> Vec<String> {
    let last = |node: &Value| node["name"].as_str().unwrap().rsplit(':').next().unwrap().to_owned();
    nodes(fleet, options).iter().map(last).collect()
}

/// Check-ins are written a moment after they are answered.
fn wait_for_check_ins(fleet: &Fleet, release: &str, count: usize) {
    wait_until("check-ins are recorded", || {
        nodes(fleet, &format!("--release {release}")).len() == count
    });
}

/// A host whose facts `root` and `role` are its managed folder and this role.
fn host_with_role(role: &str) -> Host {
    let host = Host::with_site("");
    let root = host.join("root");
    host.write("facts.d/root.json", serde_json::json!({"root": root}).to_string());
    host.write("facts.d/role.json", serde_json::json!({"role": role}).to_string());
    host
}

fn member(fleet: &Fleet, name: &str, role: &str) -> Host {
    let host = host_with_role(role);
    fleet.enroll(&host, name);
    host
}

/// The files of a service that has one join-token verifier, `join`.
struct Joining(TestFolder);

impl Joining {
    fn new() -> Self {
        let folder = TestFolder::new();
        TestCa::new("Attestation CA").certificate().write(&folder, "ca");
        let manifest = "apiVersion: auth.riptides.io/v1alpha1\nkind: Verifier\n\
            metadata: {name: join}\nspec: {joinToken: {}}\n";
        folder.write("manifests/join.yaml", manifest);
        Self(folder)
    }

    /// The `attestation` block, and a rule that admits its nodes.
    fn blocks(&self) -> String {
        let [manifests, cert, key] =
            ["manifests", "ca.pem", "ca-key.pem"].map(|it| self.0.join(it));
        format!(
            "attestation {{\n manifests = {manifests:?}\n ca_cert_file = {cert:?}\n\
             ca_key_file = {key:?}\n audience = {AUDIENCE:?}\n}}\n\
             allow \"joined\" {{\n principal = \"attested:join\"\n environments = [\"production\"]\n}}\n"
        )
    }
}

/// A new host that has nothing but this token.
fn joiner(fleet: &Fleet, token: &str, role: &str) -> Host {
    let host = host_with_role(role);
    host.write("token", token);
    fleet.connect(&host, "verifier = \"join\"\ntype = \"join_token\"\ntoken_file = \"token\"");
    reconfigure(&host, "authentication {", "attestation {");
    host
}

fn reconfigure(host: &Host, old: &str, new: &str) {
    let config = host.read("agent.hcl");
    assert!(config.contains(old), "{config}");
    host.write("agent.hcl", config.replace(old, new));
}
