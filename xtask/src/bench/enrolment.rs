//! A wave of new hosts with join tokens, and what a large registry adds to a check-in.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join;
use rivet_identity::store::NodeStore;
use rivet_protocol::COMPILE_PATH;
use rivet_testkit::TestFolder;
use serde_json::{Value, json};

use super::Bench;
use super::support::fleet::{Fleet, facts};
use super::support::load::Exchange;
use super::support::newcomer::{Newcomer, attestation, register};
use super::support::registry::{Database, Deployment, block_on, rate, wave};
use super::support::table::{Table, time};

const AT_ONCE: usize = 32;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let hosts = bench.options.nodes as usize;
    let many = format!("CPU of a check-in, {} nodes", hosts * 10);
    let mut table = Table::new(
        format!("Enrolling {hosts} hosts, each with its own token and connection"),
        &[
            "",
            "Enrolments a second",
            "Check-ins meanwhile",
            "Slowest",
            "CPU of a check-in, 10 nodes",
            &many,
        ],
    );
    for database in Database::BOTH {
        table.row([database.name()].into_iter().chain(measure(bench, database, hosts)?));
    }
    table.print();
    Ok(())
}

fn measure(bench: &Bench, database: Database, hosts: usize) -> Result<[String; 5]> {
    let scratch = TestFolder::new();
    let block = attestation(&scratch);
    let service = Deployment::start(bench, scratch, (database, Fleet(1000)), block)?;
    let registry = service.registry()?;

    let (server, mut request) =
        (&service.server, json!({"environment": "production", "facts": facts("known")?}));
    let answer: Value = serde_json::from_str(&server.compile.post(request.to_string())?)?;
    request["known_digest"] = answer["catalog"]["digest"].clone();
    let request = request.to_string();
    let check_in = || {
        let exchange = |_| Exchange {
            body: request.clone().into(),
            expected: "unchanged".into(),
            certificate: None,
        };
        server.compile.load(server.process(), bench.budget(), exchange).map(|it| time(it.cpu()))
    };

    block_on(register(&registry, 0..9))?;
    let with_few = check_in()?;
    let newcomers = (0..hosts).map(|_| Newcomer::new()).collect::<Result<Vec<_>>>()?;
    block_on(wave(hosts, 256, async |n| Ok(registry.create_token(newcomers[n].record()).await?)))?;

    let (known, over) = (server.ca.node("bench").issue(), Cell::new(false));
    let enrolments = async {
        let taken = wave(hosts, AT_ONCE, async |n| newcomers[n].enrol(&service).await).await;
        over.set(true);
        taken
    };
    let check_ins = async {
        let (mut served, mut slowest) = (0, Duration::ZERO);
        while !over.get() {
            let start = Instant::now();
            service.post(&service.client(Some(&known))?, COMPILE_PATH, request.clone()).await?;
            (served, slowest) = (served + 1, slowest.max(start.elapsed()));
        }
        Ok((served, slowest))
    };
    let (taken, (served, slowest)) = block_on(try_join(enrolments, check_ins))?;

    block_on(register(&registry, hosts + 10..hosts * 10))?;
    let registered = block_on(async { Ok(registry.nodes().await?.len()) })?;
    ensure!(registered == hosts * 10, "{registered} nodes are registered, not {}", hosts * 10);
    Ok([rate(hosts, taken), served.to_string(), time(slowest), with_few, check_in()?])
}
