//! `exec`, and through it how every command is run.

use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;

use crate::machine::{Machine, ends, is_running, resource, statuses, this_test};

#[test]
fn arguments_reach_the_program_as_they_are() {
    let machine = Machine::new();
    let command = ["touch", "--", "$(a); 'b' *"];
    let report = machine.apply(&[resource!("exec.it", {"command": command, "cwd": "@/"})]);
    assert_eq!(machine.changes(&report), [r"command: touch -- '$(a); '\''b'\'' *'"]);
    assert_eq!(machine.listing(), "$(a); 'b' *");
}

#[test]
fn guards_decide_and_share_the_directory_and_environment() {
    let machine = Machine::new();
    machine.write("here", "");
    let guards = [
        (json!({"creates": "@/here"}), "u"),
        (json!({"creates": "@/here/below"}), "c"),
        (json!({"unless": "test -e $NAME"}), "u"),
        (json!({"unless": ["false"]}), "c"),
        (json!({"only_if": "test -e $NAME"}), "c"),
        (json!({"only_if": ["true"], "unless": ["true"]}), "u"),
        (json!({"only_if": ["false"]}), "u"),
        (json!({"refresh_only": true, "only_if": ["/no/such/guard"]}), "u"),
        (json!({"unless": ["/no/such/guard"]}), "f"),
        (json!({"unless": "kill -9 $$"}), "f"),
    ];
    for (mut attributes, status) in guards {
        attributes["command"] = json!(["true"]);
        attributes["cwd"] = json!("@/");
        attributes["env"] = json!({"NAME": "here"});
        let resources = [resource!("exec.it", (attributes.clone()))];
        assert_eq!(statuses(&machine.plan(&resources)), status, "{attributes}");
        assert_eq!(statuses(&machine.apply(&resources)), status, "{attributes}");
    }
}

#[test]
fn a_failure_shows_the_command_its_status_and_the_end_of_its_output() {
    let machine = Machine::new();
    let script = "seq 200000; echo why >&2; exit 3";
    let report = machine.apply(&[
        resource!("exec.loud", {"script": script}),
        resource!("exec.allowed", {"script": "exit 3", "success_codes": [3]}),
        resource!("exec.strict", {"script": "false; true"}),
        resource!("exec.unset", {"script": "echo $UNSET"}),
    ]);
    assert_eq!(statuses(&report), "fcff");
    let error = report.resources[0].error.as_ref().unwrap();
    assert_eq!(
        (&*error.message, error.command.as_deref()),
        ("the script exited with status 3", Some(script))
    );
    let output = error.output.as_ref().unwrap();
    assert!(output.starts_with("199") && output.ends_with("\n200000\nwhy") && output.len() <= 4096);
}

#[test]
fn a_script_of_any_size_runs_with_empty_input() {
    let machine = Machine::new();
    let script = format!("cat > @/input\n{}\necho end > @/end", "# padding\n".repeat(20_000));
    assert_eq!(statuses(&machine.apply(&[resource!("exec.it", {"script": script})])), "c");
    assert_eq!(machine.sh("cat input end"), "end");
}

#[test]
fn e1_a_timeout_kills_the_whole_group_and_the_run_goes_on() {
    let machine = Machine::new();
    let script = "trap '' TERM; sleep 600 & echo $! > @/pid; trap - TERM; wait";
    let report = machine.apply(&[
        resource!("exec.slow", {"script": script, "timeout_secs": 2}),
        resource!("file.independent", {"path": "@/f"}),
    ]);
    assert_eq!(machine.error(&report), "the script timed out after 2 s");
    assert_eq!(statuses(&report), "fc");
    assert!(ends(&machine.read("pid")));
}

#[test]
fn e2_a_background_child_is_left_running_and_can_still_print() {
    let machine = Machine::new();
    let child = "until test -e go; do sleep 0.05; done; seq 100000; touch survived";
    let script = format!("({child}) & echo $! > pid");
    let report = machine.apply(&[resource!("exec.it", {"script": script, "cwd": "@/"})]);
    let was_running = is_running(&machine.read("pid"));
    machine.write("go", "");
    assert!(report.succeeded() && was_running);
    assert!(ends(&machine.read("pid")) && machine.path("survived").exists());
}

/// Runs the calling test again, after `prelude` in a shell. Says whether this is that second run.
fn is_started_after(prelude: &str) -> bool {
    if std::env::var_os("RIVET_TEST_CHILD").is_some() {
        return true;
    }
    let mut child = Command::new("sh");
    child.args(["-c", &format!(r#"{prelude}; exec "$0" "$@""#)]).env("RIVET_TEST_CHILD", "1");
    let output = child.arg(std::env::current_exe().unwrap()).args(this_test()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    false
}

#[test]
fn e3_a_command_inherits_nothing_from_the_agent() {
    if is_started_after(
        "export AWS_SECRET_ACCESS_KEY=x PATH=/tmp:$PATH; umask 077; exec 7</dev/null",
    ) {
        let machine = Machine::new();
        let script = "exec > @/seen; umask; pwd; echo $PATH; test ! -e /proc/self/fd/7
            test $(cut -d' ' -f6 /proc/$$/stat) = $$; env | grep -c AWS || true";
        let resources =
            [resource!("exec.it", {"script": script}), resource!("file.it", {"path": "@/d/f"})];
        assert_eq!(statuses(&machine.apply(&resources)), "cc");
        let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        assert_eq!(machine.read("seen"), format!("0022\n/\n{path}\n0\n"));
        assert_eq!([machine.mode("d"), machine.mode("d/f")], [0o755, 0o644]);
    }
}

#[test]
fn e4_the_agents_language_does_not_reach_a_command() {
    if is_started_after("export LANG=de_DE.ISO-8859-1 LC_ALL=de_DE.ISO-8859-1 LANGUAGE=de") {
        let machine = Machine::new();
        machine.apply(&[resource!("exec.it", {"script": "env | grep '^L[AC]' > @/seen"})]);
        assert_eq!(machine.read("seen"), "LANG=C.UTF-8\n");
    }
}

#[test]
fn capture_gives_standard_output_or_the_failure() {
    let capture = |program: &str| {
        rivet_resources::capture(program.as_ref(), Duration::from_secs(60), &AtomicBool::new(false))
    };
    assert_eq!(capture("pwd").unwrap(), b"/\n");
    assert_eq!(capture("false").unwrap_err().message, "false exited with status 1");
    assert_eq!(capture("yes").unwrap_err().message, "yes printed over 64 MiB");
    let machine = Machine::new();
    let print = |bytes: usize| {
        machine.sh(&format!("printf '#!/bin/sh\\nhead -c {bytes} /dev/zero' > p; chmod +x p"));
        capture(machine.path("p").to_str().unwrap()).map(|output| output.len())
    };
    assert_eq!(print(64 << 20).unwrap(), 64 << 20);
    assert!(print((64 << 20) + 1).unwrap_err().message.ends_with("printed over 64 MiB"));
}
