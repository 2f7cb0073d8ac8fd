//! The test, and its settings.

use std::env;
use std::path::PathBuf;
use std::time::Instant;

use rivet_testkit::binary;

use super::cluster::Cluster;
use super::plan::Plan;
use super::sandbox::Sandbox;
use super::{calm, storm};

/// Enough to meet every kind, and some of them several times.
const BRIEF: u64 = 60;

#[test]
#[ignore = "needs root, PostgreSQL and MinIO"]
fn a_fleet_keeps_its_promises_under_faults() {
    Sandbox::enter("faults::full::a_fleet_keeps_its_promises_under_faults", |sandbox| {
        let (seed, faults) = (setting("RIVET_FAULTS_SEED", 1), setting("RIVET_FAULTS", BRIEF));
        let binaries = match env::var_os("RIVET_FAULTS_BINARIES") {
            Some(folder) => PathBuf::from(folder),
            None => binary("rivet-server").parent().unwrap().to_owned(),
        };
        assert!(binaries.is_absolute(), "RIVET_FAULTS_BINARIES must be an absolute path");

        let started = Instant::now();
        let cluster = Cluster::start(sandbox, binaries);
        let (mut members, tally) = storm::rage(sandbox, &cluster, &Plan::new(seed, faults));
        calm::judge(&cluster, &mut members);
        let seconds = started.elapsed().as_secs();
        format!("Seed {seed}, {seconds} seconds.\n\n{}", tally.summary(&members))
    });
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    env::var(name).map_or(default, number)
}
