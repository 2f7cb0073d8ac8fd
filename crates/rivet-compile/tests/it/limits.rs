//! No site or fact may panic the compiler, overflow its stack, leave the site, or buy unbounded time or memory.

use serde_json::json;

use crate::support::{Site, site};

/// Smaller than the default, so that reaching it takes no time in a debug build.
fn small(site: Site) -> Site {
    site.limits(rivet_compile::Limits { steps: 300_000, memory: 8 << 20, ..Default::default() })
}

#[track_caller]
fn assert_names_a_limit(what: &str, site: &Site) {
    let Err(errors) = site.try_compile() else { panic!("{what} compiled") };
    let shown = errors.to_string();
    assert!(errors.iter().any(|error| error.message.contains("limit")), "{what}:\n{shown}");
    assert!(shown.len() < 8000, "{what}: {} bytes of errors", shown.len());
}

fn output(expression: &str) -> Site {
    site(&format!("output \"x\" {{\n  value = {expression}\n}}\n"))
}

/// Locals `l0` to `l{count}`, each made by `step` from the one before, written `@`.
fn chain(first: &str, step: &str, count: usize, last: &str) -> Site {
    let locals: String = (0..count)
        .map(|n| format!("l{} = {}\n", n + 1, step.replace('@', &format!("local.l{n}"))))
        .collect();
    let value = last.replace('@', &format!("local.l{count}"));
    site(&format!("locals {{\nl0 = {first}\n{locals}}}\noutput \"x\" {{\n  value = {value}\n}}\n"))
}

#[test]
fn one_call_cannot_buy_unbounded_memory_and_try_does_not_hide_it() {
    for expression in [
        "range(1e12)",
        "range(0, 1, 1e-300)",
        r#"format("%999999999999d", 1)"#,
        r#"format("%99999999999999999999999s", "")"#,
        r#"format("%.99999999999999999999999e", 1)"#,
        r#"format("%.999999999999d", 1)"#,
        r#"format(replace(format("%9999s", ""), " ", "%.1[1]s"), format("%99999s", ""))"#,
        r#"indent(1e12, "a\nb")"#,
        "setproduct(range(1000), range(1000), range(1000), range(1000))",
        r#"replace(format("%99999s", ""), " ", format("%99999s", ""))"#,
        r#"replace(format("%99999s", ""), "/ /", format("%99999s", ""))"#,
        r#"join(format("%99999s", ""), range(99999))"#,
        r#"formatlist("%99999d", range(99999))"#,
        r#"tomlencode({ (format("%99999s", "")) = [for n in range(9999) : {}] })"#,
    ] {
        assert_names_a_limit(expression, &small(output(&format!("try({expression}, 0)"))));
    }
}

