//! The budget of a compile.

use serde_json::json;

use super::{Capped, SITE};
use crate::harness::Deployment;

const RECURSIVE: &str = r#"output "n" { value = length(templatefile("t", { n = facts.n })) }"#;
const TEMPLATE: &str = r#"%{ if n > 0 }x${templatefile("t", { n = n - 1 })}%{ endif }"#;

#[tokio::test]
async fn a_compile_has_a_budget() {
    for (site, limits, under, words) in [
        (SITE, "compile_steps = 10000", 40, "limit of 10000 steps"),
        (SITE, "compile_memory_bytes = 1048576", 100, "memory limit of 1 MiB"),
        (RECURSIVE, "compile_depth = 50", 45, "depth limit of 50"),
    ] {
        let deployment = Deployment::new();
        deployment.publish("production", &[("main.hcl", site), ("t", TEMPLATE)]).await;
        deployment.limit(limits);
        let service = Capped::of(deployment);
        let host = service.node("web");
        assert_eq!(host.compile_with(json!({"n": under})).await.output("n"), under);
        for n in [2 * under, 1_000_000] {
            let reply = host.compile_with(json!({"n": n})).await;
            assert!(reply.refused(422, "compile_error").contains("limit-exceeded"));
            let cause = service.line_of(&reply)["cause"].to_string();
            assert!(cause.contains(words), "{cause}");
        }
    }
}

/// Each of these builds a value of about `n` small parts, or of `50 * n` bytes.
#[tokio::test]
async fn the_memory_that_a_compile_is_allowed_is_about_what_it_really_takes() {
    const BUDGET_MIB: u64 = 32;
    let repeated = |part: &str| format!(r#"replace(format("%${{facts.n}}s", ""), " ", "{part}")"#);
    let each =
        |value: &str| format!("[for a in range(facts.n / 500) : [for b in range(500) : {value}]]");
    let mut over = Vec::new();
    for value in [
        format!(r#"split("", {})"#, repeated("a")),
        format!(r#"regexall("(a)", {})"#, repeated("a")).replace("facts.n", "facts.n / 4"),
        r#"[format("%${facts.n * 50}s", "")]"#.to_owned(),
        each("reverse([a])"),
        each(r#""${a}x""#),
        r#"["%{ for a in range(facts.n / 500) }${format("%25000s", a)}%{ endfor }"]"#.to_owned(),
        "chunklist(range(facts.n), 1)".to_owned(),
        format!(r#"jsondecode("[${{{}}}1]")"#, repeated("[1],")),
        format!(r#"yamldecode({})"#, repeated(r"- a: b\n")),
        format!(r#"yamldecode("[[${{{}}}]]")"#, repeated("1,")),
        format!(r#"tomldecode("a = [${{{}}}]")"#, repeated("{a.b=1},"))
            .replace("facts.n", "facts.n / 4"),
        format!(r#"csvdecode("a\n${{{}}}")"#, repeated(r"1\n")),
    ] {
        let site = format!("output \"n\" {{ value = length({value}) }}");
        let deployment = Deployment::serving(&site).await;
        deployment
            .limit(&format!("compile_threads = 1\ncompile_memory_bytes = {}", BUDGET_MIB << 20));
        let service = Capped::of(deployment);
        let (host, mut n) = (service.node("web"), 4000);
        host.compile_with(json!({"n": n})).await.json();
        let before = service.caps.peak_mib();
        let refusal = loop {
            n *= 2;
            match host.compile_with(json!({"n": n})).await {
                reply if reply.status == 200 => {}
                reply => break reply,
            }
        };
        let cause = service.line_of(&refusal)["cause"].to_string();
        assert!(cause.contains("memory limit of 32 MiB"), "{value}: {cause}");
        let taken = service.caps.peak_mib() - before;
        over.extend((taken > BUDGET_MIB * 7 / 4).then_some((value, taken)));
    }
    assert!(over.is_empty(), "{over:#?}");
}
