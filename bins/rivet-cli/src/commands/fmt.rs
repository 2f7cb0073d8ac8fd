//! `rivet fmt`: lays out a site's code in the one standard way.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use rivet_catalog::FolderTree;
use rivet_compile::{Program, format_source};
use rivet_diagnostic::{Diagnostics, harmless};

use crate::exit::Exit;
use crate::failure::Hint;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sites or files; `-` formats standard input to standard output
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Change nothing: list the files that would change, and fail if there are any
    #[arg(long)]
    check: bool,

    /// Print the files and any syntax errors as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    if args.paths == [Path::new("-")] {
        return filter(args.check);
    }
    let (mut changed, mut diagnostics) = (Vec::new(), Diagnostics::new());
    for path in files(&args.paths)? {
        let name = path.strip_prefix(".").unwrap_or(&path).display().to_string();
        let before = fs::read(&path).with_context(|| format!("cannot read `{name}`"))?;
        let after = diagnostics.keep(format_source(&name, &before));
        if let Some(after) = after.filter(|after| after.as_bytes() != before) {
            if !args.check {
                replace(&path, &after).with_context(|| format!("cannot write `{name}`"))?;
            }
            changed.push(name);
        }
    }

    let unformatted = args.check && !changed.is_empty();
    if args.json {
        output::json(
            &serde_json::json!({ "changed": changed, "diagnostics": diagnostics.to_json() }),
        )?;
        return Ok(Exit::unless(unformatted || diagnostics.has_errors()));
    }
    changed.iter().try_for_each(|name| output::print(harmless(name)))?;
    diagnostics.into_result(())?;
    if unformatted {
        return Err(anyhow!(
            "{} not formatted",
            output::counted(changed.len(), "file is", "files are")
        ))
        .hint("run `rivet fmt` without `--check`");
    }
    Ok(Exit::Success)
}

fn filter(check: bool) -> anyhow::Result<Exit> {
    let mut before = Vec::new();
    io::stdin().read_to_end(&mut before).context("cannot read standard input")?;
    let after = format_source("<stdin>", &before).map_err(Diagnostics::from)?;
    if check {
        return Ok(Exit::unless(after.as_bytes() != before));
    }
    output::raw(after.as_bytes())?;
    Ok(Exit::Success)
}

/// A folder stands for its code alone. Any other `.hcl` file in it is some host's content.
fn files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let code = Program::code_files(Arc::new(FolderTree::open(path)?));
        if code.is_empty() {
            return Err(anyhow!("`{}` holds no `.hcl` file", path.display()))
                .hint("name a site, a module or a file");
        }
        files.extend(code.iter().map(|file| path.join(file)));
    }
    Ok(files)
}

/// Replaces the file in one step, so that a full disk or a crash loses no source.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let old = path.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    // Only root may give a file away. For anyone else it becomes theirs, as it does in an editor.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_data()?;
    new.persist(&path)?;
    Ok(())
}
