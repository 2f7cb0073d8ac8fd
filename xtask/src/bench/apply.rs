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
use super::support::measure::{Cost, cost, medians};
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

        let first = medians(bench.budget(), tools.len(), |tool| {
            start_afresh(&root, &state)?;
            run_checked(&mut tools[tool], fleet, &root)
        })?;
        for tool in &mut tools {
            // This also gives each the state that its later runs find.
            let last = root.join(format!("app-{:04}", fleet.apps() - 1));
            drift(&last.join("conf-3.conf"))?;
            drift(&last.join("static.txt"))?;
            run_checked(tool, fleet, &root).context("after drift that keeps size and mtime")?;
        }
        let quiet = medians(bench.budget(), tools.len(), |tool| cost(&mut tools[tool].1))?;
        fleet.check(&root)?;

        let mut table = Table::new(
            format!("Converging {size} resources"),
            &["", "First run", "Ratio", "Nothing to do", "Ratio", "Its CPU", "Its memory"],
        );
        for (tool, (name, _)) in tools.iter().enumerate() {
            chart::note(Work::NothingToDo, size, name, quiet[tool].wall)?;
            chart::note(Work::FirstRun, size, name, first[tool].wall)?;
            table.row([
                (*name).into(),
                time(first[tool].wall),
                ratio(first[tool].wall, first[0].wall),
                time(quiet[tool].wall),
                ratio(quiet[tool].wall, quiet[0].wall),
                time(quiet[tool].cpu),
                memory(quiet[tool].memory),
            ]);
        }
        table.print();
    }
    Ok(())
}

/// The cost of a run, which must leave exactly the fleet's tree.
fn run_checked((name, command): &mut (&str, Command), fleet: Fleet, root: &Path) -> Result<Cost> {
    let outcome = cost(command).and_then(|cost| fleet.check(root).map(|()| cost));
    outcome.with_context(|| format!("{name} at {} resources", fleet.0))
}

/// Changes one byte of a file, and neither its size nor its mtime.
fn drift(path: &Path) -> Result<()> {
    let file = File::options().write(true).open(path)?;
    let before = file.metadata()?;
    file.write_all_at(b"!", before.len() / 2)?;
    Ok(file.set_modified(before.modified()?)?)
}
