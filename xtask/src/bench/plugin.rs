//! What a call to a plugin costs, and what plugins cost a site that has none.

use std::process::Command;

use anyhow::{Result, ensure};
use rivet_testkit::TestFolder;
use serde_json::Value;

use super::Bench;
use super::support::measure::{Cost, cost, median};
use super::support::table::{Table, time};
use crate::process::Run;
use crate::workspace::root;

const CALLS: usize = 1000;

/// A call whose argument `n` varies, and what it gives for the last `n`.
struct Case {
    title: &'static str,
    plugin: Option<&'static str>,
    call: &'static str,
    last: &'static str,
}

const BUILT_IN: Case = Case {
    title: "A built-in function",
    plugin: None,
    call: r#"lower("H${n}.EXAMPLE")"#,
    last: "h999.example",
};

const PLUGINS: [Case; 3] = [
    Case {
        title: "A plugin in Rust",
        plugin: Some("mail"),
        call: r#"mail::domain("a@H${n}.EXAMPLE")"#,
        last: "h999.example",
    },
    Case {
        title: "A plugin in Rust, remembered",
        plugin: Some("mail"),
        call: r#"mail::domain("a@H${n * 0}.EXAMPLE")"#,
        last: "h0.example",
    },
    Case {
        title: "A plugin in Python",
        plugin: Some("text"),
        call: r#"text::rot13("u${n}.rknzcyr")"#,
        last: "h999.example",
    },
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let scratch = TestFolder::new();
    let python = root().join("docs/examples/plugins/text/plugin");
    for program in [bench.binary("rivet-plugin-mail"), python] {
        let mut approve = bench.rivet();
        approve.args(["plugin", "approve"]).arg(program).arg("--plugin-lock");
        cost(approve.arg(scratch.join("lock.json")))?;
    }
    let measure = |case: &Case, calls: usize, lock: bool| -> Result<Cost> {
        let mut command = compile(bench, &scratch, case, calls, lock);
        let catalog: Value = serde_json::from_str(&command.read()?)?;
        let results = &catalog["outputs"]["results"];
        ensure!(results[calls - 1] == case.last, "{}: wrong results: {results}", case.title);
        median(bench.budget() / 2, || cost(&mut command))
    };

    let headings = ["", "1 call", "1,000 calls", "Each further call"];
    let mut table = Table::new("`rivet compile`, the start of the plugin included", &headings);
    let without = Case { title: "A built-in function, with no lock file", ..BUILT_IN };
    let cases = [(&without, false), (&BUILT_IN, true)].into_iter();
    for (case, lock) in cases.chain(PLUGINS.iter().map(|case| (case, true))) {
        let (one, all) = (measure(case, 1, lock)?.wall, measure(case, CALLS, lock)?.wall);
        let each = all.saturating_sub(one).as_secs_f64() * 1e6 / (CALLS - 1) as f64;
        table.row([case.title.into(), time(one), time(all), format!("{each:.1} µs")]);
    }
    table.print();
    Ok(())
}

/// The loop depends on a fact, so that no call is computed as the site loads.
fn compile(bench: &Bench, scratch: &TestFolder, case: &Case, calls: usize, lock: bool) -> Command {
    let requirement = |name| format!("rivet {{\n  plugin \"{name}\" {{ version = \"*\" }}\n}}\n");
    let (requirement, call) = (case.plugin.map(requirement).unwrap_or_default(), case.call);
    let output = format!("output \"results\" {{ value = [for n in facts.numbers : {call}] }}\n");
    scratch.write("site/main.hcl", requirement + &output);
    let numbers: Vec<_> = (CALLS - calls..CALLS).collect();
    scratch.write("facts.json", serde_json::json!({ "numbers": numbers }).to_string());

    let mut command = bench.rivet();
    command.current_dir(scratch.path()).args([
        "compile",
        "site",
        "--json",
        "--facts",
        "facts.json",
    ]);
    command.args(["--plugin-lock", "lock.json"].iter().filter(|_| lock));
    command
}
