//! The servers: two replicas, with PostgreSQL and MinIO each behind a proxy.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rivet_testkit::{Minio, Postgres, TestCa, TestFolder, manifest};
use serde_json::json;

use super::disk::Disk;
use super::replica::Replica;
use super::sandbox::Sandbox;
use super::site::{self, Version};
use super::transcript::Transcript;
use crate::harness::{Backends, Proxy, Run, Running, hermetic, wait_for};

const REPLICAS: usize = 2;
const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", Minio::KEY_ID), ("AWS_SECRET_ACCESS_KEY", Minio::SECRET)];

/// Certificates are so short-lived that hosts renew all the time. No report is deleted for room.
const CONFIG: &str = r#"
listen        = "127.0.0.1:0"
signed_assets = true
tls {
  cert_file = "server.pem"
  key_file  = "server-key.pem"
}
source {
  uri       = "@STORE@"
  endpoint  = "http://@ENDPOINT@"
  poll_secs = 1
}
state {
  uri = "@DATABASE@"
}
secrets {
  dir = "secrets"
}
attestation {
  manifests            = "manifests"
  ca_cert_file         = "ca.pem"
  ca_key_file          = "ca-key.pem"
  audience             = "rivet"
  certificate_ttl_secs = 14
}
allow "joined" {
  principal    = "attested:join"
  environments = ["production"]
  secrets      = ["password"]
}
limits {
  handshake_secs        = 5
  request_secs          = 5
  idle_secs             = 10
  reports_per_node      = 100000
  report_bytes_per_node = 2000000000
}
"#;

/// Whoever strikes a server holds its lock until it is well again.
pub(super) struct Cluster {
    pub(super) replicas: Vec<Mutex<Replica>>,
    pub(super) backends: Backends,
    pub(super) database: Mutex<Postgres>,
    pub(super) database_disk: Disk,
    pub(super) database_link: Proxy,
    pub(super) store: Mutex<Minio>,
    pub(super) store_link: Proxy,
    pub(super) server_ca: TestCa,
    pub(super) transcript: Transcript,
    store_address: SocketAddr,
    last_version: AtomicU64,
    binaries: PathBuf,
    folder: TestFolder,
    _database_folder: TestFolder,
}

/// The publishing of the site's next version, with a link to the store that is its alone.
pub(super) struct Publisher<'a> {
    pub(super) version: Version,
    pub(super) link: Proxy,
    site: TestFolder,
    cluster: &'a Cluster,
}

impl Cluster {
    /// Starts them from the `rivet` and `rivet-server` in this folder, with a first release.
    pub(super) fn start(sandbox: &Sandbox, binaries: PathBuf) -> Self {
        let (folder, database_folder) = (TestFolder::new(), TestFolder::new());
        let database_disk = Disk::mount(sandbox, database_folder.path());
        let (database, store) = (Postgres::start_in(database_folder.path()), Minio::start());
        let database_address = SocketAddr::from((Ipv4Addr::LOCALHOST, database.port()));
        let (database_link, store_link) = (Proxy::to(database_address), Proxy::to(store.address()));

        let server_ca = TestCa::new("Server CA");
        server_ca.server().issue().write(&folder, "server");
        TestCa::new("Attestation CA").certificate().write(&folder, "ca");
        let verifier = manifest("Verifier", "join", &json!({"joinToken": {}}));
        folder.write("manifests/join.yaml", verifier);
        folder.write("secrets/production/password", site::SECRET);
        let [direct, proxied] = [database_address, database_link.address()].map(|a| a.to_string());
        let config = CONFIG
            .replace("@STORE@", &store_uri())
            .replace("@ENDPOINT@", &store_link.address().to_string())
            .replace("@DATABASE@", &database.uri().replace(&direct, &proxied));
        folder.write("server.hcl", config);

        let mut cluster = Self {
            replicas: Vec::new(),
            backends: Backends::default(),
            database: Mutex::new(database),
            database_disk,
            database_link,
            store_address: store.address(),
            store: Mutex::new(store),
            store_link,
            server_ca,
            transcript: Transcript::new(sandbox),
            last_version: AtomicU64::new(0),
            binaries,
            folder,
            _database_folder: database_folder,
        };
        cluster.publisher().publish().expect("the first release is published");
        for number in 0..REPLICAS {
            let (backends, transcript) = (cluster.backends.clone(), cluster.transcript.clone());
            let replica = Replica::start(number, cluster.server(&[]), backends, transcript);
            cluster.replicas.push(Mutex::new(replica));
        }
        cluster
    }

    /// `rivet`, with no credentials for the store.
    pub(super) fn rivet(&self) -> Command {
        hermetic(self.binaries.join("rivet"))
    }

    /// A join token that enrols only one host, under this ID.
    pub(super) fn token(&self, id: &str) -> String {
        wait_for("a token is made", || {
            let ran = self.server(&["token", "create", "--ttl=1d", "--workload-id", id]).ran();
            self.transcript.add("operator", &ran.stderr);
            (ran.code == Some(0)).then(|| ran.stdout.trim().to_owned())
        })
    }

    /// False also if the database cannot be asked just now.
    pub(super) fn has_enrolled(&self, node: &str) -> bool {
        let sql = format!("SELECT name FROM attested_nodes WHERE name = '{node}'");
        self.database.try_lock().is_ok_and(|database| database.sql(&sql) == node)
    }

    pub(super) fn publisher(&self) -> Publisher<'_> {
        let version = self.last_version.fetch_add(1, Ordering::Relaxed) + 1;
        let (site, link) = (site::write(version), Proxy::to(self.store_address));
        Publisher { version, link, site, cluster: self }
    }

    fn server(&self, arguments: &[&str]) -> Command {
        let mut command = hermetic(self.binaries.join("rivet-server"));
        command.envs(KEYS).args(arguments).arg("--config").arg(self.folder.join("server.hcl"));
        command
    }
}

impl Publisher<'_> {
    /// The release's digest, if it went well.
    pub(super) fn publish(&self) -> Option<String> {
        self.finish(self.start())
    }

    pub(super) fn start(&self) -> Running {
        let mut command = self.cluster.rivet();
        command.envs(KEYS).args(["release", "publish", "--json", "--environment=production"]);
        let endpoint = format!("http://{}", self.link.address());
        command.args(["--store", &store_uri(), "--endpoint", &endpoint]);
        command.arg(self.site.path()).start()
    }

    pub(super) fn finish(&self, process: Running) -> Option<String> {
        let ran = process.wait();
        self.cluster.transcript.add("publisher", &ran.both());
        (ran.code == Some(0)).then(|| ran.json()["release"].as_str().unwrap().to_owned())
    }
}

fn store_uri() -> String {
    format!("s3://{}/site", Minio::BUCKET)
}
