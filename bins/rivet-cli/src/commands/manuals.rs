//! `rivet completions` and `rivet man`, both made from the command line's own definition.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use crate::cli::Cli;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// The folder to write a page for each command into, such as /usr/local/share/man/man1
    dir: PathBuf,
}

pub(crate) fn completions(args: CompletionsArgs) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rivet", &mut script);
    output::raw(&script)?;
    Ok(Exit::Success)
}

pub(crate) fn man(args: ManArgs) -> anyhow::Result<Exit> {
    std::fs::create_dir_all(&args.dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &args.dir))
        .with_context(|| format!("cannot write the pages into `{}`", args.dir.display()))?;
    Ok(Exit::Success)
}
