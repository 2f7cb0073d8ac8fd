//! What must hold once the faults have ended.

use std::collections::BTreeMap;

use rivet_testkit::{Minio, Postgres};
use serde_json::Value;

use super::checks;
use super::cluster::Cluster;
use super::member::{Member, gist};
use super::site::{self, Version};
use crate::harness::wait_until;

/// More than one, since on a busy machine a certificate can expire in the middle of a run.
const TRIES: usize = 3;

pub(super) fn judge(cluster: &Cluster, members: &mut [Member]) {
    // First with the release that is live, since a new one would refresh everything anyway.
    members.iter_mut().for_each(|member| drop(settle(member)));

    let publisher = cluster.publisher();
    let release = publisher.publish().expect("the last release is published");
    for replica in &cluster.replicas {
        wait_until("each replica loads it", || replica.lock().unwrap().has_logged(&release));
    }
    members.iter_mut().for_each(|member| converge(member, publisher.version));
    cluster.replicas.iter().for_each(|replica| replica.lock().unwrap().kill());

    let database = cluster.database.lock().unwrap();
    check_registry(&database, members);
    cluster.transcript.add("database", &(database.dump() + &database.log()));
    check_secrets(cluster, members);
}

/// Runs it until a run succeeds and no report waits. Returns that run's report.
fn settle(member: &mut Member) -> Value {
    let mut attempt = || {
        let run = member.start();
        let report = member.finish(run);
        let waiting = member.host.files("state/reports").into_keys();
        let is_sent = !waiting.into_iter().any(|name| name.extension().is_some());
        (member.settled_on.is_some() && is_sent).then_some(report)
    };
    let report = (0..TRIES).find_map(|_| attempt());
    member.hold(report.ok_or_else(|| format!("stranded: {TRIES} runs in a row have failed")))
}

fn converge(member: &mut Member, version: Version) {
    settle(member);
    assert_eq!(member.settled_on, Some(version), "{} is not converged", member.name);
    assert_eq!(settle(member)["summary"]["changed"], 0, "{} keeps changing", member.name);
    for folder in ["root", "state/assets", "state/catalogs", "state/identity"] {
        member.hold(checks::tidy(&member.host.join(folder)));
    }
}

fn check_registry(database: &Postgres, members: &[Member]) {
    let mut stored = BTreeMap::<_, Vec<_>>::new();
    for row in database.sql("SELECT node, report FROM reports").lines() {
        let (node, report) = row.split_once('|').unwrap();
        let report: Value = serde_json::from_str(report).unwrap();
        stored.entry(node.to_owned()).or_default().push(gist(&report["release"], &report));
    }
    for member in members {
        let (history, stored) = (&member.history, stored.remove(&member.node()));
        let stored = stored.unwrap_or_default();
        member.hold(checks::reported(&history.promised, history.doubtful, stored));
    }
    let enrolled = "SELECT (SELECT COUNT(*) FROM attested_nodes), SUM(uses) FROM token_uses";
    let each = format!("{0}|{0}", members.len());
    assert_eq!(database.sql(enrolled), each, "each host is one node, and used its token once");
}

fn check_secrets(cluster: &Cluster, members: &[Member]) {
    let (said, bucket) =
        (cluster.transcript.folder(), cluster.store.lock().unwrap().bucket_folder());
    // A search that could not read these would prove nothing.
    for place in [&said.join("hosts"), &said.join("database"), &bucket] {
        let found = checks::never_shown(place, &[site::MARK.into()]);
        assert!(found.is_err_and(|it| it.contains(site::MARK)), "{place:?} cannot be searched");
    }

    let signed_url = "X-Amz-Signature";
    let fixed = [site::SECRET, Postgres::PASSWORD, Minio::SECRET, signed_url, "PRIVATE KEY"];
    let mut texts = fixed.map(str::to_owned).to_vec();
    texts.extend(members.iter().map(|member| member.token.clone()));
    // No secret, but a thread can panic without ending its process.
    texts.push("panicked at".to_owned());
    for place in [said, &bucket] {
        checks::never_shown(place, &texts).unwrap_or_else(|complaint| panic!("{complaint}"));
    }
}
