//! `cargo xtask dist`: a Debian package for each program, and one tarball of both.

mod deb;
mod notices;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::needs::Need;
use crate::process::Run;
use crate::workspace::{BINARIES, cargo, metadata, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A program, and what is installed with it. Its package has its name.
struct Product {
    name: &'static str,
    /// The member of the workspace that builds it.
    member: &'static str,
    /// A line, and then a paragraph whose lines start with a space.
    description: &'static str,
    /// Debian packages, besides those of its shared libraries.
    depends: &'static [&'static str],
    /// Files of its [`folder`](Self::folder), and where each goes under `/usr`.
    files: &'static [(&'static str, &'static str)],
}

const UNITS: &str = "lib/systemd/system";
const PRODUCTS: [Product; 2] = [
    Product {
        name: "rivet",
        member: "rivet-cli",
        description: "configuration management for Linux fleets: agent and tools\n \
                      Converges a host, and checks, tests and publishes sites.",
        depends: &[],
        files: &[("rivet.service", UNITS), ("rivet.timer", UNITS)],
    },
    Product {
        name: "rivet-server",
        member: "rivet-daemon",
        description: "configuration management for Linux fleets: compile service\n \
                      Verifies who a host is, and compiles its catalog.",
        depends: &["systemd | systemd-sysusers"],
        files: &[("rivet-server.service", UNITS), ("rivet-server.conf", "lib/sysusers.d")],
    },
];

impl Product {
    /// Holds its units and maintainer scripts.
    fn folder(&self) -> PathBuf {
        root().join("xtask/dist").join(self.name)
    }
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Package the `rivet` and `rivet-server` in this folder, in place of building them
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Where to write [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    Need::Apt(&["binutils", "dpkg-dev"]).meet()?;
    let binaries = match &options.binaries {
        Some(folder) => folder.clone(),
        None => {
            cargo().args(["build", "--release", "--locked"]).args(BINARIES).run()?;
            metadata()?.target_directory.join("release")
        }
    };
    let out = match &options.out {
        Some(folder) => std::path::absolute(folder)?,
        None => metadata()?.target_directory.join("dist"),
    };
    // What is packaged must be readable by all, whoever builds it.
    rustix::process::umask(0o022.into());
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;

    let scratch = tempfile::tempdir_in(&out)?;
    let mut written = Vec::new();
    let whole = format!("rivet-{VERSION}-{}-linux", std::env::consts::ARCH);
    for product in &PRODUCTS {
        let top = scratch.path().join(product.name);
        tree::fill(product, &binaries, &top.join("usr"))?;
        let mut link = Command::new("cp");
        link.args(["--archive", "--link", "--no-target-directory"]).arg(top.join("usr"));
        link.arg(scratch.path().join(&whole)).read()?;
        written.push(deb::build(product, &top, &out)?);
    }
    written.push(tarball(scratch.path(), &whole, &out)?);

    let sums = Command::new("sha256sum").current_dir(&out).args(&written).read()?;
    fs::write(out.join("SHA256SUMS"), sums)?;
    written.iter().for_each(|name| println!("{}", out.join(name).display()));
    Ok(())
}

/// Packs `folder`, which is in `parent`, and returns the archive's name in `out`.
fn tarball(parent: &Path, folder: &str, out: &Path) -> Result<String> {
    let name = format!("{folder}.tar.gz");
    Command::new("tar")
        .current_dir(parent)
        .args(["--create", "--gzip", "--sort=name", "--owner=root:0", "--group=root:0", "--file"])
        .arg(out.join(&name))
        .arg(folder)
        .read()?;
    Ok(name)
}
