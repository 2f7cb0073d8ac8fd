//! What the compile service spends on the fleet site, beside a warm puppetserver. Every request
//! comes on a new mTLS connection, and each to Rivet with a certificate that it has not seen.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rivet_http::Bytes;
use rivet_testkit::TestFolder;
use serde_json::{Value, json};

use super::Bench;
use super::chart::{self, Work};
use super::support::fleet::{Fleet, facts};
use super::support::load::{Endpoint, Exchange, Served};
use super::support::measure::{Process, ROUNDS};
use super::support::server::Server;
use super::support::table::{Table, memory, ratio, time};
use crate::process::Run;
use crate::workspace::fixture;

/// The host name in the first request, which later ones replace.
const FIRST_HOST: &str = "host-first";

struct Figures {
    fresh: Served,
    unchanged: Served,
    memory: u64,
    /// From the start of the process to its first catalog.
    ready: Duration,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let puppet = bench.peers().then(|| Puppetserver::warm(bench)).transpose()?;
    for &size in &bench.options.sizes {
        let mut served = Served::default();
        let ours = rivet(bench, Fleet(size), || {
            if let Some(puppet) = &puppet {
                served += puppet.load(Fleet(size), 3 * bench.budget() / ROUNDS)?;
            }
            Ok(())
        })?;
        let theirs = puppet.as_ref().map(|puppet| puppet.figures(served)).transpose()?;
        let mut table = Table::new(
            format!("Serving {size} resources"),
            &[
                "",
                "CPU, new host",
                "Ratio",
                "CPU, unchanged",
                "Ratio",
                "Answers",
                "Peak memory",
                "Ready in",
            ],
        );
        let peer = theirs.as_ref().map(|theirs| ("puppetserver", theirs));
        for (name, figures) in [("rivet-server", &ours)].into_iter().chain(peer) {
            chart::note(Work::NewHost, size, name, figures.fresh.cpu())?;
            chart::note(Work::Unchanged, size, name, figures.unchanged.cpu())?;
            table.row([
                name.into(),
                time(figures.fresh.cpu()),
                ratio(figures.fresh.cpu(), ours.fresh.cpu()),
                time(figures.unchanged.cpu()),
                ratio(figures.unchanged.cpu(), ours.unchanged.cpu()),
                format!("{}, {}", figures.fresh.answers, figures.unchanged.answers),
                memory(figures.memory),
                time(figures.ready),
            ]);
        }
        table.print();
    }
    Ok(())
}

/// Rivet's figures. After each of its turns, `peer` has one.
fn rivet(bench: &Bench, fleet: Fleet, mut peer: impl FnMut() -> Result<()>) -> Result<Figures> {
    let scratch = TestFolder::new();
    let mut request = json!({"environment": "production", "facts": facts(FIRST_HOST)?});
    let first = request.to_string();
    let server = Server::start(bench, &scratch, &fleet.site(&scratch, Path::new("/srv/fleet"))?)?;
    let answer = server.compile.post(first.clone())?;
    let ready = server.started.elapsed();
    let catalog = serde_json::from_str::<Value>(&answer)?["catalog"].take();
    let resources = catalog["resources"].as_array().map_or(0, Vec::len);
    ensure!(resources == fleet.0, "the catalog has {resources} resources, not {}", fleet.0);

    request["known_digest"] = catalog["digest"].clone();
    // Each check-in differs in a fact that the site does not read.
    request["facts"]["uptime"] = "@UPTIME@".into();
    let check_in = request.to_string();
    let (check_in_head, check_in_tail) = check_in.split_once("@UPTIME@").expect("it is there");
    let (before, after) = first.split_once(FIRST_HOST).expect("the facts hold the name");
    let [mut fresh, mut unchanged] = [Served::default(); 2];
    // A fleet is larger than the service's memory of the certificates that it has verified.
    let certificate = |name: String| Some(server.ca.node(&name).issue());
    let turn = bench.budget() / ROUNDS;
    for round in 0..ROUNDS {
        unchanged += server.compile.load(server.process(), turn, |number| Exchange {
            body: format!("{check_in_head}{round}{number}{check_in_tail}").into(),
            expected: r#""unchanged":true"#.into(),
            certificate: certificate(format!("known-{round}-{number}")),
        })?;
        fresh += server.compile.load(server.process(), turn, |number| Exchange {
            body: format!("{before}host-{round}-{number}{after}").into(),
            expected: format!(r"part 0 on host-{round}-{number}\n"),
            certificate: certificate(format!("host-{round}-{number}")),
        })?;
        peer()?;
    }
    Ok(Figures { fresh, unchanged, memory: server.process().peak_memory()?, ready })
}

/// The rig of `puppetserver.sh`, stopped on drop.
struct Puppetserver {
    scratch: TestFolder,
    port: u16,
    ready: Duration,
}

impl Puppetserver {
    fn warm(bench: &Bench) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut server = Self { scratch: TestFolder::new(), port, ready: Duration::ZERO };
        // The first start also makes a CA and signs the client's certificate, so the second is timed.
        eprintln!("Starting puppetserver, then warming it for {} s", bench.options.warm_up);
        server.rig("start")?;
        server.rig("stop")?;
        let started = Instant::now();
        server.rig("start")?;
        server.endpoint()?.post(server.scratch.read("body-10"))?;
        server.ready = started.elapsed();
        server.load(Fleet(1000), Duration::from_secs(bench.options.warm_up))?;
        Ok(server)
    }

    /// It compiles a whole catalog for each request, whether or not anything changed.
    fn figures(&self, served: Served) -> Result<Figures> {
        let memory = self.process()?.peak_memory()?;
        Ok(Figures { fresh: served, unchanged: served, memory, ready: self.ready })
    }

    fn load(&self, fleet: Fleet, duration: Duration) -> Result<Served> {
        let body = Bytes::from(self.scratch.read(format!("body-{}", fleet.apps())));
        self.endpoint()?.load(self.process()?, duration, |_| Exchange {
            body: body.clone(),
            expected: format!("app-{:04} part 6 on node1", fleet.apps() - 1),
            certificate: None,
        })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let read = |name| fs::read_to_string(self.scratch.join("agent/ssl").join(name));
        let port = self.port;
        Ok(Endpoint {
            url: format!("https://localhost:{port}/puppet/v3/catalog/node1?environment=production"),
            content_type: "application/x-www-form-urlencoded",
            ca: read("certs/ca.pem")?,
            certificate: read("certs/node1.pem")?,
            key: read("private_keys/node1.pem")?,
        })
    }

    fn process(&self) -> Result<Process> {
        Ok(Process(self.scratch.read("pid").trim().parse()?))
    }

    fn rig(&self, action: &str) -> Result<()> {
        let mut rig = Command::new(fixture("bench/peers/puppetserver.sh"));
        rig.arg(action).arg(self.scratch.path()).arg(self.port.to_string());
        let log = || fs::read_to_string(self.scratch.join("server.log")).unwrap_or_default();
        rig.read().map(drop).with_context(log)
    }
}

impl Drop for Puppetserver {
    fn drop(&mut self) {
        if let Err(error) = self.rig("stop") {
            eprintln!("warning: {error:#}");
        }
    }
}
