//! What a host reads and keeps.

use rivet_testkit::respond;
use serde_json::{Value, json};

use super::{HUGE, MIB, apply, capped, grow};
use crate::harness::{FakeService, Host, catalog_answer};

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
    let host = Host::with_site("file \"f\" {\n path = \"@ROOT@/f\"\n}\n");
    let answer = catalog_answer(&host, json!({}));
    let _service = FakeService::start(&host, move |_, _| {
        respond(200, answer.clone() + &" ".repeat(256 * MIB - answer.len()))
    });
    capped(&host, "run --config agent.hcl").changes(1);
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

#[test]
#[ignore = "needs a machine with apt or dnf"]
fn a_repositorys_key() {
    let host = Host::with_site(
        "repository \"r\" {\n url = \"https://packages.example.com\"\n suites = [\"stable\"]\n\
         key = asset(\"key.asc\")\n}\n",
    );
    // Only planned, since its files belong in `/etc`.
    let plan = || capped(&host, "plan site --state-dir state --facts-dir facts.d");
    let key = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
    host.write("site/key.asc", key.to_owned() + &" ".repeat(MIB - key.len()));
    plan().changes(1);
    // An asset is hashed whole, so the second is only as much as the cap on memory.
    for bytes in [MIB + 1, 768 * MIB] {
        grow(&host, "site/key.asc", bytes as u64);
        plan().exits(1).prints("`key` is over 1 MiB");
    }
}

#[test]
fn reports_that_wait_to_be_sent() {
    // The report of the run itself takes one place, and under 1,000 bytes.
    for (waiting, bytes, kept) in [
        (99, 1, 99),
        (100, 1, 99),
        (5000, 1, 99),
        (8, MIB as u64 - 125, 8),
        (8, MIB as u64, 7),
        (8, HUGE, 0),
    ] {
        let host = Host::with_site("");
        let _service = FakeService::start(&host, |_, _| respond(200, ""));
        // With a broken fact, a run ends before it reaches the service.
        host.write("facts.d/broken.json", "{");
        let path = |n: usize| format!("state/reports/{n}.json");
        for n in 0..waiting {
            host.write(path(n), "");
            grow(&host, &path(n), bytes);
        }
        capped(&host, "run --config agent.hcl").fails_with("broken.json");
        let left = (0..=waiting).filter(|n| host.join(path(*n)).exists());
        assert_eq!(Vec::from_iter(left), Vec::from_iter(waiting - kept..=waiting), "{bytes}");
    }
}
