//! The contract for check-ins and reports.

use jiff::Timestamp;
use rivet_catalog::{Digest, Environment};
use rivet_identity::store::NodeStore;
use rivet_protocol::{Report, RunSummary};
use rivet_registry::{CheckIn, Inputs, Quota, Registry, Run};

use crate::database::{Database, at};
use crate::enrolment::enrolment;

crate::contract!(
    reports_are_stored_once_and_within_each_nodes_quota,
    the_latest_check_in_of_each_environment_wins,
    one_node_is_found_as_the_list_has_it,
    old_history_expires_and_revocations_do_not,
    an_older_schema_is_upgraded_with_its_rows,
);

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn environment(name: &str) -> Environment {
    name.parse().unwrap()
}

/// Stores a failed run that ended at the time `id`, under a quota of 4 reports and 8,000 bytes.
async fn report(registry: &Registry, node: &str, id: u32, error: &str) -> Run {
    let report = Report {
        id: id.into(),
        environment: environment("production"),
        release: None,
        duration_ms: 1,
        summary: RunSummary::default(),
        resources: Vec::new(),
        errors: vec![error.into()],
        warnings: Vec::new(),
    };
    let run = Run { finished_at: time(id.into()), report };
    let quota = Quota { reports: 4.try_into().unwrap(), bytes: 8000.try_into().unwrap() };
    registry.store_report(node, &run, run.finished_at, quota).await.unwrap();
    run
}

async fn ids(registry: &Registry, node: &str) -> Vec<u64> {
    registry.runs(node).await.unwrap().iter().map(|run| run.report.id).collect()
}

async fn check_in(registry: &Registry, node: &str, name: &str, seconds: i64) -> (CheckIn, Inputs) {
    let check_in = CheckIn {
        environment: environment(name),
        at: time(seconds),
        release: Digest::of(seconds.to_string()),
        catalog: None,
        compile_error: Some("fail: \0".into()),
    };
    let request = Some(format!("facts at {seconds}").into());
    let inputs =
        Inputs { node: node.into(), rules: vec!["r".into()], trusted: "{}".into(), request };
    registry.record_check_ins(vec![(check_in.clone(), inputs.clone())]).await.unwrap();
    (check_in, inputs)
}

async fn reports_are_stored_once_and_within_each_nodes_quota(database: Database) {
    let (here, there) = (database.replica(), database.replica());
    let bystander = report(&here, "db", 1, "nul \0, quote ' and escape \x1b").await;
    for id in 1..=6 {
        report(&here, "web", id, &format!("run {id}")).await;
    }
    report(&there, "web", 5, "sent again").await;
    assert_eq!(ids(&there, "web").await, [6, 5, 4, 3]);
    let last_run = there.nodes().await.unwrap().remove(1).last_run.unwrap();
    assert_eq!(last_run.failure.as_deref(), Some("run 6"));

    report(&here, "web", 7, &"x".repeat(5000)).await;
    assert_eq!(ids(&here, "web").await, [7, 6]);
    report(&here, "web", 8, &"x".repeat(50_000)).await;
    assert_eq!(ids(&here, "web").await, [8]);
    assert_eq!(here.runs("db").await.unwrap(), [bystander]);
}

async fn the_latest_check_in_of_each_environment_wins(database: Database) {
    let (registry, production) = (database.replica(), environment("production"));
    check_in(&registry, "a", "production", 1).await;
    let (_, a) = check_in(&registry, "a", "production", 3).await;
    check_in(&registry, "a", "production", 2).await;
    let (latest, _) = check_in(&registry, "a", "staging", 4).await;
    let (_, b) = check_in(&registry, "b", "production", 1).await;
    check_in(&registry, "c", "production", 1).await;
    registry.revoke("c", at(1)).await.unwrap();

    assert_eq!(registry.nodes().await.unwrap()[0].check_in, Some(latest));
    assert_eq!(registry.inputs("a", &production).await.unwrap().as_ref(), Some(&a));
    assert_eq!(registry.count_inputs(&production).await.unwrap(), 2);
    assert_eq!(registry.inputs_after(&production, "", 1).await.unwrap(), [a]);
    assert_eq!(registry.inputs_after(&production, "a", 10).await.unwrap(), [b]);
}

async fn one_node_is_found_as_the_list_has_it(database: Database) {
    let registry = database.replica();
    check_in(&registry, "a:web", "staging", 2).await;
    check_in(&registry, "a:web", "production", 1).await;
    report(&registry, "a:web", 1, "").await;
    report(&registry, "b:web", 1, "").await;
    registry.revoke("c:WEB", at(1)).await.unwrap();
    registry.enrol(enrolment("wéb", 1, 7)).await.unwrap().unwrap();

    let nodes = registry.nodes().await.unwrap();
    assert_eq!(nodes.len(), 4);
    for node in &nodes {
        assert_eq!(registry.node_named(&node.name).await.unwrap().as_ref(), Some(node));
    }
    assert_eq!(registry.node_named("web").await.unwrap(), None);

    let ending = async |text| Vec::from_iter(registry.names_ending(text).await.unwrap());
    assert_eq!(ending("").await, Vec::from_iter(nodes.iter().map(|node| node.name.clone())));
    assert_eq!(ending(":web").await, ["a:web", "b:web"]);
    assert_eq!(ending("éb").await.len(), 1);
    for text in [":w_b", "%", ":we", "longer:a:web"] {
        assert!(ending(text).await.is_empty(), "{text}");
    }
}

async fn old_history_expires_and_revocations_do_not(database: Database) {
    let (registry, production) = (database.replica(), environment("production"));
    for (node, seconds) in [("gone", 1), ("here", 1), ("here", 9), ("retired", 9)] {
        check_in(&registry, node, "production", seconds.into()).await;
        report(&registry, node, seconds, "").await;
    }
    registry.revoke("revoked", at(1)).await.unwrap();
    registry.expire_history(time(5)).await.unwrap();
    assert!(registry.erase_history("retired").await.unwrap());
    assert!(!registry.erase_history("gone").await.unwrap());

    let names: Vec<_> = registry.nodes().await.unwrap().into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["here", "revoked"]);
    assert_eq!(ids(&registry, "here").await, [9]);
    assert_eq!(registry.count_inputs(&production).await.unwrap(), 1);
}

async fn an_older_schema_is_upgraded_with_its_rows(database: Database) {
    database.replica().enrol(enrolment("web", 1, 7)).await.unwrap().unwrap();
    database.execute(
        "DROP TABLE check_ins; DROP TABLE inputs; DROP TABLE last_runs; DROP TABLE reports;
        UPDATE rivet_registry SET version = 1",
    );
    assert_eq!(database.replica().nodes().await.unwrap()[0].attested_at, Some(time(7)));
}
