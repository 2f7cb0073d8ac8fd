//! Runs that meet each other, are told to stop, or are killed.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Host, Run, Running, wait_until};

/// A file changes, a command waits while `root/hold` exists, and then a restart is due.
const SITE: &str = r#"
file "config" {
  path     = "@ROOT@/config"
  content  = "new"
  notifies = [exec.restart]
}
exec "slow" {
  cwd    = "@ROOT@"
  script = "touch started; while [ -e \"$PWD/hold\" ]; do sleep 0.05; done"
  creates = "@ROOT@/started"
}
exec "restart" {
  cwd          = "@ROOT@"
  script       = "test ! -e broken; echo restarted >> restarts"
  refresh_only = true
}
"#;

/// Starts a run and lets it get as far as the slow command.
fn held_run(host: &Host) -> Running {
    host.write("root/hold", "");
    let run = host.apply().start();
    wait_until("the slow command starts", || host.join("root/started").exists());
    run
}

fn release(host: &Host) {
    fs::remove_file(host.join("root/hold")).unwrap();
}

fn assert_restarts_once(host: &Host) {
    assert_eq!(host.read("root/config"), "new");
    assert!(!host.join("root/restarts").exists());
    host.plan().ran().changes(1).prints("exec.restart");
    host.apply().ran().changes(1);
    host.apply().ran().changes(0);
    assert_eq!(host.read("root/restarts"), "restarted\n");
    assert!(!host.join("state/journal").exists());
}

#[test]
fn r1_a_second_run_waits_a_bounded_time_for_the_first() {
    let host = Host::with_site(SITE);
    let first = held_run(&host);
    host.apply().args(["--lock-timeout", "100ms"]).ran().fails_with("another run still holds");

    let second = host.apply().args(["--lock-timeout", "10m"]).start();
    wait_until("the second run waits", || second.stderr().contains("Waiting up to 10m"));
    release(&host);
    first.wait().changes(3);
    second.wait().changes(0);
}

#[test]
fn r1_a_killed_run_leaves_no_lock_even_while_its_command_lives_on() {
    let host = Host::with_site(SITE);
    let run = held_run(&host);
    run.signal(Signal::KILL);
    run.wait();
    host.apply().args(["--lock-timeout", "0s"]).ran().succeeds();
}

#[test]
fn s3_a_restart_stays_owed_when_the_run_is_killed() {
    let host = Host::with_site(SITE);
    let run = held_run(&host);
    run.signal(Signal::KILL);
    assert_eq!(run.wait().code, None);
    assert_restarts_once(&host);
}

#[test]
fn s3_a_restart_stays_owed_when_the_run_is_told_to_stop() {
    for signal in [Signal::TERM, Signal::INT] {
        let host = Host::with_site(SITE);
        let run = held_run(&host);
        run.signal(signal);
        run.wait().fails_with("interrupted").prints("1 changed");
        assert_eq!(host.read_json("state/last-report.json")["interrupted"], true);
        assert_restarts_once(&host);
    }
}

#[test]
fn s3_a_restart_stays_owed_until_it_succeeds() {
    let host = Host::with_site(SITE);
    let broken = host.write("root/broken", "");
    host.apply().ran().exits(1).prints("failed exec.restart");
    host.apply().ran().exits(1).prints("failed exec.restart");
    fs::remove_file(broken).unwrap();
    assert_restarts_once(&host);
}

#[test]
fn a_hangup_lets_the_run_finish() {
    let host = Host::with_site(SITE);
    let run = held_run(&host);
    run.signal(Signal::HUP);
    release(&host);
    run.wait().changes(3);
}
