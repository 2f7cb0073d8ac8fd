//! The sites of each shape. Every one writes the host's name into its files, so that no two hosts
//! share a compile.

use std::fs::{self, File};
use std::io::{self, Read};

use anyhow::Result;
use rivet_testkit::TestFolder;

use crate::bench::support::fleet::copy_site;
use crate::workspace::root;

pub(super) struct Shape {
    /// It gives the usual size.
    pub(super) title: &'static str,
    /// Writes `site` in a folder, at so many times the usual size.
    pub(super) write: fn(&TestFolder, usize) -> Result<Site>,
}

pub(super) const SHAPES: [Shape; 7] = [
    Shape {
        title: "The example site, with 50 accounts and 50 virtual hosts in its data",
        write: example,
    },
    Shape { title: "Deep modules: ten chains of 8 modules, each in the one before", write: deep },
    Shape { title: "Large facts: 2,500 packages in 250 KB, all of them read", write: large_facts },
    Shape { title: "Many small templates: 300 that all differ", write: templates },
    Shape { title: "One huge source file: 500 resources written out", write: huge_source },
    Shape { title: "One huge rendered file: 10,000 lines from a data file", write: huge_file },
    Shape { title: "One huge asset: 10 MB", write: huge_asset },
];

/// What is needed to use a site, and to check what comes of it.
pub(crate) struct Site {
    /// How many it has, if it makes nothing but files in `tree`. The last of those is `last`.
    pub(super) resources: Option<usize>,
    /// Text in its catalog, and in `last`, that shows that all of the work was done for `@HOST@`.
    last_line: String,
    /// Members of the facts beyond the usual ones, each after a comma.
    more_facts: String,
}

impl Site {
    fn new(resources: usize, last_line: String) -> Self {
        Self { resources: Some(resources), last_line, more_facts: String::new() }
    }

    pub(crate) fn facts(&self, host: &str) -> String {
        let machine = r#""os":{"family":"debian"},"cpu":{"count":4}"#;
        format!(r#"{{"host":{{"name":"{host}"}},{machine}{}}}"#, self.more_facts)
    }

    pub(super) fn last_line(&self, host: &str) -> String {
        self.last_line.replace("@HOST@", host)
    }
}

/// A web host of the example site, whose last layer of data adds accounts and virtual hosts.
pub(crate) fn example(scratch: &TestFolder, factor: usize) -> Result<Site> {
    let count = 50 * factor;
    let site = copy_site(&root().join("docs/examples/site"), scratch)?;
    // The role is fixed, where the site and its tests take it from the certificate.
    fs::remove_dir_all(site.join("tests"))?;
    scratch.write("site/modules/identity/main.hcl", "output \"role\" { value = \"web\" }\n");
    let common = scratch.read("site/data/common.yaml");
    let key = common.lines().find(|line| line.contains("ssh-ed25519")).unwrap_or_default();
    let accounts = each(count, |n| format!("  user{n}:\n    sudo: true\n    ssh_keys:\n{key}\n"));
    let sites = each(count, |n| {
        format!(
            "    app{n}:\n      names: [app{n}.example.com]\n      upstreams: [\"127.0.0.1:{}\"]\n",
            10000 + n
        )
    });
    scratch.write(
        "site/data/environment/production.yaml",
        format!("accounts:\n{accounts}nginx:\n  sites:\n{sites}"),
    );
    let last = r#"output "last" {
  value = "${facts.host.name} has ${length(local.data.accounts)} and ${length(local.data.nginx.sites)}"
}
"#;
    scratch.write("site/last.hcl", last);
    // The earlier layers have two of each.
    Ok(Site { resources: None, ..Site::new(0, format!("@HOST@ has {0} and {0}", count + 2)) })
}

/// Settings pass down each chain and a count passes up it.
fn deep(scratch: &TestFolder, factor: usize) -> Result<Site> {
    const LEVEL: &str = r#"variable "settings" {
  type = object({ prefix = string, level = number, labels = map(string) })
}
file "conf" {
  for_each = ["a", "b", "c"]
  path     = "${var.settings.prefix}-${var.settings.level}${each.key}"
  content  = "${facts.host.name}: ${jsonencode(var.settings.labels)}\n"
}
"#;
    const INNER: &str = r#"module "inner" {
  source     = "../NEXT"
  settings   = merge(var.settings, { level = var.settings.level + 1 })
  depends_on = [file.conf]
}
output "depth" { value = module.inner.depth + 1 }
"#;
    let depth = 8 * factor;
    for level in 1..=depth {
        let rest = match level < depth {
            true => INNER.replace("NEXT", &format!("level{}", level + 1)),
            false => "output \"depth\" { value = 1 }\n".into(),
        };
        scratch.write(format!("site/modules/level{level}/main.hcl"), format!("{LEVEL}{rest}"));
    }
    let chains = r#"module "chain" {
  source   = "./modules/level1"
  for_each = [for n in range(10) : "chain${n}"]
  settings = { prefix = "TREE/${each.key}", level = 1, labels = { team = "web", tier = "front" } }
}
"#;
    write_main(scratch, chains, r#""${facts.host.name} is ${module.chain["chain9"].depth} deep""#);
    Ok(Site::new(30 * depth + 1, format!("@HOST@ is {depth} deep")))
}

