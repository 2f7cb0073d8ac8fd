//! `cargo xtask test`: the plain tests, and the ignored `full` suites with what they need.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::needs::Need;
use crate::process::Run;
use crate::workspace::{BINARIES, EXAMPLE_PLUGIN, cargo};

/// What the `full` suites need, each with the environment variable that tells them its location.
const FULL: &[(Need, Option<&str>)] = &[
    (Need::Apt(&["iproute2", "python3", "util-linux"]), None),
    (Need::Conda("minio-server"), Some("RIVET_TEST_MINIO")),
    (Need::Apt(&["openssh-client"]), None),
    (Need::Apt(&["haproxy", "postgresql"]), None),
    (Need::Unpacked("prometheus"), Some("RIVET_TEST_PROMETHEUS")),
    (Need::Apt(&["binutils", "dpkg-dev", "sqlite3"]), None),
    (Need::Trees, Some("RIVET_TEST_TREES")),
    (Need::Apt(&["curl", "openssl"]), Some("RIVET_TEST_TLS_TOOLS")),
    // The provider uses parts of Authlib that later versions have removed.
    (
        Need::Python(&["oidc-provider-mock==0.3.4", "authlib==1.6.*"]),
        Some("RIVET_TEST_OIDC_PROVIDER"),
    ),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run the suites that need root or installed programs, and install those first
    #[arg(long)]
    full: bool,
    /// Test only this package
    #[arg(long, short)]
    package: Vec<String>,
    #[command(flatten)]
    samples: Samples,
    /// Run only tests whose names contain this
    filter: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Samples {
    /// The folder of real identity documents and keys that some full suites read
    #[arg(long = "samples", env = "RIVET_TEST_SAMPLES", value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let environment = if options.full { full_environment(&options.samples)? } else { Vec::new() };
    if options.package.is_empty() {
        // With the tests' own features, so that dependencies are built once.
        cargo().args(["build", "--workspace", "--bins", "--tests"]).run()?;
    } else {
        cargo().arg("build").args(BINARIES).arg(EXAMPLE_PLUGIN).run()?;
    }

    let listing = options.cargo_test().args(["--tests", "--", "--ignored", "--list"]).read()?;
    let full = suites(&listing);
    if options.full {
        ensure!(!full.is_empty(), "no full test matches");
        return options.cargo_test().args(["--tests", "--", "--ignored"]).envs(environment).run();
    }
    options.cargo_test().run()?;
    if !full.is_empty() {
        eprintln!("\nLeft to `cargo xtask test --full`, which needs root and installs programs:");
        for (suite, tests) in full {
            eprintln!("{tests:>5}  {suite}");
        }
    }
    Ok(())
}

/// Prints the environment of the full suites, for running them with plain `cargo test`.
pub(crate) fn print_environment(samples: &Samples) -> Result<()> {
    for (name, location) in full_environment(samples)? {
        println!("export {name}='{}'", location.to_string_lossy().replace('\'', r"'\''"));
    }
    Ok(())
}

impl Options {
    fn cargo_test(&self) -> Command {
        let mut command = cargo();
        command.args(["test", "--no-fail-fast"]);
        if self.package.is_empty() {
            command.arg("--workspace");
        }
        command
            .args(self.package.iter().map(|name| format!("--package={name}")))
            .args(&self.filter);
        command
    }
}

fn full_environment(samples: &Samples) -> Result<Vec<(&'static str, PathBuf)>> {
    let mut environment = Vec::new();
    if let Some(folder) = &samples.folder {
        let found = folder.canonicalize();
        let folder = found.with_context(|| format!("no samples at {}", folder.display()))?;
        environment.push(("RIVET_TEST_SAMPLES", folder));
    }
    for (need, variable) in FULL {
        let location = need.meet()?;
        environment.extend(variable.map(|name| (name, location)));
    }
    Ok(environment)
}

/// Counts the tests of a `--list` by module.
fn suites(listing: &str) -> BTreeMap<&str, usize> {
    let mut suites = BTreeMap::new();
    for test in listing.lines().filter_map(|line| line.strip_suffix(": test")) {
        *suites.entry(test.rsplit_once("::").map_or(test, |(module, _)| module)).or_default() += 1;
    }
    suites
}
