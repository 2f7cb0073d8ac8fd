//! The fleet workload: apps of ten resources each, which every tool must turn into the same tree.

use std::fs::{self, File};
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
        let site = copy_site(&fixture("bench/site"), scratch)?;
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

/// Copies a site over whatever is in `site` in `scratch`, and returns that folder.
pub(crate) fn copy_site(original: &Path, scratch: &TestFolder) -> Result<PathBuf> {
    let site = scratch.join("site");
    Command::new("cp").args(["-rT", "--no-preserve=mode"]).arg(original).arg(&site).read()?;
    Ok(site)
}

/// Empties a host's tree and removes its state, so that the next run is a first one.
pub(crate) fn start_afresh(root: &Path, state: &Path) -> Result<()> {
    for folder in [root, state] {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
    }
    fs::create_dir(root)?;
    // Or a tool that flushes its writes would pay for the removal too.
    Ok(rustix::fs::syncfs(File::open(root)?)?)
}

/// The body of a report on a run that changed some of its resources. Its id is `"@ID@"`.
pub(crate) fn report(fleet: Fleet, changes: usize) -> String {
    let change = |number| {
        let diff = "content: 512 bytes -> 514 bytes\n@@ -1,3 +1,3 @@\n # app\n-workers = 4\n+workers = 8\n";
        json!({"address": format!("module.app[\"app-{number:04}\"].file.conf[\"0\"]"),
            "status": "changed", "details": [diff]})
    };
    let summary =
        json!({"changed": changes, "unchanged": fleet.0 - changes, "failed": 0, "skipped": 0});
    json!({"report": {"id": "@ID@", "environment": "production", "summary": summary,
        "resources": (0..changes).map(change).collect::<Vec<_>>()}})
    .to_string()
}
