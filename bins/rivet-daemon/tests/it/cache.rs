//! The compile cache: what it saves, and that it never changes an answer.

use rivet_protocol::COMPILE_PATH;
use serde_json::{Value, json};

use crate::harness::{Deployment, MTLS, ROLE_OID, Reply, Service};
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

fn random_facts(random: &mut fastrand::Rng) -> Value {
    let choices = [
        ("a", json!([1, "1", null])),
        ("b", json!([true, "true"])),
        ("key", json!(["x", "y"])),
        ("nested", json!([{}, {"x": 1}, {"x": 1, "y": null}, ["x"], "x"])),
        ("unread", json!([1, 2, 3, 4, 5, 6, 7, 8])),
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

#[tokio::test]
async fn every_cached_answer_equals_a_fresh_compile() {
    let deployment = Deployment::new();
    let publish = async |environment, template| {
        let files = [
            ("main.hcl", SITE),
            ("modules/named/main.hcl", MODULE),
            ("modules/named/name.tpl", template),
        ];
        deployment.publish(environment, &files).await
    };
    publish("production", "${trusted.node}").await;
    publish("staging", "${trusted.node}").await;
    let secrets = deployment.folder.folder("secrets");
    // A grant that depends on the node alone, which the site mostly does not read.
    let rules = format!(
        "{MTLS}{GRANTS}allow \"x\" {{\n principal = \"mtls:uri:urn:rivet:node:three\"\n \
         environments = [\"production\"]\n secrets = [\"db/x\"]\n}}\n"
    );
    deployment.configure(&rules);
    let caching = deployment.start();
    deployment
        .configure(&(rules + "limits {\n catalog_cache_bytes = 0\n digest_cache_entries = 0\n}"));
    let fresh = deployment.start();

    let ca = &deployment.node_ca;
    let hosts = [
        ca.node("one").issue(),
        ca.node("one").extension(ROLE_OID, "db").issue(),
        ca.node("three").issue(),
        ca.node("two").extension(ROLE_OID, "db").issue(),
    ]
    .map(|certificate| (caching.host(Some(&certificate)), fresh.host(Some(&certificate))));

    let mut random = fastrand::Rng::with_seed(2);
    let (mut known, mut delivered) = (Value::Null, 0);
    for round in 0..600 {
        if round == 300 {
            let release = publish("staging", "${facts.key}").await;
            caching.wait_for_release(release);
            fresh.wait_for_release(release);
        }
        let (to_caching, to_fresh) = &hosts[random.usize(..hosts.len())];
        let environment = if random.bool() { "production" } else { "staging" };
        if random.u8(..8) == 0 {
            let name = format!("{environment}/db/{}", if random.bool() { "x" } else { "y" });
            let file =
                deployment.folder.write(secrets.join(name), format!("hunter{}", random.u8(..3)));
            if random.u8(..4) == 0 {
                std::fs::remove_file(file).unwrap();
            }
        }
        let mut request = json!({"environment": environment, "facts": random_facts(&mut random)});
        // The digest of the last request, which is mostly wrong, and then its own.
        for _ in 0..2 {
            request["known_digest"] = known.clone();
            let (status, want) = essence(&to_fresh.post(COMPILE_PATH, &request).await);
            let got = essence(&to_caching.post(COMPILE_PATH, &request).await);
            assert_eq!(got, (200, want.clone()), "round {round}: {request}");
            assert_eq!(status, 200);
            if let Some(catalog) = want.get("catalog") {
                known = catalog["digest"].clone();
                delivered += usize::from(catalog.to_string().contains("hunter"));
            }
        }
    }
    assert!(delivered > 50, "only {delivered} catalogs held a secret");
    assert_eq!(cached(&fresh), 0);
    assert!(cached(&caching) > 650, "first requests too must have come from the cache");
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
