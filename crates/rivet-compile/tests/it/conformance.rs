//! Every case in `fixtures/conformance`, whose expected results are OpenTofu's.

use serde_json::Value as Json;

use crate::support::{evaluate, site};

const CASES: &str = include_str!("../../../../fixtures/conformance/hcl-expressions.jsonl");

/// Loading a site folds its constants, so each case is also run under a loop that only a compile can enter.
#[test]
fn expressions_agree_with_opentofu() {
    let mut wrong = Vec::new();
    for line in CASES.lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let (id, expression) = (&case["id"], case["expr"].as_str().unwrap());
        let in_a_file =
            site(&format!("output \"value\" {{\nvalue = {expression}\n}}\n")).output("value");
        let mut results = vec![in_a_file];
        if case.get("value").is_some() {
            results.push(evaluate(&format!("[for _ in [environment] : {expression}\n][0]")));
        }
        for result in results {
            match (result, case.get("value")) {
                (Err(_), None) => {}
                (Ok(actual), Some(expected)) if same(&actual, expected) => {}
                (actual, expected) => {
                    wrong.push(format!("{id}: {expression}\n  gave {actual:?}\n  not {expected:?}"))
                }
            }
        }
    }
    assert_eq!(CASES.lines().count(), 754);
    assert!(wrong.is_empty(), "{} disagree:\n{}", wrong.len(), wrong.join("\n"));
}

fn same(actual: &Json, expected: &Json) -> bool {
    match (actual, expected) {
        (Json::Number(a), Json::Number(b)) if b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-12 * b.abs()
        }
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => actual == expected,
    }
}
