//! The commands that compile for one host, or change it.

use anyhow::Result;
use rivet_testkit::TestFolder;
use serde_json::{Map, Value};

use super::within;
use crate::bench::Bench;
use crate::bench::shapes::sites::example;
use crate::bench::support::fleet::{Fleet, facts, start_afresh};
use crate::bench::support::growth::Costs;
use crate::bench::support::measure::cost_of_printing;
use crate::bench::support::registry::{Database, Deployment};

pub(super) fn measure(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let (fleet, scratch) = (Fleet(1000 * factor), TestFolder::new());
    let (tree, state, size) = (scratch.folder("tree"), scratch.join("state"), fleet.0);
    let service = Deployment::start_at(bench, scratch, (Database::Sqlite, fleet), &tree, "")?;
    let scratch = &service.scratch;
    let rivet = |words: &str| within(scratch, bench.rivet(), words);

    let (eval, last) = ("eval --site site --facts-dir facts.d local.settings", fleet.apps() - 1);
    costs.command("rivet eval", &mut rivet(eval), &format!("\"apps\": {}", fleet.apps()))?;
    costs.command(
        "rivet graph",
        &mut rivet("graph site --facts-dir facts.d"),
        &format!("app-{last:04}"),
    )?;
    let mut plan = rivet("plan site --facts-dir facts.d --state-dir state");
    costs.command("rivet plan, all to do", &mut plan, &format!("{size} to change"))?;

    let run = |options: &str| rivet(&format!("run --config agent.hcl{options}"));
    costs.add("rivet run, the first", || {
        start_afresh(&tree, &state)?;
        cost_of_printing(&mut run(""), &format!("{size} changed"))
    })?;
    fleet.check(&tree)?;
    let unchanged = format!(" {size} unchanged");
    costs.command("rivet plan, nothing to do", &mut plan, &unchanged)?;
    for options in ["", " --dry-run", " --offline"] {
        costs.command(
            &format!("rivet run{options}, nothing to do"),
            &mut run(options),
            &unchanged,
        )?;
    }

    let custom = facts("custom")?;
    let copies: Map<_, _> = (1..=factor).map(|n| (format!("copy{n}"), custom.clone())).collect();
    scratch.write("custom.d/copies.json", Value::from(copies).to_string());
    costs.command(
        "rivet facts",
        &mut rivet("facts --facts-dir custom.d"),
        &format!("copy{factor}.kernel"),
    )?;

    let scratch = TestFolder::new();
    scratch.write("facts.json", example(&scratch, factor)?.facts("host"));
    let mut explain = within(&scratch, bench.rivet(), "explain site accounts --facts facts.json");
    costs.command("rivet explain", &mut explain, &format!("user{}", 50 * factor - 1))
}
