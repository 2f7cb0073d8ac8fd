//! What an author waits for on a large site, and how that grows with the site.

use anyhow::{Result, ensure};
use rivet_testkit::TestFolder;
use serde_json::Value;

use super::Bench;
use super::support::measure::{cost, median};
use super::support::table::{Table, ratio, time};
use crate::process::Run;

const MODULES: [usize; 3] = [50, 500, 5000];
/// Each module has a data file in each of these.
const LAYERS: [&str; 4] = ["common", "debian", "web", "production"];
const RESOURCES_PER_MODULE: usize = 5;
const TESTS: usize = 10;

const COMMANDS: [&[&str]; 4] = [
    &["check", "--strict"],
    &["fmt", "--check"],
    &["test"],
    &["compile", ".", "--facts", "tests/facts.json", "--json"],
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let sites = MODULES.map(generate);
    for (site, modules) in sites.iter().zip(MODULES) {
        verify(bench, site, modules)?;
    }
    let mut table = Table::new(
        format!("Authoring: modules with {} data files each, and {TESTS} tests", LAYERS.len()),
        &["", "50 modules", "500 modules", "5,000 modules", "5,000 against 500"],
    );
    for arguments in COMMANDS {
        let measure = |site: &TestFolder| {
            median(bench.budget() / 2, || {
                cost(bench.rivet().current_dir(site.path()).args(arguments))
            })
        };
        let costs = sites.iter().map(measure).collect::<Result<Vec<_>>>()?;
        let times = costs.iter().map(|cost| time(cost.wall));
        let growth = [ratio(costs[2].wall, costs[1].wall)];
        table.row([format!("rivet {}", arguments[0])].into_iter().chain(times).chain(growth));
    }
    table.print();
    Ok(())
}

fn verify(bench: &Bench, site: &TestFolder, modules: usize) -> Result<()> {
    let json = |arguments: &[&str]| -> Result<Value> {
        Ok(serde_json::from_str(&bench.rivet().current_dir(site.path()).args(arguments).read()?)?)
    };
    let resources = json(COMMANDS[3])?["resources"].as_array().map(Vec::len);
    ensure!(resources == Some(modules * RESOURCES_PER_MODULE), "the catalog is incomplete");
    ensure!(json(&["test", "--json"])?["summary"]["passed"] == TESTS, "not every test ran");
    Ok(())
}

fn generate(modules: usize) -> TestFolder {
    let site = TestFolder::new();
    let mut root = String::new();
    for number in 0..modules {
        let name = format!("app{number}");
        root += &CALL.replace("NAME", &name);
        site.write(format!("modules/{name}/main.hcl"), MODULE.replace("NAME", &name));
        site.write(format!("modules/{name}/app.conf.tpl"), TEMPLATE);
        for (rank, layer) in LAYERS.iter().enumerate() {
            let data =
                format!("port: {}\nsettings:\n  {layer}: on\n  workers: {rank}\n", 10000 + number);
            site.write(format!("data/{name}/{layer}.yaml"), data);
        }
    }
    site.write("main.hcl", root.trim_start());
    site.write("tests/facts.json", r#"{"os": {"family": "debian"}, "host": {"name": "host"}}"#);
    site.write("tests/hosts.hcl", TEST.replace("TESTS", &TESTS.to_string()));
    site
}

const CALL: &str = r#"
module "NAME" {
  source = "./modules/NAME"
  role   = "web"
}
"#;

const MODULE: &str = r#"variable "role" {
  type = string
}

locals {
  data = hierarchy([
    "/data/NAME/common.yaml",
    "/data/NAME/${facts.os.family}.yaml",
    "/data/NAME/${var.role}.yaml",
    "/data/NAME/${environment}.yaml",
  ])
}

package "NAME" {}

user "NAME" {
  system = true
}

directory "config" {
  path  = "/etc/NAME"
  owner = user.NAME.name
}

file "config" {
  path    = "${directory.config.path}/app.conf"
  content = templatefile("app.conf.tpl", local.data)
}

service "NAME" {
  ensure     = "running"
  subscribes = [package.NAME, file.config]
}
"#;

const TEMPLATE: &str = "listen ${facts.host.name}:${port}
%{ for name, value in settings ~}
${name} ${value}
%{ endfor ~}
";

const TEST: &str = r#"test "the last layer wins" {
  for_each = [for number in range(TESTS) : "host-${number}"]
  facts    = merge(jsondecode(file("facts.json")), { host = { name = each.key } })

  assert {
    condition     = strcontains(catalog.file["/etc/app0/app.conf"].content, "workers 3")
    error_message = "The environment's data must win."
  }
}
"#;
