//! Sensitive values, and the host's own unreadable files.

use rivet_resources::Report;

use crate::machine::{Machine, resource, statuses};

/// All that a run let out.
fn everything(machine: &Machine, report: &Report) -> String {
    format!("{report:?} {} {:?}", serde_json::to_string(report).unwrap(), machine.events.borrow())
}

#[test]
fn n2_a_sensitive_value_is_in_no_diff_report_or_error() {
    let machine = Machine::new();
    machine.sh("echo hunter1 > f; echo hunter0 > gone; echo a > shared; chmod 600 f shared");
    let leak = "echo $KEY; echo $KEY | rev; sleep 0.3; exit 1";
    let resources = [
        resource!("file.it", {"path": "@/f", "content": "pw=hunter2\n"}, sensitive = ["content"]),
        resource!("file.gone", {"path": "@/gone", "ensure": "absent"}, sensitive = ["content"]),
        resource!("line.secret", {"path": "@/shared", "line": "hunter3"}, sensitive = ["line"]),
        resource!("line.neighbour", {"path": "@/shared", "line": "plain"}),
        resource!("exec.env", {"script": leak, "env": {"KEY": "hunter4"}}, sensitive = ["env"]),
        resource!("exec.argv", {"command": ["/no/hunter5", "hunter6"]}, sensitive = ["command"]),
        resource!("exec.guard", {"command": ["true"], "unless": ["/no/hunter7"]}, sensitive = ["unless"]),
        resource!("exec.quoting", {"script": "echo bad line:; cat @/f; sleep 0.3; exit 1"}),
        resource!("file.invalid", {"path": "@/g", "content": "hunter8", "validate": ["sh", "-c", "rev $0; exit 1", "%s"]}, sensitive = ["content"]),
    ];
    let plan = machine.plan(&resources);
    let planned = everything(&machine, &plan);
    let report = machine.apply(&resources);
    assert_eq!(statuses(&report), "ccccfffff");
    for text in [planned, everything(&machine, &report)] {
        assert!(!text.contains("hunter") && !text.contains("retnuh"), "{text}");
    }
    let quoting = report.resources[7].error.as_ref().unwrap();
    assert_eq!(quoting.output.as_deref(), Some("bad line:\n(sensitive)"));
    assert_eq!(machine.read("f"), "pw=hunter2\n");
}

#[test]
fn n2_a_sensitive_script_is_on_no_command_line() {
    let machine = Machine::new();
    let script = ": hunter2; cat /proc/$$/cmdline > @/seen; cat >> @/seen; false; touch @/not";
    let report = machine.apply(&[resource!("exec.it", {"script": script}, sensitive = ["script"])]);
    assert_eq!((statuses(&report).as_str(), machine.listing().as_str()), ("f", "seen"));
    assert!(
        machine.read("seen").starts_with("/bin/sh") && !machine.read("seen").contains("hunter")
    );
}

#[test]
fn n2_sensitive_content_goes_where_others_can_read_only_by_a_declared_mode() {
    let machine = Machine::new();
    machine.write("open", "a\n");
    let line = resource!("line.it", {"path": "@/open", "line": "s"}, sensitive = ["line"]);
    for resource in [
        resource!("file.it", {"path": "@/open", "content": "s"}, sensitive = ["content"]),
        resource!("block.it", {"path": "@/open", "marker": "m", "content": "s"}, sensitive = ["content"]),
        line.clone(),
    ] {
        assert!(machine.refuse(resource).starts_with("every user can read @/open (mode 0644)"));
    }
    machine.converge(&[
        resource!("file.mode", {"path": "@/open", "mode": "0644"}),
        line,
        resource!("file.new", {"path": "@/new", "content": "s"}, sensitive = ["content"]),
        resource!("line.new", {"path": "@/made", "line": "s", "create": true}, sensitive = ["line"]),
    ]);
    assert_eq!([machine.mode("new"), machine.mode("made")], [0o600, 0o600]);
}

#[test]
fn a_file_that_others_cannot_read_has_a_diff_only_in_the_local_plan() {
    let machine = Machine::new();
    machine.sh("mkdir -m 700 closed; for f in open before after closed/f; do echo host > $f; done; chmod 600 before");
    let resources = [
        resource!("file.open", {"path": "@/open", "content": "x"}),
        resource!("file.before", {"path": "@/before", "content": "x", "mode": "0644"}),
        resource!("file.after", {"path": "@/after", "content": "x", "mode": "0640"}),
        resource!("line.closed", {"path": "@/closed/f", "line": "x"}),
    ];
    let report = machine.plan(&resources);
    let diffs = |report: &Report| -> Vec<_> {
        report.resources.iter().map(|it| it.changes.last().unwrap().diff.is_some()).collect()
    };
    assert_eq!(diffs(&report), [true; 4]);
    assert_eq!(diffs(&machine.converge(&resources)), [true, false, false, false]);
    let shared = report.into_shared();
    assert_eq!(diffs(&shared), [true, false, false, false]);
    assert_eq!(shared.resources[1].changes[1].to_string(), "content: 5 bytes -> 1 byte");
}

#[test]
fn n2_a_sensitive_folder_or_archive_is_for_its_owner_alone() {
    let machine = Machine::new();
    let folder = machine.folder_asset(&[("key", "hunter1"), ("run", "#!hunter2")]);
    let archive = machine.asset(crate::archive::tar(&["key=hunter3"]));
    let resources = [
        resource!("directory.it", {"path": "@/d", "source": folder}, sensitive = ["source"]),
        resource!("archive.it", {"path": "@/x", "source": archive}, sensitive = ["source"]),
    ];
    assert!(!format!("{:?}", machine.plan(&resources)).contains("hunter"));
    machine.converge(&resources);
    assert_eq!(["d/key", "d/run", "x/key"].map(|name| machine.mode(name)), [0o600, 0o700, 0o600]);
}

#[test]
fn n2_a_secret_that_another_command_picks_out_of_a_file_is_hidden() {
    let machine = Machine::new();
    let content = "# the login\npassword = \"p@ss:w0rd\"\nurl=db://app:hunter2@db/x\nkey swordfish;\n\
                   phrase: to be or not\n";
    machine.write(
        "said",
        "the password p@ss:w0rd, login 'hunter2', swordfish, to be or not: swordfishes",
    );
    let report = machine.apply(&[
        resource!("file.it", {"path": "@/f", "content": content}, sensitive = ["content"]),
        resource!("exec.quoting", {"script": "cat @/said; echo; sleep 0.3; exit 1"}),
    ]);
    assert_eq!(
        report.resources[1].error.as_ref().unwrap().output.as_deref(),
        Some(
            "the password (sensitive), login '(sensitive)', (sensitive), (sensitive): swordfishes"
        )
    );
    assert!(!everything(&machine, &report).contains("hunter"));
}
