//! A bucket on the GCS server or on MinIO, behind a relay that sees and can hold each request.

use std::any::Any;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rivet_assets::store::{self, Content, Upload, no_progress};
use rivet_assets::{Credentials, SourceConfig};
use rivet_catalog::Digest;
use rivet_testkit::{GcsServer, Minio, TestFolder};

use crate::harness::Host;

type Variables = Vec<(&'static str, String)>;
/// Sees a request's first line, may sleep, and says whether the request goes on to the store.
type Gate = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub(super) struct Bucket {
    /// The store's URI.
    pub(super) uri: String,
    pub(super) endpoint: String,
    /// The environment in which an SDK finds credentials.
    pub(super) credentials: Variables,
    /// The same, for credentials that the store does not know.
    pub(super) strangers: Variables,
    /// The same, for a service that has to sign URLs.
    pub(super) signers: Variables,
    relay: Arc<Relay>,
    _service: Box<dyn Any>,
}

struct Relay {
    store: SocketAddr,
    requests: Mutex<Vec<String>>,
    gate: Mutex<Gate>,
}

impl Bucket {
    pub(super) fn gcs() -> Self {
        Self::on(GcsServer::start())
    }

    /// The service has no key: it is on a VM, and signs through IAM.
    pub(super) fn gcs_from_a_machine() -> Self {
        let server = GcsServer::start();
        Self { signers: server.machine_variables(), ..Self::on(server) }
    }

    fn on(server: GcsServer) -> Self {
        let keys = TestFolder::new();
        let key = |name, server: &GcsServer| {
            let path = keys.write(name, server.key_json());
            vec![("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap().to_owned())]
        };
        let (own, other) = (key("own.json", &server), key("other.json", &GcsServer::start()));
        let address = server.endpoint().trim_start_matches("http://").parse().unwrap();
        Self::new(format!("gs://{}/site", GcsServer::BUCKET), address, own, other, (server, keys))
    }

    pub(super) fn minio() -> Self {
        let minio = Minio::start();
        let key = |secret: &str| {
            vec![
                ("AWS_ACCESS_KEY_ID", Minio::KEY_ID.into()),
                ("AWS_SECRET_ACCESS_KEY", secret.into()),
            ]
        };
        let uri = format!("s3://{}/site", Minio::BUCKET);
        Self::new(uri, minio.address(), key(Minio::SECRET), key("another-password"), minio)
    }

    fn new(
        uri: String,
        store: SocketAddr,
        credentials: Variables,
        strangers: Variables,
        service: impl Any,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let gate = Mutex::new(Arc::new(|_: &str| true) as Gate);
        let relay = Arc::new(Relay { store, requests: Mutex::default(), gate });
        let weak = Arc::downgrade(&relay);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(relay) = weak.upgrade() else { return };
                thread::spawn(move || relay.serve(client));
            }
        });
        let signers = credentials.clone();
        Self { uri, endpoint, credentials, strangers, signers, relay, _service: Box::new(service) }
    }

    /// The `source` block of a server or a host.
    pub(super) fn source(&self) -> String {
        let Self { uri, endpoint, .. } = self;
        format!("source {{\n uri = \"{uri}\"\n endpoint = \"{endpoint}\"\n poll_secs = 1\n}}\n")
    }

    /// `rivet release` with these arguments, on this store, in the host's folder.
    pub(super) fn release(&self, host: &Host, arguments: &[&str]) -> Command {
        let mut command = host.rivet(&["release"]);
        command.args(arguments).args(["--endpoint", &self.endpoint]).env("RIVET_STORE", &self.uri);
        command.envs(self.credentials.clone());
        command
    }

    /// Writes any bytes under an asset's name.
    pub(super) fn replace_asset(&self, asset: Digest, bytes: &'static str) {
        let credentials = match &self.credentials[..] {
            [(_, id), (_, secret)] => {
                Credentials::AccessKey { id: id.into(), secret: secret.into() }
            }
            key => Credentials::ServiceAccountKey(std::fs::read_to_string(&key[0].1).unwrap()),
        };
        let endpoint = Some(self.endpoint.parse().unwrap());
        let config = SourceConfig { endpoint, ..SourceConfig::new(self.uri.parse().unwrap()) };
        let store = store::open(&config, &credentials).unwrap();
        let (key, content) = (format!("assets/{}", asset.hex()), Content::Bytes(bytes.into()));
        block_on(store.put(Upload { key, content }, &no_progress())).unwrap();
    }

    /// The first line of each request since the last call.
    pub(super) fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.relay.requests.lock().unwrap())
    }

    pub(super) fn gate(&self, gate: impl Fn(&str) -> bool + Send + Sync + 'static) {
        *self.relay.gate.lock().unwrap() = Arc::new(gate);
    }
}

impl Relay {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let mut store = TcpStream::connect(self.store)?;
        let (mut answers, mut asker) = (store.try_clone()?, client.try_clone()?);
        store.set_nodelay(true)?;
        client.set_nodelay(true)?;
        thread::spawn(move || {
            let _ = io::copy(&mut answers, &mut asker);
            asker.shutdown(Shutdown::Both)
        });
        let mut buffer = vec![0; 64 << 10];
        // A client sends its next request only after an answer, so each starts a read.
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let text = String::from_utf8_lossy(&buffer[..length]);
            if let Some((line, _)) = text.split_once(" HTTP/1.1\r\n") {
                self.requests.lock().unwrap().push(line.to_owned());
                let gate = self.gate.lock().unwrap().clone();
                if !gate(line) {
                    let _ = io::copy(&mut client, &mut io::sink());
                    break;
                }
            }
            store.write_all(&buffer[..length])?;
        }
        store.shutdown(Shutdown::Both)
    }
}

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
