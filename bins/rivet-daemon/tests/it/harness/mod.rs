//! A deployment in a temporary folder, its running service, and hosts that call it.

mod host;
mod service;

use std::process::{Command, Output};

use rivet_assets::{Credentials, PublishOptions, Releases, Snapshot, SourceConfig, StoreUri};
use rivet_catalog::{Digest, FolderTree};
use rivet_testkit::{TestCa, TestFolder};

pub(crate) use host::{Host, Reply, Wire};
pub(crate) use service::{PATIENCE, Service};

pub(crate) const ROLE_OID: &str = "1.3.6.1.4.1.55555.1";

/// Admits every node of the test's CA to `production` and `staging`.
pub(crate) const MTLS: &str = r#"
authentication {
  type    = "mtls"
  ca_file = "node-ca.pem"
  trusted_extensions {
    role = "1.3.6.1.4.1.55555.1"
  }
}
allow "nodes" {
  principal_prefix = "mtls:uri:urn:rivet:node:"
  environments     = ["production", "staging"]
}
"#;

/// A site whose one output is all that the service verified.
pub(crate) const SHOW_TRUSTED: &str = r#"output "trusted" { value = trusted }"#;

pub(crate) fn rivet_server() -> Command {
    Command::new(env!("CARGO_BIN_EXE_rivet-server"))
}

pub(crate) struct Deployment {
    pub(crate) folder: TestFolder,
    pub(crate) server_ca: TestCa,
    pub(crate) node_ca: TestCa,
    pub(crate) source: SourceConfig,
    /// For a bucket.
    pub(crate) credentials: Credentials,
}

impl Deployment {
    /// With a folder store, mTLS and nothing published.
    pub(crate) fn new() -> Self {
        let folder = TestFolder::new();
        let (server_ca, node_ca) = (TestCa::new("Server CA"), TestCa::new("Node CA"));
        server_ca.server().issue().write(&folder, "server");
        folder.write("node-ca.pem", node_ca.pem());
        let store = StoreUri::folder(folder.folder("store"));
        let source = SourceConfig { poll_secs: 1, ..SourceConfig::new(store) };
        let deployment =
            Self { folder, server_ca, node_ca, source, credentials: Credentials::Ambient };
        deployment.configure(MTLS);
        deployment
    }

    /// With `main.hcl` live in `production`.
    pub(crate) async fn serving(main: &str) -> Self {
        let deployment = Self::new();
        deployment.publish("production", &[("main.hcl", main)]).await;
        deployment
    }

    /// Writes `server.hcl`: the listener, the source and TLS, followed by `rest`.
    pub(crate) fn configure(&self, rest: &str) {
        let uri = &self.source.uri;
        let endpoint =
            self.source.endpoint.as_ref().map(|url| format!("endpoint = {:?}", url.as_str()));
        let endpoint = endpoint.unwrap_or_default();
        let text = format!(
            r#"listen = "127.0.0.1:0"
source {{
  uri       = "{uri}"
  poll_secs = {poll_secs}
  {endpoint}
}}
tls {{
  cert_file = "server.pem"
  key_file  = "server-key.pem"
}}
{rest}
"#,
            poll_secs = self.source.poll_secs,
        );
        self.folder.write("server.hcl", text);
    }

    /// mTLS with these lines as the `limits` block.
    pub(crate) fn limit(&self, limits: &str) {
        self.configure(&format!("{MTLS}limits {{\n{limits}\n}}"));
    }

    pub(crate) async fn publish(&self, environment: &str, files: &[(&str, &str)]) -> Digest {
        let releases = Releases::open_with(&self.source, &self.credentials).unwrap();
        publish(&releases, environment, files).await
    }

    pub(crate) fn check(&self) -> Output {
        rivet_server()
            .args(["check", "--config"])
            .arg(self.folder.join("server.hcl"))
            .output()
            .unwrap()
    }

    pub(crate) fn start(&self) -> Service {
        let variables = match &self.credentials {
            Credentials::Ambient => vec![],
            Credentials::AccessKey { id, secret } => vec![
                ("AWS_ACCESS_KEY_ID", id.clone()),
                ("AWS_SECRET_ACCESS_KEY", secret.clone()),
                ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ],
            Credentials::ServiceAccountKey(json) => {
                let file = self.folder.write("service-account.json", json);
                vec![("GOOGLE_APPLICATION_CREDENTIALS", file.display().to_string())]
            }
        };
        Service::start(&self.folder, self.server_ca.pem(), &variables)
    }

    /// A host with a fresh certificate for `urn:rivet:node:NAME`.
    pub(crate) fn node(&self, service: &Service, name: &str) -> Host {
        service.host(Some(&self.node_ca.node(name).issue()))
    }
}

/// Uploads a site without checking it, and points `environment` at it.
pub(crate) async fn publish(
    releases: &Releases,
    environment: &str,
    files: &[(&str, &str)],
) -> Digest {
    let site = TestFolder::new();
    for (path, text) in files {
        site.write(path, text);
    }
    let snapshot = Snapshot::of(&FolderTree::open(site.path()).unwrap()).unwrap();
    let published = releases.publish(&snapshot, &PublishOptions::default()).await.unwrap();
    releases.promote(&environment.parse().unwrap(), published.digest).await.unwrap();
    published.digest
}
