//! The files of one program, laid out as under `/usr`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Product, VERSION, notices};
use crate::process::Run;
use crate::workspace::root;

pub(super) fn fill(product: &Product, binaries: &Path, usr: &Path) -> Result<()> {
    let name = product.name;
    let program = place(&usr.join("bin"), name)?;
    Command::new("strip").arg("-o").arg(&program).arg(binaries.join(name)).read()?;
    fs::set_permissions(&program, Permissions::from_mode(0o755))?;
    let found = Command::new(&program).arg("--version").read()?;
    ensure!(found.trim() == format!("{name} {VERSION}"), "this is {VERSION}, but found {found}");

    for (file, folder) in product.files {
        copy(&product.folder().join(file), &place(&usr.join(folder), file)?)?;
    }
    let share = usr.join("share");
    for (shell, folder, file) in [
        ("bash", "bash-completion/completions", name.to_owned()),
        ("zsh", "zsh/vendor-completions", format!("_{name}")),
        ("fish", "fish/vendor_completions.d", format!("{name}.fish")),
    ] {
        let script = Command::new(&program).args(["completions", shell]).read()?;
        fs::write(place(&share.join(folder), &file)?, script)?;
    }
    let pages = share.join("man/man1");
    Command::new(&program).arg("man").arg(&pages).read()?;
    Command::new("gzip").args(["--best", "--no-name", "--recursive"]).arg(pages).read()?;

    let docs = share.join("doc").join(name);
    let licences = ["LICENSE-MIT", "LICENSE-APACHE"].map(|file| fs::read(root().join(file)));
    let [mit, apache] = licences;
    let choice = b"Rivet is under either of these licences, as you choose.\n".to_vec();
    fs::write(place(&docs, "copyright")?, [choice, mit?, apache?].join(&b'\n'))?;
    fs::write(docs.join("third-party-licences"), notices::of(product.member)?)?;
    copy(&root().join("CHANGELOG.md"), &docs.join("CHANGELOG.md"))
}

/// The path of `file` in `folder`, which is made if need be.
pub(super) fn place(folder: &Path, file: &str) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder.join(file))
}

/// Copies the content alone, since a checkout's modes depend on its owner's umask.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    let content = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    fs::write(to, content).with_context(|| format!("cannot write {}", to.display()))
}