#[test]
fn loops_and_doubling_meet_the_budget() {
    let loops = "[for a in range(facts.n) : [for b in range(facts.n) : [for c in range(facts.n) : 0 if false]]]";
    assert_names_a_limit("nested loops", &small(output(loops)).facts(json!({ "n": 1000 })));
    assert_names_a_limit("doubling text", &small(chain("environment", r#""${@}${@}""#, 64, "@")));
    for last in [
        "@",
        "jsonencode(@)",
        "flatten(@)",
        "@ == reverse(@)",
        "toset(@)",
        "sensitive(@)",
        "nonsensitive(sensitive(@))",
    ] {
        assert_names_a_limit(last, &small(chain("[environment]", "[@, @]", 64, last)));
    }
    assert_names_a_limit(
        "doubling maps",
        &small(chain("{ a = environment }", "{ a = @, b = @ }", 64, "deepmerge(@, @)")),
    );
}

#[test]
fn a_reader_is_charged_for_the_tokens_that_it_holds_even_if_they_make_no_value() {
    for (decoder, start, token) in [("toml", "", "} "), ("yaml", "[[", "? "), ("yaml", "[[", "&a ")]
    {
        let text = start.to_owned() + &token.repeat(100_000);
        let site = output(&format!("try({decoder}decode(facts.text), 0)"));
        assert_names_a_limit(token, &small(site).facts(json!({ "text": text })));
    }
}

#[test]
fn a_pattern_costs_the_same_whether_or_not_it_was_compiled_before() {
    let with_steps = |steps| {
        output(r#"[for n in range(facts.n) : regex("only-here|\\d", n)]"#)
            .facts(json!({ "n": 9 }))
            .limits(rivet_compile::Limits { steps, ..Default::default() })
    };
    assert_names_a_limit("a new pattern", &with_steps(1000));
    with_steps(3000).catalog();
    assert_names_a_limit("a known pattern", &with_steps(1000));
}

#[test]
fn finding_every_match_costs_what_the_searches_read() {
    let count = |pattern: &str| {
        small(output(&format!("length(regexall(\"{pattern}\", facts.text))")))
            .facts(json!({ "text": "A ".repeat(10_000) }))
    };
    assert_eq!(count("[A-Z]+").output("x").unwrap(), 10_000);
    assert_names_a_limit("rereading", &count("A.*x|A").facts(json!({ "text": "A ".repeat(2000) })));
}

#[test]
fn a_search_costs_as_much_as_its_pattern_is_wide() {
    let search = |pattern: &str| {
        small(output(&format!("can(regex(\"{pattern}\", facts.text))")))
            .facts(json!({ "text": "ab".repeat(25_000) }))
    };
    let long_literal = "^ *(?:PermitRootLogin|PasswordAuthentication) +(yes|no|prohibit-password)$";
    assert_eq!(search(long_literal).output("x").unwrap(), false);
    for wide in ["[ab]*a[ab]{100}c", "^[ab]*a[ab]{100}c", "(?:(a|[ab])*){20}", "(?:c?d?e?f?){20}x"]
    {
        assert_names_a_limit(wide, &search(wide));
    }
}

#[test]
fn ordinary_patterns_fit_the_default_budget() {
    let names = Vec::from_iter((0..10_000).map(|n| format!("web-{n:05}.eu-west-1.example.com")));
    let facts = json!({ "names": names, "text": names[..3200].join("\n") });
    let evaluate = |value: &str| output(value).facts(facts.clone()).output("x").unwrap();
    for pattern in ["^[a-z0-9.-]{1,253}$", "^web-(.{1,255})$", "^[^/]{1,1024}$"] {
        let check = format!("can(regex({pattern:?}, name))");
        let value = format!("alltrue([for name in facts.names : {check} && {check}])");
        assert_eq!(evaluate(&value), true, "{pattern}");
    }
    assert_eq!(evaluate(r#"length(regexall("\\pL{2,20}", facts.text))"#), 5 * 3200);
}

#[test]
fn a_mistake_in_every_instance_is_reported_once_with_its_near_miss() {
    let keys = r#"[for n in range(3000) : format("%090d", n)]"#;
    for (argument, code) in [
        (r#"version = local.map["x${each.key}"]"#, "missing-key"),
        (r#"depends_on = [resource("package", "x${each.key}")]"#, "undeclared-resource"),
    ] {
        let errors = site(&format!(
            "locals {{ map = {{ for key in {keys} : key => 1 }} }}\n\
             package \"p\" {{\n for_each = local.map\n {argument}\n}}\n"
        ))
        .errors();
        assert_eq!((errors.len(), errors[0].code), (1, code));
        assert!(errors[0].help[0].starts_with("did you mean"), "{errors}");
    }
}

#[test]
fn each_new_hierarchy_pays_for_what_it_merges() {
    let data: String = (0..2000).map(|n| format!("k{n}: 1\n")).collect();
    let all =
        r#"[for n in range(99) : length(hierarchy(["/a.yaml", "/b.yaml"], { union = [n] }))]"#;
    let emptied = data.replace(": 1", ": null");
    assert_names_a_limit(all, &small(output(all)).file("a.yaml", &data).file("b.yaml", &emptied));
}

#[test]
fn an_error_does_not_repeat_a_huge_key() {
    let errors = site("module \"m\" {\n source = \"./modules/m\"\n for_each = [facts.key]\n}\n")
        .module("m", "output \"x\" { value = facts.gone }")
        .facts(json!({ "key": "k".repeat(100_000) }))
        .errors();
    assert!(errors.to_json().to_string().len() < 2000);
}

#[test]
fn depth_is_refused_before_the_stack_runs_out() {
    for (open, close) in [
        ("[", "]"),
        ("(", ")"),
        ("{ a = ", " }"),
        ("\"${", "}\""),
        ("abs(", ")"),
        ("-", ""),
        ("!", ""),
        ("true ? 1 : ", ""),
    ] {
        assert_names_a_limit(
            open,
            &output(&format!("{}1{}", open.repeat(20_000), close.repeat(20_000))),
        );
    }
    assert_names_a_limit("a long sum", &output(&format!("1{}", " + 1".repeat(20_000))));
    assert_names_a_limit(
        "blocks",
        &site(&format!("{}{}", "a {\n".repeat(20_000), "}\n".repeat(20_000))),
    );
    assert_names_a_limit("a deep value", &chain("environment", "[@]", 500, "@"));
    let directives = format!("{}{}", "%{ if true }".repeat(20_000), "%{ endif }".repeat(20_000));
    assert_names_a_limit("directives", &output(r#"templatefile("t", {})"#).file("t", &directives));
    let forward: String = (0..5000).map(|n| format!("l{n} = local.l{}\n", n + 1)).collect();
    assert_names_a_limit(
        "a chain",
        &site(&format!("locals {{\n{forward}l5000 = environment\n}}\n")),
    );
}

#[test]
fn recursion_ends() {
    assert_names_a_limit("a module", &site("module \"again\" {\n  source = \"./\"\n}\n"));
    let branching = "module \"again\" {\n  source = \"./\"\n  for_each = [\"a\", \"b\"]\n}\n";
    assert_names_a_limit("a branching module", &small(site(branching)));
    let template = output(r#"templatefile("t", {})"#)
        .file("t", r#"${try(templatefile("t", {}), "")}${templatefile("t", {})}"#);
    assert_names_a_limit("a template", &template);
}

#[test]
fn data_cannot_be_deep_or_expand_without_end() {
    let aliases: String = (0..40).map(|n| format!("k{}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    for (path, text) in [
        ("data/aliases.yaml", format!("k0: &a0 x\n{aliases}")),
        ("data/flow.yaml", "[".repeat(100_000)),
        ("data/block.yaml", "- ".repeat(100_000)),
        ("data/deep.json", "[".repeat(100_000)),
    ] {
        assert_names_a_limit(path, &output(&format!("hierarchy([\"/{path}\"])")).file(path, &text));
    }
    assert_names_a_limit(
        "TOML",
        &output(r#"tomldecode(file("t"))"#).file("t", &format!("a = {}", "[".repeat(10_000))),
    );
    assert_names_a_limit("a pattern", &output(r#"regex("((a{999}){999}){999}", "a")"#));
}

#[test]
fn a_fact_cannot_steer_a_path_out_of_its_folder() {
    let read = |path: &str, role: &str| {
        let files = output(&format!("file({path})"))
            .file("roles/web", "web")
            .file("roles/private/key", "key");
        files.facts(json!({ "role": role })).output("x")
    };
    for path in [
        r#""roles/${facts.role}""#,
        r#"format("roles/%s", facts.role)"#,
        r#"join("/", ["roles", lower(facts.role)])"#,
    ] {
        assert_eq!(read(path, "web").unwrap(), "web", "{path}");
        for hostile in ["private/key", "../roles/web", "..", "/etc/passwd"] {
            assert!(read(path, hostile).is_err(), "{path} with {hostile}");
        }
    }
    assert!(read(r#""roles/${urldecode(facts.role)}""#, "private%2Fkey").is_err());
    assert_eq!(read(r#"lookup({ db = "roles/private/key" }, facts.role)"#, "db").unwrap(), "key");
}

/// Splices pieces of valid code together at random. Most results are wrong, and none may panic.
#[test]
fn mangled_code_never_panics() {
    let corpus = include_str!("../../../../fixtures/conformance/hcl-expressions.jsonl");
    let expression = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["expr"]
            .as_str()
            .unwrap()
            .chars()
            .collect()
    };
    let expressions: Vec<Vec<char>> = corpus.lines().map(expression).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut compiled = 0;
    for _ in 0..3000 {
        let mut text = rng.choice(&expressions).unwrap().clone();
        let donor = rng.choice(&expressions).unwrap();
        let (from, at) = (rng.usize(..=donor.len()), rng.usize(..=text.len()));
        let replaced = at..text.len().min(at + rng.usize(..3));
        text.splice(replaced, donor[from..].iter().take(rng.usize(..4)).copied());
        match small(output(&String::from_iter(text))).try_compile() {
            Ok(_) => compiled += 1,
            Err(errors) => assert!(errors.to_string().contains("main.hcl:"), "{errors}"),
        }
    }
    assert!((300..2700).contains(&compiled), "{compiled} compiled");
}
