//! Finds the workspace's binaries from any package's tests.

use std::env;
use std::path::{Path, PathBuf};

/// The path of a binary that this workspace builds, such as `rivet-server`.
///
/// Cargo tells a test only of its own package's binaries. The test's own location is no guide,
/// because `build.build-dir` moves tests away from the final artifacts.
///
/// # Panics
/// If the binary has not been built.
pub fn binary(name: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is two folders below the workspace");
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let profile = if cfg!(debug_assertions) { "debug" } else { "release" };
    let path = workspace.join(target).join(profile).join(name);
    assert!(
        path.is_file(),
        "{} is not built: run the tests with `cargo xtask test`, or `cargo build --bins` first",
        path.display()
    );
    path
}
