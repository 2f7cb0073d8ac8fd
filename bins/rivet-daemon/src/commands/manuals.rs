//! `rivet-server completions` and `rivet-server man`, made from the command line's own definition.

use std::path::PathBuf;

use clap::CommandFactory;
use rivet_config::Error;

use crate::cli::Cli;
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

pub(crate) fn completions(args: &CompletionsArgs) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rivet-server", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end())
}

pub(crate) fn man(ManArgs { dir }: &ManArgs) -> Result<(), Error> {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .map_err(|error| Error::new(format!("cannot write into {}: {error}", dir.display())))
}
