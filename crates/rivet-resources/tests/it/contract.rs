//! What every type promises: the plan matches the apply, and a second apply is quiet.

use std::os::unix::fs::DirBuilderExt;

use serde_json::Value;

use crate::machine::{Machine, resource, statuses};

const SEEDS: u64 = 150;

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

/// Puts something, or nothing, at `name` and below it.
fn scatter(machine: &Machine, random: &mut fastrand::Rng, name: &str) {
    let path = machine.path(name);
    match random.u8(..8) {
        0 => machine.write(name, "k=0\n"),
        1 => std::os::unix::fs::symlink("nowhere", path).unwrap(),
        2..=5 if name.len() < 5 => {
            std::fs::DirBuilder::new().mode(0o755).create(path).unwrap();
            ["a", "b"].iter().for_each(|it| scatter(machine, random, &format!("{name}/{it}")));
        }
        _ => {}
    }
}

/// Declares something, or nothing, at `name` and below it, with no contradiction.
fn declare(machine: &Machine, random: &mut fastrand::Rng, name: &str, site: &mut Vec<Value>) {
    let (path, flag) = (format!("@/{name}"), random.bool());
    let address = |kind| format!("{kind}.r{}", site.len());
    let tree = [("a/a", "k=0\n"), ("b", "#!")];
    let choice = random.u8(..14);
    site.extend(match choice {
        0 => vec![resource!(address("file"), {"path": path, "content": "k=1\n", "replace": flag})],
        1 => vec![resource!(address("file"), {"path": path, "ensure": "absent"})],
        2 => vec![resource!(address("link"), {"path": path, "target": "gone", "force": flag})],
        3 => {
            vec![resource!(address("directory"), {"path": path, "ensure": "absent", "force": flag})]
        }
        4 => vec![
            resource!(address("file"), {"path": path, "mode": "0640"}),
            resource!(address("line"), {"path": path, "line": "k=2", "match": "^k="}),
            resource!(address("block"), {"path": path, "marker": "m", "content": "b"}),
        ],
        5 => {
            let source = machine.folder_asset(&tree);
            vec![resource!(address("directory"), {"path": path, "source": source, "purge": flag})]
        }
        6 => {
            let members = if flag { ["a/a=1", "b->a"] } else { ["a=2", "b/b=2"] };
            let source = machine.asset(crate::archive::tar(&members));
            vec![resource!(address("archive"), {"path": path, "source": source})]
        }
        7..=10 => {
            vec![resource!(address("directory"), {"path": path, "mode": "0750", "purge": flag})]
        }
        _ => vec![],
    });
    if choice >= 7 && name.len() < 5 {
        ["a", "b"].iter().for_each(|it| declare(machine, random, &format!("{name}/{it}"), site));
    }
}

#[test]
fn the_contract_holds_for_random_sites_on_random_hosts() {
    let mut successes = 0;
    for seed in 0..SEEDS {
        let (machine, mut random) = (Machine::new(), fastrand::Rng::with_seed(seed));
        scatter(&machine, &mut random, "a");
        // Each site starts from what the one before it left.
        for _ in 0..3 {
            let mut site = Vec::new();
            declare(&machine, &mut random, "a", &mut site);
            let (before, plan, report) =
                (machine.listing(), machine.plan(&site), machine.apply(&site));
            let story = format!("seed {seed}: {before}\n{}", Value::from(site.clone()));
            assert_eq!(statuses(&plan), statuses(&report), "{story}");
            assert_eq!(machine.changes(&plan), machine.changes(&report), "{story}");
            if report.succeeded() {
                successes += 1;
                assert_eq!(machine.apply(&site).summary.unchanged, site.len(), "{story}");
            }
        }
    }
    assert!(successes > SEEDS / 2, "too few sites could be applied");
}
