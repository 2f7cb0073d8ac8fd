//! Makes a Debian package of a program's files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::tree::{copy, place};
use super::{Product, VERSION};
use crate::process::Run;

/// Packages `top`, which holds `usr/`, and returns the package's file name in `out`.
pub(super) fn build(product: &Product, top: &Path, out: &Path) -> Result<String> {
    let Product { name, description, .. } = product;
    // So that a pre-release sorts before its release.
    let version = VERSION.replace('-', "~");
    let architecture = Command::new("dpkg").arg("--print-architecture").read()?.trim().to_owned();
    // By this folder dpkg-shlibdeps finds the top of the package.
    let control = top.join("DEBIAN");
    fs::create_dir(&control)?;
    let libraries = libraries(&top.join("usr/bin").join(name))?;
    let depends = [&[libraries.as_str()], product.depends].concat().join(", ");
    let usage = Command::new("du").args(["-sk", "--apparent-size"]).arg(top).read()?;
    let size = usage.split_whitespace().next().context("du printed nothing")?;

    let fields = format!(
        "Package: {name}\nVersion: {version}\nArchitecture: {architecture}\n\
         Maintainer: The Rivet project\nInstalled-Size: {size}\nDepends: {depends}\n\
         Recommends: ca-certificates\nSection: admin\nPriority: optional\n\
         Description: {description}\n"
    );
    fs::write(control.join("control"), fields)?;
    for script in ["postinst", "prerm", "postrm"] {
        copy(&product.folder().join(script), &control.join(script))?;
        fs::set_permissions(control.join(script), Permissions::from_mode(0o755))?;
    }
    let mut find = Command::new("find");
    let sums = find.current_dir(top).args(["usr", "-type", "f", "-exec", "md5sum", "{}", "+"]);
    fs::write(control.join("md5sums"), sums.read()?)?;

    let file = format!("{name}_{version}_{architecture}.deb");
    let mut pack = Command::new("dpkg-deb");
    pack.args(["--root-owner-group", "--build"]).arg(top).arg(out.join(&file)).read()?;
    Ok(file)
}

/// The packages, with their least versions, of the shared libraries that `program` uses.
fn libraries(program: &Path) -> Result<String> {
    // dpkg-shlibdeps runs only in what looks like a source package.
    let source = tempfile::tempdir()?;
    fs::write(place(&source.path().join("debian"), "control")?, "Source: rivet\n")?;
    let mut command = Command::new("dpkg-shlibdeps");
    let output =
        command.current_dir(source.path()).args(["-O", "--warnings=0"]).arg(program).read()?;
    let found = output.lines().find_map(|line| line.strip_prefix("shlibs:Depends="));
    Ok(found.context("dpkg-shlibdeps named no library")?.to_owned())
}
