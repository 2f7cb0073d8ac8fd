//! A service that has a registry, and many hosts that call it at once.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rivet_http::{Bytes, Client};
use rivet_testkit::{Postgres, TestCertificate, TestFolder};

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
    pub(crate) uri: String,
    pub(crate) scratch: TestFolder,
    _postgres: Option<Postgres>,
}

impl Deployment {
    /// Serves the fleet site, with these blocks added to the configuration in `scratch`.
    pub(crate) fn start(
        bench: &Bench,
        scratch: TestFolder,
        (database, fleet): (Database, Fleet),
        blocks: &str,
    ) -> Result<Self> {
        let postgres = matches!(database, Database::Postgres).then(Postgres::start);
        let file = || format!("sqlite:{}", scratch.join("registry.db").display());
        let uri = postgres.as_ref().map_or_else(file, Postgres::uri);
        let blocks = format!(
            "{blocks}state {{\n uri = {uri:?}\n}}\nallow \"all\" {{\n\
             principal_prefix = \"mtls:uri:urn:rivet:node:\"\n environments = [\"production\"]\n}}\n"
        );
        let site = fleet.site(&scratch, "/srv/fleet".as_ref())?;
        let server = Server::start_with(bench, &scratch, &site, &blocks)?;
        Ok(Self { server, uri, scratch, _postgres: postgres })
    }

    /// `rivet-server` with these words and this configuration.
    pub(crate) fn command(&self, bench: &Bench, words: &str) -> Command {
        let mut command = Command::new(bench.binary("rivet-server"));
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
        let url = self.server.compile.url.replace("/v1/compile", path);
        let response = client.post(&url).json(body).send().await?;
        let (status, answer) = (response.status(), response.bytes(256 << 20).await?);
        ensure!(status.is_success(), "{path} answered {status}: {}", answer.escape_ascii());
        Ok(answer)
    }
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
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// How many a second.
pub(crate) fn rate(count: usize, time: Duration) -> String {
    format!("{:.0}", count as f64 / time.as_secs_f64())
}
