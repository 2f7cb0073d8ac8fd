//! The licences of the crates that a program is built from.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::process::Run;
use crate::workspace::cargo;

/// How the names of the files that hold a licence or a notice start.
const NAMES: [&str; 6] = ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"];
/// The C libraries that a crate bundles have their licences in folders of their own, as deep as
/// this. Those of their build scripts lie deeper.
const DEPTH: usize = 4;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    /// None for a member of the workspace.
    source: Option<String>,
    license: Option<String>,
    authors: Vec<String>,
    repository: Option<String>,
    manifest_path: PathBuf,
}

/// A line for each crate under `package`, and then each distinct text that those crates carry.
pub(super) fn of(package: &str) -> Result<String> {
    let mut notices = "This program is built from these crates, each under the licence named. \
                       The licences and notices\nthat they carry follow the list.\n\n"
        .to_owned();
    let mut carriers = BTreeMap::<String, Vec<String>>::new();
    for Crate { name, version, license, authors, repository, manifest_path, .. } in under(package)?
    {
        let license = license.with_context(|| format!("`{name}` names no licence"))?;
        let about: Vec<_> = [license].into_iter().chain(repository).chain(authors).collect();
        writeln!(notices, "{name} {version}: {}", about.join("; "))?;
        let folder = manifest_path.parent().context("a manifest is in a folder")?;
        for entry in WalkDir::new(folder).max_depth(DEPTH).sort_by_file_name() {
            let path = entry?.into_path();
            if is_notice(&path) {
                let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
                let file = path.strip_prefix(folder)?.display();
                carriers.entry(text).or_default().push(format!("{name} {version}: {file}"));
            }
        }
    }
    let mut texts: Vec<_> = carriers.iter().map(|(text, files)| (files.join("\n"), text)).collect();
    texts.sort();
    let rule = "=".repeat(79);
    for (files, text) in texts {
        write!(notices, "\n{rule}\n{files}\n{rule}\n\n{text}")?;
    }
    Ok(notices)
}

/// Other people's crates under `package`. Those for its build count too, since OpenSSL is one.
fn under(package: &str) -> Result<Vec<Crate>> {
    let tree = cargo()
        // With this set to `workspace`, cargo prints the trees of all members.
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .args(["tree", "--locked", "--edges=no-dev", "--prefix=none", "--package", package])
        .read()?;
    let json = cargo()
        .args(["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"])
        .read()?;
    let Metadata { mut packages } = serde_json::from_str(&json)?;
    packages.retain(|it| {
        let listed = [it.name.as_str(), &format!("v{}", it.version)];
        it.source.is_some() && tree.lines().any(|line| line.split(' ').take(2).eq(listed))
    });
    Ok(packages)
}

fn is_notice(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    NAMES.iter().any(|start| name.starts_with(start)) && path.is_file()
}
