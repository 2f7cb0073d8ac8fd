//! Reports, `node list` and `preview`, for nodes whose catalogs all differ.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use rivet_testkit::{TestCertificate, TestFolder};
use serde_json::{Value, json};

use super::Bench;
use super::support::fleet::{self, Fleet, facts};
use super::support::measure::{cost, median};
use super::support::registry::{Database, Deployment, block_on, rate, wave};
use super::support::server::published;
use super::support::table::{Table, memory, ratio, time};
use crate::process::Run;

const RESOURCES: usize = 1000;
const REPORTS_AT_ONCE: usize = 64;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let count = bench.options.nodes as usize;
    let mut reports = Table::new(
        format!("Reports of ten changes from {count} nodes, and listing those nodes"),
        &[
            "",
            "Stored a second, new connections",
            "Stored a second, kept connections",
            "`node list`",
        ],
    );
    let mut previews = Table::new(
        format!("Previewing {count} nodes of {RESOURCES} resources"),
        &["", "Time", "Cores used", "CPU a node", "CPU of a fresh catalog", "Ratio", "Peak memory"],
    );
    for database in Database::BOTH {
        let service =
            Deployment::start(bench, TestFolder::new(), (database, Fleet(RESOURCES)), "")?;
        let issue = |number| service.server.ca.node(&format!("host-{number}")).issue();
        let nodes: Vec<_> = (0..count).map(issue).collect();
        let fresh = check_in(&service, &nodes)?;
        let [new, kept] = report(&service, &nodes)?;
        reports.row([
            database.name(),
            rate(count, new),
            rate(count, kept),
            list(bench, &service, count)?,
        ]);
        // The site gives a tenth of its resources from this asset, and seven tenths from this template.
        for (name, file, changes) in [("1 in 10", "static.txt", 100), ("7 in 10", "conf.tpl", 700)]
        {
            let figures = preview(bench, &service, (file, changes), count, fresh)?;
            previews
                .row([format!("{}, {name} change", database.name())].into_iter().chain(figures));
        }
    }
    reports.print();
    previews.print();
    Ok(())
}

/// Gets each node its own catalog, and returns the service's CPU time for one.
fn check_in(service: &Deployment, nodes: &[TestCertificate]) -> Result<Duration> {
    let request = json!({"environment": "production", "facts": facts("@HOST@")?}).to_string();
    let before = service.server.process().cpu()?;
    block_on(wave(nodes.len(), 4, async |number| {
        let (client, name) = (service.client(Some(&nodes[number]))?, format!("host-{number}"));
        service.post(&client, COMPILE_PATH, request.replace("@HOST@", &name)).await.map(drop)
    }))?;
    Ok((service.server.process().cpu()? - before) / nodes.len() as u32)
}

/// The time for as many reports as there are nodes: each on a new connection, and on a few kept ones.
fn report(service: &Deployment, nodes: &[TestCertificate]) -> Result<[Duration; 2]> {
    let body = fleet::report(Fleet(RESOURCES), 10);
    let send = async |client: &_, id: usize| {
        service
            .post(client, REPORTS_PATH, body.replace("\"@ID@\"", &id.to_string()))
            .await
            .map(drop)
    };
    let clients = nodes.iter().map(|node| service.client(Some(node)).map(Some).map(Cell::new));
    let clients = clients.collect::<Result<Vec<_>>>()?;
    let new = block_on(wave(nodes.len(), REPORTS_AT_ONCE, async |number| {
        send(&clients[number].take().context("a node reports once")?, 0).await
    }))?;
    let lanes = REPORTS_AT_ONCE.min(nodes.len());
    let kept = block_on(wave(lanes, lanes, async |lane| {
        let client = service.client(Some(&nodes[lane]))?;
        for id in (lane..nodes.len()).step_by(lanes) {
            send(&client, id + 1).await?;
        }
        Ok(())
    }))?;
    Ok([new, kept])
}

fn list(bench: &Bench, service: &Deployment, count: usize) -> Result<String> {
    let listing = service.command(bench, "node list").read()?;
    let reported = listing.lines().filter(|line| line.ends_with("10 changed")).count();
    ensure!(reported == count, "{reported} nodes have a report, not {count}");
    Ok(time(median(bench.budget(), || cost(&mut service.command(bench, "node list")))?.wall))
}

/// Previews a release in which one file of the site has a line more.
fn preview(
    bench: &Bench,
    service: &Deployment,
    (file, changes): (&str, usize),
    count: usize,
    fresh: Duration,
) -> Result<[String; 6]> {
    let (scratch, path) = (&service.scratch, format!("site/modules/app/{file}"));
    let original = scratch.read(&path);
    scratch.write(&path, format!("{original}one more line\n"));
    let mut publish = bench.rivet();
    publish
        .args(["release", "publish", "--store"])
        .args([scratch.join("store"), scratch.join("site")]);
    let release = published(&mut publish)?;
    scratch.write(&path, original);

    let words = format!("preview --json --environment production --release {release}");
    let preview: Value = serde_json::from_str(&service.command(bench, &words).read()?)?;
    let found =
        ["nodes", "changes"].map(|part| preview["groups"][0][part].as_array().map(Vec::len));
    ensure!(
        found == [Some(count), Some(changes)],
        "the first group has {found:?} nodes and changes"
    );

    let cost = cost(&mut service.command(bench, &words))?;
    let each = cost.cpu / count as u32;
    let cores = format!("{:.1}", cost.cpu.div_duration_f64(cost.wall));
    Ok([time(cost.wall), cores, time(each), time(fresh), ratio(each, fresh), memory(cost.memory)])
}
