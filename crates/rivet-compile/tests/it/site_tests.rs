//! A site's own tests: their verdicts, and what a failure shows.

use insta::assert_snapshot;
use rivet_compile::{Program, TestResult};

use crate::support::site;

const SITE: &str = r#"
variable "extra" {
  type    = list(string)
  default = []
}

package "extra" {
  for_each = var.extra
}

file "motd" {
  path    = "/etc/motd"
  content = "${facts.name} in ${environment}"
}

file "key" {
  when    = try(facts.keyed, false)
  path    = "/etc/key"
  content = secret("key")
}

exec "once" {
  command = ["/bin/true"]
  creates = "/done"
}

output "node" {
  value = try(trusted.node, "none")
}
"#;

fn run(tests: &str) -> Vec<TestResult> {
    Program::load(site(SITE).file("tests/site.hcl", tests).tree()).unwrap().test("").unwrap()
}

fn failures(tests: &str) -> String {
    let results = run(tests);
    assert!(results.iter().all(|result| !result.passed()), "{results:?}");
    results.iter().map(|result| format!("{}:\n{}\n\n", result.name, result.failures)).collect()
}

#[test]
fn a_test_describes_a_host_and_reads_its_catalog() {
    let results = run(r#"
locals {
  facts = { name = try(local.name, "locals came out of order"), keyed = true }
  name  = "web-01"
}

test "host" {
  for_each    = { staging = "a", production = "b" }
  environment = each.key
  facts       = local.facts
  trusted     = { node = each.value }
  variables   = { extra = ["git"] }
  secrets     = { key = "hunter2" }

  assert {
    condition     = catalog.file["/etc/motd"].content == "web-01 in ${each.key}" && output.node == each.value
    error_message = "The host must be the one described."
  }
  assert {
    condition     = catalog.package == { git = { name = "git", ensure = "present" } } && catalog.user == {}
    error_message = "Every type must be there, by identity."
  }
  assert {
    condition     = catalog.exec["exec.once"].creates == "/done" && catalog.file["/etc/key"].content == "hunter2"
    error_message = "An exec goes by its address, and a secret can be read."
  }
}

test "local" {
  expect_error = "`trusted` has no value"
}
"#);
    let verdicts: Vec<_> = results.iter().map(|it| (&*it.name, it.failures.to_string())).collect();
    let passed = |name| (name, String::new());
    assert_eq!(verdicts, [r#"host["production"]"#, r#"host["staging"]"#, "local"].map(passed));
}

#[test]
fn each_way_to_fail_says_why() {
    assert_snapshot!(failures(
        r#"test "false" {
  facts   = { name = "web-01" }
  trusted = {}
  assert {
    condition     = output.node == "none" && catalog.file["/etc/motd"].content == "hello"
    error_message = "The message must greet."
  }
  assert {
    condition     = catalog.file["/etc/mtod"].ensure == "present"
    error_message = "It must be managed."
  }
}
test "no compile" {
  trusted = {}
  assert {
    condition     = true
    error_message = "Unreached."
  }
}
test "no error" {
  facts        = { name = "web-01" }
  trusted      = {}
  expect_error = "Not a port"
}
test "another error" {
  facts        = { name = "web-01" }
  expect_error = "Not a port"
}
"#
    ));
}

#[test]
fn a_failure_never_prints_a_secret() {
    let shown = failures(
        r#"test "secret" {
  facts   = { name = "web-01", keyed = true }
  trusted = {}
  secrets = { key = "hunter2" }
  assert {
    condition     = catalog.file["/etc/key"].content == "swordfish"
    error_message = "It is ${catalog.file["/etc/key"].content}."
  }
  assert {
    condition     = catalog.file["/etc/typo"].content == "hunter2"
    error_message = "Unreached."
  }
}
"#,
    );
    assert!(shown.contains("/etc/key") && shown.contains("/etc/typo"), "{shown}");
    assert!(!shown.contains("hunter2") && !shown.contains("swordfish"), "{shown}");
}

#[test]
fn a_test_that_could_not_fail_or_is_misspelt_is_a_mistake_that_check_finds() {
    let check = |tests| Program::check(site("").file("tests/site.hcl", tests).tree()).to_string();
    assert_snapshot!(
        [
            "test \"a\" {\n  fatcs = {}\n}\ntest \"a\" {\n  expect_error = catalog\n  assert {\n  }\n}\n",
            "test \"a\" {\n  for_each     = []\n  expect_error = \"x\"\n}\n",
            "locals {\n  a = local.b\n  b = local.a\n}\n",
        ]
        .map(check)
        .join("\n\n")
    );
}

#[test]
fn check_warns_of_a_test_file_that_is_never_run() {
    let found = Program::check(site("").file("tests/web/nginx.hcl", "").tree());
    assert_eq!(found.iter().map(|it| it.code).collect::<Vec<_>>(), ["test-never-run"]);
}
