//! What every type promises: the plan matches the apply, and a second apply is quiet.

use serde_json::Value;

use crate::machine::{Machine, resource, statuses};

/// Takes one resource through its life. Each stage must be a change, and must converge.
#[track_caller]
pub(crate) fn lives(machine: &Machine, stages: &[Value]) {
    for stage in stages {
        assert_eq!(statuses(&machine.converge(std::slice::from_ref(stage))), "c", "{stage}");
    }
}

#[test]
fn every_type_that_needs_no_root_keeps_the_contract() {
    let machine = Machine::new();
    let tar = |text| {
        let script = format!("cd ..; echo {text} > member; tar cf archive member");
        machine.sh(&script);
        machine.asset(std::fs::read(machine.base().join("archive")).unwrap())
    };
    let (asset, folder) = (machine.asset("asset"), machine.folder_asset(&[("a/b", "b")]));
    lives(
        &machine,
        &[
            resource!("file.it", {"path": "@/f"}),
            resource!("file.it", {"path": "@/f", "content": "text\n"}),
            resource!("file.it", {"path": "@/f", "mode": "0640"}),
            resource!("file.it", {"path": "@/f", "source": asset}),
            resource!("line.it", {"path": "@/f", "line": "a=1"}),
            resource!("line.it", {"path": "@/f", "line": "a=2", "match": "^a="}),
            resource!("line.it", {"path": "@/f", "match": "^a=", "ensure": "absent"}),
            resource!("block.it", {"path": "@/f", "marker": "m", "content": "one"}),
            resource!("block.it", {"path": "@/f", "marker": "m", "content": "two"}),
            resource!("block.it", {"path": "@/f", "marker": "m", "ensure": "absent"}),
            resource!("file.it", {"path": "@/f", "ensure": "absent"}),
            resource!("link.it", {"path": "@/l", "target": "a"}),
            resource!("link.it", {"path": "@/l", "target": "b"}),
            resource!("link.it", {"path": "@/l", "ensure": "absent"}),
            resource!("archive.it", {"path": "@/x", "source": (tar("one"))}),
            resource!("archive.it", {"path": "@/x", "source": (tar("two"))}),
            resource!("archive.it", {"path": "@/x", "ensure": "absent"}),
            resource!("directory.it", {"path": "@/d"}),
            resource!("directory.it", {"path": "@/d", "mode": "0700"}),
            resource!("directory.it", {"path": "@/d", "source": folder}),
            resource!("directory.it", {"path": "@/d", "purge": true}),
            resource!("exec.it", {"command": ["touch", "@/d/made"], "creates": "@/d/made"}),
            resource!("directory.it", {"path": "@/d", "ensure": "absent", "force": true}),
        ],
    );
    assert_eq!(machine.listing(), "");
}

#[test]
fn n1_a_dry_run_lists_what_the_real_run_does() {
    let machine = Machine::new();
    machine.sh("echo a > mode; mkdir old; touch old/x");
    let resources = [
        resource!("file.mode", {"path": "@/mode", "mode": "0600"}),
        resource!("file.seed", {"path": "@/new/deep/f", "content": "a=1\n", "replace": false}),
        resource!("directory.deep", {"path": "@/new/deep", "mode": "0750"}),
        resource!("line.edit", {"path": "@/new/deep/f", "line": "a=2", "match": "^a="}),
        resource!("link.current", {"path": "@/current", "target": "new/deep"}),
        resource!("block.through", {"path": "@/current/f", "marker": "m", "content": "b"}),
        resource!("file.x", {"path": "@/old/x", "ensure": "absent"}),
        resource!("directory.old", {"path": "@/old", "ensure": "absent"}),
        resource!("exec.never", {"command": ["false"], "creates": "@/new/deep/f"}),
        crate::machine::listener([0].into()),
    ];
    assert!(machine.plan(&resources).resources.iter().all(|outcome| !outcome.unknown));
    let report = machine.converge(&resources);
    assert_eq!(statuses(&report), "ccccccccuc");
    assert!(report.resources[9].refreshed);
}

#[test]
fn n1_what_hangs_on_a_command_is_unknown_rather_than_failed() {
    let machine = Machine::new();
    let resources = [
        resource!("exec.install", {"script": "echo a > @/conf; touch @/default; mkdir @/d", "creates": "@/conf"}),
        resource!("line.setting", {"path": "@/conf", "line": "b"}),
        resource!("file.default", {"path": "@/default", "ensure": "absent"}),
        resource!("directory.d", {"path": "@/d"}),
        resource!("exec.once", {"command": ["touch", "@/done"], "only_if": "test -e @/conf -a ! -e @/done"}),
    ];
    let plan = machine.plan(&resources);
    let unknown: Vec<_> = plan.resources.iter().map(|outcome| outcome.unknown).collect();
    assert_eq!(
        (statuses(&plan).as_str(), &unknown[..]),
        ("ccucu", &[false, true, true, true, true][..])
    );
    assert_eq!(statuses(&machine.converge(&resources)), "cccuc");
}
