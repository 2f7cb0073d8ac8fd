//! Plugins, through the real binaries: the two examples, and one that misbehaves on demand.

mod approval;
mod faults;
mod functions;
mod resources;
mod service;

use std::fs;
use std::path::{Path, PathBuf};

use rivet_testkit::binary;

use crate::harness::{Host, Ran, Run};

const LOCK: [&str; 2] = ["--plugin-lock", "lock.json"];

fn program(plugin: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    match plugin {
        "text" => workspace.join("docs/examples/plugins/text/plugin"),
        "mail" => binary("rivet-plugin-mail"),
        _ => workspace.join(format!("fixtures/plugins/{plugin}.py")),
    }
}

/// A host that has a copy of the plugin in `plugins/`, approved in `lock.json`.
fn host_with(plugin: &str, main: &str) -> Host {
    let host = Host::with_site("");
    install(&host, plugin, &[]);
    set_site(&host, plugin, main);
    host.write("facts.json", r#"{"hostname": "web-01"}"#);
    host
}

fn install(host: &Host, plugin: &str, options: &[&str]) {
    let path = format!("plugins/{plugin}");
    host.write(&path, fs::read(program(plugin)).unwrap());
    rivet(host, &[&["plugin", "approve", &path], options].concat()).succeeds();
}

/// The site becomes `main`, after three lines that require the plugin.
fn set_site(host: &Host, plugin: &str, main: &str) {
    host.set_site(&format!(
        "rivet {{\n  plugin \"{plugin}\" {{ version = \">= 0.1\" }}\n}}\n{main}"
    ));
}

fn rivet(host: &Host, arguments: &[&str]) -> Ran {
    host.rivet(arguments).args(LOCK).ran()
}

fn compile(host: &Host) -> Ran {
    rivet(host, &["compile", "site", "--facts", "facts.json", "--json"])
}

fn eval(host: &Host, expression: &str) -> Ran {
    rivet(host, &["eval", expression, "--site", "site", "--facts", "facts.json"])
}

fn apply(host: &Host) -> Ran {
    host.apply().args(LOCK).ran()
}

/// Asserts that the process which printed `pid N` into `text` is gone, and reaped.
#[track_caller]
fn assert_gone(text: &str) {
    let pid = text.split("pid ").nth(1).and_then(|rest| rest.split(' ').next());
    let pid: u32 = pid.and_then(|pid| pid.parse().ok()).unwrap_or_else(|| panic!("{text}"));
    assert!(!Path::new(&format!("/proc/{pid}")).exists(), "process {pid} is left");
}
