//! Lints the source that is not Rust, wherever in the checkout it is.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::needs::Need;
use crate::process::Run;
use crate::workspace::root;

pub(super) fn check_shell() -> Result<()> {
    let shellcheck = Need::Apt(&["shellcheck"]).meet()?.join("shellcheck");
    Command::new(shellcheck).current_dir(root()).args(sources("sh", &["sh", "bash"])?).run()
}

pub(super) fn check_python() -> Result<()> {
    let bin = Need::Python(&["ruff", "mypy"]).meet()?;
    let files = sources("py", &["python3"])?;
    let tool = |name| {
        let mut command = Command::new(bin.join(name));
        command.current_dir(root());
        command
    };
    tool("ruff").args(["check", "--no-cache"]).args(&files).run()?;
    // One at a time: they are separate programs, whose module names may be the same.
    for file in &files {
        tool("mypy").args(["--strict", "--cache-dir=target/mypy", file]).run()?;
    }
    Ok(())
}

/// The checkout's files that have this extension, or whose `#!` line names one of `interpreters`.
fn sources(extension: &str, interpreters: &[&str]) -> Result<Vec<String>> {
    let listing = Command::new("git")
        .current_dir(root())
        .args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .read()?;
    let mut sources = Vec::new();
    for name in listing.split_terminator('\0') {
        let path = root().join(name);
        let named = path.extension().is_some_and(|found| found == extension);
        let template = path.extension().is_some_and(|found| found == "tpl");
        if path.is_file() && !template && (named || runs_with(&path, interpreters)?) {
            sources.push(name.to_owned());
        }
    }
    Ok(sources)
}

fn runs_with(path: &Path, interpreters: &[&str]) -> Result<bool> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?).read_until(b'\n', &mut line)?;
    let line = String::from_utf8_lossy(&line);
    Ok(line.starts_with("#!")
        && line.split(['/', ' ', '\n']).any(|word| interpreters.contains(&word)))
}
