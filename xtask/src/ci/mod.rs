//! `cargo xtask ci`: every check that reads the source without running it.

mod layers;
mod scripts;

use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::needs::Need;
use crate::process::Run;
use crate::workspace::{cargo, root};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these checks
    checks: Vec<Check>,
}

/// The checks, quickest first.
#[derive(Clone, Copy, Debug, ValueEnum)]
enum Check {
    /// rustfmt
    Format,
    /// Dependencies between crates point down
    Layers,
    /// shellcheck
    Shell,
    /// ruff and mypy
    Python,
    /// cargo-deny: bans, licences and sources
    Deny,
    /// clippy, with warnings denied
    Clippy,
}

/// Runs every check, even after one fails, so that one run shows all there is to fix.
pub(crate) fn run(options: &Options) -> Result<()> {
    let checks = if options.checks.is_empty() { Check::value_variants() } else { &options.checks };
    let mut failed = Vec::new();
    for check in checks {
        if let Err(error) = check.run() {
            eprintln!("error: {error:#}");
            failed.push(check);
        }
    }
    ensure!(failed.is_empty(), "these checks failed: {failed:?}");
    eprintln!("Passed: {checks:?}");
    Ok(())
}

impl Check {
    fn run(self) -> Result<()> {
        match self {
            Self::Format => cargo().args(["fmt", "--all", "--check"]).run(),
            Self::Layers => layers::check(),
            Self::Shell => scripts::check_shell(),
            Self::Python => scripts::check_python(),
            Self::Deny => Command::new(Need::Conda("cargo-deny").meet()?.join("cargo-deny"))
                .current_dir(root())
                .args(["--locked", "check", "bans", "licenses", "sources"])
                .run(),
            Self::Clippy => cargo()
                .args(["clippy", "--workspace", "--all-targets", "--all-features"])
                .args(["--", "--deny", "warnings"])
                .run(),
        }
    }
}
