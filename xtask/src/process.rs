//! Runs other programs, with failures that name the command.

use std::io;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Ways to run a command to its end. None gives it any input.
pub(crate) trait Run {
    /// Shows the command and runs it, with all its output on standard error.
    fn run(&mut self) -> Result<()>;
    /// Runs the command and returns its standard output.
    fn read(&mut self) -> Result<String>;
    /// The program and its arguments, for people.
    fn display(&self) -> String;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", self.display());
        self.stdout(io::stderr()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let output = self
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot start `{}`", self.display()))?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(output.status.success(), "`{}` failed: {}\n{text}", self.display(), output.status);
        Ok(text)
    }

    fn display(&self) -> String {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
    }
}

/// Whether a program of this name is on `PATH`.
pub(crate) fn on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Whether this process runs as root.
pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
