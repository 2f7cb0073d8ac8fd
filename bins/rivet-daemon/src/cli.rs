//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use rivet_config::Error;

use crate::commands::{check, init, manuals, node, preview, serve, token};

/// Compiles catalogs for the hosts of a Rivet fleet. With no command, it runs the service.
#[derive(Parser)]
#[command(name = "rivet-server", version, args_conflicts_with_subcommands = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Write a working configuration, certificates, a release store and a first node's files
    Init(init::Args),
    /// Check a configuration, without binding a port or contacting anything
    Check(check::Args),
    /// Make, list and revoke join tokens
    #[command(subcommand)]
    Token(token::Command),
    /// See the fleet's nodes, and shut one out
    #[command(subcommand)]
    Node(node::Command),
    /// Show what a release would change, on which nodes
    Preview(preview::Args),
    /// Print a shell's completions for this command
    Completions(manuals::CompletionsArgs),
    /// Write the manual pages
    Man(manuals::ManArgs),
}

/// The option of every command that reads the service's configuration.
#[derive(Args)]
pub(crate) struct ConfigOption {
    /// The service's configuration file
    #[arg(long = "config", value_name = "FILE", default_value = "/etc/rivet/server.hcl")]
    pub(crate) path: PathBuf,
}

/// The option of every command that loads a release or checks what the service would load.
#[derive(Args)]
pub(crate) struct PluginOption {
    /// The lock file of approved plugins [default: /etc/rivet/plugins.lock.json, if it exists]
    #[arg(id = "plugin_lock", long = "plugin-lock", value_name = "FILE")]
    pub(crate) lock: Option<PathBuf>,
}

impl Cli {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let done = match self.command {
            None => serve::run(&self.serve),
            Some(Command::Init(args)) => init::run(args),
            Some(Command::Check(args)) => check::run(&args),
            Some(Command::Token(command)) => token::run(&command),
            Some(Command::Node(command)) => node::run(&command),
            Some(Command::Preview(args)) => return preview::run(&args),
            Some(Command::Completions(args)) => manuals::completions(&args),
            Some(Command::Man(args)) => manuals::man(&args),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
