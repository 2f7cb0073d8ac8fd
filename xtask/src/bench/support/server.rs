//! A running `rivet-server` with default settings, which admits every node of its CA by mTLS.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rivet_testkit::{TestCa, TestFolder};
use serde_json::Value;

use super::load::Endpoint;
use super::measure::{Cost, Process, cost};
use crate::bench::Bench;
use crate::process::Run;

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The service, stopped on drop.
pub(crate) struct Server {
    child: Child,
    /// When its process was started.
    pub(crate) started: Instant,
    /// Its `/v1/compile`, as the node reaches it.
    pub(crate) compile: Endpoint,
    /// The node's configuration for `rivet run`.
    pub(crate) agent_config: PathBuf,
    /// It issued the service's certificate, and the service trusts it for nodes.
    pub(crate) ca: TestCa,
}

impl Server {
    /// Publishes `site` to a folder store and serves it, with all its files in `scratch`.
    pub(crate) fn start(bench: &Bench, scratch: &TestFolder, site: &Path) -> Result<Self> {
        Self::start_with(bench, scratch, site, "")
    }

    /// The same, with these blocks added to its configuration.
    pub(crate) fn start_with(
        bench: &Bench,
        scratch: &TestFolder,
        site: &Path,
        blocks: &str,
    ) -> Result<Self> {
        Self::publish(bench, scratch, site)?;
        Self::launch(bench, scratch, &format!("uri = \"{}\"", folder_store(scratch)), blocks, &[])
    }

    /// Publishes `site` to the folder store in `scratch`.
    pub(crate) fn publish(bench: &Bench, scratch: &TestFolder, site: &Path) -> Result<Cost> {
        let options = ["--store", &folder_store(scratch), "--environment", "production"];
        cost(bench.rivet().args(["release", "publish"]).arg(site).args(options))
    }

    /// Serves the store that the settings of a `source` block name, with these variables set.
    pub(crate) fn serve(
        bench: &Bench,
        scratch: &TestFolder,
        source: &str,
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        Self::launch(bench, scratch, source, "", variables)
    }

    fn launch(
        bench: &Bench,
        scratch: &TestFolder,
        source: &str,
        blocks: &str,
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        let ca = TestCa::new("Benchmark CA");
        let node = ca.node("bench").issue();
        scratch.write("ca.pem", ca.pem());
        scratch.write("node.pem", node.chain_pem());
        scratch.write("node-key.pem", node.key_pem());
        let server = ca.server().issue();
        scratch.write("server.pem", server.chain_pem());
        scratch.write("server-key.pem", server.key_pem());
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let url = format!("https://localhost:{}", address.port());
        let config =
            scratch.write("server.hcl", server_config(&address.to_string(), source) + blocks);
        scratch.folder("facts.d");

        let log = File::create(scratch.join("server.log"))?;
        let mut command = bench.rivet_server();
        command.arg("--config").arg(config).envs(variables.iter().copied()).stdin(Stdio::null());
        let mut server = Self {
            agent_config: scratch.write("agent.hcl", agent_config(&url)),
            compile: Endpoint {
                url: format!("{url}/v1/compile"),
                content_type: "application/json",
                ca: ca.pem().into(),
                certificate: node.chain_pem().into(),
                key: node.key_pem().into(),
            },
            ca,
            started: Instant::now(),
            child: command.stdout(log.try_clone()?).stderr(log).spawn()?,
        };
        while TcpStream::connect(address).is_err() {
            let alive =
                server.child.try_wait()?.is_none() && server.started.elapsed() < START_TIMEOUT;
            ensure!(alive, "rivet-server did not start:\n{}", scratch.read("server.log"));
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(server)
    }

    pub(crate) fn process(&self) -> Process {
        Process(self.child.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs `rivet release publish`, and returns the release's digest.
pub(crate) fn published(command: &mut Command) -> Result<String> {
    let report: Value = serde_json::from_str(&command.arg("--json").read()?)?;
    Ok(report["release"].as_str().context("no release was published")?.into())
}

fn folder_store(scratch: &TestFolder) -> String {
    format!("file://{}", scratch.folder("store").display())
}

fn server_config(listen: &str, source: &str) -> String {
    format!(
        r#"listen = "{listen}"
source {{
  {source}
}}
tls {{
  cert_file = "server.pem"
  key_file  = "server-key.pem"
}}
authentication {{
  type    = "mtls"
  ca_file = "ca.pem"
}}
allow "bench" {{
  principal_prefix = "mtls:uri:urn:rivet:node:"
  environments     = ["production"]
}}
"#
    )
}

fn agent_config(url: &str) -> String {
    format!(
        r#"environment = "production"
state_dir   = "state"
facts_dir   = "facts.d"
server {{
  url     = "{url}"
  ca_file = "ca.pem"
}}
authentication {{
  type      = "mtls"
  cert_file = "node.pem"
  key_file  = "node-key.pem"
}}
"#
    )
}
