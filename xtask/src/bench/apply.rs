//! One process that reads the fleet site and converges a folder: `rivet apply`, cf-agent and
//! `puppet apply`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use rivet_testkit::TestFolder;

use super::Bench;
use super::chart::{self, Work};
use super::support::fleet::{Fleet, start_afresh};
use super::support::measure::{Cost, cost, median};
use super::support::table::{Table, memory, ratio, time};
use crate::workspace::fixture;

/// Each peer's name in results, and in `run-agent.sh`.
const PEERS: [(&str, &str); 2] = [("cf-agent", "cfengine"), ("puppet apply", "puppet")];

pub(super) fn run(bench: &Bench) -> Result<()> {
    for &size in &bench.options.sizes {
        let fleet = Fleet(size);
        let scratch = TestFolder::new();
        let root = scratch.folder("tree");
        // Where `run-agent.sh` keeps the peers' state.
        let state = scratch.join("tree.state");

        let mut rivet = bench.rivet();
        rivet.arg("apply").arg(fleet.site(&scratch, &root)?).arg("--state-dir").arg(&state);
        rivet.arg("--facts-dir").arg(scratch.folder("facts.d"));
        let mut tools = vec![("rivet apply", rivet)];
        for (name, peer) in PEERS.into_iter().filter(|_| bench.peers()) {
            let mut command = Command::new(fixture("bench/peers/run-agent.sh"));
            command.arg(peer).arg(&root).arg(fleet.apps().to_string());
            tools.push((name, command));
        }

        let mut table = Table::new(
            format!("Converging {size} resources"),
            &["", "First run", "Ratio", "Nothing to do", "Ratio", "Its CPU", "Its memory"],
        );
        let mut baseline = None;
        for (name, mut command) in tools {
            let costs = measure(bench, fleet, &mut command, &root, &state);
            let [first, quiet] = costs.with_context(|| format!("{name} at {size} resources"))?;
            chart::note(Work::NothingToDo, size, name, quiet.wall)?;
            chart::note(Work::FirstRun, size, name, first.wall)?;
            let [rivet_first, rivet_quiet] = *baseline.get_or_insert([first.wall, quiet.wall]);
            table.row([
                name.into(),
                time(first.wall),
                ratio(first.wall, rivet_first),
                time(quiet.wall),
                ratio(quiet.wall, rivet_quiet),
                time(quiet.cpu),
                memory(quiet.memory),
            ]);
        }
        table.print();
    }
    Ok(())
}

/// The costs of a first run and of one with nothing to do, for a tool that also repairs drift.
fn measure(
    bench: &Bench,
    fleet: Fleet,
    command: &mut Command,
    root: &Path,
    state: &Path,
) -> Result<[Cost; 2]> {
    let first = median(bench.budget(), || {
        start_afresh(root, state)?;
        cost(command)
    })?;
    fleet.check(root)?;
    let quiet = median(bench.budget(), || cost(command))?;
    fleet.check(root)?;

    let last = root.join(format!("app-{:04}", fleet.apps() - 1));
    drift(&last.join("conf-3.conf"))?;
    drift(&last.join("static.txt"))?;
    cost(command)?;
    fleet.check(root).context("drift that keeps size and mtime was not repaired")?;
    Ok([first, quiet])
}

/// Changes one byte of a file, and neither its size nor its mtime.
fn drift(path: &Path) -> Result<()> {
    let file = File::options().write(true).open(path)?;
    let before = file.metadata()?;
    file.write_all_at(b"!", before.len() / 2)?;
    Ok(file.set_modified(before.modified()?)?)
}
