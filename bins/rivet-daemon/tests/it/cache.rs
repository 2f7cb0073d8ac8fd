//! The compile cache: what it saves, and that it never changes an answer.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rivet_assets::{Audience, Moved, Releases};
use rivet_catalog::Digest;
use rivet_protocol::COMPILE_PATH;
use serde_json::{Value, json};

use crate::harness::{Deployment, Host, MTLS, PATIENCE, ROLE_OID, Reply, Service};
use crate::secrets::GRANTS;

/// Reads facts and claims in every way that a cache could get wrong: on one branch only, by a
/// computed name, as absences, as a whole object, and for their type alone. The secret is named by a
/// fact, and may be absent or not granted.
const SITE: &str = r#"
locals {
  role = try(trusted.claims.extensions.role, "none")
}
output "branch" { value = try(facts.a, null) == 1 ? try(facts.b, "no b") : local.role }
output "computed" { value = try(facts.nested[facts.key], "absent") }
output "whole" { value = local.role == "db" ? try(jsonencode(facts.nested), "absent") : environment }
output "present" { value = can(facts.nested.y) }
output "count" { value = try(facts.b, null) == true ? try(length(keys(facts.nested)), -1) : 0 }
file "secret" {
  path    = "/etc/secret"
  content = try(secret("db/${facts.key}"), "withheld")
}
module "named" {
  source = "./modules/named"
  when   = try(facts.key, "") == "y"
}
"#;
const MODULE: &str = r#"
file "name" {
  path    = "/etc/name"
  content = templatefile("name.tpl", {})
}
"#;
/// The name and the role in each host's certificate.
const NODES: [(&str, Option<&str>); 4] =
    [("one", None), ("one", Some("db")), ("three", None), ("two", Some("db"))];

fn random_facts(random: &mut fastrand::Rng) -> Value {
    // The service builds a fact that is this long only when it is read.
    let long = "x".repeat(300);
    let choices = [
        ("a", json!([1, "1", null])),
        ("b", json!([true, "true"])),
        ("key", json!(["x", "y"])),
        (
            "nested",
            json!([{}, {"x": 1}, {"x": 1, "y": null}, ["x"], "x", {"x": 1, "z": long}, {"x": long}, [long]]),
        ),
        ("unread", json!([1, 2, 3, 4, 5, 6, [7, long], {"8": long}])),
    ];
    let picked = choices.into_iter().filter_map(|(name, values)| {
        let values = values.as_array()?;
        Some((name.to_owned(), values.get(random.usize(..=values.len()))?.clone()))
    });
    Value::Object(picked.collect())
}

/// An answer without its ticket or request id, which always differ.
fn essence(reply: &Reply) -> (u16, Value) {
    let mut body: Value = serde_json::from_str(&reply.text).unwrap();
    body["ticket"] = Value::Null;
    body["error"]["request_id"] = Value::Null;
    (reply.status, body)
}

fn cached(service: &Service) -> usize {
    service.lines("message", "answered").iter().filter(|line| line["cached"] == true).count()
}

/// Three services on one store, and each host's connections to them.
struct Replicas {
    deployment: Deployment,
    /// One with no cache, one that keeps only digests, and one with the default caches.
    services: [Service; 3],
    /// In the order of [`NODES`].
    hosts: [[Host; 3]; 4],
}

impl Replicas {
    fn start(deployment: Deployment) -> Self {
        deployment.folder.folder("secrets");
        // A grant that depends on the node alone, which the site mostly does not read.
        let rules = format!(
            "{MTLS}{GRANTS}allow \"x\" {{\n principal = \"mtls:uri:urn:rivet:node:three\"\n \
             environments = [\"production\"]\n secrets = [\"db/x\"]\n}}\n"
        );
        let limits =
            ["catalog_cache_bytes = 0\ndigest_cache_entries = 0", "catalog_cache_bytes = 0", ""];
        let services = limits.map(|limits| {
            deployment.configure(&format!("{rules}limits {{\n{limits}\n}}"));
            deployment.start()
        });
        let hosts = NODES.map(|(name, role)| {
            let node = deployment.node_ca.node(name);
            let certificate = match role {
                Some(role) => node.extension(ROLE_OID, role).issue(),
                None => node.issue(),
            };
            services.each_ref().map(|service| service.host(Some(&certificate)))
        });
        Self { deployment, services, hosts }
    }

