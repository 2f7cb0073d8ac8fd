//! What one request to each endpoint costs the service. The handshake is left out: `service` has it.

use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use rivet_http::{Client, Request};
use rivet_identity::store::NodeStore;
use rivet_protocol::{
    ASSETS_PATH, ATTEST_PATH, CHALLENGE_PATH, COMPILE_PATH, REFRESH_PATH, RENEW_PATH, REPORTS_PATH,
    TICKET_HEADER,
};
use rivet_testkit::TestFolder;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::releases::write_assets;
use crate::bench::Bench;
use crate::bench::support::fleet::{Fleet, facts, report};
use crate::bench::support::growth::Costs;
use crate::bench::support::newcomer::{Newcomer, attestation, register};
use crate::bench::support::registry::{Database, Deployment, answer, runtime};

const SITE: Fleet = Fleet(100);
const LARGE: &str = r#"file "large" {
  path   = "/srv/large"
  source = asset("large.txt")
}
"#;

pub(super) fn measure(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let scratch = TestFolder::new();
    write_assets(&scratch, 100 * factor);
    let large = "123456789\n".repeat(100_000 * factor) + "the end";
    scratch.write("site/large.txt", large);
    scratch.write("site/large.hcl", LARGE);
    let monitoring = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let blocks =
        format!("monitoring {{\n listen = \"{monitoring}\"\n}}\n{}", attestation(&scratch));
    let service = Deployment::start(bench, scratch, (Database::Sqlite, SITE), &blocks)?;
    let registry = service.registry()?;
    let mut meter = Meter { service: &service, runtime: runtime()?, costs };
    meter.runtime.block_on(register(&registry, 0..1000 * factor))?;

    let stranger = service.client(None)?;
    let post =
        |client: &Client, path: &str, body: String| client.post(&service.url(path)).json(body);
    let invite = async || {
        let newcomer = Newcomer::new()?;
        registry.create_token(newcomer.record()).await?;
        anyhow::Ok(newcomer)
    };
    let member = meter.runtime.block_on(invite())?;
    meter.runtime.block_on(member.enrol(&service))?;
    meter.add(CHALLENGE_PATH, "nonce", async || {
        Ok(post(&stranger, CHALLENGE_PATH, member.challenge_request()))
    })?;
    meter.add(ATTEST_PATH, "BEGIN CERTIFICATE", async || {
        Ok(post(&stranger, ATTEST_PATH, invite().await?.attest_request(&service, &stranger).await?))
    })?;
    meter.add(RENEW_PATH, "BEGIN CERTIFICATE", async || {
        Ok(post(&stranger, RENEW_PATH, member.renew_request(&service, &stranger).await?))
    })?;

    let node = service.client(Some(&service.server.ca.node("bench").issue()))?;
    let (body, mut id) = (report(SITE, 10 * factor), 0);
    meter.add(REPORTS_PATH, r#""stored":true"#, async || {
        id += 1;
        Ok(post(&node, REPORTS_PATH, body.replace("\"@ID@\"", &id.to_string())))
    })?;

    let request =
        json!({"environment": "production", "facts": {"host": {"name": "bench"}, "assets": true}});
    let compile = async || {
        let answer: Value =
            serde_json::from_slice(&service.post(&node, COMPILE_PATH, request.to_string()).await?)?;
        let ticket = answer["ticket"].as_str().context("no ticket")?.to_owned();
        let mut resources = answer["catalog"]["resources"].as_array().into_iter().flatten();
        let large = resources.find(|it| it["address"] == "file.large").context("no file.large")?;
        let digest =
            large["attributes"]["source"]["file"]["digest"].as_str().context("no digest")?;
        anyhow::Ok((ticket, digest.to_owned()))
    };
    let (ticket, large) = meter.runtime.block_on(compile())?;
    meter.add("/v1/compile, from the cache", &large, async || {
        Ok(post(&node, COMPILE_PATH, request.to_string()))
    })?;
    meter.add("/v1/assets/DIGEST", "the end", async || {
        Ok(node.get(&service.url(&format!("{ASSETS_PATH}{large}"))).header(TICKET_HEADER, &ticket))
    })?;
    meter.add(REFRESH_PATH, &large, async || {
        Ok(post(&node, REFRESH_PATH, json!({"ticket": compile().await?.0}).to_string()))
    })?;

    let plain = Client::builder().allow_http().build()?;
    // The probes answer by their status.
    for (path, expected) in
        [("/healthz", ""), ("/readyz", ""), ("/metrics", "rivet_requests_total")]
    {
        meter.add(path, expected, async || Ok(plain.get(&format!("http://{monitoring}{path}"))))?;
    }
    Ok(())
}

/// `service` varies the catalog and not the facts, and has no registry to record them in.
pub(super) fn check_in(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let service = Deployment::start(bench, TestFolder::new(), (Database::Sqlite, SITE), "")?;
    let usual = facts("bench")?;
    let mut request = json!({"environment": "production", "facts": usual});
    request["facts"]["copies"] = vec![usual; factor - 1].into();
    let first: Value = serde_json::from_str(&service.server.compile.post(request.to_string())?)?;
    request["known_digest"] = first["catalog"]["digest"].clone();
    let node = service.client(Some(&service.server.ca.node("bench").issue()))?;
    let (url, request) = (service.url(COMPILE_PATH), request.to_string());
    let mut meter = Meter { service: &service, runtime: runtime()?, costs };
    meter.add(COMPILE_PATH, r#""unchanged":true"#, async || {
        Ok(node.post(&url).json(request.clone()))
    })
}

/// Sends requests one at a time. Its runtime keeps the clients' connections open between them.
struct Meter<'a> {
    service: &'a Deployment,
    runtime: Runtime,
    costs: &'a mut Costs,
}

impl Meter<'_> {
    /// Adds the cost of requests whose answers hold `expected`. Preparing one is not counted.
    fn add(
        &mut self,
        name: &str,
        expected: &str,
        mut prepare: impl AsyncFnMut() -> Result<Request>,
    ) -> Result<()> {
        let (runtime, server) = (&self.runtime, self.service.server.process());
        self.costs.add(name, || {
            let request = runtime.block_on(prepare())?;
            let (cost, body) = server.cost_of(|| runtime.block_on(answer(request)))?;
            ensure!(str::from_utf8(&body)?.contains(expected), "the answer lacks {expected:?}");
            Ok(cost)
        })
    }
}
