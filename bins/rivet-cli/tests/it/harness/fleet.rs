//! A real `rivet-server`, with a PKI and a folder store of its own.

use std::path::Path;
use std::process::Command;

use rivet_testkit::{Caps, TestCa, TestCertificate, TestFolder, binary};
use serde_json::Value;

use super::{Host, Proxy, Run, Running, rivet, wait_until};

/// Admits every node of the fleet's CA to `production` and `staging`.
pub(crate) const MTLS: &str = r#"
authentication {
  type    = "mtls"
  ca_file = "node-ca.pem"
}
allow "fleet" {
  principal_prefix = "mtls:uri:urn:rivet:node:"
  environments     = ["production", "staging"]
}
"#;

pub(crate) struct Fleet {
    /// Holds `server.hcl` and `store/`.
    pub(crate) folder: TestFolder,
    pub(crate) node_ca: TestCa,
    server_ca: TestCa,
    server: Option<Running>,
    url: String,
}

impl Fleet {
    /// A fleet whose hosts have client certificates.
    pub(crate) fn start() -> Self {
        Self::start_with(MTLS)
    }

    /// A fleet whose `server.hcl` has these blocks besides `listen` and `tls`. Without a `source`
    /// block, it serves the folder store.
    pub(crate) fn start_with(blocks: &str) -> Self {
        Self::start_in(&[], blocks)
    }

    /// The same, with these variables in the server's environment.
    pub(crate) fn start_in(variables: &[(&str, String)], blocks: &str) -> Self {
        Self::launch(variables, blocks, None)
    }

    /// A fleet whose server approves the plugins of this lock file.
    pub(crate) fn start_approving(lock: &Path) -> Self {
        Self::launch(&[], MTLS, Some(lock))
    }

    fn launch(variables: &[(&str, String)], blocks: &str, lock: Option<&Path>) -> Self {
        let folder = TestFolder::new();
        let (server_ca, node_ca) = (TestCa::new("Server CA"), TestCa::new("Node CA"));
        server_ca.server().issue().write(&folder, "server");
        folder.write("node-ca.pem", node_ca.pem());
        folder.folder("store");
        let mut fleet = Self { folder, node_ca, server_ca, server: None, url: String::new() };

        let mut config = format!(
            "listen = \"127.0.0.1:0\"\n\
             tls {{\n cert_file = \"server.pem\"\n key_file = \"server-key.pem\"\n}}\n{blocks}\n"
        );
        if !blocks.contains("source {") {
            config += &format!("source {{\n uri = \"{}\"\n poll_secs = 1\n}}\n", fleet.store());
        }
        let mut server = Command::new(binary("rivet-server"));
        server.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").envs(variables.to_vec());
        server
            .args(["--log-format", "json", "--config"])
            .arg(fleet.folder.write("server.hcl", config));
        server.args(lock.iter().flat_map(|lock| [Path::new("--plugin-lock"), lock]));
        fleet.server = Some(server.start());
        wait_until("the server listens", || {
            let log = fleet.log();
            assert!(!log.starts_with("error"), "{log}");
            fleet.logged("message", "listening").is_some()
        });
        let listening = fleet.logged("message", "listening").unwrap();
        fleet.url = format!("https://{}", listening["address"].as_str().unwrap());
        fleet
    }

    /// The URI of the folder store.
    pub(crate) fn store(&self) -> String {
        format!("file://{}", self.folder.join("store").display())
    }

    /// Publishes the host's site, and returns the release's digest once the server has it.
    pub(crate) fn publish(&self, host: &Host, environment: &str) -> String {
        let release = Self::publish_to(&self.store(), &host.join("site"), environment);
        wait_until("the server loads the release", || self.logged("release", &release).is_some());
        release
    }

    /// Publishes a site to any store, and returns the release's digest.
    pub(crate) fn publish_to(store: &str, site: &Path, environment: &str) -> String {
        let options = ["--store", store, "--environment", environment, "--json"];
        let ran = rivet().args(["release", "publish"]).arg(site).args(options).ran().succeeds();
        ran.json()["release"].as_str().unwrap().to_owned()
    }

    /// Gives the host a certificate for `urn:rivet:node:NAME`, and points it at the server.
    pub(crate) fn enroll(&self, host: &Host, name: &str) {
        self.enroll_with(host, &self.node_ca.node(name).issue());
    }

    pub(crate) fn enroll_with(&self, host: &Host, certificate: &TestCertificate) {
        certificate.write(host, "node");
        self.connect(
            host,
            "type = \"mtls\"\ncert_file = \"node.pem\"\nkey_file = \"node-key.pem\"",
        );
    }

    /// Points the host at the server, with this body for its `authentication` block.
    pub(crate) fn connect(&self, host: &Host, authentication: &str) {
        configure(host, &self.url, &self.server_ca, authentication);
    }

    /// Has a host that is connected reach the server through a new proxy.
    pub(crate) fn interpose(&self, host: &Host) -> Proxy {
        let address = self.url.trim_start_matches("https://");
        let proxy = Proxy::to(address.parse().unwrap());
        let config = host.read("agent.hcl").replace(address, &proxy.address().to_string());
        host.write("agent.hcl", config);
        proxy
    }

    pub(crate) fn log(&self) -> String {
        self.server.as_ref().expect("the server is running").stderr()
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Has the server read its configuration again, and waits until it has.
    pub(crate) fn reload(&self) {
        let reloads = || self.log().matches("reloaded the configuration").count();
        let before = reloads();
        self.server.as_ref().expect("the server is running").signal(rustix::process::Signal::HUP);
        wait_until("the server reloads", || reloads() > before);
    }

    /// Caps the server's time and memory.
    pub(crate) fn cap(&self) -> Caps {
        Caps::on(self.server.as_ref().expect("the server is running").pid())
    }

    /// Kills the server.
    pub(crate) fn stop(&mut self) {
        self.server = None;
    }

    /// The first line of the log in which `field` is `value`.
    pub(crate) fn logged(&self, field: &str, value: &str) -> Option<Value> {
        let log = self.log();
        log.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .find(|it: &Value| it[field] == value)
    }
}

pub(super) fn configure(host: &Host, url: &str, ca: &TestCa, authentication: &str) {
    host.write("server-ca.pem", ca.pem());
    host.configure(&format!(
        "server {{\n url = \"{url}\"\n ca_file = \"server-ca.pem\"\n}}\n\
         authentication {{\n{authentication}\n}}"
    ));
}
