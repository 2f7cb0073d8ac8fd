//! The `rivet` command.

use clap::Parser;

/// Configuration management for Linux fleets.
#[derive(Parser)]
#[command(name = "rivet", version, arg_required_else_help = true)]
struct Cli {}

fn main() {
    Cli::parse();
}
