//! The record of what a compile read.

use std::collections::HashMap;

use rivet_compile::{Environment, Input, Program, Value};
use serde_json::{Value as Json, json};

use crate::support::site;

#[test]
fn only_what_was_reached_is_recorded() {
    let compiled = site("output \"x\" { value = [facts.os.id, try(facts.gone.deep, 0), facts.disks[facts.root].size, keys(facts.net), facts.list[0], trusted.node] }")
        .facts(json!({"os": {"id": "a", "name": "b"}, "disks": {"sda": {"size": 1}}, "root": "sda", "net": {}, "list": [1], "unused": 1}))
        .trusted(json!({"node": "n", "claims": {}}))
        .try_compile()
        .unwrap();
    assert_eq!(
        compiled.reads.paths(),
        [
            "facts.disks.sda.size",
            "facts.gone",
            "facts.list",
            "facts.net",
            "facts.os.id",
            "facts.root",
            "trusted.node"
        ]
    );
}

#[test]
fn a_computed_key_is_read_anew_each_time() {
    let site = site(r#"output "x" { value = [for key in ["id", "name"] : facts.os[key]] }"#)
        .facts(json!({"os": {"id": "a", "name": "b"}}));
    assert_eq!(site.output("x").unwrap(), json!(["a", "b"]));
    assert_eq!(site.try_compile().unwrap().reads.paths(), ["facts.os.id", "facts.os.name"]);
}

#[test]
fn inputs_with_one_fingerprint_have_one_catalog() {
    fn any(random: &mut fastrand::Rng, depth: u32) -> Json {
        match random.u8(..if depth == 0 { 4 } else { 8 }) {
            0 => Json::Null,
            1 => json!(random.u8(..2)),
            2 => json!(["a", "b"][random.usize(..2)]),
            3 => json!([random.bool()]),
            _ => ["a", "b"]
                .into_iter()
                .filter_map(|key| Some((key, random.bool().then(|| any(random, depth - 1))?)))
                .collect(),
        }
    }
    let (mut random, environment) = (fastrand::Rng::with_seed(11), Environment::default());
    for expression in [
        "try(facts.a.a, facts.b, 0)",
        "try(facts.a[facts.b], \"none\")",
        "can(facts.a.b.a) ? 1 : try(facts.b.b, 2)",
        "try(facts.a[*].b, 0)",
        "try(facts.a[0], lookup(facts.b, \"a\", 1), 2)",
        "try(facts.a[[]], facts.a[facts.b.a].b, 3)",
        "lookup(facts, \"a\", 4)",
    ] {
        let program =
            Program::load(site(&format!("output \"x\" {{ value = {expression} }}")).tree())
                .unwrap();
        let hosts: Vec<_> = (0..150).map(|_| Value::from(&json!({"a": any(&mut random, 2), "b": any(&mut random, 2), "c": random.u32(..)}))).collect();
        let compiled: Vec<_> = hosts
            .iter()
            .map(|facts| program.compile(&Input::new(&environment, facts)).unwrap())
            .collect();
        let known: HashMap<_, _> = hosts
            .iter()
            .zip(&compiled)
            .map(|(facts, it)| {
                (
                    (&it.reads, it.reads.fingerprint(&Input::new(&environment, facts))),
                    it.catalog.digest(),
                )
            })
            .collect();
        assert!(
            known.len() < hosts.len(),
            "{expression}: hosts that differ only in an unread fact should share an entry"
        );
        for (facts, fresh) in hosts.iter().zip(&compiled) {
            for ((reads, fingerprint), digest) in &known {
                let serves = reads.fingerprint(&Input::new(&environment, facts)) == *fingerprint;
                assert!(
                    !serves || *digest == fresh.catalog.digest(),
                    "{expression} with {facts:?}"
                );
            }
        }
    }
}