    /// Waits until every service gives each host the release that `moved` has just picked for it.
    async fn follow(&self, environment: &str, moved: Moved) {
        let deadline = Instant::now() + PATIENCE;
        let request = json!({"environment": environment, "facts": {}});
        for ((name, _), connections) in NODES.iter().zip(&self.hosts) {
            let release = json!(moved.after.release_for(&format!("urn:rivet:node:{name}")));
            for host in connections {
                while host.post(COMPILE_PATH, &request).await.json()["release"] != release {
                    assert!(Instant::now() < deadline, "{name} never got {release}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// The answer of the service with no cache, which the others must give too.
    async fn ask(&self, host: usize, request: &Value) -> Value {
        let [fresh, digests, catalogs] = &self.hosts[host];
        let (status, want) = essence(&fresh.post(COMPILE_PATH, request).await);
        assert_eq!(status, 200, "{want}");
        for (cache, connection) in [("digests", digests), ("catalogs", catalogs)] {
            let got = essence(&connection.post(COMPILE_PATH, request).await);
            assert_eq!(got, (200, want.clone()), "cached {cache}, host {host}: {request}");
        }
        want
    }
}

#[tokio::test]
async fn every_cached_answer_equals_a_fresh_compile() {
    let deployment = Deployment::new();
    let publish = async |environment, more: &str, template| {
        let files = [
            ("main.hcl", &*format!("{SITE}{more}")),
            ("modules/named/main.hcl", MODULE),
            ("modules/named/name.tpl", template),
        ];
        deployment.publish(environment, &files).await
    };
    let first = publish("production", "", "${trusted.node}").await;
    publish("staging", "", "${trusted.node}").await;
    // One gives most hosts the catalog that they have. The other reads the same, and changes all.
    let alike = publish("unserved", "", "${facts.key}").await;
    let other = publish("unserved", r#"output "new" { value = 1 }"#, "${trusted.node}").await;
    let releases = Releases::open(&deployment.source).unwrap();
    let replicas = Replicas::start(deployment);
    let canary = async |environment, release, nodes: &str| {
        let globs = vec![format!("urn:rivet:node:{nodes}")].try_into().unwrap();
        releases.start_canary(environment, release, &Audience::Nodes(globs)).await
    };
    let [production, staging] = ["production", "staging"].map(|name| name.parse().unwrap());

    let mut random = fastrand::Rng::with_seed(2);
    let (mut known, mut delivered) = (Value::Null, 0);
    let (mut check_ins, mut served) = (Vec::<(usize, Value)>::new(), BTreeSet::new());
    for round in 0..600_usize {
        let change = match round {
            100 => Some(("production", canary(&production, other, "two").await)),
            170 => Some(("staging", releases.promote(&staging, alike).await)),
            240 => Some(("production", canary(&production, other, "t*").await)),
            310 => Some(("production", releases.rollback(&production).await)),
            380 => Some(("production", releases.promote(&production, other).await)),
            450 => Some(("production", canary(&production, alike, "one").await)),
            500 | 550 => Some(("production", releases.rollback(&production).await)),
            _ => None,
        };
        if let Some((environment, moved)) = change {
            replicas.follow(environment, moved.unwrap()).await;
        }
        let host = random.usize(..NODES.len());
        let environment = if random.bool() { "production" } else { "staging" };
        if random.u8(..8) == 0 {
            let name =
                format!("secrets/{environment}/db/{}", if random.bool() { "x" } else { "y" });
            let file = replicas.deployment.folder.write(name, format!("hunter{}", random.u8(..3)));
            if random.u8(..4) == 0 {
                std::fs::remove_file(file).unwrap();
            }
        }
        let mut request = json!({"environment": environment, "facts": random_facts(&mut random)});
        // The digest of the last request, which is mostly wrong, and then its own.
        for _ in 0..2 {
            request["known_digest"] = known.clone();
            let answer = replicas.ask(host, &request).await;
            served.insert(answer["release"].as_str().unwrap().parse::<Digest>().unwrap());
            if let Some(catalog) = answer.get("catalog") {
                known = catalog["digest"].clone();
                delivered += usize::from(catalog.to_string().contains("hunter"));
            }
        }
        // A check-in that was answered `unchanged`, perhaps under another release or secret.
        check_ins.push((host, request));
        let (host, earlier) = &check_ins[random.usize(round.saturating_sub(100)..=round)];
        replicas.ask(*host, earlier).await;
    }
    assert!(delivered > 50, "only {delivered} catalogs held a secret");
    assert_eq!(served, BTreeSet::from([first, alike, other]));
    let [fresh, digests, catalogs] = replicas.services.each_ref().map(cached);
    assert_eq!(fresh, 0);
    assert!(digests > 800, "earlier check-ins too must have been answered by digest: {digests}");
    assert!(catalogs > digests + 100, "first requests too must have been cached: {catalogs}");
}

#[tokio::test]
async fn hosts_that_differ_where_the_site_does_not_look_share_a_compile() {
    let deployment = Deployment::serving(r#"output "os" { value = facts.os.id }"#).await;
    let service = deployment.start();
    let cases = [("one", "debian", false), ("two", "debian", true), ("three", "fedora", false)];
    for (name, os, cached) in cases {
        let facts = json!({"os": {"id": os, "name": name}});
        let reply = deployment.node(&service, name).compile_with(facts).await;
        assert_eq!(reply.output("os"), os);
        assert_eq!(service.line_of(&reply)["cached"], cached, "{name}");
    }
}

#[tokio::test]
async fn a_filling_cache_keeps_only_catalogs_that_are_asked_for_again() {
    let deployment = Deployment::serving(r#"output "name" { value = facts.name }"#).await;
    deployment.limit("catalog_cache_bytes = 80000");
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    for (name, cached) in [("a", false), ("a", true), ("b", false), ("b", false), ("b", true)] {
        let reply = host.compile_with(json!({"name": name.repeat(10_000)})).await;
        assert_eq!(service.line_of(&reply)["cached"], cached, "{name}");
    }
}

#[tokio::test]
async fn an_unchanged_host_is_answered_from_its_digest_alone() {
    // Each host reads a fact of its own, so there are more sets of reads than a request tries.
    let deployment = Deployment::serving(r#"output "own" { value = facts[facts.name] }"#).await;
    deployment.limit("catalog_cache_bytes = 0");
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let facts = |n: usize| json!({"name": format!("fact{n}"), format!("fact{n}"): n});
    let mut digests = Vec::new();
    for n in 0..40 {
        digests.push(host.compile_with(facts(n)).await.catalog().digest());
    }
    for (n, digest) in digests.into_iter().enumerate() {
        assert_eq!(host.check_in(facts(n), digest).await.json()["unchanged"], true);
    }
    assert_eq!(cached(&service), 40);
}
