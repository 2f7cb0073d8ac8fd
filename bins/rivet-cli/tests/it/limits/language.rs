//! Sources, values and the budget of a compile.

use serde_json::{Value, json};

use super::{HUGE, MIB, capped, grow};
use crate::harness::{Host, Ran};

fn compile(host: &Host) -> Ran {
    host.write("facts.json", r#"{"n": 1}"#);
    capped(host, "compile site --facts facts.json --secrets-dir secrets --json --show-sensitive")
}

/// A host whose site's one output is `value`.
fn giving(value: &str) -> Host {
    let host = Host::with_site(&format!("output \"x\" {{\n value = {value}\n}}\n"));
    host.folder("secrets/production");
    host
}

fn with_file(value: &str, path: &str, text: &str) -> Host {
    let host = giving(value);
    host.write(path, text);
    host
}

#[track_caller]
fn assert_gives(host: &Host, want: impl Into<Value>) {
    assert_eq!(compile(host).succeeds().json()["outputs"]["x"], want.into());
}

/// `site` of `most` gives `want`; of one more, and of `far`, an error with these `words`.
#[track_caller]
fn assert_limit(
    [most, far]: [usize; 2],
    want: impl Into<Value>,
    words: &str,
    site: impl Fn(usize) -> Host,
) {
    assert_gives(&site(most), want);
    for size in [most + 1, far] {
        let ran = compile(&site(size)).fails_with(words);
        assert!(ran.stderr.len() < 8000, "{} bytes of errors", ran.stderr.len());
    }
}

fn nested(open: &str, middle: &str, close: &str, levels: usize) -> String {
    [&open.repeat(levels), middle, &close.repeat(levels)].concat()
}

#[test]
fn a_file_of_code_data_or_template() {
    for (value, path, start) in [
        ("local.x", "site/more.hcl", "locals { x = \"a\" }\n#"),
        (r#"hierarchy(["/data/a.json"]).x"#, "site/data/a.json", r#"{"x": "a"}"#),
        (r#"trimspace(templatefile("t", {}))"#, "site/t", "a"),
    ] {
        let host = with_file(value, path, &(start.to_owned() + &" ".repeat(4 * MIB - start.len())));
        assert_gives(&host, "a");
        for bytes in [4 * MIB as u64 + 1, HUGE] {
            grow(&host, path, bytes);
            compile(&host).fails_with("4 MiB");
        }
    }
}

#[test]
fn the_largest_ordinary_document_is_decoded_within_the_budget() {
    for (decoder, [start, row, end]) in [
        (
            "json",
            ["[", r#"{"name":"web-01.example.com","address":"192.0.2.10","port":8443},"#, "{}]"],
        ),
        (
            "yaml",
            ["", "- name: web-01.example.com\n  address: 192.0.2.10\n  roles: [web]\n", "- 1"],
        ),
        ("csv", ["name,address\n", "web-01.example.com,192.0.2.10\n", "a,b"]),
    ] {
        let rows = (4 * MIB - 20) / row.len();
        let value = format!("length({decoder}decode(file(\"d\")))");
        assert_gives(
            &with_file(&value, "site/d", &[start, &row.repeat(rows), end].concat()),
            rows + 1,
        );
    }
}

#[test]
fn three_megabytes_of_small_values_are_decoded_within_the_budget() {
    for (decoder, [start, row, end]) in [
        ("json", ["[", r#"{"id": 12345, "p": [80, 443], "t": {"a": "b"}}, "#, "{}]"]),
        ("yaml", ["", "- id: web-1\n  ports: [80, 443]\n  tags:\n    - a-b\n    - c-d\n", "- 1"]),
    ] {
        let rows = 3 * MIB / row.len();
        let value = format!("length({decoder}decode(file(\"d\")))");
        let text = [start, &row.repeat(rows), end].concat();
        assert_gives(&with_file(&value, "site/d", &text), rows + 1);
    }
}

#[test]
fn a_secret() {
    let path = "secrets/production/s";
    let host = with_file(r#"length(secret("s"))"#, path, &"x".repeat(MIB));
    assert_gives(&host, MIB);
    for bytes in [MIB as u64 + 1, HUGE] {
        grow(&host, path, bytes);
        compile(&host).fails_with("over 1 MiB");
    }
}

#[test]
fn nesting_of_code() {
    // The block is the first level.
    assert_limit([63, 500_000], 1, "64 levels of brackets", |n| giving(&nested("(", "1", ")", n)));
    assert_gives(&giving(&nested("", "1", " + 1", 120)), 121);
    compile(&giving(&nested("", "1", " + 1", 200_000))).fails_with("128 of operators");
}

#[test]
fn nesting_of_values_and_data() {
    assert_limit([128, 900], 1, "nesting limit of 128", |levels| {
        let locals: String = (0..levels).map(|n| format!("l{} = [local.l{n}]\n", n + 1)).collect();
        let locals = format!("locals {{\nl0 = facts.n\n{locals}}}\n");
        with_file(&format!("length(local.l{levels})"), "site/more.hcl", &locals)
    });
    for (decoder, start, most) in [("yaml", "", 128), ("json", "", 127), ("toml", "a = ", 80)] {
        assert_limit([most, 100_000], 1, "nested past the limit", |levels| {
            let text = start.to_owned() + &nested("[", "1", "]", levels);
            with_file(&format!("length({decoder}decode(file(\"d\")))"), "site/d", &text)
        });
    }
}

#[test]
fn entries_in_braces() {
    assert_limit([10_000, 200_000], 10_000, "limit of 10000 entries", |count| {
        giving(&format!(
            "length({{{}}})",
            String::from_iter((0..count).map(|n| format!("k{n}=1,")))
        ))
    });
}

#[test]
fn what_yaml_aliases_stand_for() {
    assert_limit([31, 10_000], 31, "limit of 32 MiB", |copies| {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(MIB), "*a,".repeat(copies));
        with_file(r#"length(yamldecode(file("d")).b)"#, "site/d", &text)
    });
}

#[test]
fn a_pattern_and_a_path() {
    assert_limit([16 << 10, MIB], "a", "limit of 16 KiB", |bytes| {
        giving(&format!(r#"regex("[{}]", "cab")"#, "a".repeat(bytes - 2)))
    });
    assert_gives(&giving(r#"regexall("a{9999}", "a")"#), json!([]));
    compile(&giving(r#"regex("((a{999}){999}){999}", "a")"#)).fails_with("limit of 2 MiB");
    assert_limit([4096, MIB], "found", "at most 4096 bytes", |bytes| {
        let path = format!("{}{}", "./".repeat(bytes / 2 - 1), &"its"[..2 + bytes % 2]);
        with_file(&format!("file(\"{path}\")"), "site/it", "found")
    });
}

#[test]
fn a_local_compile_has_the_default_budget() {
    let wide = |bytes: usize| giving(&format!(r#"length([format("%{bytes}s", facts.n)])"#));
    assert_gives(&wide(100 * MIB), 1);
    compile(&wide(100_000 * MIB)).fails_with("memory limit of 256 MiB");
    compile(&giving("range(facts.n * 1e12)")).fails_with("limit of 20000000 steps");
    let chain = |length: usize| {
        let locals: String = (0..length).map(|n| format!("l{n} = local.l{}\n", n + 1)).collect();
        with_file(
            "local.l0",
            "site/more.hcl",
            &format!("locals {{\n{locals}l{length} = facts.n\n}}\n"),
        )
    };
    assert_gives(&chain(990), 1);
    compile(&chain(9000)).fails_with("depth limit of 1000");
}

#[test]
fn a_compiled_pattern() {
    let letters = |count: u32| giving(&format!(r#"length(regexall("^\\pL{{{count}}}", "a"))"#));
    assert_gives(&letters(40), 0);
    for count in [50, 1000] {
        compile(&letters(count)).fails_with("2 MiB for a compiled pattern");
    }
}

#[test]
fn instances_of_a_test() {
    let test = |count: usize| {
        let for_each = format!("for_each = [for n in range({count}) : tostring(n)]");
        let check = "assert {\n condition = output.x == 1\n error_message = \"no\"\n}";
        let file = format!("test \"t\" {{\n {for_each}\n {check}\n}}\n");
        capped(&with_file("1", "site/tests/t.hcl", &file), "test site")
    };
    test(10_000).succeeds().prints("t[\"9999\"]");
    for count in [10_001, 200_000] {
        test(count).exits(1).says("over the limit of 10000 instances");
    }
}
