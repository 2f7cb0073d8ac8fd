//! `directory`, with its source folder and its purge.

use rivet_resources::{Options, RunMode};

use crate::machine::{Machine, resource, statuses};

#[test]
fn a_source_folder_is_kept_in_step_but_for_what_other_resources_declare() {
    let machine = Machine::new();
    let files = [("a/b/c", "c"), ("edited", "x=1\n"), ("own", "site"), ("run", "#!/bin/sh")];
    let resources = [
        resource!("directory.it", {"path": "@/d", "source": (machine.folder_asset(&files)), "purge": true}),
        resource!("file.own", {"path": "@/d/own", "content": "mine"}, after = [0]),
        resource!("line.edited", {"path": "@/d/edited", "line": "x=2", "match": "^x="}, after = [0]),
    ];
    machine.converge(&resources);
    assert_eq!(machine.sh("cat d/own d/edited; stat -c %a d/run d/a/b/c"), "minex=2\n755\n644");
    machine.sh("echo drift > d/a/b/c; chmod 640 d/run; touch d/a/stray");
    assert_eq!(
        machine.changes(&machine.converge(&resources)),
        [
            "content @/d/a/b/c: 6 bytes -> 1 byte",
            "mode @/d/run: 0640 -> 0750",
            "remove @/d/a/stray"
        ]
    );
}

#[test]
fn d1_only_strays_are_purged_in_any_order_and_under_any_filter() {
    let directory =
        resource!("directory.it", {"path": "@/conf.d", "purge": true}, tags = ["purge"]);
    let others = [
        resource!("file.a", {"path": "@/conf.d/a", "content": "a"}),
        resource!("file.deep", {"path": "@/conf.d/sub/deep", "content": "b"}),
        resource!("file.aliased", {"path": "@/alias/aliased", "content": "c"}),
        resource!("line.l", {"path": "@/conf.d/l", "line": "l", "create": true}),
        resource!("link.k", {"path": "@/conf.d/k", "target": "a"}),
        resource!("directory.own", {"path": "@/conf.d/own"}),
        resource!("exec.e", {"command": ["touch", "@/conf.d/stamp"], "creates": "@/conf.d/stamp"}),
    ];
    for position in [0, 3, others.len()] {
        let machine = Machine::new();
        machine.sh("mkdir -p conf.d/own conf.d/sub conf.d/tree/inner outside; ln -s conf.d alias
            touch conf.d/stray conf.d/sub/stray conf.d/own/kept conf.d/tree/inner/x outside/kept
            ln -s ../outside conf.d/way; ln -s ../../outside conf.d/tree/way");
        let mut resources = others.to_vec();
        resources.insert(position, directory.clone());
        let mut removed = machine.changes(&machine.converge(&resources));
        removed.retain(|change| change.starts_with("remove"));
        let strays =
            ["stray", "sub/stray", "tree", "way"].map(|it| format!("remove @/conf.d/{it}"));
        assert_eq!(removed, strays);
        machine.sh("test -e conf.d/own/kept; test -e outside/kept");

        let only = Options { mode: RunMode::Apply, tags: vec!["purge".into()], skip_tags: vec![] };
        assert_eq!(machine.try_run(&resources, &only).unwrap().summary.changed, 0);
    }
}

#[test]
fn a_stray_with_a_hostile_name_is_removed_and_shown_on_one_line() {
    let machine = Machine::new();
    machine.sh(r#"mkdir d; touch "$(printf 'd/a\n\033\377')""#);
    let report = machine.converge(&[resource!("directory.it", {"path": "@/d", "purge": true})]);
    assert_eq!(machine.changes(&report), ["remove @/d/a\\n\\u{1b}\u{fffd}"]);
}

#[test]
fn a_directory_that_is_not_empty_goes_only_by_force() {
    let machine = Machine::new();
    machine.sh("mkdir -p d/e outside; touch d/e/f outside/kept; ln -s ../outside d/way");
    let error = machine.refuse(resource!("directory.it", {"path": "@/d", "ensure": "absent"}));
    assert!(error.starts_with("@/d is not empty"));
    machine
        .converge(&[resource!("directory.it", {"path": "@/d", "ensure": "absent", "force": true})]);
    assert_eq!(machine.listing(), "outside outside/kept");
}

#[test]
fn f1_nothing_is_set_or_purged_through_a_link_in_its_place() {
    let machine = Machine::new();
    machine.sh("mkdir real; touch real/kept file; ln -s real d");
    assert_eq!(statuses(&machine.converge(&[resource!("directory.it", {"path": "@/d"})])), "u");
    for resource in [
        resource!("directory.it", {"path": "@/d", "mode": "0700"}),
        resource!("directory.it", {"path": "@/d", "purge": true}),
        resource!("directory.it", {"path": "@/d", "ensure": "absent"}),
    ] {
        assert!(machine.refuse(resource).starts_with("@/d is a symbolic link, not a directory"));
    }
    assert!(
        machine
            .refuse(resource!("directory.it", {"path": "@/file"}))
            .starts_with("@/file is a file")
    );
}
