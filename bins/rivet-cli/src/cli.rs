//! The command line: which commands exist, and which module runs each.

use clap::{Parser, Subcommand};
use rivet_resources::RunMode;

use crate::commands;
use crate::exit::Exit;

/// Configuration management for Linux fleets.
#[derive(Parser)]
#[command(name = "rivet", version, arg_required_else_help = true, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's options are built, which shortens every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Make a small working site
    Init(commands::init::Args),
    /// Lay out a site's code in the standard way
    Fmt(commands::fmt::Args),
    /// Find a site's mistakes, with no host at hand
    Check(commands::check::Args),
    /// Run a site's tests
    Test(commands::test::Args),
    /// Print the value of an expression
    Eval(commands::eval::Args),
    /// Show which data file set a key, and what it overrode
    Explain(commands::explain::Args),
    /// Print a site's catalog for one host
    Compile(commands::compile::Args),
    /// Print a catalog's order and edges for Graphviz
    Graph(commands::graph::Args),
    /// Compile a site here, and show what applying it would change
    Plan(commands::apply::Args),
    /// Compile a site here, and apply it to this host
    Apply(commands::apply::Args),
    /// Get this host's catalog from its server or store, and apply it
    Run(commands::run::Args),
    /// Hold runs on this host
    Disable(commands::hold::DisableArgs),
    /// Allow runs on this host again
    Enable(commands::hold::Args),
    /// Show what this host says of itself
    Facts(commands::facts::Args),
    /// Publish sites to a store, and choose which release each environment uses
    Release(commands::release::Args),
    /// Decide which plugins may run on this machine
    Plugin(commands::plugin::Args),
    /// Print completions for a shell
    Completions(commands::manuals::CompletionsArgs),
    /// Write the manual pages
    Man(commands::manuals::ManArgs),
}

impl Cli {
    /// Runs the chosen command. One that needs an async runtime or TLS sets them up itself, so
    /// that the others start at once.
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self.command {
            Command::Init(args) => commands::init::run(args),
            Command::Fmt(args) => commands::fmt::run(args),
            Command::Check(args) => commands::check::run(args),
            Command::Test(args) => commands::test::run(args),
            Command::Eval(args) => commands::eval::run(args),
            Command::Explain(args) => commands::explain::run(args),
            Command::Compile(args) => commands::compile::run(args),
            Command::Graph(args) => commands::graph::run(args),
            Command::Plan(args) => commands::apply::run(args, RunMode::DryRun),
            Command::Apply(args) => commands::apply::run(args, RunMode::Apply),
            Command::Run(args) => commands::run::run(args),
            Command::Disable(args) => commands::hold::disable(args),
            Command::Enable(args) => commands::hold::enable(args),
            Command::Facts(args) => commands::facts::run(args),
            Command::Release(args) => commands::release::run(args),
            Command::Plugin(args) => commands::plugin::run(args),
            Command::Completions(args) => commands::manuals::completions(args),
            Command::Man(args) => commands::manuals::man(args),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::Cli;

    /// With `defer`, a doc comment on a struct of options would take the place of its command's.
    #[test]
    fn a_commands_own_help_has_the_summary_from_the_list_of_commands() {
        let (listed, mut built) = (Cli::command(), Cli::command());
        built.build();
        for command in listed.get_subcommands() {
            let own = built.find_subcommand(command.get_name()).unwrap();
            assert_eq!(own.get_about(), command.get_about());
        }
    }
}
