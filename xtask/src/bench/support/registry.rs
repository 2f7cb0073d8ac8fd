//! A service that has a registry, and many hosts that call it at once.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rivet_http::{Bytes, Client, Request};
use rivet_protocol::COMPILE_PATH;
use rivet_registry::{Registry, StateConfig};
use rivet_testkit::{Postgres, TestCertificate, TestFolder};
use tokio::runtime::Runtime;

use super::fleet::Fleet;
use super::server::Server;
use crate::bench::Bench;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    pub(crate) const BOTH: [Self; 2] = [Self::Sqlite, Self::Postgres];

    pub(crate) fn name(self) -> String {
        match self {
            Self::Sqlite => "SQLite".into(),
            Self::Postgres => "PostgreSQL".into(),
        }
    }
}

/// A service that admits any node of its CA, with its database.
pub(crate) struct Deployment {
    pub(crate) server: Server,
    /// The registry's.
    uri: String,
    pub(crate) scratch: TestFolder,
    _postgres: Option<Postgres>,
}

impl Deployment {
    /// Serves the fleet site, with these blocks added to the configuration in `scratch`.
    pub(crate) fn start(
        bench: &Bench,
        scratch: TestFolder,
        kind: (Database, Fleet),
        blocks: &str,
    ) -> Result<Self> {
        Self::start_at(bench, scratch, kind, "/srv/fleet".as_ref(), blocks)
    }

    /// The same, for hosts that build their tree under `root`.
    pub(crate) fn start_at(
        bench: &Bench,
        scratch: TestFolder,
        (database, fleet): (Database, Fleet),
        root: &Path,
        blocks: &str,
    ) -> Result<Self> {
        let postgres = matches!(database, Database::Postgres).then(Postgres::start);
        let file = || format!("sqlite:{}", scratch.join("registry.db").display());
        let uri = postgres.as_ref().map_or_else(file, Postgres::uri);
        let blocks = format!("{blocks}state {{\n uri = {uri:?}\n}}\n");
        let site = fleet.site(&scratch, root)?;
        let server = Server::start_with(bench, &scratch, &site, &blocks)?;
        Ok(Self { server, uri, scratch, _postgres: postgres })
    }

    /// `rivet-server` with these words and this configuration.
    pub(crate) fn command(&self, bench: &Bench, words: &str) -> Command {
        let mut command = bench.rivet_server();
        command.args(words.split(' ')).arg("--config").arg(self.scratch.join("server.hcl"));
        command
    }

    /// A client that has no connection yet.
    pub(crate) fn client(&self, certificate: Option<&TestCertificate>) -> Result<Client> {
        let client = Client::builder().http2().ca_bundle(self.server.ca.pem());
        Ok(match certificate {
            Some(it) => client.identity(it.chain_pem(), it.key_pem()).build()?,
            None => client.build()?,
        })
    }

    /// The body of a successful answer.
    pub(crate) async fn post(&self, client: &Client, path: &str, body: String) -> Result<Bytes> {
        answer(client.post(&self.url(path)).json(body)).await.with_context(|| path.to_owned())
    }

    /// The URL of an endpoint. It has an address, since looking up a name takes a thread.
    pub(crate) fn url(&self, path: &str) -> String {
        self.server.compile.url.replace("localhost", "127.0.0.1").replace(COMPILE_PATH, path)
    }

    /// A connection to its registry.
    pub(crate) fn registry(&self) -> Result<Registry> {
        let registry = Registry::new(&StateConfig::new(&self.uri))?;
        registry.connect()?;
        Ok(registry)
    }
}

/// Waits a while for so many nodes' check-ins, which are recorded after they are answered.
pub(crate) async fn await_check_ins(registry: &Registry, count: usize) -> Result<()> {
    let (production, start) = ("production".parse()?, Instant::now());
    while registry.count_inputs(&production).await? < count as u64 && start.elapsed().as_secs() < 10
    {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// Sends a request, and returns the body of its answer if that is a success.
pub(crate) async fn answer(request: Request) -> Result<Bytes> {
    let response = request.send().await?;
    let (status, answer) = (response.status(), response.bytes(256 << 20).await?);
    ensure!(status.is_success(), "the answer is {status}: {}", answer.escape_ascii());
    Ok(answer)
}

/// Runs `host` for each number below `count`, so many at once, and returns the time that it took.
pub(crate) async fn wave(
    count: usize,
    at_once: usize,
    host: impl AsyncFn(usize) -> Result<()>,
) -> Result<Duration> {
    let start = Instant::now();
    let hosts = stream::iter(0..count).map(|number| host(number));
    hosts.buffer_unordered(at_once).try_collect::<()>().await?;
    Ok(start.elapsed())
}

/// The load takes one thread, which leaves the other cores to the service and its database.
pub(crate) fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Runs `work` on a [`runtime`] of its own.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    runtime()?.block_on(work)
}

/// How many a second.
pub(crate) fn rate(count: usize, time: Duration) -> String {
    format!("{:.0}", count as f64 / time.as_secs_f64())
}
