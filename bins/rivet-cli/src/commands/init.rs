//! `rivet init`: a small working site.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow};

use crate::exit::Exit;
use crate::failure::Hint;
use crate::output;

macro_rules! starter {
    ($($path:literal),+) => { &[$(($path, include_str!(concat!("../../starter/", $path)))),+] };
}

const FILES: &[(&str, &str)] = starter![
    "main.hcl",
    "data/common.yaml",
    "modules/motd/main.hcl",
    "modules/motd/motd.tpl",
    "tests/motd.hcl"
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to make it
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// Print the files made as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let paths: Vec<_> = FILES.iter().map(|(path, _)| args.dir.join(path)).collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(anyhow!("`{}` already exists, so nothing was made", taken.display()))
            .hint("name a new folder: `rivet init my-site`");
    }
    for (path, (_, content)) in paths.iter().zip(FILES) {
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| File::create_new(path)?.write_all(content.as_bytes()))
            .with_context(|| format!("cannot create `{}`", path.display()))?;
    }
    if args.json {
        output::json(&serde_json::json!({ "created": serde_json::to_value(&paths)? }))?;
    } else {
        paths
            .iter()
            .try_for_each(|path| output::print(format_args!("created {}", path.display())))?;
        let site = args.dir.display();
        output::status(format_args!("\nNext, try `rivet test {site}` and `rivet plan {site}`."));
    }
    Ok(Exit::Success)
}
