//! The checkout, and cargo's view of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use crate::process::Run;

/// The packages of the `rivet` and `rivet-server` binaries, as arguments to cargo.
pub(crate) const BINARIES: [&str; 2] = ["--package=rivet-cli", "--package=rivet-daemon"];

/// The example of a plugin in Rust, which the tests and the benchmark run.
pub(crate) const EXAMPLE_PLUGIN: &str = "--package=rivet-plugin-mail";

/// The top of the checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the checkout")
}

/// A file or folder under `fixtures/`.
pub(crate) fn fixture(path: &str) -> PathBuf {
    root().join("fixtures").join(path)
}

/// The cargo that started this task, at the top of the checkout.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    // `cargo run` describes xtask in these. Build scripts that watch them would run again
    // whenever a build by hand follows one from here.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// The part of `cargo metadata` that the tasks use.
#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub(crate) packages: Vec<Package>,
    pub(crate) target_directory: PathBuf,
}

/// A member of the workspace.
#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) dependencies: Vec<Dependency>,
}

/// One line of a manifest's dependency tables.
#[derive(Deserialize)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    /// `dev`, `build`, or none for an ordinary dependency.
    pub(crate) kind: Option<String>,
    /// Set for members of the workspace.
    pub(crate) path: Option<PathBuf>,
}

/// Asks cargo about the workspace's own packages.
pub(crate) fn metadata() -> Result<Metadata> {
    let json = cargo().args(["metadata", "--format-version=1", "--no-deps"]).read()?;
    Ok(serde_json::from_str(&json)?)
}
