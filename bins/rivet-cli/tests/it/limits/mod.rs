//! The fixed limits of `docs/limits.md`: each is met, then passed by one and by far.

mod archives;
mod host;
mod language;
mod releases;

use std::fs::File;
use std::process::{Command, Stdio};

use crate::harness::{Host, Ran, Run};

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

fn apply(host: &Host) -> Ran {
    capped(host, "apply site --state-dir state --facts-dir facts.d")
}

fn grow(host: &Host, path: &str, bytes: u64) {
    File::options().write(true).open(host.join(path)).unwrap().set_len(bytes).unwrap();
}
