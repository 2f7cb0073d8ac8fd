//! A whole fleet against one service: each host connects, gets its own catalog and reports.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use rivet_testkit::{TestCertificate, TestFolder};
use serde_json::json;

use super::Bench;
use super::support::fleet::{Fleet, facts, report};
use super::support::measure::Process;
use super::support::registry::{Database, Deployment, await_check_ins, block_on, rate, wave};
use super::support::table::{Table, memory, time};

const SITE: Fleet = Fleet(100);
const AT_ONCE: usize = 64;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let count = bench.options.hosts as usize;
    // A closed connection keeps its port for a minute otherwise, and Linux has 28,000 to give.
    let reuse = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_tw_reuse")?;
    ensure!(reuse.trim() != "0", "net.ipv4.tcp_tw_reuse is 0; the load needs its default, 2");

    let service = Deployment::start(bench, TestFolder::new(), (Database::Sqlite, SITE), "")?;
    let issue = |number| service.server.ca.node(&format!("host-{number}")).issue();
    let certificates: Vec<_> = (0..count).map(issue).collect();
    let hosts = Hosts::new(&service)?;

    let (server, load) = (service.server.process(), Process(std::process::id()));
    let before = [server.cpu()?, load.cpu()?];
    let progress = RefCell::new(Progress::new(server, count)?);
    let taken = block_on(wave(count, AT_ONCE, async |number| {
        let start = Instant::now();
        let outcome = hosts.visit(number, &certificates[number]).await;
        progress.borrow_mut().note(start.elapsed(), outcome)
    }))?;
    let Progress { tenths, slowest, errors, first_error, .. } = progress.into_inner();
    let (cpu, load_cpu) = (server.cpu()? - before[0], load.cpu()? - before[1]);
    let (with_facts, with_report) = stored(&service, count)?;

    let title = format!(
        "{count} hosts, each with a connection, a catalog of {} resources and a report",
        SITE.0
    );
    let mut table = Table::new(title, &["", "Result"]);
    for (name, figure) in [
        ("Time", time(taken)),
        ("Hosts a second", rate(count, taken)),
        ("Errors", errors.to_string()),
        ("The slowest host", time(slowest)),
        ("Nodes whose facts are stored", with_facts.to_string()),
        ("Nodes whose report is stored", with_report.to_string()),
        ("The service's CPU", time(cpu)),
        ("The service's CPU for a host", time(cpu / count as u32)),
        ("The service's peak memory", memory(server.peak_memory()?)),
        ("The hosts' CPU, on the same cores", time(load_cpu)),
    ] {
        table.row([name.into(), figure]);
    }
    table.print();
    tenths.print();
    if let Some(error) = first_error {
        return Err(error.context(format!("{errors} hosts failed; the first")));
    }
    ensure!(
        [with_facts, with_report] == [count; 2],
        "the registry lacks some of the {count} nodes"
    );
    Ok(())
}

/// What all hosts send, made once so that the load takes little of the cores that it shares.
struct Hosts<'a> {
    service: &'a Deployment,
    /// A request for a catalog, before and after the host's name.
    request: (String, String),
    report: String,
}

impl<'a> Hosts<'a> {
    fn new(service: &'a Deployment) -> Result<Self> {
        let request = json!({"environment": "production", "facts": facts("@HOST@")?}).to_string();
        let (before, after) = request.split_once("@HOST@").expect("the facts hold the name");
        let report = report(SITE, 10).replace("\"@ID@\"", "1");
        Ok(Self { service, request: (before.into(), after.into()), report })
    }

    async fn visit(&self, number: usize, certificate: &TestCertificate) -> Result<()> {
        let Self { service, request: (before, after), report } = self;
        let client = service.client(Some(certificate))?;
        let answer =
            service.post(&client, COMPILE_PATH, format!("{before}host-{number}{after}")).await?;
        let last_file = format!(r"app-{:04} part 6 on host-{number}\n", SITE.apps() - 1);
        ensure!(str::from_utf8(&answer)?.contains(&last_file), "host-{number} got a wrong catalog");
        let answer = service.post(&client, REPORTS_PATH, report.clone()).await?;
        ensure!(answer == r#"{"stored":true}"#, "a report got {}", answer.escape_ascii());
        Ok(())
    }
}

/// The hosts that have finished, with a row for each tenth of them.
struct Progress {
    server: Process,
    count: usize,
    done: usize,
    /// When the last row was made, and the hosts done and the service's CPU time by then.
    last_row: (Instant, usize, Duration),
    tenths: Table,
    slowest: Duration,
    errors: usize,
    first_error: Option<Error>,
}

impl Progress {
    fn new(server: Process, count: usize) -> Result<Self> {
        let headings = ["Hosts so far", "Hosts a second", "CPU for a host", "Memory"];
        Ok(Self {
            server,
            count,
            done: 0,
            last_row: (Instant::now(), 0, server.cpu()?),
            tenths: Table::new("The service at each tenth of that run", &headings),
            slowest: Duration::ZERO,
            errors: 0,
            first_error: None,
        })
    }

    fn note(&mut self, taken: Duration, outcome: Result<()>) -> Result<()> {
        self.done += 1;
        self.slowest = self.slowest.max(taken);
        if let Err(error) = outcome {
            self.errors += 1;
            self.first_error.get_or_insert(error);
        }
        let (then, done_then, cpu_then) = self.last_row;
        if self.done * 10 / self.count > done_then * 10 / self.count {
            let (hosts, cpu) = (self.done - done_then, self.server.cpu()?);
            self.tenths.row([
                self.done.to_string(),
                rate(hosts, then.elapsed()),
                time((cpu - cpu_then) / hosts as u32),
                memory(self.server.memory()?),
            ]);
            self.last_row = (Instant::now(), self.done, cpu);
        }
        Ok(())
    }
}

/// How many nodes have their own facts in the registry, and how many their report.
fn stored(service: &Deployment, count: usize) -> Result<(usize, usize)> {
    let (registry, production) = (service.registry()?, "production".parse()?);
    block_on(async {
        await_check_ins(&registry, count).await?;
        let (mut with_facts, mut after) = (0, String::new());
        loop {
            let page = registry.inputs_after(&production, &after, 500).await?;
            let Some(last) = page.last() else { break };
            after.clone_from(&last.node);
            for inputs in page {
                let name = format!("\"{}\"", inputs.node.trim_start_matches("urn:rivet:node:"));
                let request = inputs.request.unwrap_or_default();
                with_facts += usize::from(str::from_utf8(&request)?.contains(&name));
            }
        }
        let nodes = registry.nodes().await?;
        Ok((with_facts, nodes.iter().filter(|node| node.last_run.is_some()).count()))
    })
}
