//! What the service keeps of each node.

use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use rivet_catalog::{Digest, Environment};
use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use rivet_registry::{CheckIn, Inputs, Quota, Registry, Run};
use serde_json::json;

use super::{Capped, lock_registry, request_of, with_registry};
use crate::harness::Deployment;
use crate::reports::{operator, report};

fn registry(deployment: &Deployment) -> Registry {
    rivet_server::open_registry(&deployment.folder.join("server.hcl")).unwrap()
}

fn count_nodes(deployment: &Deployment) -> usize {
    operator(deployment, "node list").matches("urn:rivet:node:").count()
}

#[tokio::test]
async fn facts_past_their_limit_are_served_and_not_stored() {
    let service = Capped::of(with_registry("").await);
    for (node, bytes, stored) in
        [("a", 1 << 20, true), ("b", (1 << 20) + 1, false), ("c", 4 << 20, false)]
    {
        assert_eq!(service.node(node).post(COMPILE_PATH, request_of(bytes)).await.output("n"), 1);
        let listed =
            || operator(&service.deployment, "node list").contains(&format!("node:{node}"));
        service.wait_until(|| listed().then_some(()));
        let shown = operator(&service.deployment, &format!("node show {node} --json"));
        let shown: serde_json::Value = serde_json::from_str(&shown).unwrap();
        assert_eq!(shown["facts"].is_object(), stored, "{node}");
    }
}

#[tokio::test]
async fn no_more_digests_are_cached_than_the_limit() {
    for (hosts, remembered) in [(7, 7..=7), (60, 0..=8)] {
        let service = Capped::start("catalog_cache_bytes = 0\ndigest_cache_entries = 8").await;
        let (host, mut digests, mut cached) = (service.node("web"), Vec::new(), 0);
        for n in 0..hosts {
            digests.push(host.compile_with(json!({"n": n})).await.catalog().digest());
        }
        for (n, digest) in digests.into_iter().enumerate() {
            let reply = host.check_in(json!({"n": n}), digest).await;
            assert_eq!(reply.json()["unchanged"], true);
            cached += usize::from(service.line_of(&reply)["cached"] == true);
        }
        assert!(remembered.contains(&cached), "{cached} of {hosts}");
    }
}

