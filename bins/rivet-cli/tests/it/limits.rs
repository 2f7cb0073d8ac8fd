//! The fixed limits of `docs/limits.md`: each is met, then passed by one and by far.

use std::fs::File;
use std::process::{Command, Stdio};

use rivet_testkit::respond;
use serde_json::{Value, json};

use crate::harness::{FakeService, Host, Ran, Run};

/// The kernel ends a run that takes more, unoptimized as it is.
const CAPS: &str = "ulimit -t 40 && ulimit -d 786432";
const MIB: usize = 1 << 20;
/// The size of a sparse file that no run could hold under its cap.
const HUGE: u64 = 16 << 30;

fn capped(host: &Host, arguments: &str) -> Ran {
    let script = format!("{CAPS} && exec \"$0\" {arguments}");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_rivet")]).current_dir(host.path());
    shell.env_clear().stdin(Stdio::null()).ran()
}

fn compile(host: &Host) -> Ran {
    host.write("facts.json", r#"{"n": 1}"#);
    capped(host, "compile site --facts facts.json --secrets-dir secrets --json --show-sensitive")
}

fn apply(host: &Host) -> Ran {
    capped(host, "apply site --state-dir state --facts-dir facts.d")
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

fn grow(host: &Host, path: &str, bytes: u64) {
    File::options().write(true).open(host.join(path)).unwrap().set_len(bytes).unwrap();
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
fn custom_facts() {
    let host = Host::with_site("file \"f\" {\n path = \"@ROOT@/f\"\n content = facts.word\n}\n");
    let fact = r#"{"word": "a"}"#;
    host.write("facts.d/word.json", fact.to_owned() + &" ".repeat(4 * MIB - fact.len()));
    apply(&host).changes(1);
    for bytes in [4 * MIB as u64 + 1, HUGE] {
        grow(&host, "facts.d/word.json", bytes);
        apply(&host).fails_with("more than 4 MiB of facts");
    }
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
fn the_time_of_a_custom_fact() {
    let taking = |seconds: u32| {
        let host =
            Host::with_site("file \"f\" {\n path = \"@ROOT@/f\"\n content = facts.word\n}\n");
        let script = format!("#!/bin/sh\n/bin/sleep {seconds}\necho '{{\"word\": \"a\"}}'\n");
        host.write_with_mode("facts.d/slow", &script, 0o755);
        apply(&host)
    };
    std::thread::scope(|scope| {
        scope.spawn(|| drop(taking(25).changes(1)));
        taking(3600).fails_with("timed out after 30 s");
    });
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

#[test]
fn a_configuration_file() {
    let host = Host::with_site("");
    host.write("agent.hcl", "");
    for bytes in [64 * MIB as u64 + 1, HUGE] {
        grow(&host, "agent.hcl", bytes);
        capped(&host, "run --config agent.hcl").fails_with("64 MiB");
    }
}

#[test]
fn the_services_answer() {
    for bytes in [256 * MIB + 1, 1024 * MIB] {
        let host = Host::with_site("");
        // Zeros take no memory until they are written.
        let _service = FakeService::start(&host, move |_, _| respond(200, vec![0; bytes]));
        capped(&host, "run --config agent.hcl").fails_with("268435456");
    }
}

#[test]
fn a_plugins_attributes_answer_and_program() {
    let approve = |attributes: usize, answer_bytes: usize, program_bytes: Option<u64>| {
        let attributes = (0..attributes).map(|n| (format!("a{n}"), json!({"type": "string"})));
        let thing = json!({"attributes": Value::from_iter(attributes)});
        let result =
            json!({"protocol": 1, "name": "p", "version": "1.0.0", "resources": {"thing": thing}});
        let answer = format!("\"result\": {result}}}");
        let padding = answer_bytes.saturating_sub(r#"{"id":0,"#.len() + answer.len() + 1);
        let script = format!(
            "#!/bin/sh\nread -r line\nid=${{line#*'\"id\":'}}\n\
             printf '{{\"id\":%s,%{padding}s%s\\n' \"${{id%%[!0-9]*}}\" '' '{answer}'\n\
             read -r line\nexit\n"
        );
        let host = Host::with_site("");
        host.write_with_mode("plugin", &script, 0o755);
        grow(&host, "plugin", program_bytes.unwrap_or(script.len() as u64));
        capped(&host, "plugin approve ./plugin --plugin-lock lock.json")
    };
    approve(31, 8 * MIB, Some(256 * MIB as u64)).succeeds();
    for attributes in [32, 10_000] {
        approve(attributes, 0, None).fails_with("more than 31 attributes");
    }
    for bytes in [8 * MIB + 1, 100 * MIB] {
        approve(1, bytes, None).fails_with("printed more than 8 MiB");
    }
    for bytes in [256 * MIB as u64 + 1, HUGE] {
        approve(1, 0, Some(bytes)).fails_with("larger than 256 MiB");
    }
}

#[test]
fn an_archives_depth_and_size() {
    let holding = |levels: usize, claimed_bytes: u64| {
        let host = Host::with_site(
            "archive \"a\" {\n path = \"@ROOT@/a\"\n source = asset(\"a.tar\")\n}\n",
        );
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_mode(0o644);
        header.set_size(claimed_bytes);
        archive.append_data(&mut header, "d/".repeat(levels - 1) + "f", &b"x"[..]).unwrap();
        host.write("site/a.tar", archive.into_inner().unwrap());
        host
    };
    let host = holding(128, 1);
    apply(&host).changes(1);
    assert_eq!(host.read(format!("root/a/{}f", "d/".repeat(127))), "x");
    for (host, words) in [
        (holding(129, 1), "over 128 directories deep"),
        (holding(2000, 1), "over 128 directories deep"),
        (holding(1, 256 << 30), "is not a whole tar"),
        (holding(1, (256 << 30) + 1), "more than 1000000 members or 256 GiB"),
        (holding(1, 1 << 50), "more than 1000000 members or 256 GiB"),
    ] {
        apply(&host).exits(1).prints(words);
        assert!(host.files("root").is_empty());
    }
}

#[test]
fn a_file_that_is_edited_in_place() {
    let host = Host::with_site("line \"l\" {\n path = \"@ROOT@/f\"\n line = \"new\"\n}\n");
    let old = ("x".repeat(MIB - 1) + "\n").repeat(64);
    host.write("root/f", &old);
    apply(&host).changes(1);
    assert!(host.read("root/f") == old + "new\n");
    apply(&host).exits(1).prints("over 64 MiB");
    grow(&host, "root/f", HUGE);
    apply(&host).exits(1).prints("over 64 MiB");
}

#[test]
fn a_folder_that_is_purged() {
    let host = Host::with_site("directory \"d\" {\n path = \"@ROOT@/d\"\n purge = true\n}\n");
    let stray = |levels: usize| host.write(format!("root/d/{}f", "s/".repeat(levels)), "");
    stray(256);
    apply(&host).succeeds();
    assert!(!host.join("root/d/s").exists());
    for levels in [257, 600] {
        stray(levels);
        apply(&host).exits(1).prints("over 256 directories deep");
    }
}
