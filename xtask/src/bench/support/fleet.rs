//! The fleet workload: apps of ten resources each, which every tool must turn into the same tree.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rivet_testkit::TestFolder;
use serde_json::{Value, json};

use crate::process::Run;
use crate::workspace::fixture;

/// The workload at one size, in resources.
#[derive(Clone, Copy)]
pub(crate) struct Fleet(pub(crate) usize);

impl Fleet {
    /// How many apps it has.
    pub(crate) fn apps(self) -> usize {
        self.0 / 10
    }

    /// Writes Rivet's site, which builds the tree under `root`, into `scratch`.
    pub(crate) fn site(self, scratch: &TestFolder, root: &Path) -> Result<PathBuf> {
        let site = scratch.join("site");
        Command::new("cp")
            .args(["-r", "--no-preserve=mode"])
            .arg(fixture("bench/site"))
            .arg(&site)
            .read()?;
        scratch.write("site/settings.json", json!({"root": root, "apps": self.apps()}).to_string());
        Ok(site)
    }

    /// Fails unless `root` holds exactly this workload's tree, as rendered for this machine.
    pub(crate) fn check(self, root: &Path) -> Result<()> {
        let system = rustix::system::uname();
        let name = system.nodename().to_string_lossy();
        Command::new(fixture("bench/peers/expected_tree.py"))
            .arg(root)
            .arg(self.apps().to_string())
            .args(name.split('.').next())
            .read()
            .map(drop)
    }
}

/// The 20 KB of facts that puppetserver is sent, with `host.name` added.
pub(crate) fn facts(host_name: &str) -> Result<Value> {
    let scratch = TestFolder::new();
    Command::new(fixture("bench/peers/puppet/request_bodies.py")).arg(scratch.path()).read()?;
    let mut facts: Value = serde_json::from_str(&scratch.read("facts.json"))?;
    facts["host"] = json!({"name": host_name});
    Ok(facts)
}