#[tokio::test]
async fn no_more_catalogs_are_cached_than_fit() {
    for (hosts, remembered) in [(9, 9..=9), (90, 0..=9)] {
        let deployment = Deployment::serving(r#"output "name" { value = facts.name }"#).await;
        deployment.limit("catalog_cache_bytes = 200000");
        let service = Capped::of(deployment);
        let host = service.node("web");
        let ask = |n: usize| host.compile_with(json!({"name": format!("{n:20000}")}));
        // A filling cache takes a catalog when it is compiled for the second time.
        for n in 0..2 * hosts {
            ask(n / 2).await.json();
        }
        let mut cached = 0;
        for n in 0..hosts {
            cached += usize::from(service.line_of(&ask(n).await)["cached"] == true);
        }
        assert!(remembered.contains(&cached), "{cached} of {hosts}");
    }
}

#[tokio::test]
async fn a_nodes_oldest_reports_make_way_by_number_and_by_size() {
    // A report holds its text five times, so ten of the larger come to just under 100,000 bytes.
    for (limits, bytes) in [("reports_per_node = 10", 1), ("report_bytes_per_node = 100000", 1900)]
    {
        let service = Capped::of(with_registry(limits).await);
        let (host, registry) = (service.node("web"), registry(&service.deployment));
        let mut body = report("production", &"x".repeat(bytes));
        for id in 1..=100_u64 {
            body["report"]["id"] = id.into();
            host.post(REPORTS_PATH, &body).await.json();
            let runs = registry.runs("urn:rivet:node:web").await.unwrap();
            let kept = Vec::from_iter(runs.iter().map(|run| run.report.id));
            assert_eq!(kept, Vec::from_iter((1..=id).rev().take(10)), "{limits}");
        }
    }
}

#[tokio::test]
async fn reports_and_facts_are_deleted_once_they_are_older_than_the_limit() {
    for (limits, hours) in [("", 30 * 24), ("retention_days = 2", 48)] {
        let deployment = with_registry(limits).await;
        let registry = registry(&deployment);
        let environment: Environment = "production".parse().unwrap();
        let ages = [(hours - 1, true), (hours + 1, false), (100 * hours, false)];
        for (age, _) in ages {
            let node = format!("urn:rivet:node:{age}");
            let at = Timestamp::now() - SignedDuration::from_hours(age);
            let report = serde_json::from_value(report("production", "")["report"].take()).unwrap();
            let quota = Quota { reports: NonZeroU32::MIN, bytes: NonZeroU32::MAX };
            registry
                .store_report(&node, &Run { finished_at: at, report }, at, quota)
                .await
                .unwrap();
            let (environment, release) = (environment.clone(), Digest::of(""));
            let check_in = CheckIn { environment, at, release, catalog: None, compile_error: None };
            let request = Some(request_of(0).into());
            let inputs = Inputs { node, rules: Vec::new(), trusted: "{}".into(), request };
            registry.record_check_ins(vec![(check_in, inputs)]).await.unwrap();
        }
        assert_eq!(count_nodes(&deployment), 3);

        let service = Capped::of(deployment);
        service.wait_until(|| (count_nodes(&service.deployment) <= 1).then_some(()));
        for (age, kept) in ages {
            let node = format!("urn:rivet:node:{age}");
            assert_eq!(registry.runs(&node).await.unwrap().len(), usize::from(kept), "{age}");
            assert_eq!(
                registry.inputs(&node, &environment).await.unwrap().is_some(),
                kept,
                "{age}"
            );
        }
    }
}

#[tokio::test]
async fn a_check_in_that_fits_is_recorded_and_one_that_does_not_is_only_served() {
    let service = Capped::of(with_registry("waiting_check_in_bytes = 11024").await);
    for (node, bytes) in [("far", 1 << 20), ("over", 10_001), ("fits", 10_000)] {
        service.node(node).post(COMPILE_PATH, request_of(bytes)).await.json();
    }
    let listed = || operator(&service.deployment, "node list").contains("node:fits");
    service.wait_until(|| listed().then_some(()));
    assert_eq!(count_nodes(&service.deployment), 1);
    let warning = "check-ins past `limits.waiting_check_in_bytes` are not recorded";
    let warnings =
        service.wait_until(|| Some(service.lines("message", warning)).filter(|it| !it.is_empty()));
    assert_eq!(Vec::from_iter(warnings.iter().map(|it| &it["node"])), ["urn:rivet:node:far"]);
}

#[tokio::test]
async fn check_ins_that_wait_for_the_registry_are_bounded_and_every_host_is_served() {
    let service = Capped::of(with_registry("waiting_check_in_bytes = 1000000").await);
    let other_writer = lock_registry(&service.deployment);
    for n in 0..50 {
        service.node(&format!("n{n}")).post(COMPILE_PATH, request_of(198_000)).await.json();
    }
    drop(other_writer);
    service.wait_until(|| (count_nodes(&service.deployment) >= 5).then_some(()));
    let (mut service, deployment) = service.stopping();
    assert!(service.wait_for_exit().success());
    // Five wait, and at most five more were in the write that was held up.
    assert!(count_nodes(&deployment) <= 10);
}

#[tokio::test]
async fn a_waiting_check_in_gives_up_its_room_to_the_nodes_next() {
    let service = Capped::of(with_registry("waiting_check_in_bytes = 22048").await);
    let other_writer = lock_registry(&service.deployment);
    for node in ["eager"; 10].into_iter().chain(["other"]) {
        service.node(node).post(COMPILE_PATH, request_of(10_000)).await.json();
    }
    drop(other_writer);
    service.wait_until(|| (count_nodes(&service.deployment) == 2).then_some(()));
}
