//! Every command and endpoint that no other subject measures at two sizes. `authoring` has `check`,
//! `fmt`, `test` and `compile`, `apply` has its own, and `service` has `/v1/compile` and the start.

mod endpoints;
mod host;
mod operator;
mod releases;

use std::process::Command;

use anyhow::{Result, ensure};
use rivet_testkit::TestFolder;

use super::Bench;
use super::support::growth::{Costs, compare};
use super::support::measure::{cost, cost_of_printing};
use crate::workspace::root;

type Measure = fn(&Bench, usize, &mut Costs) -> Result<()>;

/// Each title gives the usual size.
const GROUPS: [(&str, Measure); 6] = [
    ("On a host: 1,000 resources, or 20 KB of custom facts, or 50 accounts", host::measure),
    ("A release of 200 files, in a folder", releases::large_release),
    ("A folder of 10 releases", releases::many_releases),
    ("A service with 1,000 nodes of 100 resources, 1,000 tokens and 100 rules", operator::measure),
    (
        "Endpoints, on a kept connection: 1,000 nodes, 10 changes, 100 assets, one of 1 MB",
        endpoints::measure,
    ),
    ("An unchanged check-in, on a kept connection: 20 KB of facts", endpoints::check_in),
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    // These are the smallest, and a command's peak memory starts at what this process holds.
    sizeless(bench)?.print("Commands that have no size");
    GROUPS.iter().try_for_each(|(title, measure)| {
        compare(title, |factor, costs| measure(bench, factor, costs))
    })
}

fn sizeless(bench: &Bench) -> Result<Costs> {
    let (scratch, mut costs) = (TestFolder::new(), Costs::default());
    let rivet = |words: &str| within(&scratch, bench.rivet(), words);
    for (program, init, expected) in [
        ("rivet", "init new", "new/main.hcl"),
        ("rivet-server", "init new --hostname localhost", "node-01"),
    ] {
        let command = |folder: &TestFolder, words: &str| {
            within(folder, Command::new(bench.binary(program)), words)
        };
        costs.add(&format!("{program} init"), || {
            let empty = TestFolder::new();
            cost_of_printing(&mut command(&empty, init), expected)
        })?;
        costs.command(
            &format!("{program} completions"),
            &mut command(&scratch, "completions bash"),
            "COMPREPLY",
        )?;
        costs.add(&format!("{program} man"), || {
            let empty = TestFolder::new();
            let cost = cost(&mut command(&empty, "man ."))?;
            ensure!(empty.join(format!("{program}-init.1")).exists(), "a page is missing");
            Ok(cost)
        })?;
    }

    let (disable, enable) = ("disable work --state-dir state", "enable --state-dir state");
    costs.command("rivet disable", &mut rivet(disable), "are held")?;
    costs.command_after(
        "rivet enable",
        &mut rivet(disable),
        &mut rivet(enable),
        "allowed again",
    )?;

    let plugin = |words: &str| rivet(&format!("plugin {words} --plugin-lock lock.json"));
    let mut approve = plugin("approve");
    approve.arg(root().join("docs/examples/plugins/text/plugin"));
    costs.command("rivet plugin approve, in Python", &mut approve, "Approved text")?;
    costs.command("rivet plugin list", &mut plugin("list"), "text::rot13")?;
    costs.command_after(
        "rivet plugin revoke",
        &mut approve,
        &mut plugin("revoke text"),
        "Revoked text",
    )?;
    Ok(costs)
}

/// `program` with these words, run in `folder`.
fn within(folder: &TestFolder, mut program: Command, words: &str) -> Command {
    program.current_dir(folder.path()).args(words.split(' '));
    program
}
