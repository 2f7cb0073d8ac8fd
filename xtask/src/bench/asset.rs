//! The memory that each program needs to move one very large asset from a site to a host.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rivet_testkit::TestFolder;

use super::Bench;
use super::support::measure::cost;
use super::support::server::Server;
use super::support::table::{Table, memory, time};
use crate::process::Run;

const MEGABYTES: usize = 1000;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let scratch = TestFolder::new();
    let delivered = scratch.join("delivered.bin");
    let site = format!(
        "file \"large\" {{\n  path   = \"{}\"\n  source = asset(\"large.bin\")\n}}\n",
        delivered.display()
    );
    scratch.write("site/main.hcl", site);
    let source = scratch.join("site/large.bin");
    write_gigabyte(&source)?;

    let publishing = Server::publish(bench, &scratch, &scratch.join("site"))?;
    let server = Server::start(bench, &scratch, &scratch.join("site"))?;
    let mut agent = bench.rivet();
    agent.args(["run", "--config"]).arg(&server.agent_config);
    let first = cost(&mut agent)?;
    Command::new("cmp").args([&source, &delivered]).read()?;
    let quiet = cost(agent.arg("--detailed-exitcode"))?;

    let mut table = Table::new("Delivering a 1 GB asset", &["", "Peak memory", "Time", "CPU"]);
    for (name, cost) in [
        ("rivet release publish", publishing),
        ("rivet run, which downloads and installs it", first),
        ("rivet run, which only checks it", quiet),
    ] {
        table.row([name.into(), memory(cost.memory), time(cost.wall), time(cost.cpu)]);
    }
    let service = server.process();
    table.row([
        "rivet-server".into(),
        memory(service.peak_memory()?),
        String::new(),
        time(service.cpu()?),
    ]);
    table.print();
    Ok(())
}

pub(super) fn write_gigabyte(path: &Path) -> Result<()> {
    let mut file = File::create(path)?;
    let mut block = vec![0; 1_000_000];
    fastrand::Rng::with_seed(1).fill(&mut block);
    for _ in 0..MEGABYTES {
        // Each block differs, so that one delivered twice or out of order is noticed.
        block.rotate_left(1);
        file.write_all(&block)?;
    }
    Ok(())
}
