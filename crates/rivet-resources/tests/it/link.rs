//! `link`.

use crate::machine::{Machine, resource};

#[test]
fn a_link_to_a_directory_is_moved_and_later_paths_follow_it() {
    let machine = Machine::new();
    machine.sh("mkdir one two; ln -s one current; touch one/seen");
    let resources = [
        resource!("file.early", {"path": "@/current/nothing", "ensure": "absent"}),
        resource!("link.it", {"path": "@/current", "target": "two"}),
        resource!("file.late", {"path": "@/current/f"}),
    ];
    assert_eq!(machine.changes(&machine.converge(&resources))[0], "target: one -> two");
    assert_eq!(machine.listing(), "current one one/seen two two/f");
}

#[test]
fn a_plan_follows_a_new_link_on_a_path_that_it_has_already_walked() {
    let machine = Machine::new();
    machine.sh("mkdir -p two/sub; touch two/sub/seen");
    let resources = [
        resource!("file.first", {"path": "@/first"}),
        resource!("file.early", {"path": "@/current/sub/nothing", "ensure": "absent"}),
        resource!("link.it", {"path": "@/current", "target": "two"}),
        resource!("file.late", {"path": "@/current/sub/seen"}),
    ];
    assert_eq!(machine.converge(&resources).summary.changed, 2);
}

#[test]
fn only_force_replaces_a_file_and_nothing_replaces_a_directory() {
    let machine = Machine::new();
    machine.sh("touch f g; mkdir d");
    assert_eq!(
        machine.refuse(resource!("link.it", {"path": "@/f", "target": "x"})),
        "@/f is a file, not a symbolic link, so it was left alone; `force = true` replaces it"
    );
    assert!(
        machine.refuse(resource!("link.it", {"path": "@/g", "ensure": "absent"})).contains("force")
    );
    let error = machine.refuse(resource!("link.it", {"path": "@/d", "target": "x", "force": true}));
    assert!(error.starts_with("@/d is a directory"));
    machine.converge(&[resource!("link.it", {"path": "@/f", "target": "x", "force": true})]);
    assert_eq!(machine.sh("readlink f"), "x");
}
