//! What an author is shown for each kind of mistake.

use insta::assert_snapshot;
use rivet_compile::Program;
use serde_json::json;

use crate::support::site;

#[test]
fn every_static_mistake_is_found_in_one_pass() {
    let site = site(
        r#"variable "port" {
  type = integer
}

file "motd" {
  path    = "etc/motd"
  contnet = "hello"
  mode    = 644
}

servcie "nginx" {}

service "ssh" {
  ensure     = running
  subscribes = [file.mtod]
}

output "name" {
  value = uper(var.prot, lower())
}

module "web" {
  source = "./modules/wbe"
}
"#,
    );
    assert_snapshot!(Program::check(site.module("web", "").tree()));
}

#[test]
fn every_independent_mistake_of_a_host_is_found_in_one_pass() {
    let site = site(
        r#"locals {
  family = facts.os.famliy
  follows = upper(local.family)
  count  = facts.os.family + 1
  subnet = cidrsubnet("10.0.0.0/16", facts.bits, 1)
}

assert {
  condition     = facts.os.family == "redhat"
  error_message = "Only Red Hat is supported."
}
"#,
    );
    assert_snapshot!(site.facts(json!({ "os": { "family": "debian" }, "bits": 20 })).errors());
}

#[test]
fn a_mistake_in_a_template_shows_the_way_there() {
    let site = site("module \"web\" {\n  source   = \"./modules/web\"\n  for_each = [\"a\", \"b\"]\n}\n")
        .module("web", "file \"conf\" {\n  path    = \"/etc/web\"\n  content = templatefile(\"conf.tpl\", { site = facts.site })\n}\n")
        .file("modules/web/conf.tpl", "# Managed.\nlisten ${site.prot};\n");
    let errors = site.facts(json!({ "site": { "port": 80 } })).errors();
    assert_snapshot!(errors);
    assert_snapshot!(serde_json::to_string_pretty(&sorted(errors.to_json())).unwrap());
}

/// Another crate of the build may turn on serde_json's insertion order.
fn sorted(mut json: serde_json::Value) -> serde_json::Value {
    json.sort_all_objects();
    json
}

#[test]
fn a_typo_in_data_is_caught_by_the_type() {
    let site = site("module \"web\" {\n  source = \"./modules/web\"\n  sites  = hierarchy([\"/data/web.yaml\"])\n}\n")
        .module("web", "variable \"sites\" {\n  type = map(object({ port = optional(number) }))\n}\n")
        .file("data/web.yaml", "www:\n  prot: 80\n");
    assert_snapshot!(site.errors());
}

#[test]
fn mistakes_in_data_files_have_their_place() {
    let site = site("")
        .file("data/repeated.yaml", "é: 1\nusers:\n  app: {}\n  app: {}\n")
        .file("data/repeated.json", "{\n  \"a\": 1,\n  \"a\": 2\n}\n")
        .file("data/comma.json", "{\"é\": 1,}")
        .file("data/tabs.yaml", "users:\n\tapp: {}\n")
        .file("data/colon.yaml", "motd: note: unquoted\n");
    assert_snapshot!(Program::check(site.tree()));
}

#[test]
fn a_cycle_is_shown_as_its_path() {
    let edges = "package \"a\" {\n  depends_on = [service.b]\n}\n\nservice \"b\" {\n  subscribes = [package.a]\n}\n";
    assert_snapshot!(site(edges).errors());
    assert_snapshot!(site("locals {\n  a = local.b\n  b = [local.a]\n}\n").errors());
}

#[test]
fn a_disagreement_shows_both_places() {
    let site = site("file \"a\" {\n  path = \"/etc/a\"\n  mode = \"0600\"\n}\n\nmodule \"b\" {\n  source = \"./modules/b\"\n}\n")
        .module("b", "file \"b\" {\n  path = \"/etc/a\"\n  mode = \"0644\"\n}\n");
    assert_snapshot!(site.errors());
}

#[test]
fn try_does_not_hide_that_trusted_is_unavailable() {
    assert_snapshot!(
        site("output \"node\" {\n  value = try(trusted.node, \"none\")\n}\n").errors()
    );
}

#[test]
fn check_warns_of_a_command_that_always_runs() {
    assert_snapshot!(Program::check(
        site("exec \"always\" {\n  command = [\"/bin/true\"]\n}\n").tree()
    ));
}
