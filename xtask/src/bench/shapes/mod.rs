//! Sites of other shapes than the fleet's, so that no gain is particular to one workload.

pub(super) mod sites;

use std::process::Command;

use anyhow::{Result, ensure};
use rivet_testkit::TestFolder;

use self::sites::{SHAPES, Shape, Site};
use super::Bench;
use super::support::fleet::start_afresh;
use super::support::growth::{Costs, compare};
use super::support::measure::cost_of_printing;
use super::support::server::Server;
use crate::process::Run;

pub(super) fn run(bench: &Bench) -> Result<()> {
    SHAPES.iter().try_for_each(|shape| {
        compare(shape.title, |factor, costs| measure(bench, shape, factor, costs))
    })
}

fn measure(bench: &Bench, shape: &Shape, factor: usize, costs: &mut Costs) -> Result<()> {
    let scratch = TestFolder::new();
    let site = (shape.write)(&scratch, factor)?;
    // A command for a host of this name.
    let rivet = |verb: &str, host: &str| {
        let mut command = bench.rivet();
        command.arg(verb).arg(scratch.join("site")).arg("--facts");
        command.arg(scratch.write(format!("{host}.json"), site.facts(host)));
        command
    };
    costs.command("rivet compile", &mut rivet("compile", "old"), &site.last_line("old"))?;
    if site.resources.is_some() {
        apply(&scratch, &site, rivet, costs)?;
    }

    let server = Server::start(bench, &scratch, &scratch.join("site"))?;
    let mut hosts = 0;
    let mut serve = || {
        hosts += 1;
        let host = format!("host-{hosts}");
        let request = format!(r#"{{"environment":"production","facts":{}}}"#, site.facts(&host));
        let (cost, answer) = server.process().cost_of(|| server.compile.post(request))?;
        ensure!(answer.contains(&site.last_line(&host)), "{host} got a wrong catalog");
        Ok(cost)
    };
    // The first compile of a release also parses its templates and data.
    serve()?;
    costs.add("rivet-server, a new host", serve)
}

fn apply(
    scratch: &TestFolder,
    site: &Site,
    rivet: impl Fn(&str, &str) -> Command,
    costs: &mut Costs,
) -> Result<()> {
    let (tree, state) = (scratch.join("tree"), scratch.join("state"));
    let apply = |host: &str, summary: &str| {
        let cost = cost_of_printing(rivet("apply", host).arg("--state-dir").arg(&state), summary)?;
        let mut search = Command::new("grep");
        search.arg("-qF").arg(site.last_line(host)).arg(tree.join("last")).read()?;
        Ok(cost)
    };
    let resources = site.resources.unwrap_or_default();
    costs.add("rivet apply, the first", || {
        start_afresh(&tree, &state)?;
        apply("old", &format!("{resources} changed, 0 unchanged"))
    })?;
    costs.add("rivet apply, nothing to do", || {
        apply("old", &format!("0 changed, {resources} unchanged"))
    })?;
    let mut names = ["new", "old"].into_iter().cycle();
    costs.add("rivet apply, the host renamed", || {
        apply(names.next().unwrap_or_default(), " 0 failed")
    })
}