fn large_facts(scratch: &TestFolder, factor: usize) -> Result<Site> {
    let count = 2500 * factor;
    let packages = each(count, |n| {
        format!(
            r#","package-{n:05}":{{"version":"1.{n}.0-1+deb12u1","arch":"amd64","held":false,"size":1{n}00}}"#
        )
    });
    let lines = r#"join("", [for name, it in facts.packages : "${facts.host.name} has ${name} ${it.version}\n" if !it.held])"#;
    write_main(scratch, "", lines);
    let site = Site::new(1, format!("@HOST@ has package-{0:05} 1.{0}.0", count - 1));
    Ok(Site { more_facts: format!(r#","packages":{{{}}}"#, &packages[1..]), ..site })
}

fn templates(scratch: &TestFolder, factor: usize) -> Result<Site> {
    const TEMPLATE: &str = "# Template NUMBER on ${facts.host.name}
listen ${port}
%{ if facts.cpu.count > 2 ~}
workers ${facts.cpu.count}
%{ endif ~}
";
    let count = 300 * factor;
    for n in 0..count {
        scratch
            .write(format!("site/templates/{n}.tpl"), TEMPLATE.replace("NUMBER", &n.to_string()));
    }
    let render = |n| format!(r#"templatefile("templates/{n}.tpl", {{ port = {n} }})"#);
    let files = each(count - 1, |n| {
        format!("file \"t{n}\" {{\n  path    = \"TREE/{n}.conf\"\n  content = {}\n}}\n", render(n))
    });
    write_main(scratch, &files, &render(count - 1));
    Ok(Site::new(count, format!("Template {} on @HOST@", count - 1)))
}

/// Each resource refers to the first.
fn huge_source(scratch: &TestFolder, factor: usize) -> Result<Site> {
    const FILE: &str = r#"file "fTHIS" {
  path    = "TREE/THIS.conf"
  mode    = "0644"
  content = <<-EOT
    # File THIS of ${facts.host.name}
    include ${file.f0.path}
  EOT
}
"#;
    let count = 500 * factor;
    let first = "file \"f0\" {\n  path    = \"TREE/0.conf\"\n  content = \"\"\n}\n";
    let others = each(count - 2, |n| FILE.replace("THIS", &(n + 1).to_string()));
    write_main(scratch, &format!("{first}{others}"), &format!("file.f{}.content", count - 2));
    Ok(Site::new(count, format!("File {} of @HOST@", count - 2)))
}

/// Every line names the host, so that renaming it gives the largest diff.
fn huge_file(scratch: &TestFolder, factor: usize) -> Result<Site> {
    const ZONE: &str = "%{ for record in records ~}
${record.name} IN A ${record.address} ; served by ${facts.host.name}
%{ endfor ~}
";
    let count = 10_000 * factor;
    let address = |n: usize| std::net::Ipv4Addr::from_bits((10 << 24) + n as u32);
    let records = each(count, |n| format!("- name: node{n}\n  address: {}\n", address(n)));
    scratch.write("site/data/zone.yaml", format!("records:\n{records}"));
    scratch.write("site/zone.tpl", ZONE);
    write_main(scratch, "", r#"templatefile("zone.tpl", hierarchy(["/data/zone.yaml"]))"#);
    Ok(Site::new(1, format!("{} ; served by @HOST@", address(count - 1))))
}

fn huge_asset(scratch: &TestFolder, factor: usize) -> Result<Site> {
    let asset = "file \"asset\" {\n  path   = \"TREE/asset\"\n  source = asset(\"asset.bin\")\n}\n";
    write_main(scratch, asset, r#""${facts.host.name} has the asset""#);
    let mut bytes = io::repeat(0xff).take(10_000_000 * factor as u64);
    io::copy(&mut bytes, &mut File::create(scratch.join("site/asset.bin"))?)?;
    Ok(Site::new(2, "@HOST@ has the asset".into()))
}

/// Writes the root module: these blocks, and the file `last` with this expression as its content.
fn write_main(scratch: &TestFolder, blocks: &str, last: &str) {
    let main =
        format!("{blocks}file \"last\" {{\n  path    = \"TREE/last\"\n  content = {last}\n}}\n");
    scratch.write("site/main.hcl", main.replace("TREE", &scratch.join("tree").to_string_lossy()));
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}
