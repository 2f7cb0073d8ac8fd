//! Order, skipping, filters and refreshes.

use rivet_resources::{Options, RunMode};
use serde_json::json;

use crate::machine::{Machine, listener, resource, statuses};

#[test]
fn a_failure_skips_only_what_depends_on_it() {
    let mut machine = Machine::new();
    machine.groups = json!([[0, 1], [{"group": 0}]]);
    let report = machine.apply(&[
        resource!("exec.broken", {"command": ["false"]}),
        resource!("file.free", {"path": "@/free"}),
        resource!("file.direct", {"path": "@/direct"}, after = [0]),
        resource!("file.indirect", {"path": "@/indirect"}, after = [2]),
        resource!("file.grouped", {"path": "@/grouped"}, after = [{"group": 1}]),
        resource!("file.sibling", {"path": "@/sibling"}, after = [1]),
    ]);
    assert_eq!(
        (statuses(&report).as_str(), machine.listing().as_str()),
        ("fcsssc", "free sibling")
    );
    assert_eq!(report.resources[3].reason.as_deref(), Some("exec.broken failed"));
    let summary = json!({"changed": 2, "unchanged": 0, "failed": 1, "skipped": 3});
    assert_eq!(serde_json::to_value(&report).unwrap()["summary"], summary);
}

#[test]
fn a_command_sees_every_file_before_it_and_outcomes_come_in_order() {
    let machine = Machine::new();
    let file =
        |n| resource!(format!("file.f{n}"), {"path": format!("@/d{}/f{n}", n / 2), "content": "x"});
    let mut resources: Vec<_> = (0..1200).map(file).collect();
    resources.push(
        resource!("exec.count", {"script": "cat @/d*/f* | wc -c > @/count", "creates": "@/count"}),
    );
    let report = machine.apply(&resources);
    assert_eq!((report.summary.changed, machine.read("count").trim()), (1201, "1200"));
    let events = machine.events.take();
    let finished = events.iter().filter_map(|it| it.strip_prefix("finished ")?.split(':').next());
    assert!(finished.eq(report.resources.iter().map(|outcome| &*outcome.address)));
    assert!(!machine.listing().contains(".rivet"));
}

#[test]
fn many_changes_refresh_once_and_through_groups() {
    let mut machine = Machine::new();
    machine.groups = json!([[0], [{"group": 0}, 1]]);
    let resources = [
        resource!("file.a", {"path": "@/a"}),
        resource!("file.b", {"path": "@/b"}),
        listener(json!([{"group": 1}])),
    ];
    machine.converge(&resources);
    assert_eq!(machine.read("refreshes"), "x\n");
    machine.sh("rm a");
    assert_eq!(statuses(&machine.converge(&resources)), "cuc");
}

#[test]
fn s3_a_refresh_is_owed_before_the_change_and_until_it_succeeds() {
    let machine = Machine::new();
    machine.write("conf", "old");
    machine.journal.borrow_mut().watched = Some((machine.path("conf"), Vec::new()));
    let restart = "test -e @/fixed; echo x >> @/restarts";
    let resources = [
        resource!("file.conf", {"path": "@/conf", "content": "new"}),
        resource!("exec.restart", {"script": restart, "refresh_only": true}, subscribes = [0]),
    ];
    assert_eq!(statuses(&machine.apply(&resources)), "cf");
    assert_eq!(machine.journal.borrow().watched.as_ref().unwrap().1, ["old"]);
    assert_eq!(statuses(&machine.apply(&resources)), "uf");
    machine.write("fixed", "");
    assert_eq!(statuses(&machine.converge(&resources)), "uc");
    assert_eq!(machine.read("restarts"), "x\n");
}

#[test]
fn s3_a_change_whose_refresh_cannot_be_recorded_is_not_made() {
    let machine = Machine::new();
    machine.journal.borrow_mut().is_broken = true;
    let report = machine.apply(&[
        resource!("file.conf", {"path": "@/conf"}),
        listener(json!([0])),
        resource!("file.free", {"path": "@/free"}),
    ]);
    assert!(machine.error(&report).starts_with("cannot record the refresh"));
    assert_eq!((statuses(&report).as_str(), machine.listing().as_str()), ("fsc", "free"));
}

#[test]
fn a_refresh_outlives_a_filter_and_a_failed_neighbour() {
    let machine = Machine::new();
    let mut tagged = listener(json!([0]));
    tagged["tags"] = json!(["late"]);
    tagged["after"] = json!([1]);
    let resources = [
        resource!("file.conf", {"path": "@/conf"}),
        resource!("line.needed", {"path": "@/needed", "line": "a"}),
        tagged,
    ];
    let options = Options { mode: RunMode::Apply, tags: vec![], skip_tags: vec!["late".into()] };
    assert_eq!(statuses(&machine.try_run(&resources, &options).unwrap()), "cfs");
    assert_eq!(statuses(&machine.apply(&resources)), "ufs");
    machine.write("needed", "a\n");
    assert_eq!(statuses(&machine.converge(&resources)), "uuc");
}

#[test]
fn refreshes_owed_to_resources_outside_the_catalog_are_kept_up_to_a_limit() {
    let machine = Machine::new();
    let owing = [
        resource!("file.conf", {"path": "@/conf"}),
        resource!("exec.z", {"script": "test -e @/fixed", "refresh_only": true}, subscribes = [0]),
    ];
    assert_eq!(statuses(&machine.apply(&owing)), "cf");
    assert!(machine.apply(&owing[..1]).warnings.is_empty());
    machine.journal.borrow_mut().owed.extend((0..1002).map(|n| format!("exec exec.gone{n}")));
    machine.plan(&owing);
    let report = machine.apply(&owing);
    assert_eq!((statuses(&report).as_str(), report.warnings.len()), ("uf", 2));
    machine.write("fixed", "");
    assert_eq!(statuses(&machine.apply(&owing)), "uc");
    assert_eq!(machine.journal.borrow().owed.len(), 1000);
}

#[test]
fn noop_reports_and_neither_changes_nor_notifies() {
    let machine = Machine::new();
    let resources = [resource!("file.it", {"path": "@/f"}, noop = true), listener(json!([0]))];
    for report in [machine.plan(&resources), machine.apply(&resources)] {
        assert_eq!((statuses(&report).as_str(), report.resources[0].noop), ("cu", true));
    }
    assert_eq!(machine.listing(), "");
    assert!(machine.journal.borrow().owed.is_empty());
}

#[test]
fn a_type_that_cannot_be_applied_is_refused_before_any_change() {
    let machine = Machine::new();
    let resources = [
        resource!("file.first", {"path": "@/f"}, tags = ["a"]),
        resource!("fragment.stray", {"path": "@/f", "content": "x"}),
    ];
    let mut options = Options { mode: RunMode::Apply, ..Options::default() };
    assert!(machine.try_run(&resources, &options).unwrap_err().contains("`fragment.stray`"));
    assert_eq!(machine.listing(), "");
    options.tags.push("a".into());
    assert_eq!(statuses(&machine.try_run(&resources, &options).unwrap()), "cs");
}
