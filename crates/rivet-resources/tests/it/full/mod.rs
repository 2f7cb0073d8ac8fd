//! What needs root. Each test boots a throwaway host and runs itself again in there.

mod accounts;
mod cost;
mod files;
mod system;

use std::path::Path;
use std::process::Command;

use rivet_testkit::Throwaway;

use crate::machine::{Machine, this_test};

/// Where a throwaway host has the binary that it was booted with.
const THIS_BINARY: &str = "/usr/local/bin/rivet";

const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"];

/// Runs `test` as root on a host booted from `tree`.
fn on_tree(tree: &str, test: impl FnOnce(Machine)) {
    if std::env::var("RIVET_TEST_INSIDE").is_ok() {
        assert_eq!(std::fs::read_to_string("/etc/hostname").unwrap(), "throwaway\n");
        let adopted = std::env::var_os("RIVET_TEST_BASE").map(|base| Machine::adopt(base.into()));
        return test(adopted.unwrap_or_else(Machine::new));
    }
    let trees = std::env::var("RIVET_TEST_TREES").expect("run with `cargo xtask test --full`");
    let binary = std::env::current_exe().unwrap();
    let host = Throwaway::boot_tree(&Path::new(&trees).join(tree), &binary);
    passes(host.command(THIS_BINARY).env("RIVET_TEST_INSIDE", "1"));
}

fn on_host(test: impl FnOnce(Machine)) {
    on_tree("bare", test);
}

/// Runs the calling test once more on the same host and folder, under `wrapper`.
fn again_under(machine: &Machine, wrapper: &[&str]) {
    let mut command = Command::new(wrapper[0]);
    passes(command.args(&wrapper[1..]).arg(THIS_BINARY).env("RIVET_TEST_BASE", machine.base()));
}

/// Whether this is the run that [`again_under`] started.
fn is_again() -> bool {
    std::env::var_os("RIVET_TEST_BASE").is_some()
}

fn passes(command: &mut Command) {
    let output = command.args(this_test()).output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(out.contains("1 passed"), "{errors}");
}

fn install(machine: &Machine, packages: &str) {
    machine
        .sh(&format!("apt-get -qq update; apt-get -qq install --no-install-recommends {packages}"));
}
