//! Runs that are stopped, and runs that are killed.

use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};

use crate::machine::{Machine, ends, listener, resource, statuses, this_test};

#[test]
fn a_stop_ends_the_command_and_skips_the_rest_and_keeps_what_is_owed() {
    let mut machine = Machine::new();
    machine.on_event = |machine, event| {
        if event == "progress exec.slow: working" {
            machine.stop.store(true, Ordering::Relaxed);
        }
    };
    let report = machine.apply(&[
        resource!("file.conf", {"path": "@/conf"}),
        resource!("exec.slow", {"script": "sleep 600 & echo $! > @/pid; echo working; wait"}),
        listener(json!([0])),
    ]);
    assert_eq!((statuses(&report).as_str(), report.interrupted), ("cfs", true));
    assert_eq!(machine.error(&report), "the script was interrupted");
    assert!(ends(&machine.read("pid")));
    assert_eq!(machine.journal.borrow().owed.len(), 1);
}

const FILES: usize = 60;

fn files() -> Vec<Value> {
    let file = |n| {
        // Each edge puts a flush and a rename among the writes.
        let after: Vec<_> = (n % 20 == 19).then(|| n - 1).into_iter().collect();
        resource!(format!("file.f{n}"), {"path": format!("@/f{n}"), "content": "n".repeat(70_000), "mode": "0600"}, after = after)
    };
    (0..FILES).map(file).collect()
}

#[test]
fn a_kill_at_any_point_tears_no_file_and_the_next_run_clears_up() {
    if let Ok(base) = std::env::var("RIVET_TEST_CHILD") {
        let mut machine = Machine::adopt(base.into());
        machine.on_event = |_, event| {
            if Ok(event) == std::env::var("RIVET_TEST_POINT").as_deref() {
                let delay = std::env::var("RIVET_TEST_DELAY").unwrap().parse().unwrap();
                std::thread::spawn(move || {
                    std::thread::sleep(Duration::from_micros(delay));
                    rustix::process::kill_process(
                        rustix::process::getpid(),
                        rustix::process::Signal::KILL,
                    )
                });
            }
        };
        machine.apply(&files());
        loop {
            std::thread::park();
        }
    }
    let machine = Machine::new();
    let mut random = fastrand::Rng::with_seed(7);
    let (old, new) = ("\0".repeat(70_000), "n".repeat(70_000));
    let mut interrupted = 0;
    for _ in 0..8 {
        (0..FILES).for_each(|n| machine.write(&format!("f{n}"), &old));
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(this_test()).env("RIVET_TEST_CHILD", machine.base()).stdout(Stdio::null());
        child.env("RIVET_TEST_POINT", format!("applying file.f{}", random.usize(..FILES)));
        assert_eq!(
            child.env("RIVET_TEST_DELAY", random.u64(..2000).to_string()).status().unwrap().code(),
            None
        );
        let texts: Vec<_> = (0..FILES).map(|n| machine.read(&format!("f{n}"))).collect();
        assert!(texts.iter().all(|text| *text == old || *text == new), "a file is torn");
        interrupted += usize::from(texts.contains(&old));
    }
    assert!(interrupted > 0, "no run was cut short");
    assert!(machine.apply(&files()).succeeded());
    assert_eq!(machine.listing().split(' ').count(), FILES, "{}", machine.listing());
}
